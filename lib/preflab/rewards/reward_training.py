"""Fitting a reward to feedback of any types at once."""

import math
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from preflab.data.labels.comparisons import Comparisons
from preflab.data.labels.spans import Spans
from preflab.errors import InputError, warn
from preflab.nn.adam import Adam, cosine_decay
from preflab.nn.devices import pick_device, pick_dtype
from preflab.nn.encoders import set_compute_dtype
from preflab.nn.weights import check_finite, load_checkpoint, save_checkpoint
from preflab.progress import progress
from preflab.rewards.cnn import CNNReward
from preflab.rewards.feedback import Feedback, Question
from preflab.rewards.feedback_losses import BradleyTerry, Ordinal, Saliency
from preflab.rewards.marks import Boxes, Keypoints, Ratings
from preflab.rewards.mlp import MLPReward
from preflab.rewards.reward_config import RewardConfig
from preflab.rewards.step_reward import StepReward
from preflab.rewards.step_table import StepTable
from preflab.rewards.transformer import TransformerReward
from preflab.seeds import derive_seed, stream

# Up to this many distinct steps, all labels make one batch, which gains most from their overlap.
MAX_STEPS_IN_ONE_BATCH = 8192
DEFAULT_BATCH_SIZE = 64
IMAGES_IN_A_BATCH = 256
LEARNING_RATES = {MLPReward: 5e-3, TransformerReward: 3e-3, CNNReward: 5e-4}
CHECKPOINT_SECONDS = 30.0


def make_reward(feedback: Feedback, config: RewardConfig) -> StepReward:
    episodes, structure = feedback.episodes, config.structure
    modality = config.modality_for(episodes.observation_space)
    names = ["ensemble_size", "hidden_sizes", "use_action", "use_next_observation", "bounded"]
    settings: dict[str, Any] = {"modality": modality, "heads": dict.fromkeys(feedback.heads, 1.0)}
    kind: Any = CNNReward if modality == "pixels" else MLPReward
    if structure.startswith("transformer"):
        kind, names = TransformerReward, [*names, "context", "chunk_length", "dropout"]
        settings["variant"] = int(structure.removeprefix("transformer") or 1)
    settings |= {name: getattr(config, name) for name in names}
    seed = derive_seed(config.seed, "reward weights")
    model = kind(episodes.observation_space, episodes.action_space, seed=seed, **settings)
    model.reweigh(config.attribute_weights)
    return model


