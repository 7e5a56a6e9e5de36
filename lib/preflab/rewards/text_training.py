"""Fitting a reward to pairs of replies, and testing it on prompts that it has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.special import expit

from preflab.data.text.chats import Chat, Chats
from preflab.errors import InputError, check_range
from preflab.files import StrPath
from preflab.nn.adam import cosine_decay
from preflab.nn.checkpoints import ResumableLoop, check_finite
from preflab.nn.devices import Precision
from preflab.nn.loss_scaling import LossScaler
from preflab.nn.losses import Loss, pick_loss
from preflab.protocols import Part
from preflab.seeds import derive_seed, stream
from preflab.stats.estimators import wilson_interval

CHECKPOINT_EVERY = 50  # updates


@dataclass(frozen=True, kw_only=True)
class TextRewardConfig:
    """The loss, LoRA adapter and training of a reward for replies, as in the stage `text_reward`."""

    loss: Part = "bradley_terry"
    label_smoothing: float = 0.0  # the share of a target that is spread over both answers
    frozen: bool = False  # only linear heads learn
    ensemble_size: int | None = None  # heads, each of which weighs the pairs at random
    n_pairs: int | None = None  # the most to train on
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
        check_range(1, n_epochs=self.n_epochs, batch_size=self.batch_size, ensemble_size=self.ensemble_size)
        check_range(1, n_pairs=self.n_pairs)
        check_range(1e-12, learning_rate=self.learning_rate, lora_alpha=self.lora_alpha)
        check_range(0, weight_decay=self.weight_decay, lora_rank=self.lora_rank)

    @property
    def n_heads(self) -> int:
        return self.ensemble_size or (8 if self.frozen else 1)

    def unused(self) -> dict[str, str]:
        names = ("n_epochs", "batch_size", "learning_rate", "weight_decay", "lora_rank", "lora_alpha")
        return dict.fromkeys(names if self.frozen else (), "the encoder is frozen")


@dataclass(frozen=True)
class TextHeldOut:
    """A row for each pair, the chosen reply first."""

    rewards: np.ndarray
    lengths: np.ndarray  # in tokens
    members: np.ndarray | None = None  # the rewards, with a last axis for the ensemble

    @property
    def calibration(self) -> pd.DataFrame:
        """For each tenth of confidence: the `n` pairs, their mean `confidence`, and their `accuracy`."""
        leads = self.rewards[:, 0] - self.rewards[:, 1]
        pairs = pd.DataFrame({"confidence": expit(abs(leads)), "accuracy": np.sign(leads) / 2 + 0.5})
        tenths = pairs.groupby(np.minimum(pairs["confidence"] * 10, 9).astype(int))
        return tenths.mean().assign(n=tenths.size())

    @property
    def metrics(self) -> dict[str, float]:
        """A draw counts as half right. What these pairs leave undefined is left out."""
        wins, is_longer = (np.sign(x[:, 0] - x[:, 1]) / 2 + 0.5 for x in (self.rewards, self.lengths))
        metrics = {
            "heldout_accuracy": wins.mean(),
            "heldout_pairs": len(wins),
            "longer_accuracy": is_longer.mean(),
        }
        low, high = wilson_interval(wins.mean(), len(wins))
        metrics |= {"heldout_accuracy_low": low, "heldout_accuracy_high": high}
        bins = self.calibration
        metrics["calibration_error"] = np.average(
            abs(bins["confidence"] - bins["accuracy"]), weights=bins["n"]
        )
        if self.members is not None and self.members.shape[2] > 1:
            metrics["disagreement"] = expit(self.members[:, 0] - self.members[:, 1]).std(axis=1).mean()
        if (differ := is_longer != 0.5).any():
            metrics["longer_preferred"] = is_longer[differ].mean()
            metrics["longer_rewarded"] = (1 - abs(wins - is_longer))[differ].mean()
        if np.ptp(self.rewards) and np.ptp(self.lengths):
            metrics["length_correlation"] = np.corrcoef(self.rewards.ravel(), self.lengths.ravel())[0, 1]
        return {name: float(value) for name, value in metrics.items()}

    def describe(self) -> str:
        found = self.metrics
        text = (
            f"Held-out accuracy is {found['heldout_accuracy']:.1%} (95% interval: "
            f"{found['heldout_accuracy_low']:.1%} to {found['heldout_accuracy_high']:.1%}), on "
            f"{len(self.rewards):,} pairs with "
            "unseen prompts. Guessing gives 50%, and always choosing the longer reply "
            f"{found['longer_accuracy']:.1%}. "
            f"Its confidence is off by {found['calibration_error']:.1%} on average."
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


def _by_member(loss: Loss) -> Loss:
    """A loss for replies need only take one axis."""
    return lambda *given: loss(*(x.flatten() for x in given)).view(given[0].shape)


class TextRewardFitter:
    """Making one loads the model, and tokenizes and splits the pairs. `test` replaces the split."""

    def __init__(self, model: Any, pairs: Chats, config: TextRewardConfig, test: Chats | None = None) -> None:
        # Here, so that a reward for episodes never waits for transformers to load.
        from preflab.lm.spec import ModelSpec
        from preflab.lm.training_tokens import describe_changes
        from preflab.rewards.frozen_reward import FrozenReward
        from preflab.rewards.text_reward import TextReward

        if any(len(chat.replies) != 2 for chat in [*pairs, *(test or ())]):
            raise InputError("A reward needs labels that compare two replies.")
        if shared := {chat.prompt for chat in pairs} & {chat.prompt for chat in test or ()}:
            raise InputError(f"test_labels share {len(shared):,} prompts with labels, so are not held out.")
        self._config, self._loss = config, _by_member(pick_loss(config.loss))
        spec = ModelSpec.read(model, load_in_8bit=config.load_in_8bit, load_in_4bit=config.load_in_4bit)
        torch.manual_seed(derive_seed(config.seed, "adapter"))
        names = ["max_length", "device", "precision", *["lora_rank", "lora_alpha"] * (not config.frozen)]
        make: Any = FrozenReward if config.frozen else partial(TextReward, ensemble_size=config.n_heads)
        self.reward_model = make(
            spec.model_dump(exclude_defaults=True), **{x: getattr(config, x) for x in names}
        )
        self._tokens: dict[Chat, Any] = {}
        pairs, test = self._fitting(pairs), test and self._fitting(test)
        self.train, self.heldout = pairs.split(0 if test else config.heldout_share, config.seed)
        self.train = self.train[: config.n_pairs]
        self._description = pairs.describe()
        if test:
            self.heldout = list(test)
            self._description += f" The test: {test.describe()}"
        self._description += f" {len(self.train):,} train the model, and {len(self.heldout):,} are held out."
        self._description += describe_changes(
            [self._tokens[x] for x in self.train + self.heldout if self._tokens]
        )

    def _fitting(self, pairs: Chats) -> Chats:
        if not self._config.frozen:
            pairs, tokens = self.reward_model.encoder.encode_all(pairs)
            self._tokens |= tokens
        return pairs

    def describe(self) -> str:
        return self._description

    def fit(self, scratch: StrPath | None = None) -> list[float]:
        """Train, or resume from `scratch`. Returns the loss of each update."""
        config, model = self._config, self.reward_model
        target, size = 1 - config.label_smoothing / 2, config.n_heads
        if config.frozen:
            return model.fit(self.train, self._loss, target, size, config.seed)
        shares = torch.from_numpy(stream(config.seed, "bootstrap").exponential(size=(size, len(self.train))))
        shares = (shares / shares.mean(dim=0)).to(model.head.weight)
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
            rewards = model(self._rows([self.train[index] for index in batches[step]]))
            chosen, rejected = rewards[::2].T, rewards[1::2].T
            loss = (
                self._loss(chosen, rejected, torch.full_like(chosen, target)) * shares[:, batches[step]]
            ).mean()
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
        model = self.reward_model
        if self._config.frozen:
            lengths = [
                [len(model.tokenizer.tokenize(x, verbose=False)) for x in chat.replies]
                for chat in self.heldout
            ]
            members = model.score_replies(self.heldout)
        else:
            lengths = [[len(reply) - 1 for reply in self._tokens[chat].replies] for chat in self.heldout]
            members = model.members_of(self._rows(self.heldout))
        members = members.reshape(len(self.heldout), 2, -1)
        return TextHeldOut(members.mean(axis=2), np.array(lengths), members)

    def _rows(self, chats: Sequence[Chat]) -> list[list[int]]:
        return [self._tokens[chat].prompt + reply for chat in chats for reply in self._tokens[chat].replies]
