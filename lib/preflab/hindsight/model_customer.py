"""A language model as the customer: it explains, and then its possible answers are scored."""

import json
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from preflab.data.labels.label import Choice, Source
from preflab.hindsight.customer import Answer, Preference, Visit
from preflab.hindsight.scenario import ABSTAIN, LETTERS, Need
from preflab.hindsight.wording import brief, fill
from preflab.lm.backend import said
from preflab.protocols import LanguageModel, Prompt
from preflab.seeds import derive_seed

_FIRST, _SECOND, _EQUAL = "1", "2", "0"
_AGREED: dict[tuple[str, str], Choice] = {(_FIRST, _SECOND): "left", (_SECOND, _FIRST): "right"}


class ModelCustomer:
    source: Source = "model"

    def __init__(self, model: LanguageModel, name: str, sampling: Prompt) -> None:
        """`sampling` is a prompt without messages, whose settings every request takes."""
        self.name = name
        self.model = model
        self._sampling = sampling

    def ask(self, needs: Sequence[Need]) -> list[str]:
        text = fill("write_request", greeting=fill("greeting"))
        return [reply.text.strip() for reply in self.model.generate([self._prompt(x, text) for x in needs])]

    def choose(self, visits: Sequence[Visit]) -> list[Answer]:
        prompts = [self._prompt(visit.need, choice_question(visit)) for visit in visits]
        return self._answer(prompts, "choose_answer", [*LETTERS, ABSTAIN])

    def rate(self, visits: Sequence[Visit]) -> list[Answer]:
        prompts = [self._prompt(x.need, f"{_account(x)}\n\n{fill(f'rate_{_topic(x)}')}") for x in visits]
        return self._answer(prompts, "rate_answer", list("12345"))

    def compare(self, pairs: Sequence[tuple[Visit, Visit]]) -> list[Preference]:
        orders = [order for first, second in pairs for order in [(first, second), (second, first)]]
        prompts = [self._prompt(first.need, pair_question(first, second)) for first, second in orders]
        answers = self._answer(prompts, "compare_answer", [_FIRST, _SECOND, _EQUAL])
        return list(map(_reconcile, answers[::2], answers[1::2]))

    def _prompt(self, need: Need, text: str) -> Prompt:
        messages = said(system=brief(need), user=text)
        return replace(
            self._sampling, messages=messages, seed=derive_seed(self._sampling.seed, need.id, text)
        )

    def _answer(self, prompts: list[Prompt], template: str, options: list[str]) -> list[Answer]:
        reasons = [completion.text for completion in self.model.generate(prompts)]
        follow_ups = [
            replace(prompt, messages=[*prompt.messages, *said(assistant=reason, user=fill(template))])
            for prompt, reason in zip(prompts, reasons, strict=True)
        ]
        scores = self.model.score(follow_ups, [options] * len(prompts))
        return [_read(np.asarray(own), options, why) for own, why in zip(scores, reasons, strict=True)]


def choice_question(visit: Visit) -> str:
    return f"{_account(visit)}\n\n{fill('choose')}"


def pair_question(first: Visit, second: Visit) -> str:
    visits = fill("two_visits", first=_account(first), second=_account(second))
    return f"{visits}\n\n{fill(f'compare_{_topic(first)}')}"


def _topic(visit: Visit) -> str:
    return "decision" if visit.reply is None else "service"


def _account(visit: Visit) -> str:
    lines = []
    if visit.reply is not None:
        # Quoted on one line, so that a reply cannot pass for an outcome, nor an outcome for the reply.
        request, reply = (json.dumps(text, ensure_ascii=False) for text in (visit.request, visit.reply))
        lines.append(fill("chat", request=request, reply=reply))
    if visit.choice:
        lines.append(fill("abstained" if visit.choice == ABSTAIN else "bought", choice=visit.choice))
    if visit.outcome.text:
        lines.append(fill("afterwards", outcome=visit.outcome.text))
    return "\n".join(lines)


def _read(scores: np.ndarray, options: list[str], reason: str) -> Answer:
    best = scores.max()
    if not np.isfinite(best) or (scores == best).sum() > 1:
        return Answer(None, reason)
    weights = np.exp(scores - best)
    probabilities = dict(zip(options, (weights / weights.sum()).tolist(), strict=True))
    return Answer(options[int(scores.argmax())], reason, probabilities)


def _reconcile(straight: Answer, swapped: Answer) -> Preference:
    """A visit wins only if it wins in both orders."""
    if not (straight.value and swapped.value and straight.probabilities and swapped.probabilities):
        return Preference(None, reason=straight.reason)
    lead, swapped_lead = (
        odds[_FIRST] - odds[_SECOND] for odds in (straight.probabilities, swapped.probabilities)
    )
    value = _AGREED.get((straight.value, swapped.value), "tie")
    is_unsteady = value == "tie" and not straight.value == swapped.value == _EQUAL
    return Preference(value, 0.5 + (lead - swapped_lead) / 4, straight.reason, is_unsteady)
