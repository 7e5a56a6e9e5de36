"""Which queries the live loop asks, and the reward that the answers teach."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from preflab.data import Episodes, Labels, Query
from preflab.data.labels.comparisons import Comparisons
from preflab.errors import InputError
from preflab.feedback.collecting import QueryChooser
from preflab.feedback.label_runs import training_labels
from preflab.online.online_config import OnlineConfig
from preflab.protocols import RewardModel
from preflab.rewards import RewardConfig, fit_reward
from preflab.rewards.linear import LinearReward
from preflab.seeds import derive_seed, stream

SHORTEST_CROP = 0.8  # of a segment
N_RECENT_EPISODES = 30


def without_rewards(episodes: Episodes) -> Episodes:
    return episodes.view(lambda index: replace(episodes[index], rewards=None))


def choose(
    episodes: Episodes, count: int, so_far: Labels, reward_model: RewardModel | None, config: OnlineConfig
) -> list[Query]:
    """Mostly from the latest play, where a better reward changes what the agent does (Hu et al., 2024).

    Information gain chooses from all play: among the latest alone, nothing shows that earlier was better.
    """
    names = ("len_query", "sampler", "include_ends", "only_in_view", "seed")
    if config.sampler == "auto":
        usual = "information_gain" if isinstance(reward_model, LinearReward) else "disagreement"
        config = replace(config, sampler=usual)

    def among(some: Episodes) -> list[Query]:
        some = without_rewards(some)
        # Nothing is held out, so any two of one task may be paired.
        some.folds = np.unique([episode.infos.get("task", "") for episode in some], return_inverse=True)[1]
        chooser = QueryChooser(episodes=some, **{name: getattr(config, name) for name in names})
        return chooser.choose(count, so_far, reward_model)

    n_recent = config.n_recent_episodes
    if n_recent == "auto":
        n_recent = None if config.sampler == "information_gain" else N_RECENT_EPISODES
    if reward_model and n_recent:
        with suppress(InputError):  # they are too short or too alike. Any other fault shows again below
            return among(episodes[range(len(episodes))[-n_recent:]])
    return among(episodes)


def refit(
    episodes: Episodes, labels: Labels, reward_config: RewardConfig, n_crops: int
) -> RewardModel | None:
    """From the start, so that the reward depends on the answers alone. None while none prefers a side."""
    if not any(label.value in ("left", "right") for label in labels):
        return None
    has_crowd = len({label.annotator for label in labels}) > 1
    comparisons = Comparisons.of(without_rewards(episodes), training_labels(labels) if has_crowd else labels)
    rng = stream(reward_config.seed, "crops", len(labels))
    config = replace(reward_config, seed=derive_seed(reward_config.seed, "live reward"))
    return fit_reward(cropped(comparisons, n_crops, rng), config)[0]


def cropped(comparisons: Comparisons, n_crops: int, rng: np.random.Generator) -> Comparisons:
    """With further copies of each pair, in which both segments lose as many steps (Park et al., 2022)."""
    if not n_crops:
        return comparisons
    copies = comparisons.select(np.tile(np.arange(len(comparisons)), n_crops + 1))
    shortest = (copies.stops - copies.starts).min(axis=1, keepdims=True)
    n_cut = rng.integers(np.floor((1 - SHORTEST_CROP) * shortest + 1e-9) + 1)
    n_cut[: len(comparisons)] = 0
    # The step that ends an episode may be the very reason for the answer.
    episodes = comparisons.episodes
    last_rows = (episodes.first_rows + episodes.lengths - 1)[
        [episode.terminations[-1] for episode in episodes]
    ]
    is_ending = np.isin(copies.rows[copies.stops - 1], last_rows)
    from_start = np.where(is_ending, n_cut, rng.integers(np.broadcast_to(n_cut + 1, is_ending.shape)))
    return replace(copies, starts=copies.starts + from_start, stops=copies.stops - (n_cut - from_start))
