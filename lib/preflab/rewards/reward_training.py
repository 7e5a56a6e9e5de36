"""Fitting a reward to feedback of any types at once: labels, steps, rewards, scores, losses, an update."""

import math
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import torch
from gymnasium.spaces import Text
from torch import Tensor, nn

from preflab.data.labels.comparisons import Comparisons, Spans, distinct
from preflab.errors import InputError, warn
from preflab.nn.adam import Adam, cosine_decay
from preflab.nn.checkpoints import ResumableLoop, check_finite
from preflab.nn.devices import pick_device, pick_dtype, threads_for, upload
from preflab.nn.encoders import set_compute_dtype
from preflab.nn.losses import pick_loss
from preflab.protocols import Part, name_of
from preflab.rewards.feedback import Boxes, Feedback, Keypoints, Question, Ratings
from preflab.rewards.feedback_losses import OrdinalLoss, saliency_loss, segment_sums, smoothed
from preflab.rewards.linear import structure_for_few_labels
from preflab.rewards.reward_config import RewardConfig
from preflab.rewards.step_reward import StepReward
from preflab.rewards.step_table import StepTable
from preflab.seeds import derive_seed, stream

# Up to this many distinct steps, all labels make one batch, which gains most from their overlap.
MAX_STEPS_IN_ONE_BATCH = 8192
DEFAULT_BATCH_SIZE = 64
IMAGES_IN_A_BATCH = 256


def fit_reward(
    comparisons: Comparisons | Feedback, config: RewardConfig, *, checkpoint: Path | None = None
) -> tuple[StepReward, list[float]]:
    """A reward model, and its members' mean loss in each epoch. With `checkpoint`, it resumes exactly.

    Numbers are standardised, discrete values are one-hot, and text is hashed n-grams of one to three words. A
    loss that turns NaN stops the fit and spares the last checkpoint.
    """
    if config.structure == "auto" and isinstance(comparisons.episodes.action_space, Text):
        config = replace(config, structure="words")  # no other can read a command
    if not config.ensemble_class().is_trained:
        return _solve(Feedback.wrap(comparisons).used_by(config), config)
    fitter, rng = Fitter(Feedback.wrap(comparisons), config), stream(config.seed, "reward batches")
    labels = {f"{question.feedback_type} labels": part.targets for question, part in fitter.parts.items()}
    loop = ResumableLoop(checkpoint, {"config": config, **labels}, learner=fitter)
    orders = ([rng.permutation(len(part)) for part in fitter.parts.values()] for _ in count())
    for _ in range(loop.done):
        next(orders)
    with threads_for(fitter.model, fitter.n_steps_in_batch):
        for epoch, _ in loop.rounds(
            range(1, fitter.n_epochs + 1), "reward epochs", config.seed, "reward noise"
        ):
            loop.history.append(fitter.run_epoch(epoch, next(orders)))
            check_finite(loop.history[-1], f"in epoch {epoch + 1} of reward learning")
            loop.draw(epoch + 1, {"loss": loop.history[-1]})
    return fitter.finish(), loop.history


def fit_for_sampler(comparisons: Comparisons, sampler: Part, *, device: str, seed: int) -> StepReward:
    """The reward that steers `sampler` between two rounds of labeling."""
    for_few = structure_for_few_labels(comparisons.episodes.observation_space)
    structure = for_few if sampler == "information_gain" else "auto"
    return fit_reward(comparisons, RewardConfig(structure=structure, device=device, seed=seed))[0]


