"""A reward model's inputs for the labelled steps alone, so that a dataset's size costs a fit nothing."""

import numpy as np
import torch
from torch import Tensor

from preflab.data import Episodes
from preflab.data.labels.locator import Locator
from preflab.data.labels.spans import Spans
from preflab.nn.encoders import allocate
from preflab.rewards.step_reward import StepReward, Steps

MAX_BACKGROUND_IMAGES = 512


class StepTable:
    def __init__(self, model: StepReward, episodes: Episodes, rows: np.ndarray) -> None:
        """Also fits the model's input scaling to those rows."""
        self.model, self._locator, self._first_rows = model, Locator(episodes), episodes.first_rows
        self._rows = self._with_history(np.unique(rows))
        indices, firsts = np.unique(self._locator.episode_of(self._rows), return_index=True)
        for index, start, stop in zip(indices.tolist(), firsts, [*firsts[1:], len(self._rows)], strict=True):
            parts = model.inputs(episodes[index])
            if start == 0:
                self._arrays = [allocate(len(self._rows), part) for part in parts]
            for array, part in zip(self._arrays, parts, strict=True):
                array[start:stop] = part[self._rows[start:stop] - self._first_rows[index]]
        if model.modality != "text":  # a rare word would be scaled up a thousand times
            model.standardize.fit(torch.from_numpy(self._arrays[0][np.searchsorted(self._rows, rows)]))
        if model.modality == "pixels":
            sample = self._arrays[2][:: -(-len(self._rows) // MAX_BACKGROUND_IMAGES)]
            model.get_buffer("background").copy_(torch.from_numpy(np.asarray(sample.mean(axis=0))))

    def steps(self, rows: np.ndarray) -> Steps:
        places = np.searchsorted(self._rows, rows)
        return self.model.as_steps([array.take(places, axis=0) for array in self._arrays])

    def outputs(self, batch: Spans) -> tuple[Tensor, Spans]:
        """The model's outputs as (members, rows, heads), and the batch whose rows those are."""
        if self.model.history is None:
            batch, places = batch.written_out()
            steps = self.steps(batch.rows)
            # An imported segment may run into another episode, where a new chunk must start.
            ages = steps.ages.minimum(torch.from_numpy(places).to(steps.ages.device))
            return self.model(steps._replace(ages=ages)), batch
        if not self.model.history:
            return self.model(self.steps(batch.rows)), batch
        read = self._with_history(batch.rows)
        outputs = self.model(self.steps(read))
        places = np.searchsorted(read, batch.rows)
        return outputs.index_select(1, torch.from_numpy(places).to(outputs.device)), batch

    def _with_history(self, rows: np.ndarray) -> np.ndarray:
        if not self.model.history:
            return rows
        firsts = self._first_rows[self._locator.episode_of(rows)]
        return np.unique(np.maximum(rows[:, None] - np.arange(self.model.history + 1), firsts[:, None]))
