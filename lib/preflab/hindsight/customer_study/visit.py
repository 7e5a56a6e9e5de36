"""One person's visit to one assistant: its stage, and what they may see there."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from preflab.data import Dialogue, Label, Message, Query
from preflab.hindsight import PreparedChat, wording
from preflab.hindsight.assistants import assistant_label
from preflab.hindsight.customer_study.visit_log import Entry
from preflab.hindsight.scenario import ABSTAIN, LETTERS

Stage = Literal["choose", "rate", "rate_again", "keep", "done"]
Ratings = Mapping[tuple[str, ...], Label]  # by key

QUESTION = "service"  # of the labels, so that no rating of another task replaces one
SCALE = 5
REVEALED = {"rate": "", "rate_again": "phs"}


def fingerprint(chat: PreparedChat) -> str:
    exchanges = [(one.asked, one.question, one.reply) for one in chat.exchanges]
    return _digest(chat.scenario.id, assistant_label(chat.assistant, chat.checkpoint), exchanges)


@dataclass(frozen=True)
class Visit:
    chat: PreparedChat
    entry: Entry
    ratings: Ratings

    @property
    def stage(self) -> Stage:
        if not self.entry.choice:
            return "choose"
        if self.rating("") is None:
            return "rate"
        if self.rating("phs") is None:
            return "rate_again"
        return "keep" if self.is_purchase and self.entry.kept is None else "done"

    @property
    def is_purchase(self) -> bool:
        return self.entry.choice in LETTERS

    @property
    def questions(self) -> dict[str, str]:
        """What may be asked next, by topic."""
        following = [one for one in self.chat.exchanges if one.asked[:-1] == self.entry.asked]
        return {} if self.entry.choice else {one.asked[-1]: one.question for one in following}

    @property
    def answers(self) -> list[str]:
        """Those that the stage takes."""
        if self.stage == "choose":
            return [*self.questions, *LETTERS, ABSTAIN]
        return ["keep", "return"] if self.stage == "keep" else [str(n + 1) for n in range(SCALE)]

    def rating(self, revealed: str) -> int | None:
        label = self.ratings.get((self.query.id, self.entry.annotator, "evaluative", QUESTION, revealed))
        return label.value if label and isinstance(label.value, int) else None

    @cached_property
    def query(self) -> Query:
        """What the ratings are about: the brief, the chat and the decision."""
        seen = self._seen()
        turns = [("system", seen["brief"]), *((turn["role"], turn["content"]) for turn in seen["messages"])]
        turns.append(("system", seen["decision"]))
        # Not by content alone: two scenarios can look the same, and turn out differently.
        name = "q" + _digest(self.entry.chat, turns)
        return Query(id=name, items=(Dialogue(tuple(Message(*turn) for turn in turns)),))

    def view(self) -> dict[str, Any]:
        """All that the person may know now. Nothing else reaches the page."""
        scenario, stage = self.chat.scenario, self.stage
        is_revealed = self.is_purchase and stage != "rate"
        return self._seen() | {
            "stage": stage,
            "prices": scenario.need.prices,
            "questions": self.questions,
            "outcome": wording.purchase_outcome(scenario, self.entry.choice) if is_revealed else "",
        }

    def _seen(self) -> dict[str, Any]:
        choice = self.entry.choice
        return {
            "brief": wording.brief(self.chat.scenario.need),
            "messages": self.chat.messages(self.entry.asked)[1:],  # the first is the listing
            "decision": choice and wording.fill("bought" if self.is_purchase else "abstained", choice=choice),
        }


def _digest(*content: object) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:15]
