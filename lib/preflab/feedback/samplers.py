"""Choosing which segments to ask about. A sampler is a function (candidates, reward_model, rng)."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Literal

import numpy as np
from scipy.special import entr, ndtr

from preflab.data import Episode, Episodes, Query, Segment
from preflab.data.labels.locator import Locator
from preflab.errors import InputError, check_range, counted, warn
from preflab.feedback.in_view import in_view_test
from preflab.progress import progress
from preflab.protocols import Part, RewardModel, check_call, find_part, name_of
from preflab.seeds import stream

SAMPLERS = {
    name: f"preflab.feedback.samplers:{name}"
    for name in ("random", "disagreement", "information_gain", "schedule")
}
MAX_QUERIES = 1_000_000
CANDIDATES_PER_QUERY = 10  # as in PEBBLE
INFORMATION_GAIN_POOL = 2000  # candidates, at least
FEW_MEMBERS = 10
SCHEDULE_HALF_LIFE = 0.1  # an episode's chance halves with each such share of the dataset that is newer

Length = int | Literal["episode"]  # steps in a segment, or whole episodes


@dataclass(frozen=True)
class Candidates(Sequence[Query]):
    """Random queries that have not been asked, ten for each that is wanted."""

    episodes: Episodes
    n_wanted: int
    len_query: Length
    n_items: int
    include_ends: bool
    exclude: Collection[str]
    rng: np.random.Generator
    is_in_view: Callable[[Query], bool] | None = None

    def __len__(self) -> int:
        return len(self._queries)

    def __getitem__(self, index: Any) -> Any:
        return self._queries[index]

    def scores(self, reward_model: RewardModel, queries: Sequence[Query] | None = None) -> np.ndarray:
        """The summed reward of each candidate's segments, as (candidates, segments, members)."""
        rewards = np.reshape(reward_model.predict(self.episodes), (self.episodes.n_steps, -1))
        locator = Locator(self.episodes)
        return np.array([[rewards[rows].sum(axis=0) for rows in locator.rows(x)] for x in queries or self])

    def draw(self, count: int, episode_weights: Any = 1.0) -> list[Query]:
        """Up to `count` fresh candidates, from episodes that are chosen by their weights."""
        episodes, shortest = self.episodes, shortest_segment(self.len_query, self.include_ends)
        if episodes.lengths.max() < shortest:
            raise InputError(
                f"len_query is {self.len_query}, but the longest episode of {episodes.name} has "
                f"{counted(episodes.lengths.max(), 'step')}."
            )
        chances = (episodes.lengths >= shortest) * np.asarray(episode_weights, dtype=float)
        found: dict[str, Query] = {}
        for _ in range(20):
            drawn = _draw(episodes, chances, max(count, 16), self.len_query, shortest, self.n_items, self.rng)
            found |= {
                query.id: query for query in filter(self.is_in_view, drawn) if query.id not in self.exclude
            }
            if len(found) >= count:
                break
        if len(found) < min(count, self.n_wanted):
            given = counted(len(found), "distinct new query", "distinct new queries")
            way_out = "set only_in_view to False, " if self.is_in_view else ""
            size = "whole episodes" if self.len_query == "episode" else counted(self.len_query, "step")
            raise InputError(
                f"num_query is {self.n_wanted:,}, but {episodes.name} gave only {given} of "
                f"{size}. Ask for fewer or shorter ones, {way_out}"
                "or record more episodes."
            )
        return list(found.values())[:count]

    @cached_property
    def _queries(self) -> list[Query]:
        return self.draw(self.n_wanted * CANDIDATES_PER_QUERY)


def random(candidates: Candidates, reward_model: RewardModel, rng: np.random.Generator) -> list[Query]:
    return candidates.draw(candidates.n_wanted)


def schedule(candidates: Candidates, reward_model: RewardModel, rng: np.random.Generator) -> list[Query]:
    """Favours the dataset's last episodes."""
    age = np.linspace(1, 0, len(candidates.episodes))
    return candidates.draw(candidates.n_wanted, 0.5 ** (age / SCHEDULE_HALF_LIFE))


