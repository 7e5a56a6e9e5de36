"""Choosing which segments to ask about."""

from collections.abc import Collection
from typing import Literal, get_args

import numpy as np

from preflab.data import Episodes, Query, Segment
from preflab.data.labels.locator import Locator
from preflab.errors import InputError, check_choice, check_range
from preflab.protocols import RewardModel
from preflab.seeds import stream

Sampler = Literal["random", "disagreement", "schedule"]

MAX_QUERIES = 1_000_000
CANDIDATES_PER_QUERY = 10  # for disagreement sampling, as in PEBBLE
SCHEDULE_HALF_LIFE = 0.1  # an episode's chance halves with each such share of the dataset that is newer


def sample_queries(
    episodes: Episodes,
    num_query: int,
    len_query: int,
    *,
    sampler: Sampler = "random",
    reward_model: RewardModel | None = None,
    n_items: int = 2,
    include_ends: bool = False,
    exclude: Collection[str] = (),
    seed: int = 0,
) -> list[Query]:
    """Distinct queries of `n_items` segments, each within an episode, none with an id in `exclude`.

    A query's segments come from one fold, so that every label can be held out whole.

    With `include_ends`, a segment may start late and be cut short by the episode's end, down to a fifth
    of `len_query`. Ends are then shown about as often as other steps, and the labels say what ending is
    worth beside going on, which pairs of equal length cannot.
    """
    check_range(1, MAX_QUERIES, num_query=num_query)
    check_range(1, len_query=len_query)
    check_choice("sampler", sampler, get_args(Sampler))
    shortest = shortest_segment(len_query, include_ends)
    chances = (episodes.lengths >= shortest).astype(float)
    if not chances.any():
        raise InputError(
            f"len_query is {len_query}, but the longest episode of {episodes.name} has "
            f"{episodes.lengths.max()} steps."
        )
    if sampler == "schedule":
        chances *= 0.5 ** (np.linspace(1, 0, len(episodes)) / SCHEDULE_HALF_LIFE)
    if sampler == "disagreement" and reward_model is None:
        raise InputError("sampler 'disagreement' needs a reward model: give reward_model_path.")
    n_wanted = num_query * (CANDIDATES_PER_QUERY if sampler == "disagreement" else 1)
    rng = stream(seed, "queries", len(exclude))
    found: dict[str, Query] = {}
    for _ in range(20):
        for query in _draw(episodes, chances, max(n_wanted, 16), len_query, shortest, n_items, rng):
            if query.id not in exclude and len(found) < n_wanted:
                found[query.id] = query
        if len(found) == n_wanted:
            break
    if len(found) < num_query:
        raise InputError(
            f"num_query is {num_query:,}, but {episodes.name} gave only {len(found):,} distinct new queries "
            f"of {len_query} steps. Ask for fewer or shorter ones, or roll out more episodes."
        )
    queries = list(found.values())
    if sampler == "disagreement" and reward_model is not None:
        order = np.argsort(-disagreement(episodes, queries, reward_model), kind="stable")
        queries = [queries[index] for index in order]
    return queries[:num_query]


def shortest_segment(len_query: int, include_ends: bool) -> int:
    """Episodes shorter than this are never shown."""
    return -(-len_query // 5) if include_ends else len_query


def _draw(
    episodes: Episodes,
    chances: np.ndarray,
    n_queries: int,
    length: int,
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
    starts = rng.integers(episodes.lengths[chosen] - shortest + 1)
    lengths = np.minimum(length, episodes.lengths[chosen] - starts)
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


def disagreement(episodes: Episodes, queries: list[Query], reward_model: RewardModel) -> np.ndarray:
    """The members' standard deviation in each pair's preference, or in a single segment's score."""
    rewards = np.asarray(reward_model.predict(episodes))
    if rewards.ndim != 2 or rewards.shape[1] < 2:
        raise InputError("sampler 'disagreement' needs a reward model with an ensemble_size of at least 2.")
    locator = Locator(episodes)
    scores = np.array([[rewards[rows].sum(axis=0) for rows in locator.rows(query)] for query in queries])
    if scores.shape[1] == 1:
        # Comparisons may leave each member's level free, so a difference in it is no disagreement.
        return (scores[:, 0] - scores[:, 0].mean(axis=0)).std(axis=1)
    return (np.tanh((scores[:, 0] - scores[:, 1]) / 2) / 2).std(axis=1)