def _solve(feedback: Feedback, config: RewardConfig) -> tuple[StepReward, list[float]]:
    """In a moment and on the CPU, so it needs no checkpoint."""
    if others := [str(question) for question in feedback.parts if question != Question("comparative")]:
        raise InputError(
            f"structure {name_of(config.structure)!r} learns from comparisons alone, not {others[0]}. "
            "Use 'mlp'."
        )
    model, (pairs,) = make_reward(feedback, config), feedback.parts.values()
    loss, weight = pick_loss(config.loss, 1), config.feedback_weights.get("comparative", 1)

    def pair_loss(*sums: Tensor) -> Tensor:
        left, right = torch.atleast_2d(*sums)
        return weight * loss(left, right, smoothed(pairs.targets, config.label_smoothing, left))

    fitted = model.solve(pairs, pair_loss)
    check_finite(fitted, "in reward learning")
    return model.to(pick_device(config.device)), [fitted]


def make_reward(feedback: Feedback, config: RewardConfig) -> StepReward:
    spaces = feedback.episodes.observation_space, feedback.episodes.action_space
    modality = config.modality_for(spaces[0])
    kind = config.ensemble_class(modality)
    names = ["ensemble_size", "use_action", "use_next_observation", "bounded", *kind.options]
    settings = {name: getattr(config, name) for name in names}
    seed, heads = derive_seed(config.seed, "reward weights"), dict.fromkeys(feedback.heads, 1.0)
    model = kind(*spaces, seed=seed, modality=modality, heads=heads, **settings)
    model.reweigh(config.attribute_weights)
    return model


