"""Parts that reward models and policies share: input scaling and weight files."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from gymnasium import Space
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from preflab.data.episodes.space_matching import outline
from preflab.errors import InputError, warn
from preflab.files import StrPath, atomic, check_version, find_artifact, read_json, write_json

WEIGHTS_VERSION = 1
_SPACES = ("observation_space", "action_space")
TEXT_REWARD_KIND = "text reward model"
FROZEN_REWARD_KIND = "frozen text reward model"


class Standardizer(nn.Module):
    """(x - mean) / (std + 0.001) by column, with the statistics saved beside the weights."""

    mean: Tensor
    scale: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("scale", torch.ones(size))

    def fit(self, rows: Tensor) -> None:
        self.mean.copy_(rows.mean(0))
        spread = rows.std(0, correction=0)
        # A column that never varied is left as it is, or a new value in it would grow a thousandfold.
        self.scale.copy_(torch.where(spread > 1e-6, spread + 1e-3, 1.0))

    def forward(self, rows: Tensor) -> Tensor:
        return (rows - self.mean) / self.scale


class SavedModel(nn.Module):
    """A network for one pair of spaces. `settings` are the other arguments that rebuild it."""

    kind: str

    def __init__(self, observation_space: Space, action_space: Space, **settings: Any) -> None:
        super().__init__()
        self.observation_space = observation_space
        self.action_space = action_space
        self.settings = settings
        self.name = f"The {self.kind}"

    def check_spaces(self, observation_space: Space, action_space: Space, owner: str) -> None:
        for what, ours, theirs in [
            ("observations", self.observation_space, observation_space),
            ("actions", self.action_space, action_space),
        ]:
            if outline(ours) == outline(theirs):
                continue
            misfit = f"{self.name} was made for {what} of {outline(ours)}, but {owner} has {outline(theirs)}."
            if what != "actions" or not self.suits_actions(theirs):
                raise InputError(misfit)
            warn(f"{misfit} That is taken to come from a log that never uses the last of them.")

    def suits_actions(self, action_space: Space) -> bool:
        """Whether it works with these, though they are not its own."""
        return False

    def save(self, path: StrPath, **config: Any) -> None:
        from minari.serialization import serialize_space

        both_spaces = {name: json.loads(str(serialize_space(getattr(self, name)))) for name in _SPACES}
        save_weights(path, self.kind, self.state_dict(), **both_spaces, settings=self.settings, **config)


def check_registered(network: nn.Module, what: str) -> None:
    """Layers in a plain list or dict would be neither trained nor saved."""
    known = {*network.modules(), *network.parameters()}
    for name, value in (pair for module in network.modules() for pair in vars(module).items()):
        items = (
            value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
        )
        if any(isinstance(item, nn.Module | nn.Parameter) and item not in known for item in items):
            raise InputError(f"{what} hides its weights in {name}. Make it an nn.ModuleList.")


def save_weights(path: StrPath, kind: str, weights: dict[str, Tensor], **config: Any) -> None:
    """Write a folder with a configuration and weights. It replaces only another such folder."""
    path = Path(path).expanduser()
    names = {item.name for item in path.iterdir()} if path.is_dir() else set()
    if path.is_file() or names - {"config.json", "model.safetensors"}:
        raise InputError(f"{path} is a file, or holds other files. Save the {kind} to a folder of its own.")
    with atomic(path) as folder:
        write_json(folder / "config.json", {"version": WEIGHTS_VERSION, "kind": kind, **config})
        # Copies, since safetensors refuses a layer that has two names.
        save_file({name: x.contiguous().clone() for name, x in weights.items()}, folder / "model.safetensors")


def saved_kind(folder: Path) -> str:
    config = read_json(folder / "config.json")
    return str(config.get("kind", "")) if isinstance(config, dict) else ""


@contextmanager
def reading_weights(folder: Path) -> Iterator[tuple[dict[str, Any], dict[str, Tensor]]]:
    """The configuration and weights of a folder whose kind is known. A misfit in the block is damage."""
    config = read_json(folder / "config.json")
    check_version(config.get("version"), WEIGHTS_VERSION, folder)
    try:
        yield config, load_file(folder / "model.safetensors")
    except (OSError, SafetensorError, RuntimeError, KeyError, TypeError) as error:
        raise InputError(f"The {config['kind']} in {folder} is damaged: {error}") from error


def load_model(path: StrPath, artifact: str, *classes: type[SavedModel]) -> Any:
    """Open what `save` of one of the classes wrote, or a run folder's `artifact`, on the CPU."""
    from minari.serialization import deserialize_space

    folder = find_artifact(path, artifact)
    kind = saved_kind(folder)
    if not (model_class := next((option for option in classes if option.kind == kind), None)):
        raise InputError(f"{folder} does not hold a preflab {artifact.replace('_', ' ')}.")
    with reading_weights(folder) as (config, weights):
        both_spaces = [deserialize_space(config[key]) for key in _SPACES]
        model = model_class(*both_spaces, **config["settings"])
        model.load_state_dict(weights)
    model.name = f"The {model_class.kind} in {folder}"
    return model
