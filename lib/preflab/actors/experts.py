"""Experts that need no training: an exact solution, or the game's own controller."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym

from preflab.actors.basic import FunctionActor
from preflab.data import EnvRecipe
from preflab.envs import make_env
from preflab.envs.games.solving import Solution, solve
from preflab.errors import InputError
from preflab.protocols import Actor, Turn


class OptimalActor(Actor):
    def __init__(self, solution: Solution) -> None:
        self.solution = solution

    def act(self, turns: Sequence[Turn]) -> list[Any]:
        return [self.solution.choose(turn.observation, turn.step) for turn in turns]


def find_expert(env: gym.Env) -> Actor | None:
    if solution := solve(env):
        return OptimalActor(solution)
    controller = getattr(getattr(env, "game", None), "expert", None)
    return FunctionActor(controller) if controller else None


def describe_expert(recipe: EnvRecipe) -> str | None:
    """What the actor named expert is in this game. None where it has none."""
    with make_env(recipe) as env:
        expert = find_expert(env)
    if isinstance(expert, OptimalActor):
        return "the exact solution, found by dynamic programming"
    return "the game's controller, a fixed rule" if expert else None


def expert_for(env: gym.Env) -> Actor:
    if expert := find_expert(env):
        return expert
    raise InputError(
        f"{env.spec.id if env.spec else 'This environment'} has no exact solution and no controller. Train "
        "an expert with the experts stage, and give its run as the actor."
    )
