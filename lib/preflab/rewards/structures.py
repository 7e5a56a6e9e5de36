"""From `structure` to the class of an ensemble, and the ensemble of a user's own network."""

import sys
from pathlib import Path
from typing import Any

import torch
from gymnasium import Space
from torch import Tensor, nn

from preflab.errors import InputError
from preflab.nn.devices import seeded
from preflab.nn.weights import check_registered
from preflab.protocols import Part, check_call, find_part, is_reference, load_reference, name_of
from preflab.rewards.step_reward import StepReward, Steps

STRUCTURES = {
    "mlp": "preflab.rewards.mlp:MLPReward",
    "linear": "preflab.rewards.linear:LinearReward",
    "words": "preflab.rewards.words:WordReward",
    "cnn": "preflab.rewards.cnn:CNNReward",
    **{f"transformer{x}": "preflab.rewards.transformer:TransformerReward" for x in ("", 1, 2, 3)},
}


class ModuleEnsemble(StepReward):
    """A `member` for each place in the ensemble and each head, each with first weights of its own."""

    member: type

    def __init__(self, *spaces: Space, ensemble_size: int, seed: int = 0, **shared: Any) -> None:
        super().__init__(*spaces, ensemble_size=ensemble_size, **shared)
        with seeded(seed):
            self.members = nn.ModuleList(self._make_member() for _ in range(ensemble_size * len(self.heads)))

    def network(self, steps: Steps) -> Tensor:
        # A copy for each, since a network may change its input in place.
        rewards = torch.stack([own(steps.vectors.clone()).flatten() for own in self.members])
        return rewards.unflatten(0, (-1, len(self.heads))).mT

    def _make_member(self) -> nn.Module:
        what, features = f"structure {name_of(self.member)}", torch.randn(7, self.n_inputs)
        check_call(what, self.member, "n_features")
        wanted = f"From features of shape {tuple(features.shape)}, {what} must give one reward a step"
        try:
            network = self.member(self.n_inputs).eval()
            rewards, later = network(features.clone()), network(features[3:5].clone())
        except Exception as error:
            raise InputError(f"{wanted}. It raised {type(error).__name__}: {error}") from error
        if not torch.is_tensor(rewards) or rewards.shape not in [(7,), (7, 1)]:
            found = f"shape {tuple(rewards.shape)}" if torch.is_tensor(rewards) else type(rewards).__name__
            raise InputError(f"{wanted}, as shape (7,) or (7, 1). It gave {found}.")
        check_registered(network, what)
        if not rewards.requires_grad:
            raise InputError(f"{what} has no weights that its rewards depend on.")
        if not torch.allclose(rewards[3:5], later, rtol=1e-2, atol=1e-3):
            raise InputError(f"{wanted}, from that step's row alone: a batch mixes many segments.")
        return network.train()


def pick_structure(structure: Part) -> type[StepReward]:
    found = find_part("structure", structure, STRUCTURES)
    if not (isinstance(found, type) and issubclass(found, nn.Module)):
        raise InputError(
            f"structure {name_of(structure)} must be a subclass of torch.nn.Module, and not an instance "
            "or a function. It is made as structure(n_features)."
        )
    if issubclass(found, StepReward):
        return found
    return type(found.__name__, (ModuleEnsemble,), {"member": found})


def saved_structure(reference: Any, folder: Path) -> type[StepReward]:
    """The structure that a saved model names. Nothing is called unless it is a network's class."""
    start = f"The reward model in {folder} has the structure {reference!r}"
    module, _, name = str(reference).partition(":")
    # Importing a package's __main__, or some of Python's own modules, runs a program.
    if (
        not is_reference(reference)
        or ".__main__" in module
        or module.split(".")[0] in sys.stdlib_module_names
    ):
        raise InputError(f"{start}, which is no importable subclass of torch.nn.Module.")
    if module == "__main__" and not hasattr(sys.modules[module], name):
        raise InputError(
            f"{start}, which was defined in a notebook or a script. Define or import {name} here too. "
            "For a study, put it in a file and give structure as module:name."
        )
    try:
        return pick_structure(load_reference(reference))
    except InputError as error:
        raise InputError(f"{start}. {error}") from error
