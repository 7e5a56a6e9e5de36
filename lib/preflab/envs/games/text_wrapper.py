"""The wrapper that adds a game's words to `info`, and changes nothing else."""

from collections.abc import Callable, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from preflab.envs.games.text_game import OF_GAMES, OF_STEPS, TextGame, TextStep, find_summarizer, name_action
from preflab.errors import InputError, check_range
from preflab.seeds import derive_seed, stream


def number_actions(labels: Sequence[str]) -> str:
    choices = "; ".join(f"{number} to {label}" for number, label in enumerate(labels, 1))
    return f"Choose {choices}. The valid actions are {list(range(1, len(labels) + 1))}."


class TextWrapper(gym.Wrapper):
    def __init__(
        self,
        env: gym.Env,
        game: TextGame,
        make_spare: Callable[[], gym.Env],
        *,
        is_only_local_obs: bool = True,
        init_summarizer: str = "full",
        future_summarizer: str = "full",
        future_horizon: int = 0,
    ) -> None:
        super().__init__(env)
        check_range(0, future_horizon=future_horizon)
        self.game, self._horizon = game, future_horizon
        self._labels = list(game.actions) if isinstance(env.action_space, spaces.Discrete) else None
        summarize_game = find_summarizer("init_summarizer", init_summarizer, OF_GAMES)
        self._standing = {
            "rules": summarize_game(game, not is_only_local_obs),
            "goal": game.goal,
            "action_help": _explain_actions(game, env.action_space),
            "action_labels": self._labels,
        }
        self._summarize_future = find_summarizer("future_summarizer", future_summarizer, OF_STEPS)
        self._spare = make_spare() if future_horizon else None

    @property
    def spec(self) -> Any:  # type: ignore[override]
        """The plain game's, which `gym.make` can make again."""
        return self.env.spec

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict]:
        if seed is None and self._spare:
            seed = int(self.np_random.integers(2**31))
        self._seed, self._played = seed, list[Any]()
        self._observation, info = self.env.reset(seed=seed, options=options)
        return self._observation, info | self._words(is_over=False)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict]:
        attempt = self.game.describe_attempt(self._observation, action)
        self._observation, reward, terminated, truncated, info = self.env.step(action)
        self._played.append(action)
        words = self._words(terminated or truncated) | {"attempt": attempt}
        return self._observation, reward, terminated, truncated, info | words

    def close(self) -> None:
        super().close()
        if self._spare:
            self._spare.close()

    def _words(self, is_over: bool) -> dict[str, Any]:
        if not isinstance(text := self.game.describe(self._observation), str):
            raise InputError(f"{type(self.game).__name__}.describe must return text, not {text!r:.40}.")
        words = self._standing | {"text": text}
        if self._spare and not is_over:
            words["outlook"] = self._summarize_future(self._look_ahead(self._spare))
        return words

    def _look_ahead(self, spare: gym.Env) -> list[TextStep]:
        """Random steps in a replay of this episode, since not every environment can be copied."""
        spare.reset(seed=self._seed)
        for action in self._played:
            spare.step(action)
        purpose = (self._seed or 0, "outlook", len(self._played))
        spare.unwrapped.np_random = stream(*purpose)  # or it would foretell the next card or slip
        spare.action_space.seed(derive_seed(*purpose, "actions"))
        observation, steps = self._observation, []
        for _ in range(self._horizon):
            action = spare.action_space.sample()
            label = self._labels[action - getattr(spare.action_space, "start", 0)] if self._labels else None
            state, attempt = self.game.describe(observation), self.game.describe_attempt(observation, action)
            observation, reward, terminated, truncated, _ = spare.step(action)
            named = name_action(action, label)
            steps.append(TextStep(state=state, action=named, reward=float(reward), attempt=attempt))
            if terminated or truncated:
                break
        return steps


def _explain_actions(game: TextGame, space: gym.Space) -> str:
    if isinstance(space, spaces.Discrete) and len(game.actions) == space.n:
        return number_actions(game.actions)
    if isinstance(space, spaces.Box) and space.shape == (len(game.actions),):
        parts = zip(game.actions, np.ravel(space.low), np.ravel(space.high), strict=True)
        numbers = "; then ".join(f"a number from {low:g} to {high:g} for {what}" for what, low, high in parts)
        return f"Choose {numbers}." + " Give them as a list." * (len(game.actions) > 1)
    raise InputError(
        f"The game {type(game).__name__} words {len(game.actions)} actions, and its environment has {space}. "
        "It needs a text for each Discrete action, or for each number of a flat Box."
    )
