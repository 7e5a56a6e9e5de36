"""Opening a reward model of any kind."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from preflab.data import Episode
from preflab.errors import InputError
from preflab.files import StrPath, find_artifact, read_json
from preflab.lm.backend import Messages, transcript
from preflab.nn.devices import Precision, pick_device
from preflab.nn.weights import FROZEN_REWARD_KIND, TEXT_REWARD_KIND, load_model, saved_kind
from preflab.paths import is_hub_id, locate
from preflab.protocols import RewardModel, is_reference, load_part
from preflab.rewards.step_reward import StepReward
from preflab.rewards.structures import STRUCTURES, pick_structure, saved_structure


def load_reward(path: StrPath, *, device: str = "cpu", precision: Precision = "auto") -> RewardModel:
    """A saved reward model, the one in a run, or your own as `module:name`.

    `precision` is for a text reward model.
    """
    if is_reference(path):
        model = load_part(path)
        if not isinstance(model, RewardModel):
            raise InputError(f"{path} is no reward model: it has no predict(episodes) method.")
        return model
    folder = find_artifact(path, "reward_model")
    if (kind := saved_kind(folder)) == TEXT_REWARD_KIND:
        from preflab.rewards.text_reward import TextReward  # it loads transformers

        return TextReward.load(folder, device, precision)
    if kind == FROZEN_REWARD_KIND:
        from preflab.rewards.frozen_reward import FrozenReward

        return FrozenReward.load(folder, device, precision)
    own = read_json(folder / "config.json").get("structure") if kind else None
    classes = [saved_structure(own, folder)] if own else map(pick_structure, STRUCTURES)
    return load_model(folder, "reward_model", *classes).to(pick_device(device))


def load_chat_reward(
    path: StrPath, *, device: str = "cpu", precision: Precision = "auto"
) -> Callable[[Sequence[Messages]], np.ndarray]:
    """As `load_reward`, but gives a function from chats to a reward for each one's last message.

    It also opens a Hugging Face sequence classifier, as `name` or `name#class`.
    """
    if _is_pretrained(str(path)):
        from preflab.rewards.classifier import ClassifierReward  # it loads transformers

        return ClassifierReward(str(path), device, precision).score
    model: Any = load_reward(path, device=device, precision=precision)
    if isinstance(model, StepReward):
        raise InputError(f"{path} holds a reward for episodes. Replies need one learned from dialogues.")
    if not is_reference(path):
        return model.score
    return lambda chats: np.mean(model.predict([_one_step(chat) for chat in chats]), axis=-1)


def _is_pretrained(path: str) -> bool:
    config = locate(path.partition("#")[0]) / "config.json"
    return is_hub_id(path) or (config.is_file() and "model_type" in read_json(config))


def _one_step(chat: Messages) -> Episode:
    return Episode(
        observations=np.array([transcript(chat[:-1]), ""], dtype=object),
        actions=np.array([chat[-1]["content"]], dtype=object),
        terminations=np.array([True]),
        truncations=np.array([False]),
    )
