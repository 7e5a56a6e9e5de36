"""A teacher for a task that has no reward: it wants the lunar lander to hover on the left."""

import numpy as np

from preflab.data import Label, Locator

SPOT = (-0.5, 0.8)


class HoverLeft:
    def __init__(self, episodes):
        self.locator = Locator(episodes)
        places = np.concatenate([episode.observations[1:, :2] for episode in episodes])
        ended = np.concatenate([episode.terminations for episode in episodes])
        self.liking = 2 - np.linalg.norm(places - SPOT, axis=1) - 50 * ended

    def label(self, queries):
        return [
            Label(query_id=x.id, annotator="hover", value=self.answer(x), source="script") for x in queries
        ]

    def answer(self, query):
        left, right = (self.liking[rows].sum() for rows in self.locator.rows(query))
        return "left" if left > right else "right"
