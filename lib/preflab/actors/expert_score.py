"""The test that an actor must pass to be called an expert."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from preflab.actors.experts import OptimalActor
from preflab.actors.mixture import Mixture, make_mixture
from preflab.actors.rollout import roll_out
from preflab.data import EnvRecipe, Episodes
from preflab.envs import make_env
from preflab.envs.games.solving import solve

# 100 hands of cards cannot tell good play from poor, so a test against an optimum has at least this many.
STEPS_AGAINST_AN_OPTIMUM = 10_000


@dataclass(frozen=True)
class ExpertScore:
    played: Episodes
    threshold: float | None  # the registered one
    optimum: float | None  # the expected return of optimal play
    is_optimal: bool  # by construction
    spread: float = 0.0  # of optimal play's returns. A policy's own would excuse its disasters

    @property
    def returns(self) -> np.ndarray:
        return self.played.returns

    @property
    def passes(self) -> bool:
        """Where there is nothing to compare with, it does."""
        returns = self.returns
        if self.is_optimal or (self.threshold is not None and returns.mean() >= self.threshold):
            return True
        if self.optimum is None or _is_within_reach(self.threshold, self.optimum):
            return self.threshold is None
        return bool(returns.mean() + 3 * self.spread / np.sqrt(len(returns)) >= self.optimum)

    def describe(self) -> str:
        mean = self.returns.mean()
        text = f"Its mean return over {len(self.played):,} episodes is {mean:.4g}"
        if self.threshold is None:
            text += ". The game has no registered threshold."
        else:
            outcome = "reaches" if mean >= self.threshold else "misses"
            text += f", which {outcome} the game's threshold of {self.threshold:g}."
        if self.optimum is not None:
            is_short = self.threshold is not None and self.optimum < self.threshold
            text += f" Optimal play expects {self.optimum:.4g}{', which is below that threshold' * is_short}."
        return text


def _is_within_reach(threshold: float | None, optimum: float) -> bool:
    return threshold is not None and threshold <= optimum


def assess_expert(env: EnvRecipe, actor: Any, n_episodes: int = 100, *, seed: int = 0) -> ExpertScore:
    """Played to the game's own step limit, for which its threshold was set."""
    env = replace(env, max_episode_steps=None, wording={})
    with make_env(env) as example:
        solution, spec = solve(example), example.unwrapped.spec
    threshold = spec.reward_threshold if spec else None
    mixture = actor if isinstance(actor, Mixture) else make_mixture(actor, env)
    is_optimal = all(isinstance(member.actor, OptimalActor) for member in mixture.members)
    played = roll_out(env, mixture, n_episodes, seed=seed, purpose="evaluation")
    spread = 0.0
    if solution and not is_optimal and not _is_within_reach(threshold, solution.value):
        spread = float(roll_out(env, OptimalActor(solution), 100, purpose="spread").returns.std())
        n_needed = n_episodes * STEPS_AGAINST_AN_OPTIMUM // played.n_steps
        if n_needed > n_episodes:
            played = roll_out(env, mixture, n_needed, seed=seed, purpose="evaluation")
    return ExpertScore(played, threshold, solution.value if solution else None, is_optimal, spread)