def disagreement(candidates: Candidates, reward_model: RewardModel, rng: np.random.Generator) -> np.ndarray:
    """Where the members differ most on a pair's preference, or on a single segment's score."""
    scores = _of_an_ensemble(candidates.scores(reward_model), "disagreement")
    if scores.shape[1] == 1:
        # Comparisons may leave each member's level free, so a difference in it is no disagreement.
        opinions = scores[:, 0] - scores[:, 0].mean(axis=0)
    else:
        opinions = np.tanh((scores[:, 0] - scores[:, 1]) / 2) / 2  # the sigmoid, less a half
    return np.argsort(-opinions.std(axis=1), kind="stable")


def information_gain(
    candidates: Candidates, reward_model: RewardModel, rng: np.random.Generator
) -> list[Query]:
    """Where an answer tells most about which member is right (Houlsby et al., 2011; Biyik et al., 2019).

    Each pick allows for what the earlier ones will tell. It wants many members, as `structure: linear` has.
    """
    if candidates.n_items != 2:
        raise InputError("sampler 'information_gain' chooses pairs. For single segments, use 'disagreement'.")
    pool = candidates.draw(max(INFORMATION_GAIN_POOL, 2 * candidates.n_wanted))
    scores = _of_an_ensemble(candidates.scores(reward_model, pool), "information_gain")
    if scores.shape[2] < FEW_MEMBERS:
        warn(
            f"sampler 'information_gain' can tell little from {scores.shape[2]} members. Try 'disagreement'."
        )
    leads = (scores[:, 0] - scores[:, 1]).astype(float)
    means = leads.mean(axis=1)
    offsets = (leads - means[:, None]) / np.sqrt(leads.shape[1] - 1)
    noise = 8 / np.pi  # the variance of the normal curve that is closest to the sigmoid
    width = noise * np.pi * np.log(2) / 2
    picked: list[int] = []
    for _ in progress(range(candidates.n_wanted), "queries chosen", leave=False):
        variances = np.einsum("ij,ij->i", offsets, offsets)
        chances = ndtr(means / np.sqrt(variances + noise))
        # The answer's entropy, less what would be left of it if the reward were known.
        gains = (entr(chances) + entr(1 - chances)) / np.log(2)
        gains -= np.sqrt(width / (variances + width)) * np.exp(-(means**2) / (2 * (variances + width)))
        gains[picked] = -np.inf
        picked.append(best := int(gains.argmax()))
        # A yes or no takes 2 / pi as much of the variance as a measurement would.
        kept = np.sqrt(1 - 2 / np.pi * variances[best] / (variances[best] + noise))
        offsets -= np.outer(offsets @ offsets[best], offsets[best] * (1 - kept) / (variances[best] or 1))
    return [pool[index] for index in picked]


def _of_an_ensemble(scores: np.ndarray, sampler: str) -> np.ndarray:
    if scores.shape[2] < 2:
        raise InputError(f"sampler {sampler!r} needs a reward model with an ensemble_size of at least 2.")
    return scores


class NoRewardYet(InputError):
    """The sampler asked for rewards, and there is no model to give them."""


class LazyReward:
    """Stands in for the model that `make` gives, so that none is fitted for a sampler that uses none."""

    def __init__(self, make: Callable[[], RewardModel | None]) -> None:
        self._make = cache(make)

    def predict(self, episodes: Sequence[Episode]) -> np.ndarray:
        if (model := self._make()) is None:
            raise NoRewardYet("This sampler needs a reward model: give reward_model_path.")
        return model.predict(episodes)


def pick_sampler(sampler: Part) -> Callable[..., Any]:
    function = find_part("sampler", sampler, SAMPLERS)
    check_call(f"sampler {name_of(sampler)}", function, "candidates", "reward_model", "rng")
    return function


