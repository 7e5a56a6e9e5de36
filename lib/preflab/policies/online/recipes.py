"""Datasets in the manner of D4RL (Fu et al., 2020), from the policies that an `experts` run kept."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from preflab.actors import make_mixture, roll_out
from preflab.data import EnvRecipe
from preflab.errors import InputError, check_choice
from preflab.files import StrPath, find_artifact
from preflab.policies.policy_loading import load_policy

Recipe = Literal["medium", "medium-replay", "medium-expert", "expert"]

MEDIUM_SHARE = 1 / 3  # of the way from random play to the last policy
N_TEST_EPISODES = 10


@dataclass(frozen=True)
class RecipeMixture:
    actors: list[dict[str, Any]]  # for `make_mixture`
    reference_returns: tuple[float, float]  # of random play, and of the last policy
    description: str


def recipe_mixture(
    recipe: Recipe, experts_run: StrPath | None, env: EnvRecipe, action_noise: float = 0.0
) -> RecipeMixture:
    """Without `action_noise`, a policy with Box actions has the noise that it explored with."""
    check_choice("recipe", recipe, get_args(Recipe))
    folders = sorted(
        find_artifact(experts_run, "snapshots").glob("step-*") if experts_run else [],
        key=lambda folder: int(folder.name.removeprefix("step-")),
    )
    if not folders:
        raise InputError(
            "recipe needs, as policy_path, the folder of an experts run that trained on numbers."
        )
    entries = []
    for folder in folders:
        policy = load_policy(folder)
        policy.__name__, spread = folder.name, getattr(policy.network, "log_std", None)
        own_noise = 0.0 if spread is None else round(spread.exp().mean().item(), 3)
        entries.append({"actor": policy, "action_noise": action_noise or own_noise})

    def mean_return(actor: Any) -> float:
        played = roll_out(env, make_mixture([actor], env), N_TEST_EPISODES, purpose="recipe")
        return float(np.asarray(played.rewards).sum() / len(played))

    low, high = mean_return("random"), mean_return(entries[-1]["actor"])
    if high <= low:
        raise InputError(
            f"The last policy of {experts_run} returns {high:,.1f}, and random play {low:,.1f}. Train longer."
        )
    level = low + MEDIUM_SHARE * (high - low)
    medium = next(
        (i for i in range(1, len(entries) - 1) if mean_return(entries[i]) >= level), len(entries) - 1
    )
    chosen = {
        "medium": [medium],
        "medium-replay": range(medium + 1),
        "medium-expert": [medium, len(entries) - 1],
        "expert": [len(entries) - 1],
    }[recipe]
    names = ", ".join(folders[index].name.removeprefix("step-") for index in chosen)
    description = (
        f"This {recipe} dataset is preflab's own, and not D4RL's. Equal shares are played by the PPO "
        f"policies after these numbers of steps: {names}. Random play returns {low:,.1f} and the last policy "
        f"{high:,.1f}, which are 0 and 100 in normalized_score."
    )
    if recipe != "expert" and medium == len(entries) - 1:
        description += (
            " No earlier policy got a third of the way, so the last one stands in for the medium one."
        )
    return RecipeMixture([entries[index] for index in chosen], (low, high), description)
