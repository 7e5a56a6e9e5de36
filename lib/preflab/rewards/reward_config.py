"""The settings of reward learning. The defaults suit short runs; docs/papers.md has Uni-RLHF's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, get_args

from gymnasium import Space

from preflab.data.labels.label import FeedbackType
from preflab.errors import InputError, check_choice, check_range
from preflab.nn.devices import Precision
from preflab.nn.encoders import Modality, pick_modality

Structure = Literal["auto", "mlp", "transformer", "transformer1", "transformer2", "transformer3", "cnn"]


@dataclass(frozen=True, kw_only=True)
class RewardConfig:
    structure: Structure = "auto"  # auto: cnn for pixels, or else mlp. transformer is transformer1
    modality: Modality = "auto"
    ensemble_size: int = 3
    hidden_sizes: Sequence[int] = (64, 64)  # a transformer's width is the first
    use_action: bool = True
    use_next_observation: bool = True  # also see the change in the observation, and termination
    bounded: bool = False  # squash each step's reward with tanh
    context: int = 4  # transformer: the steps that each of its two attentions spans
    chunk_length: int | None = None  # transformer: score whole chunks in place of that, as Uni-RLHF does
    dropout: float = 0.0  # transformer
    feedback_weights: Mapping[str, float] = field(default_factory=dict)  # of each type's loss; by default 1
    attribute_weights: Mapping[str, float] = field(default_factory=dict)  # in the reward; by default 1
    label_smoothing: float = 0.0  # the share of a target that is spread over both answers
    bootstrap: bool = False  # each member draws its own labels, with replacement
    n_epochs: int = 30
    batch_size: int | None = None  # labels; None: all of them where they show few steps, or else up to 64
    learning_rate: float | None = None  # at the start; it falls along a cosine. None: the structure's own
    weight_decay: float = 0.0
    device: str = "auto"
    precision: Precision = "auto"
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("structure", self.structure, get_args(Structure))
        check_range(1, ensemble_size=self.ensemble_size, n_epochs=self.n_epochs, context=self.context)
        check_range(1, batch_size=self.batch_size, chunk_length=self.chunk_length)
        check_range(0, learning_rate=self.learning_rate, weight_decay=self.weight_decay)
        check_range(0, 1, dropout=self.dropout, label_smoothing=self.label_smoothing)
        if self.chunk_length is not None and not self.structure.startswith("transformer"):
            raise InputError(f"chunk_length is for transformers, and structure is {self.structure!r}.")
        for kind, weight in self.feedback_weights.items():
            check_choice("feedback_weights: the type", kind, get_args(FeedbackType))
            check_range(0, **{f"feedback_weights[{kind!r}]": weight})

    def modality_for(self, observation_space: Space) -> Modality:
        modality, structure = pick_modality(self.modality, observation_space), self.structure
        if self.modality == "auto" and structure != "auto":
            return "pixels" if structure == "cnn" else "state" if modality == "pixels" else modality
        if structure != "auto" and (structure == "cnn") != (modality == "pixels"):
            raise InputError(f"structure {structure!r} cannot read {modality}: pixels and cnn go together.")
        return modality
