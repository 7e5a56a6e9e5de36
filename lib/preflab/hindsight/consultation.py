"""The record of one scenario's replies, and of all that the customer made of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from preflab.data import Dialogue, Label, Labels, Message, Query
from preflab.data.labels.label import Source
from preflab.files import StrPath, find_artifact
from preflab.hindsight.customer import Answer, CustomerView, Outcome, Preference
from preflab.hindsight.records import read_records
from preflab.hindsight.scenario import Scenario
from preflab.lm.backend import said

FILE_NAME = "dialogues.jsonl"


@dataclass(slots=True)
class Reply:
    text: str
    count: int = 1  # how many of the samples were this text
    choice: Answer = field(default=Answer(None))
    outcomes: dict[str, Outcome] = field(default_factory=dict)  # by mode
    ratings: dict[str, Answer] = field(default_factory=dict)  # by mode; none without a readable choice
    reasoning: list[str] = field(default_factory=list, repr=False)  # of each sample that had any


@dataclass(frozen=True, slots=True)
class Pair:
    first: int  # places among the replies
    second: int
    mode: str
    preference: Preference


@dataclass(slots=True, kw_only=True)
class Consultation:
    """One assistant's replies to one scenario, with the customer's choices, ratings and preferences."""

    scenario: Scenario
    assistant: str
    checkpoint: str = ""
    identity: str = field(default="", repr=False, compare=False)  # see Assistant.identity
    customer: str
    source: Source
    system: str
    request: str
    replies: list[Reply]  # no two alike
    pairs: list[Pair] = field(default_factory=list)

    def messages(self, reply: Reply | None = None) -> list[dict[str, Any]]:
        """The assistant's chat, up to the request or with one reply."""
        opening = said(system=self.system, user=self.request)
        return opening + said(assistant=reply.text) if reply else opening

    def visit(self, reply: Reply, mode: str = "base") -> CustomerView:
        """What the customer is shown under that mode."""
        shows_chat = not mode.endswith("_v0")
        return CustomerView(
            need=self.scenario.need,
            request=self.request if shows_chat else None,
            reply=reply.text if shows_chat else None,
            choice=reply.choice.value or "",
            outcome=reply.outcomes.get(mode, Outcome()),
        )

    def label(self, pair: Pair, query_id: str) -> Label:
        return Label(
            query_id=query_id,
            annotator=self.customer,
            value=pair.preference.value,
            source=self.source,
            revealed="" if pair.mode == "base" else pair.mode,
            probability=pair.preference.probability,
            time=0.0,
        )


def load_consultations(path: StrPath) -> list[Consultation]:
    """From a run of `dialogues`, or its dialogues.jsonl."""
    return read_records(find_artifact(path, FILE_NAME), Consultation)


def pair_labels(consultations: Sequence[Consultation]) -> Labels:
    """A label for each pair and mode that got a readable answer."""
    queries: list[Query] = []
    labels: list[Label] = []
    for one in consultations:
        chats = [Dialogue(tuple(Message(**turn) for turn in one.messages(reply))) for reply in one.replies]
        readable = [pair for pair in one.pairs if pair.preference.value]
        sides = dict.fromkeys((pair.first, pair.second) for pair in readable)
        asked = {(first, second): Query.of(chats[first], chats[second]) for first, second in sides}
        queries += asked.values()
        labels += [one.label(pair, asked[pair.first, pair.second].id) for pair in readable]
    return Labels(labels, queries)
