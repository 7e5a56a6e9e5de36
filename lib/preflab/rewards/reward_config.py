"""The settings of reward learning. The defaults suit short runs; docs/papers.md has Uni-RLHF's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import get_args

from gymnasium import Space

from preflab.data.labels.label import FeedbackType
from preflab.errors import InputError, check_choice, check_range
from preflab.nn.devices import Precision
from preflab.nn.encoders import Modality, n_features, pick_modality
from preflab.nn.losses import pick_loss
from preflab.protocols import Part, name_of
from preflab.rewards.step_reward import StepReward
from preflab.rewards.structures import pick_structure


@dataclass(frozen=True, kw_only=True)
class RewardConfig:
    """The network, losses and training of a reward for episodes, as in the stage `reward_learning`."""

    structure: Part = "auto"  # cnn for pixels, words for Text, or else mlp. transformer is transformer1
    loss: Part = "bradley_terry"  # of comparisons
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
    max_steps_read: int | None = 600_000  # transformer: see `epochs_for`
    batch_size: int | None = None  # labels; None: all of them where they show few steps, or else up to 64
    learning_rate: float | None = None  # at the start; it falls along a cosine. None: the structure's own
    weight_decay: float = 0.0
    device: str = "auto"
    precision: Precision = "auto"
    seed: int = 0

    def __post_init__(self) -> None:
        check_range(1, ensemble_size=self.ensemble_size, n_epochs=self.n_epochs, context=self.context)
        check_range(1, batch_size=self.batch_size, chunk_length=self.chunk_length)
        check_range(1, max_steps_read=self.max_steps_read)
        check_range(0, learning_rate=self.learning_rate, weight_decay=self.weight_decay)
        check_range(0, 1, dropout=self.dropout, label_smoothing=self.label_smoothing)
        pick_loss(self.loss, self.ensemble_size)
        if "chunk_length" in self.unused() and self.chunk_length is not None:
            raise InputError(f"chunk_length is for transformers, not for {name_of(self.structure)!r}.")
        for kind, weight in self.feedback_weights.items():
            check_choice("feedback_weights: the type", kind, get_args(FeedbackType))
            check_range(0, **{f"feedback_weights[{kind!r}]": weight})

    @property
    def variant(self) -> int:
        """Of the transformer."""
        return {"transformer2": 2, "transformer3": 3}.get(name_of(self.structure), 1)

    def epochs_for(self, n_steps: int) -> int:
        """Unless `n_epochs` is changed, a transformer makes fewer passes over many steps, down to two."""
        is_limited = self.n_epochs == RewardConfig.n_epochs and "max_steps_read" not in self.unused()
        if is_limited and self.max_steps_read:
            return min(self.n_epochs, max(2, self.max_steps_read // n_steps))
        return self.n_epochs

    def ensemble_class(self, modality: Modality = "state") -> type[StepReward]:
        usual = "cnn" if modality == "pixels" else "mlp"
        return pick_structure(usual if self.structure == "auto" else self.structure)

    def unused(self) -> dict[str, str]:
        """The settings that this structure does not read, each with the reason."""
        names = {"hidden_sizes", "context", "chunk_length", "dropout"} - set(self.ensemble_class().options)
        if "context" in names:
            names.add("max_steps_read")
        if not self.ensemble_class().is_trained:
            names |= {"ensemble_size", "bootstrap", "n_epochs", "batch_size", "learning_rate", "weight_decay"}
            names.add("precision")
        return dict.fromkeys(sorted(names), f"structure {name_of(self.structure)!r} does not read it")

    def modality_for(self, observation_space: Space) -> Modality:
        modality = pick_modality(self.modality, observation_space)
        kind = self.ensemble_class(modality)
        reads_pixels, read = kind.reads_pixels, "state" if modality == "pixels" else modality
        if kind.max_observed and (n_numbers := n_features(observation_space, read)) > kind.max_observed:
            raise InputError(
                f"structure {name_of(self.structure)!r} reads up to {kind.max_observed} numbers, and these "
                f"observations have {n_numbers:,}. Use 'auto'."
            )
        if reads_pixels == (modality == "pixels"):
            return modality
        if self.modality == "auto":
            return "pixels" if reads_pixels else "state"
        raise InputError(
            f"structure {name_of(self.structure)!r} cannot read {modality}: pixels and cnn go together."
        )
