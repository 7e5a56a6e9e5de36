"""One episode in progress, and all that is recorded of it."""

import copy
import json
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from preflab.actors.mixture import Member
from preflab.data import Episode
from preflab.data.episodes.episode_checks import MAX_REWARD, check_rewards
from preflab.data.episodes.trees import stack
from preflab.errors import InputError
from preflab.protocols import Decision, Turn

_OUTCOMES = {"is_success": "success", "is_death": "death"}


class EpisodeRecorder:
    def __init__(
        self,
        env: gym.Env,
        member: Member,
        number: int,
        seed: int,
        rng: np.random.Generator,
        store_frames: bool,
        setting: dict[str, Any],
    ) -> None:
        """`setting` holds the fields that all its turns share."""
        self._setting = setting
        self.env, self.member, self.number, self.seed, self.rng = env, member, number, seed, rng
        self.action_space = env.action_space
        self._is_text = isinstance(env.observation_space, spaces.Text)
        self.observations: list[Any] = []
        self.actions: list[Any] = []
        self.rewards: list[float] = []
        self.texts: list[Any] = []
        self.labels: list[str] = []
        self.decisions: dict[int, Decision] = {}
        self.frames: list[Any] | None = [] if store_frames else None
        self.terminated = self.truncated = False
        self.goal = self.rules = None
        self._observe(*env.reset(seed=seed))
        member.actor.start(self.turn)

    @property
    def is_over(self) -> bool:
        return self.terminated or self.truncated

    def step(self, action: Any) -> None:
        if isinstance(action, Decision):
            self.decisions[len(self.actions)], action = action, action.action
        action, turn = self._checked(action), self.turn
        if turn.action_labels is not None and turn.admissible is not None:
            is_listed = action in turn.admissible
            self.labels.append(
                turn.action_labels[turn.admissible.index(action)] if is_listed else str(action)
            )
        observation, reward, self.terminated, self.truncated, info = self.env.step(action)
        self.actions.append(action)
        self.rewards.append(float(reward))
        if abs(self.rewards[-1]) > MAX_REWARD:
            check_rewards(self.rewards, f"Step {len(self.rewards) - 1} in {turn.task}")
        self._observe(observation, info)
        if self.is_over:
            self.member.actor.end(self.turn, bool(self.terminated))

    def _checked(self, action: Any) -> Any:
        """The action exactly as it is stored, so that a replay gives the same episode."""
        space = self.action_space
        if isinstance(space, spaces.Discrete) and isinstance(action, np.bool_):
            action = int(action)  # Gymnasium takes True, but not what comparing an observation gives
        if isinstance(space, spaces.Box):
            values = np.array(action, dtype=space.dtype)
            if values.size == space.low.size and np.isfinite(values).all():
                return values.reshape(space.shape).clip(space.low, space.high)
        elif space.contains(action):
            return int(action) if isinstance(space, spaces.Discrete) else copy.deepcopy(action)
        raise InputError(f"actor {self.member.name!r} chose {action!r}, which is not in {space}.")

    def _observe(self, observation: Any, info: dict[str, Any]) -> None:
        # Some environments write each observation into the same array.
        self.observations.append(copy.deepcopy(observation))
        self.texts.append(info.get("text"))
        if self.frames is not None:
            self.frames.append(np.array(self.env.render()))
        self.info, self.goal, self.rules = info, info.get("goal", self.goal), info.get("rules", self.rules)
        admissible, labels = info.get("admissible"), info.get("action_labels")
        if labels is not None:
            is_whole_space = admissible is None and isinstance(self.action_space, spaces.Discrete)
            admissible = all_actions(self.action_space) if is_whole_space else admissible
            if admissible is None or not len(admissible) == len(labels) == len(set(labels)):
                raise InputError("env must give in action_labels a label of its own for each allowed action.")
            admissible, labels = list(admissible), list(labels)
        weights = info.get("action_weights")
        self.turn = Turn(
            episode=self.number,
            step=len(self.actions),
            observation=observation,
            rng=self.rng,
            text=info.get("text", observation if self._is_text else None),
            admissible=admissible,
            last_reward=self.rewards[-1] if self.rewards else None,
            action_labels=labels,
            action_weights=None if weights is None else list(weights),
            action_space=self.action_space,
            goal=_text(self.goal),
            rules=_text(self.rules),
            action_help=_text(info.get("action_help")),
            last_action=self.actions[-1] if self.actions else None,
            last_attempt=_text(info.get("attempt")),
            outlook=_text(info.get("outlook")),
            **self._setting,
        )

    def to_episode(self) -> Episode:
        is_last = np.arange(len(self.actions)) == len(self.actions) - 1
        return Episode(
            observations=stack(self.env.observation_space, self.observations),
            actions=stack(self.action_space, self.actions),
            rewards=np.array(self.rewards),
            terminations=is_last & bool(self.terminated),
            truncations=is_last & bool(self.truncated),
            seed=self.seed,
            texts=None if None in self.texts else self.texts,
            frames=None if self.frames is None else np.stack(self.frames),
            actor=self.member.name,
            infos=self._infos(),
        )

    def _infos(self) -> dict[str, Any]:
        infos: dict[str, Any] = {
            name: bool(self.info[key]) for key, name in _OUTCOMES.items() if key in self.info
        }
        infos |= {name: text for name in ("goal", "rules") if (text := getattr(self.turn, name)) is not None}
        if len(self.labels) == len(self.actions):
            infos["action_labels"] = self.labels
        if self.decisions:
            steps = [self.decisions.get(step, Decision(action=None)) for step in range(len(self.actions))]
            infos["prompts"] = [_storable(step.prompt) for step in steps]
            infos["replies"] = [_storable(step.reply) for step in steps]
            if any(step.reasoning for step in steps):
                infos["reasoning"] = [_storable(step.reasoning) for step in steps]
            if any(step.messages for step in steps):
                infos["messages"] = [_as_chat(step.messages) for step in steps]
            if any(step.is_held for step in steps):
                infos["held"] = np.array([step.is_held for step in steps])
            infos["probabilities"] = [_as_json(step.probabilities) for step in steps]
            infos["invalid"] = np.array([step.is_invalid for step in steps], dtype=bool)
        return infos


def all_actions(space: Any) -> list[int]:
    return list(range(space.start, space.start + space.n))


def _text(value: Any) -> str | None:
    return value if isinstance(value, str) else None


def _as_json(probabilities: Any) -> str:
    rounded = {label: round(float(p), 5) for label, p in (probabilities or {}).items()}
    return json.dumps(rounded) if rounded else ""


def _as_chat(messages: Any) -> str:
    chat = [{"role": x["role"], "content": x["content"]} for x in messages]
    return _storable(json.dumps(chat, ensure_ascii=False)) if chat else ""


def _storable(text: str) -> str:
    """A model may write what HDF5 cannot hold."""
    return text.replace("\0", "\N{REPLACEMENT CHARACTER}").encode(errors="replace").decode()
