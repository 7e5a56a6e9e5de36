"""A teacher that compares true returns, with the flaws of B-Pref (Lee et al., 2021, arXiv 2111.03026)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from preflab.data import Episodes, Label, Query
from preflab.data.labels.label import Choice, revealed_steps
from preflab.data.labels.locator import Locator
from preflab.errors import InputError, check_range
from preflab.seeds import stream


@dataclass(frozen=True, kw_only=True)
class ScriptedTeacher:
    """With the defaults, the segment with the larger return always wins.

    The flaws apply in this order: `skip_below`, `tie_margin`, `gamma`, `beta`, `mistake`. Their randomness
    depends on the seed and the query alone.
    """

    episodes: Episodes
    tie_margin: float = 0.0  # a tie where the returns differ by no more than this
    beta: float | None = None  # noisy: prefers a segment with probability sigmoid(beta * its lead)
    gamma: float = 1.0  # myopic: a step counts gamma times as much as the next one
    mistake: float = 0.0  # the probability of giving the opposite answer
    skip_below: float | None = None  # skips a pair whose better return is below this
    annotator: str = "scripted"
    seed: int = 0

    def __post_init__(self) -> None:
        check_range(0, tie_margin=self.tie_margin, beta=self.beta)
        check_range(0, 1, gamma=self.gamma, mistake=self.mistake)

    def label(self, queries: Sequence[Query], hindsight: int = 0) -> list[Label]:
        """With `hindsight`, each segment also earns the rewards of that many steps after it."""
        check_range(0, hindsight=hindsight)
        rewards = self.episodes.rewards
        if rewards is None:
            raise InputError(f"teacher 'scripted' needs true rewards, and {self.episodes.name} has none.")
        locator, labels = Locator(self.episodes), []
        # No clock time, so that the same seed gives the same file.
        answer = partial(Label, annotator=self.annotator, source="script", time=0)
        for query in queries:
            if len(query.items) != 2:
                raise InputError(f"teacher 'scripted' compares pairs, and query {query.id} is not one.")
            seen = locator.rows(query)
            if hindsight:
                seen = list(map(np.append, seen, locator.following(query, hindsight)))
            choice = self._choose(query, *(rewards[rows] for rows in seen))
            labels.append(answer(query_id=query.id, value=choice, revealed=revealed_steps(hindsight)))
        return labels

    def _choose(self, query: Query, left: np.ndarray, right: np.ndarray) -> Choice:
        if self.skip_below is not None and max(left.sum(), right.sum()) < self.skip_below:
            return "skip"
        if abs(left.sum() - right.sum()) <= self.tie_margin:
            return "tie"
        # A stream for each query, so that an answer does not depend on what else is asked.
        # Hindsight gets the same one, so that luck alone changes no answer.
        rng = stream(self.seed, "teacher", self.annotator, query.id)
        lead = self._remembered(left) - self._remembered(right)
        if self.beta is not None:
            lead = self.beta * lead + rng.logistic()
        if lead == 0:
            return "tie"
        return "left" if (lead > 0) != (rng.random() < self.mistake) else "right"

    def _remembered(self, rewards: np.ndarray) -> float:
        return float(rewards @ self.gamma ** np.arange(len(rewards))[::-1])
