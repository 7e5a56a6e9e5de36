"""How rewards and policies read an observation: as its numbers, its picture or its words."""

import tempfile
from collections.abc import Sequence
from typing import Any, Literal, get_args

import numpy as np
import torch
from gymnasium import Space, spaces
from PIL import Image
from torch import Tensor, nn

from preflab.data import Episode
from preflab.data.episodes.trees import features, is_image
from preflab.errors import InputError, check_choice
from preflab.nn.devices import seeded

Modality = Literal["auto", "state", "pixels", "text"]

SIDE = 84  # of the images that a network sees
N_IMAGE_FEATURES = 3136
N_WORD_FEATURES = 512


def pick_modality(modality: Modality, space: Space) -> Modality:
    check_choice("modality", modality, get_args(Modality))
    if modality != "auto":
        return modality
    return "pixels" if is_image(space) else "text" if isinstance(space, spaces.Text) else "state"


def n_features(space: Space, modality: str) -> int:
    """The width of a row of `read_episode`; for pixels, the number of channels."""
    if modality == "pixels":
        shape = space.shape or ()
        return (min(shape) if len(shape) == 3 else 1) if is_image(space) else 3
    return N_WORD_FEATURES if modality == "text" else spaces.flatdim(space)


def read_episode(episode: Episode, space: Space, modality: str) -> np.ndarray:
    """A row for each observation. Where observations are no images or texts, the stored ones stand in."""
    if modality == "text":
        return read_texts(episode.observations if isinstance(space, spaces.Text) else episode.texts)
    if modality == "state":
        return features(space, episode.observations)
    if not is_image(space) and episode.frames is None:
        raise InputError("modality 'pixels' needs images as observations, or rollouts with store_frames.")
    return read_images(episode.observations if is_image(space) else episode.frames)


def read_images(images: Any) -> np.ndarray:
    """Bytes of shape (images, channels, 84, 84)."""
    images = np.asarray(images)
    if images.ndim == 3:
        images = images[:, None]
    elif images.shape[1] > 4:
        images = np.moveaxis(images, 3, 1)
    if images.shape[2:] == (SIDE, SIDE):
        return images
    size, box = (SIDE, SIDE), Image.Resampling.BOX
    return np.array([[np.asarray(Image.fromarray(x).resize(size, box)) for x in image] for image in images])


def read_texts(texts: Sequence[str | None] | None) -> np.ndarray:
    """Which words, and which runs of two and three, each text has. They are hashed, so none is unknown."""
    from sklearn.feature_extraction.text import HashingVectorizer

    if texts is None or None in texts:
        raise InputError("modality 'text' needs an environment in words, with info['text'].")
    words = HashingVectorizer(
        n_features=N_WORD_FEATURES, token_pattern=r"-?\w+", ngram_range=(1, 3), norm=None, dtype=np.float32
    )
    return words.transform(texts).toarray().clip(-1, 1)


def allocate(n_rows: int, like: np.ndarray) -> np.ndarray:
    """Room for rows like those of `like`. Images go to a temporary file, and are read from it as needed."""
    shape = (n_rows, *like.shape[1:])
    if like.dtype != np.uint8:
        return np.empty(shape, like.dtype)
    with tempfile.TemporaryFile() as file:
        return np.memmap(file, np.uint8, "w+", shape=shape)


class Convolutions(nn.Sequential):
    """The three layers of Mnih et al. (2015), from bytes to 3,136 features."""

    def __init__(self, n_channels: int, seed: int) -> None:
        with seeded(seed):
            layers = [nn.Conv2d(n_channels, 32, 8, 4), nn.Conv2d(32, 64, 4, 2), nn.Conv2d(64, 64, 3, 1)]
            for layer in layers:  # torch's own first weights shrink a small sprite to nothing
                nn.init.kaiming_normal_(layer.weight)
        super().__init__(*(part for layer in layers for part in (layer, nn.ReLU(inplace=True))))
        self.compute_dtype = torch.float32

    def forward(self, images: Tensor) -> Tensor:
        scaled = images.contiguous(memory_format=torch.channels_last) / 255
        with torch.autocast(images.device.type, torch.bfloat16, self.compute_dtype == torch.bfloat16):
            return super().forward(scaled).flatten(1).float()


def set_compute_dtype(network: nn.Module, dtype: torch.dtype) -> None:
    for module in network.modules():
        if hasattr(module, "compute_dtype"):
            module.compute_dtype = dtype  # type: ignore[assignment]