class Fitter(nn.Module):
    """A new model, the inputs of the labelled steps, and one optimiser for all questions."""

    def __init__(self, feedback: Feedback, config: RewardConfig) -> None:
        super().__init__()
        device, self.config = pick_device(config.device), config
        self.model = make_reward(feedback := feedback.used_by(config), config)
        self.parts = {question: part for question, part in feedback.parts.items() if len(part)}
        self._check_chunks()
        rows = np.concatenate([part.rows for part in self.parts.values()])
        self.table = StepTable(feedback.episodes, rows, self.model.inputs, self.model.history, device)
        self.model.fit_scaling(self.table.vectors(rows), self.table.images)
        self.preference_loss = partial(pick_loss(config.loss, config.ensemble_size))  # so that it is no layer
        self.losses = nn.ModuleDict()  # those with weights of their own, by the question's place
        for place, part in enumerate(self.parts.values()):
            if isinstance(part, Ratings):
                self.losses[str(place)] = OrdinalLoss(part.targets, config.ensemble_size)
        set_compute_dtype(self.to(device), pick_dtype(config.precision, device, self.model))
        self.optimizer = Adam(self.parameters(), config.weight_decay)
        n_labels = sum(feedback.n_labels.get(question, len(part)) for question, part in self.parts.items())
        self.n_batches = self._count_batches(n_labels)
        self.n_steps_in_batch = min(len(rows), self._n_steps_shown() // self.n_batches)
        self.n_epochs = config.epochs_for(self.n_steps_in_batch * self.n_batches)
        self.draws = [self._draw(question, len(part)).to(device) for question, part in self.parts.items()]

    def run_epoch(self, epoch: int, orders: list[np.ndarray]) -> float:
        """The members' mean loss."""
        config, n_batches, total = self.config, self.n_batches, torch.zeros(())
        rate = self.model.learning_rate if config.learning_rate is None else config.learning_rate
        for index, chosen in enumerate(zip(*(np.array_split(x, n_batches) for x in orders), strict=True)):
            terms = []
            for place, (question, batch) in enumerate(self.parts.items()):
                if len(items := chosen[place]):
                    weights = self.draws[place]
                    if n_batches > 1:
                        batch, weights = batch.select(items), weights[:, upload(items, weights.device)]
                    terms.append((self.loss(place, question, batch) * weights).mean(dim=1).sum())
            if terms:
                summed = torch.stack(terms).sum()
                decay = cosine_decay(epoch * n_batches + index, self.n_epochs * n_batches)
                gradients = torch.autograd.grad(summed, self.optimizer.trained, materialize_grads=True)
                self.optimizer.step(gradients, rate * decay)
                total = total + summed.detach()
        return total.item() / n_batches / config.ensemble_size

    def loss(self, place: int, question: Question, batch: Spans) -> Tensor:
        """For each member and item."""
        if isinstance(batch, Boxes):
            return saliency_loss(*self._outputs_with_swapped_backgrounds(batch, self.parts[question]))
        outputs, batch = self._outputs(batch)
        sums = segment_sums(outputs[..., self.model.heads.index(question.head)], batch)
        if isinstance(batch, Ratings):
            return self.losses[str(place)](sums, batch.targets, self.config.label_smoothing)
        left, right = sums.unbind(dim=2)
        return self.preference_loss(left, right, smoothed(batch.targets, self.config.label_smoothing, left))

    @torch.no_grad()
    def finish(self) -> StepReward:
        set_compute_dtype(self.eval(), torch.float32)  # so that it predicts the same before and after saving
        if len(self.model.heads) > 1:
            # A head's scale says how sure its labels were. Give each the same, so that weights compare.
            few = [part.select(np.arange(0, len(part), -(-len(part) // 256))) for part in self.parts.values()]
            outputs = torch.cat([self._outputs(part)[0].mean(dim=0) for part in few])
            self.model.settings["head_scales"] = (outputs.std(dim=0, correction=0) + 1e-8).tolist()
        return self.model

    def _outputs(self, batch: Spans) -> tuple[Tensor, Spans]:
        """As (members, rows, heads), and the batch whose rows those are."""
        inputs, places, batch = self.table.read(batch)
        outputs = self.model(self.model.as_steps(inputs))
        return outputs[:, places if isinstance(places, slice) else upload(places, outputs.device)], batch

    def _outputs_with_swapped_backgrounds(self, batch: Spans, boxes: Spans) -> list[Tensor]:
        """For the frames, for them with a random donor's background, and for the donors."""
        donors = boxes.select(torch.randint(len(boxes), (len(batch),)).numpy())
        own, other = (self.table.take(part.rows[part.starts[:, 0]]) for part in (batch, donors))
        # What the donor's own boxes hold stays out, since that does matter.
        swapped = [*own[:2], np.where((batch.targets | donors.targets)[:, None], own[2], other[2])]
        return [self.model(self.model.as_steps(inputs)) for inputs in (own, swapped, other)]

    def _check_chunks(self) -> None:
        longest = max(int((part.stops - part.starts).max()) for part in self.parts.values())
        if (self.config.chunk_length or 0) > longest:
            warn(
                f"chunk_length is {self.config.chunk_length}, but no label shows more than {longest} steps, "
                "so the model will score longer chunks than it learned from."
            )
        if self.model.history is None and any(isinstance(part, Keypoints) for part in self.parts.values()):
            raise InputError("Keypoints mark single steps, which chunks cannot score. Unset chunk_length.")

    def _n_steps_shown(self) -> int:
        return sum(int((part.stops - part.starts).sum()) for part in self.parts.values())

    def _count_batches(self, n_labels: int) -> int:
        if self.config.batch_size is not None:
            return math.ceil(n_labels / self.config.batch_size)
        if self.model.reads_pixels:
            return min(n_labels, math.ceil(self._n_steps_shown() / IMAGES_IN_A_BATCH))
        # Imported segments that cross episodes list their steps a second time.
        n_steps = sum(len(distinct(part.rows)) for part in self.parts.values())
        return 1 if n_steps <= MAX_STEPS_IN_ONE_BATCH else math.ceil(n_labels / DEFAULT_BATCH_SIZE)

    def _draw(self, question: Question, n_items: int) -> Tensor:
        """How much each item counts for each member."""
        config = self.config
        counts: np.ndarray = np.ones((config.ensemble_size, n_items))
        if config.bootstrap:
            rng = stream(config.seed, "bootstrap", question.feedback_type, question.text)
            counts = rng.multinomial(n_items, counts[0] / n_items, size=config.ensemble_size)
        return torch.tensor(counts * config.feedback_weights.get(question.feedback_type, 1)).float()
