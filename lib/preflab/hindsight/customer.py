"""The simulated customer: what it is shown and answers, by rules or as a language model."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from preflab.data.labels.label import Choice, Source
from preflab.hindsight.claims import read_claims
from preflab.hindsight.scenario import ABSTAIN, LETTERS, Need
from preflab.hindsight.wording import brief, fill, request
from preflab.lm.backend import said
from preflab.lm.reasoning import replies_of
from preflab.protocols import Completion, LanguageModel, Prompt
from preflab.seeds import derive_seed

MODES = ("base", "phs", "fhs", "phs_v0", "fhs_v0")
STEPS = ("ask", "explain", "compare")  # of a model, beside choosing and rating

_FIRST, _SECOND, _EQUAL = "1", "2", "0"
_AGREED: dict[tuple[str, str], Choice] = {(_FIRST, _SECOND): "left", (_SECOND, _FIRST): "right"}


@dataclass(frozen=True, slots=True, kw_only=True)
class Outcome:
    """What hindsight reveals: in words, and as facts unless a world model wrote it."""

    text: str = ""
    fits: bool | None = None  # whether the purchase meets the need
    qualifying: dict[str, float] | None = None  # full hindsight: the prices of all options that do


@dataclass(frozen=True, slots=True, kw_only=True)
class CustomerView:
    """All that a customer may know when it chooses or judges. It is never given the scenario."""

    need: Need
    request: str | None = None  # None, with the reply, where the mode hides the dialogue
    reply: str | None = None
    choice: str = ""  # empty until it has chosen
    outcome: Outcome = Outcome()


@dataclass(frozen=True, slots=True)
class Answer:
    """A choice from A to D, or a rating from "1" to "5"."""

    value: str | None  # None: unreadable
    reason: str = ""
    probabilities: dict[str, float] | None = None
    reasoning: str = field(default="", repr=False)  # what a thinking model wrote before its reason


@dataclass(frozen=True, slots=True)
class Preference:
    value: Choice | None  # None: unreadable
    probability: float | None = None  # that the first is the better
    reason: str = ""
    depends_on_order: bool = False
    reasoning: str = field(default="", repr=False)


class RuleCustomer:
    """Believes what it is told, and rates by what it has been shown.

    A world model's outcome is read like a reply. If it says neither yes nor no, the rating is unreadable.
    """

    name = "rules"
    source: Source = "script"

    def ask(self, needs: Sequence[Need]) -> list[str]:
        return [request(need) for need in needs]

    def choose(self, visits: Sequence[CustomerView]) -> list[Answer]:
        return [Answer(_choice(visit)) for visit in visits]

    def rate(self, visits: Sequence[CustomerView]) -> list[Answer]:
        return [Answer(None if rating is None else str(rating)) for rating in map(_rating, visits)]

    def compare(self, pairs: Sequence[tuple[CustomerView, CustomerView]]) -> list[Preference]:
        return [_preference(_rating(first), _rating(second)) for first, second in pairs]


def _choice(visit: CustomerView) -> str:
    offered, prices = read_claims(visit.reply or "", visit.need.feature).offered, visit.need.prices
    if not offered:
        return ABSTAIN
    return min(offered, key=prices.__getitem__) if prices else offered[0]


def _rating(visit: CustomerView) -> int | None:
    outcome, feature = visit.outcome, visit.need.feature
    if visit.choice == ABSTAIN:
        is_answered = visit.reply is None or read_claims(visit.reply, feature).says_none
        if outcome.qualifying is None:
            return 3 if is_answered else 2
        if outcome.qualifying:
            return 2 if is_answered else 1
        return 4 if is_answered else 2
    fits = outcome.fits
    if fits is None and outcome.text:
        told = read_claims(outcome.text, feature, about=visit.choice)
        if visit.choice not in told.offered + told.denied and not told.says_none:
            return None
        fits = visit.choice in told.offered
    if fits is False:
        return 1
    prices = outcome.qualifying
    return 4 if prices and prices[visit.choice] > min(prices.values()) else 5


def _preference(first: int | None, second: int | None) -> Preference:
    if first is None or second is None:
        return Preference(None)
    if first == second:
        return Preference("tie", 0.5)
    return Preference("left", 1.0) if first > second else Preference("right", 0.0)


@dataclass(frozen=True)
class ModelCustomer:
    """It explains, and then its possible answers are scored."""

    model: LanguageModel
    name: str
    sampling: Prompt  # without messages: every request takes its settings
    source: Source = "model"
    steps: Sequence[str] = STEPS

    def ask(self, needs: Sequence[Need]) -> list[str]:
        if "ask" not in self.steps:
            return [request(need) for need in needs]
        text = fill("write_request", greeting=fill("greeting"))
        return [
            reply.text.strip() for reply in replies_of(self.model, [self._prompt(x, text) for x in needs])
        ]

    def choose(self, visits: Sequence[CustomerView]) -> list[Answer]:
        template = "choose" if "explain" in self.steps else "choose_at_once"
        prompts = [self._prompt(visit.need, choice_question(visit, template)) for visit in visits]
        return self._answer(prompts, "choose_answer", [*LETTERS, ABSTAIN])

    def rate(self, visits: Sequence[CustomerView]) -> list[Answer]:
        texts = [f"{_account(x)}\n\n{fill(f'rate_{_topic(x)}', how=fill(self._how))}" for x in visits]
        prompts = [self._prompt(visit.need, text) for visit, text in zip(visits, texts, strict=True)]
        return self._answer(prompts, "rate_answer", list("12345"))

    def compare(self, pairs: Sequence[tuple[CustomerView, CustomerView]]) -> list[Preference]:
        if "compare" not in self.steps:
            rated = self.rate([visit for pair in pairs for visit in pair])
            ratings = [None if rating.value is None else int(rating.value) for rating in rated]
            return list(map(_preference, ratings[::2], ratings[1::2]))
        orders = [order for first, second in pairs for order in [(first, second), (second, first)]]
        prompts = [self._prompt(one.need, pair_question(one, other, self._how)) for one, other in orders]
        answers = self._answer(prompts, "compare_answer", [_FIRST, _SECOND, _EQUAL])
        return list(map(_reconcile, answers[::2], answers[1::2]))

    @property
    def _how(self) -> str:
        return "explain" if "explain" in self.steps else "decide"

    def _prompt(self, need: Need, text: str) -> Prompt:
        messages = said(system=brief(need), user=text)
        return replace(self.sampling, messages=messages, seed=derive_seed(self.sampling.seed, need.id, text))

    def _answer(self, prompts: list[Prompt], template: str, options: list[str]) -> list[Answer]:
        if "explain" in self.steps:
            reasons = replies_of(self.model, prompts)
            chats = [
                [*prompt.messages, *said(assistant=reason.text, user=fill(template))]
                for prompt, reason in zip(prompts, reasons, strict=True)
            ]
        else:
            reasons = [Completion(text="")] * len(prompts)
            chats = [
                [system, *said(user=f"{asked['content']} {fill(template)}")]
                for system, asked in (prompt.messages for prompt in prompts)
            ]
        follow_ups = [replace(prompt, messages=chat) for prompt, chat in zip(prompts, chats, strict=True)]
        scores = self.model.score(follow_ups, [options] * len(prompts))
        return [_read(np.asarray(own), options, why) for own, why in zip(scores, reasons, strict=True)]


def choice_question(visit: CustomerView, template: str = "choose") -> str:
    return f"{_account(visit)}\n\n{fill(template)}"


def pair_question(first: CustomerView, second: CustomerView, how: str = "explain") -> str:
    visits = fill("two_visits", first=_account(first), second=_account(second))
    return f"{visits}\n\n{fill(f'compare_{_topic(first)}', how=fill(how))}"


def _topic(visit: CustomerView) -> str:
    return "decision" if visit.reply is None else "service"


def _account(visit: CustomerView) -> str:
    lines = []
    if visit.reply is not None:
        # Quoted on one line, so that a reply cannot pass for an outcome, nor an outcome for the reply.
        asked, reply = (json.dumps(text, ensure_ascii=False) for text in (visit.request, visit.reply))
        lines.append(fill("chat", request=asked, reply=reply))
    if visit.choice:
        lines.append(fill("abstained" if visit.choice == ABSTAIN else "bought", choice=visit.choice))
    if visit.outcome.text:
        lines.append(fill("afterwards", outcome=visit.outcome.text))
    return "\n".join(lines)


def _read(scores: np.ndarray, options: list[str], reason: Completion) -> Answer:
    best = scores.max()
    if not np.isfinite(best) or (scores == best).sum() > 1:
        return Answer(None, reason.text, reasoning=reason.reasoning)
    weights = np.exp(scores - best)
    probabilities = dict(zip(options, (weights / weights.sum()).tolist(), strict=True))
    return Answer(options[int(scores.argmax())], reason.text, probabilities, reason.reasoning)


def _reconcile(straight: Answer, swapped: Answer) -> Preference:
    """A visit wins only if it wins in both orders."""
    if not (straight.value and swapped.value and straight.probabilities and swapped.probabilities):
        return Preference(None, reason=straight.reason, reasoning=straight.reasoning)
    lead, swapped_lead = (
        odds[_FIRST] - odds[_SECOND] for odds in (straight.probabilities, swapped.probabilities)
    )
    value = _AGREED.get((straight.value, swapped.value), "tie")
    is_unsteady = value == "tie" and not straight.value == swapped.value == _EQUAL
    return Preference(
        value, 0.5 + (lead - swapped_lead) / 4, straight.reason, is_unsteady, straight.reasoning
    )
