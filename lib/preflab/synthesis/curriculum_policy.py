"""What a search finds: a map from the environment's observation to its action."""

import numpy as np
import torch
from gymnasium import Space

from preflab.errors import InputError
from preflab.files import StrPath
from preflab.nn.weights import SavedModel, load_model
from preflab.synthesis.env import CurriculumEnv
from preflab.synthesis.grading import Grade


class CurriculumPolicy(SavedModel):
    """Linear, since a search has only hundreds of steps to learn from. It starts at uniform weights.

    Saved as weights alone, because stable-baselines3's zip runs code when it is opened.
    """

    kind = "curriculum policy"

    def __init__(
        self, observation_space: Space, action_space: Space, *, rules: list[str], action: str
    ) -> None:
        super().__init__(observation_space, action_space, rules=rules, action=action)
        self.layer = torch.nn.Linear(int(np.prod(observation_space.shape or ())), len(rules))
        torch.nn.init.zeros_(self.layer.weight)
        torch.nn.init.zeros_(self.layer.bias)

    @torch.no_grad()
    def weights(self, env: CurriculumEnv, grade: Grade, elapsed: float) -> np.ndarray:
        """The rule weights of its likeliest action."""
        return env.weights(self.layer(torch.from_numpy(env.observe(grade, elapsed).ravel())).numpy())


def new_policy(env: CurriculumEnv) -> CurriculumPolicy:
    rules = list(env.trainer.language.rules)
    return CurriculumPolicy(env.observation_space, env.action_space, rules=rules, action=env.config.action)


def load_curriculum(path: StrPath, env: CurriculumEnv) -> CurriculumPolicy:
    """A saved policy, from its own folder or from the run that made it."""
    policy, fitting = load_model(path, "policy", CurriculumPolicy), new_policy(env)
    if (policy.settings, policy.observation_space) != (fitting.settings, fitting.observation_space):
        raise InputError(f"{policy.name} was made for another language, observation or action.")
    return policy
