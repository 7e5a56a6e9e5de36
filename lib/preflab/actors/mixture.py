"""From the `actor` parameter to actors, and which of them plays each episode."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import gymnasium as gym
import numpy as np

from preflab.actors.basic import BiasedRandomActor, FunctionActor, NoisyActor, RandomActor
from preflab.actors.experts import expert_for
from preflab.data import EnvRecipe
from preflab.envs import make_env
from preflab.envs.heuristics import heuristic_for
from preflab.errors import InputError, suggest, warn
from preflab.paths import locate
from preflab.protocols import Actor, is_reference, load_part

PolicyLoader = Callable[[str], Any]

_BUILT_IN: dict[str, Callable[[gym.Env], Actor]] = {
    "random": lambda env: RandomActor(env.action_space),
    "biased_random": lambda env: BiasedRandomActor(env.action_space),
    "heuristic": lambda env: FunctionActor(heuristic_for(env)),
    "expert": expert_for,
}


@dataclass(frozen=True)
class Member:
    name: str
    actor: Actor
    weight: float = 1.0


@dataclass(frozen=True)
class Mixture:
    members: tuple[Member, ...]

    def deal(self, n_episodes: int, rng: np.random.Generator) -> list[Member]:
        """A member for each episode, in the weights' proportions and in random order."""
        bounds = np.cumsum([member.weight for member in self.members])
        positions = (rng.permutation(n_episodes) + 0.5) / n_episodes * bounds[-1]
        dealt = np.searchsorted(bounds, positions).tolist()
        for index, member in enumerate(self.members):
            if member.weight and index not in dealt:
                warn(f"actor {member.name!r} plays none of the {n_episodes} episodes: raise its weight.")
        return [self.members[index] for index in dealt]


def make_mixture(
    actor: Any,
    env: EnvRecipe,
    *,
    action_noise: float = 0.0,
    policy_path: str | None = None,
    load_policy: PolicyLoader | None = None,
    named: Mapping[str, Callable[[], Actor]] | None = None,
) -> Mixture:
    """`actor` is one actor, `{actor: weight}`, or a list of actors or `{actor, weight, action_noise}`.

    `named` makes further actors by name, as `language_actors` does.
    """
    if isinstance(actor, Mapping):
        actor = [{"actor": name, "weight": weight} for name, weight in actor.items()]
    listed = actor if isinstance(actor, list) else [actor]
    entries = [entry if isinstance(entry, Mapping) else {"actor": entry} for entry in listed]
    if (policy_path is not None) != any(entry.get("actor") == "policy" for entry in entries):
        raise InputError("actor='policy' and policy_path go together: give both or neither.")
    members = []
    with make_env(env) as example_env:
        for entry in entries:
            spec, weight, noise = _read_entry(entry, action_noise)
            source = policy_path if spec == "policy" else spec
            player = _make_actor(source, example_env, load_policy, named or {})
            if hasattr(player, "check_spaces"):
                player.check_spaces(example_env.observation_space, example_env.action_space, env.name)
            name = spec if isinstance(spec, str) else getattr(spec, "__name__", type(spec).__name__)
            if noise:
                player, name = NoisyActor(player, example_env.action_space, noise), f"{name}, noise {noise:g}"
            members.append(Member(name, player, weight))
    if not any(member.weight for member in members):
        raise InputError("actor needs at least one actor with a weight above 0.")
    return Mixture(tuple(members))


def _read_entry(entry: Mapping[str, Any], default_noise: float) -> tuple[Any, float, float]:
    defaults = {"actor": None, "weight": 1.0, "action_noise": default_noise}
    for key in entry.keys() - defaults:
        raise InputError(f"actor has an entry with the unknown key {key!r}. {suggest(str(key), defaults)}")
    full = {**defaults, **entry}
    for key in ("weight", "action_noise"):
        if not isinstance(full[key], int | float) or not 0 <= full[key] < np.inf:
            raise InputError(f"actor {full['actor']!r}: {key} must be a number from 0 up, not {full[key]!r}.")
    return full["actor"], full["weight"], full["action_noise"]


def _make_actor(
    spec: Any, env: gym.Env, load_policy: PolicyLoader | None, named: Mapping[str, Callable[[], Actor]]
) -> Actor:
    if isinstance(spec, str) and not is_reference(spec):
        if spec in _BUILT_IN:
            return _BUILT_IN[spec](env)
        if spec in named:
            return named[spec]()
        if load_policy and (locate(spec).exists() or Path(spec).name != spec):
            return load_policy(spec)
        raise InputError(
            f"actor {spec!r} is no built-in actor, saved policy or module:name. "
            + suggest(spec, [*_BUILT_IN, *named, "policy"])
        )
    found = load_part(spec, env=env)
    if hasattr(found, "act"):
        return found if isinstance(found, Actor) else _with_hooks(found)
    if callable(found):
        return FunctionActor(found)
    raise InputError(f"actor {spec!r} has no act(turns) method, and is no function of an observation.")


def _with_hooks(actor: Any) -> Any:
    """A user's object has `act`, but perhaps not the hooks."""
    hooks = {name: getattr(actor, name, lambda *_: None) for name in ("start", "end")}
    return SimpleNamespace(act=actor.act, **hooks)
