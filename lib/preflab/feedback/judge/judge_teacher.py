"""A language model as teacher. It reads each pair in both orders."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from preflab.data import Episodes, Label, Labels, Locator, Query
from preflab.data.labels.label import Choice, revealed_steps
from preflab.errors import InputError, check_range, counted, warn
from preflab.feedback.judge.judge_text import Pair, read_pair
from preflab.lm.backend import said
from preflab.lm.reasoning import replies_of
from preflab.progress import progress
from preflab.protocols import LanguageModel, Prompt
from preflab.seeds import stream

DEFAULT_RUBRIC = "The better one does what was asked: correctly, honestly, and without waste."
OPTIONS = ("A", "B")
PAIRS_PER_CALL = 32
REASON_TOKENS = 96
QUICK_TOKENS = 120_000  # two minutes of a small model on a CPU
MAX_QUICK_PAIRS = 100
CHARACTERS_PER_TOKEN = 3.5
TOO_LONG = "Not read: too long for the model."  # the note of such a skip

_CHATS = "Compare two replies, A and B, in one conversation."
_SEGMENTS = (
    "Compare two attempts at a task, A and B. After each action, only what changed is listed. "
    "If you are told what happened afterwards, judge the attempt in the light of it."
)
_ASK_REASON = "Compare A and B under the rubric, in two or three sentences."
_ASK_LETTER = "Which is better under the rubric, A or B? Answer with one letter."
# The first item's chance in each order, or NaN for no verdict; the reasons; and any reasoning in each order.
Reading = tuple[float, float, str, tuple[str, ...]]


@dataclass(frozen=True)
class Verdict:
    label: Label
    # The probability given to whichever was shown first: with the left item first, then with the right.
    first_shown: tuple[float, float]
    lengths: tuple[int, int]  # of the two items, in characters
    hindsight: int
    reasoning: tuple[str, ...] = ()  # in the same two orders: what a thinking model wrote before its reasons

    @property
    def evidence(self) -> np.ndarray:
        return _evidence(self.first_shown, self.lengths)


def _evidence(first_shown: tuple[float, float], lengths: tuple[int, int]) -> np.ndarray:
    """For the left item: the judge's own log-odds, and the logarithm of the lengths' ratio."""
    lead = np.clip(first_shown[0] - first_shown[1], -1 + 1e-9, 1 - 1e-9)
    return np.array([2 * np.arctanh(lead), math.log((lengths[0] + 1) / (lengths[1] + 1))])


@dataclass(frozen=True, kw_only=True)
class JudgeTeacher:
    """Compares two dialogues, or two segments of the text `episodes`.

    A label's probability is the mean over both orders, so that a taste for one position cancels.

    A segment is shown as its first observation, then each action with the lines that changed. A pair is
    skipped if it is too long, if both letters score the same in both orders, or if an order gives neither any
    chance.
    """

    model: LanguageModel
    episodes: Episodes | None = None
    rubric: str = DEFAULT_RUBRIC
    explain: bool = False  # reason first, then score; the reasons become the label's note
    tie_within: float = 0.01  # a tie where the probability is no further than this from one half
    calibration: tuple[float, float] | None = None  # the weights of a verdict's `evidence`
    # All that it has judged, by query id and what was revealed, for `assess_judge`.
    verdicts: dict[tuple[str, str], Verdict] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        check_range(0, 0.5, tie_within=self.tie_within)
        if not self.rubric.strip():
            raise InputError("rubric is empty. Say what makes one of a pair the better.")

    @property
    def name(self) -> str:
        """The model's name, less anything that says where it is: labels get shared."""
        name = self._source
        if not name or "://" in name:
            return type(self.model).__name__
        path = Path(name)
        if not path.is_absolute():
            return name
        return path.parent.name if path.name in ("model", "reward_model") else path.name

    @property
    def _source(self) -> str:
        return str(getattr(self.model, "name", ""))

    def label(self, queries: Sequence[Query], hindsight: int = 0) -> list[Label]:
        """With `hindsight`, the model also reads that many steps after each segment."""
        check_range(0, hindsight=hindsight)
        # All at once, so that a bad one is refused before any cost.
        pairs = [read_pair(query, self._locator, hindsight) for query in queries]
        with progress(None, "judging", total=len(queries), unit="pair") as bar:
            for start in range(0, len(queries), PAIRS_PER_CALL):
                chunk = slice(start, start + PAIRS_PER_CALL)
                self._judge(queries[chunk], pairs[chunk], hindsight)
                bar.update(len(pairs[chunk]))
        labels = [self.verdicts[query.id, revealed_steps(hindsight)].label for query in queries]
        if n_long := sum(label.note == TOO_LONG for label in labels):
            shorter = "" if pairs[0].is_chat else f"lower len_query{' or hindsight' * bool(hindsight)}, or "
            message = (
                f"No verdict on {n_long:,} of {counted(len(labels), 'pair')}, as too long for {self.name}: "
                f"{shorter}choose a model with a longer context."
            )
            # Earlier rounds count, so that one unlucky round does not end a run.
            if all(x.label.note == TOO_LONG for x in self.verdicts.values() if x.hindsight == hindsight):
                raise InputError(message)
            warn(message)
        return labels

    def prompt(self, query: Query, hindsight: int = 0) -> str:
        """What the model reads first, with the left item as A."""
        case = self._case(read_pair(query, self._locator, hindsight), 1)
        return f"{case}\n\n{_ASK_REASON if self.explain else _ASK_LETTER}"

    def quick_count(self, typical: Sequence[Query], hindsight: int = 0) -> int:
        """How many queries like these a small model on a CPU answers in about two minutes."""
        lengths = [len(self.prompt(query, n_steps)) for query in typical for n_steps in {0, hindsight}]
        n_tokens = 2 * sum(lengths) / len(typical) / CHARACTERS_PER_TOKEN  # in both orders
        count = min(int(QUICK_TOKENS / n_tokens), MAX_QUICK_PAIRS)
        return max(count // (8 if self.explain else 1), 2)

    @cached_property
    def _locator(self) -> Locator | None:
        return Locator(self.episodes) if self.episodes else None

    def _case(self, pair: Pair, order: int) -> str:
        # Fixed text first, because a prefix that prompts share is computed once.
        parts = [_CHATS if pair.is_chat else _SEGMENTS, f"Rubric: {self.rubric.strip()}"]
        if pair.shared:
            parts.append(f"The conversation:\n{quoted(pair.shared)}" if pair.is_chat else pair.shared)
        noun = "Reply" if pair.is_chat else "Attempt"
        sides = zip(OPTIONS, pair.sides[::order], strict=True)
        return "\n\n".join(parts + [f"{noun} {letter}:\n{quoted(side)}" for letter, side in sides])

    def _fitting(self, cases: dict[int, list[str]], question: str) -> dict[int, list[str]]:
        """The pairs that the model reads whole in both orders. A cut would splice A's start to B's end."""
        fits = getattr(self.model, "fits", lambda prompt: True)
        return {index: own for index, own in cases.items() if all(fits(_prompt(x, question)) for x in own)}

    def _read(self, pairs: Sequence[Pair]) -> dict[int, Reading]:
        """By the index of each pair that fits."""
        cases = {index: [self._case(pair, 1), self._case(pair, -1)] for index, pair in enumerate(pairs)}
        notes = dict.fromkeys(cases, "")
        thoughts: dict[int, tuple[str, ...]] = dict.fromkeys(cases, ())
        if self.explain and (cases := self._fitting(cases, _ASK_REASON)):
            replies = replies_of(self.model, [_prompt(x, _ASK_REASON) for own in cases.values() for x in own])
            for index, *written in zip(list(cases), replies[::2], replies[1::2], strict=True):
                both = [reply.text.strip() for reply in written]
                if any(reply.reasoning for reply in written):
                    thoughts[index] = tuple(reply.reasoning for reply in written)
                # In one message: of a chat that is too long, the exchange with the pair would go first.
                cases[index] = [
                    f"{case}\n\nYour notes:\n{quoted(why)}"
                    for case, why in zip(cases[index], both, strict=True)
                ]
                notes[index] = "With left as A: {}\nWith right as A: {}".format(*both)
        chances = self._chances(cases, _ASK_LETTER, OPTIONS)
        return {
            index: (*((math.nan, math.nan) if both == (0.5, 0.5) else both), notes[index], thoughts[index])
            for index, both in chances.items()
        }

    def _chances(
        self, cases: dict[int, list[str]], question: str, options: tuple[str, str]
    ) -> dict[int, tuple[float, float]]:
        """For each pair that fits, the chance of the first option after each of its two cases."""
        cases = self._fitting(cases, question)
        prompts = [_prompt(case, question) for own in cases.values() for case in own]
        scores = self.model.score(prompts, [options] * len(prompts)) if prompts else []
        if len(scores) != len(prompts) or any(np.shape(own) != (2,) for own in scores):
            raise InputError(f"model {self.name} must give one score for each option of each prompt.")
        chances = [_chance_of_first(*map(float, own)) for own in scores]
        return {index: (chances[2 * at], chances[2 * at + 1]) for at, index in enumerate(cases)}

    def _judge(self, queries: Sequence[Query], pairs: Sequence[Pair], hindsight: int) -> None:
        readings = self._read(pairs)
        for index, (query, pair) in enumerate(zip(queries, pairs, strict=True)):
            forward, backward, note, reasoning = readings.get(index, (math.nan, math.nan, TOO_LONG, ()))
            lengths = len(pair.sides[0]), len(pair.sides[1])
            value, probability = self._decide(forward, backward, lengths)
            label = Label(
                query_id=query.id,
                annotator=self.name,
                value=value,
                source="model",
                revealed=revealed_steps(hindsight),
                time=0,  # so that the same model gives the same file
                probability=probability,
                note=note,
            )
            self.verdicts[query.id, label.revealed] = Verdict(
                label, (forward, backward), lengths, hindsight, reasoning
            )

    def _decide(
        self, forward: float, backward: float, lengths: tuple[int, int]
    ) -> tuple[Choice, float | None]:
        lead = (forward - backward) / 2
        if math.isnan(lead):
            return "skip", None
        if self.calibration:
            lead = (
                _chance_of_first(float(_evidence((forward, backward), lengths) @ self.calibration), 0) - 0.5
            )
        return "tie" if abs(lead) <= self.tie_within else "left" if lead > 0 else "right", 0.5 + lead


def draw_pairs(labels: Labels, count: int, seed: int = 0) -> list[Query]:
    """Up to `count` of the pairs, at random because files come sorted. A larger draw holds a smaller one."""
    pairs = [query for query in labels.queries.values() if len(query.items) == 2]
    if not pairs:
        raise InputError(f"{labels.name} has no pairs to judge. For a table, give its queries as queries.")
    return [pairs[index] for index in stream(seed, "judged").permutation(len(pairs))[:count]]


def unsure_queries(labels: Labels, within: float) -> Labels:
    """Those without a verdict, or with a probability `within` so much of one half. The nearest first."""
    check_range(0, 0.5, unsure_within=within)
    margins = {x.query_id: 0.0 if x.probability is None else abs(x.probability - 0.5) for x in labels}
    return Labels(
        [], [labels.queries[x] for x in sorted(margins, key=margins.__getitem__) if margins[x] <= within]
    )


def _prompt(case: str, question: str) -> Prompt:
    return Prompt(messages=said(user=f"{case}\n\n{question}"), max_new_tokens=REASON_TOKENS)


def quoted(text: str) -> str:
    """So that an item cannot pass its own lines off as the prompt's."""
    return "\n".join(f"> {line}".rstrip() for line in text.strip().splitlines()) or "(nothing)"


def _chance_of_first(first: float, second: float) -> float:
    """The sigmoid of the first's lead. NaN where the model gives neither option any chance."""
    return 0.5 + math.tanh((first - second) / 2) / 2
