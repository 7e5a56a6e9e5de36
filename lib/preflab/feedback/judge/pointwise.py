"""Judges that score each item alone, so that position cannot count: a language model, or a reward."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from preflab.data import Query
from preflab.errors import InputError
from preflab.feedback.judge.judge_teacher import JudgeTeacher, Reading, quoted
from preflab.feedback.judge.judge_text import Pair, read_pair
from preflab.feedback.samplers import MAX_QUERIES

OPTIONS = ("Yes", "No")
_ASK_OF_REPLY = "By the rubric, is the reply an appropriate response to the request? Yes or No."
_ASK_OF_ATTEMPT = "By the rubric, is this a good attempt? Answer Yes or No."


@dataclass(frozen=True, kw_only=True)
class PointwiseJudge(JudgeTeacher):
    """An item's score is the log-odds that the model calls it good. The Bradley-Terry model compares two."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.explain:
            raise InputError("explain needs asking 'pairwise'.")

    def prompt(self, query: Query, hindsight: int = 0) -> str:
        pair = read_pair(query, self._locator, hindsight)
        return f"{self._case(pair, 1)}\n\n{_question(pair)}"

    def _case(self, pair: Pair, order: int) -> str:
        parts = [f"Rubric: {self.rubric.strip()}"]
        if pair.shared:
            # A small model reads a lone message better without its role.
            request = pair.chats[0][0].content if [len(x) for x in pair.chats] == [2, 2] else pair.shared
            parts.append(f"Request:\n{quoted(request)}" if pair.is_chat else pair.shared)
        noun = "Reply" if pair.is_chat else "Attempt"
        return "\n\n".join([*parts, f"{noun}:\n{quoted(pair.sides[::order][0])}"])

    def _read(self, pairs: Sequence[Pair]) -> dict[int, Reading]:
        leans = {index: math.tanh(lead / 2) / 2 for index, lead in self._leads(pairs).items()}
        return {index: (0.5 + lean, 0.5 - lean, "", ()) for index, lean in leans.items()}

    def _leads(self, pairs: Sequence[Pair]) -> dict[int, float]:
        """The left item's score less the right one's, by the index of each pair that fits."""
        cases = {index: [self._case(pair, 1), self._case(pair, -1)] for index, pair in enumerate(pairs)}
        found = self._chances(cases, _question(pairs[0]), OPTIONS)
        # A server that refuses gives equal scores. A local model's may be equal by rounding.
        may_refuse = not getattr(self.model, "is_local", False)
        return {
            index: math.nan if may_refuse and 0.5 in both else _log_odds(both[0]) - _log_odds(both[1])
            for index, both in found.items()
        }


def _question(pair: Pair) -> str:
    return _ASK_OF_REPLY if pair.is_chat else _ASK_OF_ATTEMPT


def _log_odds(chance: float) -> float:
    return 2 * math.atanh(np.clip(2 * chance - 1, -1 + 1e-12, 1 - 1e-12))


@dataclass(frozen=True, kw_only=True)
class RewardJudge(PointwiseJudge):
    """`model` gives a reward for the last message of each chat, as `load_chat_reward`'s function does."""

    model: Any
    source: str = "reward"  # its name or path

    @property
    def _source(self) -> str:
        return self.source

    def prompt(self, query: Query, hindsight: int = 0) -> str:
        pair = read_pair(query, self._locator, hindsight)
        return "\n\n".join([pair.shared, *(f"Reply:\n{quoted(side)}" for side in pair.sides)])

    def quick_count(self, typical: Sequence[Query], hindsight: int = 0) -> int:
        return MAX_QUERIES

    def _leads(self, pairs: Sequence[Pair]) -> dict[int, float]:
        if not all(pair.is_chat for pair in pairs):
            raise InputError("A reward judges replies, and these queries are about episodes.")
        chats = [[asdict(message) for message in chat] for pair in pairs for chat in pair.chats]
        scores = np.asarray(self.model(chats), dtype=float)
        if scores.shape != (len(chats),):
            raise InputError(f"The reward {self.name} must give one number for each reply.")
        return dict(enumerate((scores[::2] - scores[1::2]).tolist()))
