"""Warning where an episode's length can stand in for a reward (Gleave et al., 2022, arXiv 2211.11972)."""

from preflab.data import Episodes
from preflab.errors import warn


def warn_of_variable_horizon(episodes: Episodes) -> None:
    """Warn if episodes differ in length and some terminate, since that can leak reward."""
    if episodes.lengths.min() < episodes.lengths.max() and any(e.terminations[-1] for e in episodes):
        warn(
            f"The episodes of {episodes.name} end by themselves, after {episodes.lengths.min():,} to "
            f"{episodes.lengths.max():,} steps. That can leak reward: any positive reward then pays for "
            "going on, and any negative one for ending, so a policy may do well on a reward that has learned "
            "nothing. Label with include_ends, and compare with a constant reward (reward 'zero', with a "
            "reward_shift). allow_variable_horizon turns this warning off."
        )
