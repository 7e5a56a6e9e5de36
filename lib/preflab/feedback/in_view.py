"""Whether people can see what a query is about. A lander may fly on above its frame."""

from collections.abc import Callable
from functools import cache

import numpy as np

from preflab.data import Episodes, Query, Segment

# The frame's top edge is at a height of 1.41, where a flight starts. Up to here, the hull shows below it.
LANDER_CEILING = 1.43


def in_view_test(episodes: Episodes) -> Callable[[Query], bool] | None:
    """None where nothing is known to leave the frame."""
    if not episodes.task.startswith("LunarLander") or episodes.observation_space.shape != (8,):
        return None

    @cache
    def is_hidden(episode: int) -> np.ndarray:
        return np.asarray(episodes[episode].observations)[:, 1] > LANDER_CEILING

    def is_in_view(query: Query) -> bool:
        segments = [item for item in query.items if isinstance(item, Segment)]
        return not any(is_hidden(x.episode)[x.start : x.start + x.length + 1].any() for x in segments)

    return is_in_view
