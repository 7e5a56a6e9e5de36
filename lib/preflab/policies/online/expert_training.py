"""The loop that both learners share: rounds of training, each followed by a test and a checkpoint."""

import math
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from preflab.actors import roll_out
from preflab.data import EnvRecipe
from preflab.errors import check_range, warn
from preflab.nn.checkpoints import ResumableLoop
from preflab.policies.online.expert_config import ExpertConfig
from preflab.policies.online.game_policy import GamePolicy
from preflab.seeds import derive_seed


def train_expert(
    env: EnvRecipe,
    config: ExpertConfig,
    *,
    n_curve_episodes: int = 10,
    checkpoint: Path | None = None,
    snapshots: Path | None = None,
) -> tuple[GamePolicy, pd.DataFrame]:
    """The last policy, and its returns on the way as `step`, `unit`, `metric` and `value`.

    Each round starts new episodes from its own seed, so that with `checkpoint` it resumes exactly.
    The folder `snapshots` gets the policy as it was at the start and after each round.
    """
    check_range(1, n_curve_episodes=n_curve_episodes)
    size = config.steps_per_collection
    n_collections = math.ceil(config.n_steps / size)
    with closing(_make_learner(env, config)) as learner:
        loop = ResumableLoop(checkpoint, {"config": config, "env": env}, learner=learner)
        if snapshots and not loop.done:
            learner.policy().save(snapshots / "step-0")
        stops = np.unique(np.linspace(0, n_collections, config.n_evaluations + 1).round().astype(int))
        for start, stop in loop.rounds(
            stops.tolist(), f"collections of {size:,} steps", config.seed, every=1
        ):
            learner.restart(derive_seed(config.seed, "round", start))
            for index in range(start, stop):
                learner.improve(config.learning_rate * (1 - config.lr_decay * index / n_collections))
                loop.advance()
            played = roll_out(env, learner.policy(), n_curve_episodes, seed=config.seed, purpose="curve")
            loop.history += [(stop * size, i, "return", x) for i, x in enumerate(played.returns.tolist())]
            loop.draw(stop, {"return": float(played.returns.mean())})
            if snapshots:
                learner.policy().save(snapshots / f"step-{stop * size}")
        policy = learner.policy()
    if (tokenizer := getattr(policy, "tokenize", None)) and tokenizer.n_cut:
        warn(f"max_length cut {tokenizer.n_cut:,} of the {tokenizer.n_read:,} sentences that were read.")
    return policy, pd.DataFrame(loop.history, columns=["step", "unit", "metric", "value"])


def _make_learner(env: EnvRecipe, config: ExpertConfig) -> Any:
    """Each library takes seconds to import, so only the one in use is."""
    torch.manual_seed(derive_seed(config.seed, "policy weights"))
    if config.encoder is None:
        from preflab.policies.online.numeric_ppo import NumericLearner

        return NumericLearner(env, config)
    from preflab.policies.online.text_ppo import TextLearner

    return TextLearner(env, config)
