"""The settings of online training. The defaults suit short runs; docs/papers.md has Text-Gym-Agents'."""

from dataclasses import dataclass
from typing import Literal, get_args

from preflab.errors import InputError, check_choice, check_range

Encoder = Literal["nn_embedding", "bert-embedding", "bert-CLS-embedding", "bert-CNN-embedding"]


@dataclass(frozen=True, kw_only=True)
class ExpertConfig:
    """PPO's settings for `train_expert`. With an `encoder`, the policy reads the game's text."""

    encoder: Encoder | None = None  # None: numeric observations
    trans_model_name: str = "distilbert/distilbert-base-uncased"
    max_length: int = 128
    hidden_size: int = 64
    n_steps: int = 100_000
    n_envs: int = 20
    steps_per_collection: int = 1000
    n_passes: int = 4
    batch_size: int = 250
    learning_rate: float = 2e-3
    lr_decay: bool = True
    discount: float = 0.99
    entropy_weight: float = 0.01
    n_evaluations: int = 10
    device: str = "auto"
    seed: int = 0

    def __post_init__(self) -> None:
        if self.encoder is not None:
            check_choice("encoder", self.encoder, get_args(Encoder))
        check_range(1, n_steps=self.n_steps, n_envs=self.n_envs, n_passes=self.n_passes)
        check_range(1, hidden_size=self.hidden_size, n_evaluations=self.n_evaluations)
        check_range(3, max_length=self.max_length)
        check_range(2, self.steps_per_collection, batch_size=self.batch_size)
        check_range(0, learning_rate=self.learning_rate, entropy_weight=self.entropy_weight)
        check_range(0, 1, discount=self.discount)
        if self.steps_per_collection % self.n_envs:
            raise InputError(f"steps_per_collection must be a multiple of n_envs, which is {self.n_envs}.")