def sample_queries(
    episodes: Episodes,
    num_query: int,
    len_query: Length,
    *,
    sampler: Part = "random",
    reward_model: RewardModel | None = None,
    n_items: int = 2,
    include_ends: bool = False,
    exclude: Collection[str] = (),
    only_in_view: bool = False,
    seed: int = 0,
) -> list[Query]:
    """Distinct queries of `n_items` segments, each within an episode, none with an id in `exclude`.

    A query's segments come from one fold, so that every label can be held out whole.

    With `include_ends`, a segment may start late and be cut short by the episode's end, down to a fifth
    of `len_query`. Ends are then shown about as often as other steps, and the labels say what ending is
    worth beside going on, which pairs of equal length cannot.

    With `only_in_view`, no segment is chosen in which a lunar lander is above the frame.
    """
    check_range(1, MAX_QUERIES, num_query=num_query)
    check_length(len_query)
    if len_query != 1:
        episodes.check_whole("len_query above 1")
    rng = stream(seed, "queries", len(exclude))
    is_in_view = in_view_test(episodes) if only_in_view else None
    candidates = Candidates(episodes, num_query, len_query, n_items, include_ends, exclude, rng, is_in_view)
    model, own_rng = reward_model or LazyReward(lambda: None), stream(seed, "sampler", len(exclude))
    picked = pick_sampler(sampler)(candidates, model, own_rng)
    wanted = f"sampler {name_of(sampler)} must give {num_query:,} or more distinct candidates or indices"
    if not isinstance(picked, Iterable):
        raise InputError(f"{wanted}, best first. It gave {picked!r:.60}.")
    queries: dict[str, Query] = {}
    for item in picked.tolist() if hasattr(picked, "tolist") else picked:
        is_index = np.issubdtype(type(item), np.integer) and 0 <= item < len(candidates)
        query = candidates[item] if is_index else item
        if not isinstance(query, Query) or query.id in exclude:
            raise InputError(f"{wanted}, best first. It gave {item!r:.60} among them.")
        queries[query.id] = query
        if len(queries) == num_query:
            return list(queries.values())
    raise InputError(f"{wanted}. It gave {len(queries):,}.")


def check_length(len_query: Length) -> None:
    if len_query != "episode":
        check_range(1, len_query=len_query)


def shortest_segment(len_query: Length, include_ends: bool) -> int:
    """Episodes shorter than this are never shown."""
    if len_query == "episode":
        return 1
    return -(-len_query // 5) if include_ends else len_query


def _draw(
    episodes: Episodes,
    chances: np.ndarray,
    n_queries: int,
    length: Length,
    shortest: int,
    n_items: int,
    rng: np.random.Generator,
) -> list[Query]:
    chosen = np.empty((n_queries, n_items), dtype=int)
    chosen[:, 0] = rng.choice(len(episodes), n_queries, p=chances / chances.sum())
    query_folds = episodes.folds[chosen[:, 0]]
    for fold in np.unique(query_folds):
        in_fold = chances * (episodes.folds == fold)
        shape = ((query_folds == fold).sum(), n_items - 1)
        chosen[query_folds == fold, 1:] = rng.choice(len(episodes), shape, p=in_fold / in_fold.sum())
    starts, lengths = np.zeros_like(chosen), episodes.lengths[chosen]
    if length != "episode":
        starts = rng.integers(lengths - shortest + 1)
        lengths = np.minimum(length, lengths - starts)
    fingerprints = {index: episodes.fingerprint(index) for index in np.unique(chosen).tolist()}
    queries = []
    for spans in np.stack([chosen, starts, lengths], axis=2).tolist():
        segments = [
            Segment(episode=index, fingerprint=fingerprints[index], start=start, length=n_steps)
            for index, start, n_steps in spans
        ]
        if len({(segment.fingerprint, segment.start) for segment in segments}) == n_items:
            queries.append(Query.of(*segments))
    return queries
