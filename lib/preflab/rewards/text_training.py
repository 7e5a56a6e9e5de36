"""Fitting a reward to pairs of replies, and testing it on prompts that it has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from preflab.data.text.chats import Chat, Chats
from preflab.errors import InputError, check_range
from preflab.files import StrPath
from preflab.nn.adam import cosine_decay
from preflab.nn.checkpoints import ResumableLoop, check_finite
from preflab.nn.devices import Precision
from preflab.nn.loss_scaling import LossScaler
from preflab.nn.losses import pick_loss
from preflab.protocols import Part
from preflab.seeds import derive_seed, stream

CHECKPOINT_EVERY = 50  # updates


@dataclass(frozen=True, kw_only=True)
class TextRewardConfig:
    loss: Part = "bradley_terry"
    label_smoothing: float = 0.0  # the share of a target that is spread over both answers
    heldout_share: float = 0.2  # of the prompts
    max_length: int = 2048  # tokens of a prompt and its reply
    n_epochs: int = 1
    batch_size: int = 8  # pairs
    learning_rate: float = 5e-4  # at the start; it falls to zero along a cosine
    weight_decay: float = 0.0
    lora_rank: int = 8  # 0: train all weights
    lora_alpha: float = 16
    load_in_8bit: bool = False
    load_in_4bit: bool = False
    device: str = "auto"
    precision: Precision = "auto"
    seed: int = 0

    def __post_init__(self) -> None:
        check_range(0, 0.9, heldout_share=self.heldout_share)
        check_range(0, 1, label_smoothing=self.label_smoothing)
        check_range(32, max_length=self.max_length)
        check_range(1, n_epochs=self.n_epochs, batch_size=self.batch_size)
        check_range(1e-12, learning_rate=self.learning_rate, lora_alpha=self.lora_alpha)
        check_range(0, weight_decay=self.weight_decay, lora_rank=self.lora_rank)


@dataclass(frozen=True)
class TextHeldOut:
    """A row for each pair, the chosen reply first."""

    rewards: np.ndarray
    lengths: np.ndarray  # in tokens

    @property
    def metrics(self) -> dict[str, float]:
        """A draw counts as half right. What these pairs leave undefined is left out."""
        wins, is_longer = (np.sign(x[:, 0] - x[:, 1]) / 2 + 0.5 for x in (self.rewards, self.lengths))
        metrics = {
            "heldout_accuracy": wins.mean(),
            "heldout_pairs": len(wins),
            "longer_accuracy": is_longer.mean(),
        }
        if (differ := is_longer != 0.5).any():
            metrics["longer_preferred"] = is_longer[differ].mean()
            metrics["longer_rewarded"] = (1 - abs(wins - is_longer))[differ].mean()
        if np.ptp(self.rewards) and np.ptp(self.lengths):
            metrics["length_correlation"] = np.corrcoef(self.rewards.ravel(), self.lengths.ravel())[0, 1]
        return {name: float(value) for name, value in metrics.items()}

    def describe(self) -> str:
        found = self.metrics
        text = (
            f"Held-out accuracy is {found['heldout_accuracy']:.1%}, on {len(self.rewards):,} pairs with "
            "unseen prompts. Guessing gives 50%, and always choosing the longer reply "
            f"{found['longer_accuracy']:.1%}."
        )
        if "longer_preferred" in found:
            text += (
                " Where lengths differ, the labels prefer the longer reply in "
                f"{found['longer_preferred']:.1%} of the pairs, and the reward in "
                f"{found['longer_rewarded']:.1%}."
            )
        if "length_correlation" in found:
            text += f" The reward correlates {found['length_correlation']:.2f} with a reply's length."
        return text


class TextRewardFitter:
    """Making one loads the model, and tokenizes and splits the pairs. `test` replaces the split."""

    def __init__(self, model: Any, pairs: Chats, config: TextRewardConfig, test: Chats | None = None) -> None:
        # Here, so that a reward for episodes never waits for transformers to load.
        from preflab.lm.spec import ModelSpec
        from preflab.lm.training_tokens import describe_changes
        from preflab.rewards.text_reward import TextReward

        if any(len(chat.replies) != 2 for chat in [*pairs, *(test or ())]):
            raise InputError("A reward needs labels that compare two replies.")
        if shared := {chat.prompt for chat in pairs} & {chat.prompt for chat in test or ()}:
            raise InputError(f"test_labels share {len(shared):,} prompts with labels, so are not held out.")
        self._config, self._loss = config, pick_loss(config.loss)
        spec = ModelSpec.read(model, load_in_8bit=config.load_in_8bit, load_in_4bit=config.load_in_4bit)
        torch.manual_seed(derive_seed(config.seed, "adapter"))
        names = ("lora_rank", "lora_alpha", "max_length", "device", "precision")
        self.reward_model: TextReward = TextReward(
            spec.model_dump(exclude_defaults=True), **{name: getattr(config, name) for name in names}
        )
        pairs, self._tokens = self.reward_model.encoder.encode_all(pairs)
        self.train, self.heldout = pairs.split(0 if test else config.heldout_share, config.seed)
        self._description = pairs.describe()
        if test:
            test, tokens = self.reward_model.encoder.encode_all(test)
            self.heldout, self._tokens = list(test), self._tokens | tokens
            self._description += f" The test: {test.describe()}"
        self._description += f" {len(self.train):,} train the model, and {len(self.heldout):,} are held out."
        self._description += describe_changes([self._tokens[chat] for chat in self.train + self.heldout])

    def describe(self) -> str:
        return self._description

    def fit(self, scratch: StrPath | None = None) -> list[float]:
        """Train, or resume from `scratch`. Returns the loss of each update."""
        config, model = self._config, self.reward_model
        batches = [
            order[start : start + config.batch_size]
            for order in (stream(config.seed, x).permutation(len(self.train)) for x in range(config.n_epochs))
            for start in range(0, len(order), config.batch_size)
        ]
        weights = model.learned().values()
        optimizer = torch.optim.AdamW(weights, weight_decay=config.weight_decay)
        scaler = LossScaler(model.head.weight.device, model.dtype)
        checkpoint = Path(scratch) / "text_reward.pt" if scratch else None
        # A checkpoint leaves out the pretrained weights, which stay as they are.
        restore = partial(model.load_state_dict, strict=False)
        learned = SimpleNamespace(state_dict=model.learned, load_state_dict=restore)
        made_of = {"config": config, "labels": [self._tokens[chat].length for chat in self.train]}
        loop = ResumableLoop(checkpoint, made_of, learner=learned, optimizer=optimizer, scaler=scaler)
        for step, _ in loop.rounds(
            range(1, len(batches) + 1), "updates", config.seed, every=CHECKPOINT_EVERY
        ):
            optimizer.param_groups[0]["lr"] = config.learning_rate * cosine_decay(step, len(batches))
            chosen, rejected = model(self._rows([self.train[index] for index in batches[step]])).view(-1, 2).T
            preference = torch.full_like(chosen, 1 - config.label_smoothing / 2)
            loss = self._loss(chosen, rejected, preference).mean()
            optimizer.zero_grad()
            scaler.scale(loss).backward()
            scaler.unscale_(optimizer)
            norm = torch.nn.utils.clip_grad_norm_(weights, 1.0)
            is_fp16 = scaler.is_enabled()  # then the scaler skips an update whose gradient is not finite
            check_finite(loss.item() + (0 if is_fp16 else norm.item()), f"at update {step + 1}", is_fp16)
            scaler.step(optimizer)
            scaler.update()
            loop.history.append(loss.item())
            loop.draw(step + 1, {"loss": loop.history[-1]})
        scaler.report(len(batches))
        return loop.history

    def test(self) -> TextHeldOut | None:
        if not self.heldout:
            return None
        lengths = [[len(reply) - 1 for reply in self._tokens[chat].replies] for chat in self.heldout]
        rewards = self.reward_model.score_tokens(self._rows(self.heldout))
        return TextHeldOut(rewards.reshape(-1, 2), np.array(lengths))

    def _rows(self, chats: Sequence[Chat]) -> list[list[int]]:
        return [self._tokens[chat].prompt + reply for chat in chats for reply in self._tokens[chat].replies]