class Fitter(nn.Module):
    """A new model, a loss for each question, and one optimiser for them all."""

    def __init__(self, feedback: Feedback, config: RewardConfig) -> None:
        super().__init__()
        device, self.config = pick_device(config.device), config
        self.model = make_reward(feedback := feedback.used_by(config), config)
        self.parts = {question: part for question, part in feedback.parts.items() if len(part)}
        longest = max(int((part.stops - part.starts).max()) for part in self.parts.values())
        if (config.chunk_length or 0) > longest:
            warn(
                f"chunk_length is {config.chunk_length}, but no label shows more than {longest} steps, "
                "so the model will score longer chunks than it learned from."
            )
        self.losses = nn.ModuleList(self._make_loss(*pair) for pair in self.parts.items())
        set_compute_dtype(self.to(device), pick_dtype(config.precision, device))
        self.table = StepTable(
            self.model, feedback.episodes, np.concatenate([p.rows for p in self.parts.values()])
        )
        self.optimizer = Adam(list(self.parameters()), config.weight_decay)
        self.n_batches = self._count_batches(
            sum(feedback.n_labels.get(q, len(p)) for q, p in self.parts.items())
        )
        self.draws = [self._draw(question, len(part)).to(device) for question, part in self.parts.items()]

    def run_epoch(self, epoch: int, orders: list[np.ndarray]) -> float:
        """The members' mean loss."""
        config, n_batches, total = self.config, self.n_batches, torch.zeros(())
        rate = LEARNING_RATES[type(self.model)] if config.learning_rate is None else config.learning_rate
        splits = [np.array_split(order, n_batches) for order in orders]
        for index in range(n_batches):
            terms = []
            for part, loss, draws, split in zip(
                self.parts.values(), self.losses, self.draws, splits, strict=True
            ):
                if len(items := split[index]):
                    batch, weights = (part.select(items), draws[:, items]) if n_batches > 1 else (part, draws)
                    terms.append((loss(self.table, batch) * weights).mean(dim=1).sum())
            if terms:
                summed = torch.stack(terms).sum()
                decay = cosine_decay(epoch * n_batches + index, config.n_epochs * n_batches)
                gradients = torch.autograd.grad(summed, self.optimizer.trained, materialize_grads=True)
                self.optimizer.step(gradients, rate * decay)
                total = total + summed.detach()
        return total.item() / n_batches / config.ensemble_size

    @torch.no_grad()
    def scale_heads(self) -> None:
        """A head's scale says how sure its labels were. Give each the same, so that weights compare."""
        if len(self.model.heads) > 1:
            parts = [
                part.select(np.arange(0, len(part), -(-len(part) // 256))) for part in self.parts.values()
            ]
            outputs = torch.cat([self.table.outputs(part)[0].mean(dim=0) for part in parts])
            self.model.settings["head_scales"] = (outputs.std(dim=0, correction=0) + 1e-8).tolist()

    def _make_loss(self, question: Question, part: Spans) -> nn.Module:
        if isinstance(part, Boxes):
            return Saliency(part)
        if isinstance(part, Keypoints) and self.model.history is None:
            raise InputError(
                "Keypoints are about single steps, which chunks cannot score. Unset chunk_length."
            )
        head, smoothing = self.model.heads.index(question.head), self.config.label_smoothing
        if isinstance(part, Ratings):
            return Ordinal(head, smoothing, part, self.config.ensemble_size)
        return BradleyTerry(head, smoothing)

    def _count_batches(self, n_labels: int) -> int:
        if self.config.batch_size is not None:
            return math.ceil(n_labels / self.config.batch_size)
        n_steps = sum(len(part.rows) for part in self.parts.values())
        if isinstance(self.model, CNNReward):
            n_shown = sum(int((part.stops - part.starts).sum()) for part in self.parts.values())
            return min(n_labels, math.ceil(n_shown / IMAGES_IN_A_BATCH))
        return 1 if n_steps <= MAX_STEPS_IN_ONE_BATCH else math.ceil(n_labels / DEFAULT_BATCH_SIZE)

    def _draw(self, question: Question, n_items: int) -> torch.Tensor:
        """How much each item counts for each member."""
        config = self.config
        counts: np.ndarray = np.ones((config.ensemble_size, n_items))
        if config.bootstrap:
            rng = stream(config.seed, "bootstrap", question.feedback_type, question.text)
            counts = rng.multinomial(n_items, counts[0] / n_items, size=config.ensemble_size)
        return torch.tensor(
            counts * config.feedback_weights.get(question.feedback_type, 1), dtype=torch.float32
        )


def fit_reward(
    comparisons: Comparisons | Feedback, config: RewardConfig, *, checkpoint: Path | None = None
) -> tuple[StepReward, list[float]]:
    """A reward model, and its members' mean loss in each epoch. With `checkpoint`, it resumes exactly."""
    fitter, rng = Fitter(Feedback.wrap(comparisons), config), stream(config.seed, "reward batches")
    losses, saved_at = load_checkpoint(checkpoint, fitter).get("losses", []), time.monotonic()
    for epoch in progress(range(config.n_epochs), "reward epochs", leave=False):
        orders = [rng.permutation(len(part)) for part in fitter.parts.values()]
        if epoch < len(losses):
            continue
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(derive_seed(config.seed, "reward noise", epoch))
            losses.append(fitter.run_epoch(epoch, orders))
        check_finite(losses[-1], f"in epoch {epoch + 1} of reward learning")
        if checkpoint and (
            time.monotonic() - saved_at >= CHECKPOINT_SECONDS or len(losses) == config.n_epochs
        ):
            save_checkpoint(checkpoint, fitter, losses=losses)
            saved_at = time.monotonic()
    # So that the model predicts the same before and after saving.
    set_compute_dtype(fitter.eval(), torch.float32)
    fitter.scale_heads()
    return fitter.model, losses
