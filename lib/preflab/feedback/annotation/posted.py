"""Queries that are posted with their episodes, so that people need no dataset while an agent still plays."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from preflab.data import Episodes, LabelWriter, Query, load_episodes, load_labels, save_episodes
from preflab.data.labels.locator import Locator
from preflab.errors import InputError

EPISODES = "episodes"  # in the folder of labels: a dataset for each query


def open_for_posts(folder: Path) -> None:
    if not any(folder.glob("*.jsonl")):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "posts.jsonl").touch()  # so that it reads as a store before the first query
    (folder / EPISODES).mkdir(exist_ok=True)


def takes_posts(folder: Path) -> bool:
    return (folder / EPISODES).is_dir()


def post_queries(folder: Path, episodes: Episodes, queries: Sequence[Query]) -> None:
    """Each query is stored after its episodes, so that nobody is asked what cannot be shown yet."""
    locator, stored = Locator(episodes), load_labels(folder).queries
    with LabelWriter(folder) as writer:
        for query in (query for query in queries if query.id not in stored):
            if not (place := folder / EPISODES / query.id).exists():
                shown = np.unique(locator.episode_of(np.concatenate(locator.rows(query))))
                save_episodes(place, episodes[shown])
            writer.add(queries=[query])


def posted_episodes(folder: Path, query: Query) -> Episodes:
    place = folder / EPISODES / query.id
    if place.parent != folder / EPISODES or not place.is_dir():
        raise InputError("Its episodes were not posted with it, and no dataset was given.")
    return load_episodes(place)
