"""Parts that reward models and policies share: input scaling and weight files."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import Space, spaces
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from preflab.errors import InputError
from preflab.files import StrPath, atomic, check_version, find_artifact, read_json, write_json

WEIGHTS_VERSION = 1
TEXT_REWARD_KIND = "text reward model"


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
        self.scale.copy_(rows.std(0, correction=0) + 1e-3)

    def forward(self, rows: Tensor) -> Tensor:
        return (rows - self.mean) / self.scale


def outline(space: Space) -> str:
    """A space without its bounds, which differ between files that hold the same data."""
    if isinstance(space, spaces.Dict):
        return "{" + ", ".join(f"{key}: {outline(space[key])}" for key in sorted(space.keys())) + "}"
    if isinstance(space, spaces.Tuple):
        return "(" + ", ".join(map(outline, space)) + ")"
    return f"{space.n} choices" if isinstance(space, spaces.Discrete) else f"shape {space.shape}"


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
            if outline(ours) != outline(theirs):
                raise InputError(
                    f"{self.name} was made for {what} of {outline(ours)}, but {owner} has {outline(theirs)}."
                )

    def save(self, path: StrPath) -> None:
        from minari.serialization import serialize_space

        path = Path(path)
        check_own_folder(path, self.kind)
        config = {
            "version": WEIGHTS_VERSION,
            "kind": self.kind,
            "observation_space": json.loads(str(serialize_space(self.observation_space))),
            "action_space": json.loads(str(serialize_space(self.action_space))),
            "settings": self.settings,
        }
        with atomic(path) as folder:
            write_json(folder / "config.json", config)
            save_file(self.state_dict(), folder / "model.safetensors")


def check_own_folder(path: Path, kind: str) -> None:
    """Saving replaces the whole folder."""
    if path.exists() and {item.name for item in path.iterdir()} - {"config.json", "model.safetensors"}:
        raise InputError(f"{path} holds other files. Save the {kind} to a folder of its own.")


def load_model(path: StrPath, artifact: str, *classes: type[SavedModel]) -> Any:
    """Open what `save` of one of the classes wrote, or a run folder's `artifact`, on the CPU."""
    from minari.serialization import deserialize_space

    folder = find_artifact(path, artifact)
    config = read_json(folder / "config.json")
    kind = config.get("kind") if isinstance(config, dict) else None
    if not (model_class := next((option for option in classes if option.kind == kind), None)):
        raise InputError(f"{folder} does not hold a preflab {artifact.replace('_', ' ')}.")
    check_version(config.get("version"), WEIGHTS_VERSION, folder)
    try:
        both_spaces = [deserialize_space(config[key]) for key in ("observation_space", "action_space")]
        model = model_class(*both_spaces, **config["settings"])
        model.load_state_dict(load_file(folder / "model.safetensors"))
    except (OSError, SafetensorError, RuntimeError, KeyError, TypeError) as error:
        raise InputError(f"The {model_class.kind} in {folder} is damaged: {error}") from error
    model.name = f"The {model_class.kind} in {folder}"
    return model


def save_checkpoint(path: Path, network: nn.Module, **progress: Any) -> None:
    """Weights that are not finite are refused, so that the last good checkpoint survives."""
    state = network.state_dict()
    check_finite(sum(values.sum().item() for values in state.values()), "in the weights")
    with atomic(path) as partial, partial.open("wb") as file:
        torch.save({"learner": state, **progress}, file)


def load_checkpoint(path: Path | None, network: nn.Module) -> dict[str, Any]:
    """Restore `network`, and give the progress that was saved with it: none, without a checkpoint."""
    if path is None or not path.exists():
        return {}
    saved = torch.load(path, weights_only=True, map_location="cpu")
    network.load_state_dict(saved.pop("learner"))
    return saved


def check_finite(loss: float, where: str) -> None:
    if not np.isfinite(loss):
        raise InputError(f"The loss became {loss} {where}. Lower learning_rate, or rescale the data.")
