"""The live loop for games in words: one policy for all tasks, which plays far more than is kept."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import gymnasium as gym
from gymnasium import spaces

from preflab.actors import make_mixture
from preflab.actors.arena import Arena
from preflab.actors.mixture import Member
from preflab.data import EnvRecipe, Episode, Episodes
from preflab.data.episodes.space_matching import outline
from preflab.envs import make_env
from preflab.errors import InputError, warn
from preflab.nn.devices import pick_device
from preflab.online.live_loop import LiveLoop
from preflab.online.online_config import OnlineConfig
from preflab.policies.online.word_policy import WordPolicy
from preflab.policies.online.word_ppo import PPOSettings, WordPPO
from preflab.protocols import check_call

EPISODES_IN_A_SEAT = 2  # between two updates
FEWEST_UPDATES = 10


def needs_words(env: EnvRecipe) -> bool:
    """Whether only the word policy can play it: it observes text, or its actions change from step to step."""
    with make_env(env) as example:
        has_menu = {"text", "admissible"} <= example.reset(seed=0)[1].keys()
        return has_menu or isinstance(example.observation_space, spaces.Text)


class WordLoop(LiveLoop):
    """As `LiveLoop`, for one or more tasks. A pair that is asked about is always of one task.

    Each round keeps only its last episodes, which are those that the next round asks about.
    """

    _learner: Any

    def __init__(self, envs: Sequence[EnvRecipe], config: OnlineConfig, *args: Any, **options: Any) -> None:
        self.envs = list(envs)
        super().__init__(envs[0], replace(config, algorithm="words"), *args, **options)

    def _look_at(self, example: gym.Env) -> None:
        info = example.reset(seed=0)[1]
        has_text = "text" in info or isinstance(example.observation_space, spaces.Text)
        if not has_text or not ("admissible" in info or isinstance(example.action_space, spaces.Discrete)):
            raise InputError(
                f"algorithm 'words' needs a game in words with Discrete actions or a list in "
                f"info['admissible'], and {self.env.name} is none."
            )
        if self.config.len_query == "auto":
            self.config = replace(self.config, len_query="episode")

    def _make_learner(self) -> WordPPO:
        config, options = self.config, {"gamma": self.config.discount, **self.config.algorithm_kwargs}
        check_call("With these algorithm_kwargs, the word policy's PPO", PPOSettings, **options)
        policy = WordPolicy(*self._spaces, width=config.policy_hidden_sizes[0])
        device = "cpu" if config.device == "auto" else pick_device(config.device)
        return WordPPO(policy.to(device), PPOSettings(**options))

    def _run(self) -> None:
        with Arena(self.envs) as self._arena:
            others: dict[str, Any] = {self._dataset.name: self._dataset} if self._dataset else {}
            others |= zip((seat.name for seat in self._arena.seats), self._arena.envs, strict=True)
            for name, other in others.items():
                theirs = other.observation_space, other.action_space
                if list(map(outline, theirs)) != list(map(outline, self._spaces)):
                    raise InputError(
                        f"{self.env.name} and {name} cannot share a dataset: their spaces differ."
                    )
            super()._run()

    def _explore(self) -> None:
        config, experience, policy = self.config, self._experience, self._learner.policy
        if isinstance(self._explorer, WordPolicy) and self._explorer.settings == policy.settings:
            policy.load_state_dict(self._explorer.state_dict())
        (explorer,) = make_mixture(self._explorer, self.env).members
        n_batches = 0
        while experience.n_steps < config.n_explored or len(experience.episodes) < self._n_to_keep(0):
            experience.episodes += self._play_batch(explorer)
            n_batches += 1
        per_batch = experience.n_steps / n_batches if n_batches else 0
        if config.n_steps - experience.n_steps < FEWEST_UPDATES * per_batch:
            warn(
                f"The policy learns once in about {per_batch:,.0f} steps, so n_steps of {config.n_steps:,} "
                f"allows fewer than {FEWEST_UPDATES} updates. Raise it, or lower max_episode_steps."
            )
        self._n_recent: int | None = len(experience.episodes)

    def _play_round(self, stop: int, advance: Callable[[int], None]) -> None:
        experience, player = self._experience, Member("word policy", self._learner)
        latest: deque[Episode] = deque(maxlen=self._n_to_keep(len(self._batches)))
        while (start := experience.n_steps) < stop:
            latest += (played := self._play_batch(player))
            rewards = [experience.reward_of(episode) for episode in played]
            self._learner.learn(list(zip(played, rewards, strict=True)), start / self.config.n_steps)
            experience.n_forgotten += sum(map(len, played))
            advance(min(experience.n_steps, stop) - start)
        experience.n_forgotten -= sum(map(len, latest))
        experience.episodes += latest
        self._n_recent = len(latest) or None

    def _n_to_keep(self, round_: int) -> int:
        """Enough for that round's queries."""
        asked = [0, *self.config.n_asked, self.config.num_query]
        return max(asked[round_ + 1] - asked[round_], 2 * len(self._arena.seats))

    def _play_batch(self, member: Member) -> list[Episode]:
        self._check_stop()
        count, purpose = EPISODES_IN_A_SEAT * len(self._arena.seats), f"play {self._experience.n_steps}"
        return self._arena.play(member, count, self.config.seed, purpose)

    def _play_for_curve(self) -> Sequence[Episode]:
        member, count = Member("word policy", self._learner.policy), self.config.n_curve_episodes
        return self._arena.play(member, count * len(self.envs), self.config.seed, "curve")

    @property
    def _episodes(self) -> Episodes:
        episodes = super()._episodes
        episodes.env = self.env if len(self.envs) == 1 else None
        return episodes

    @property
    def _asking(self) -> OnlineConfig:
        return replace(self.config, n_recent_episodes=self.config.n_recent_episodes and self._n_recent)
