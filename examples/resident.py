"""A teacher, who needs no reward."""

import numpy as np

from preflab.data import Label


class Resident:
    """Prefers the hours that were nearer to 21 degrees."""

    def __init__(self, episodes):
        self.episodes = episodes

    def label(self, queries):
        return [
            Label(query_id=query.id, annotator="resident", value=self.choose(*query.items), source="script")
            for query in queries
        ]

    def choose(self, left, right):
        lead = self.discomfort(right) - self.discomfort(left)
        return "tie" if abs(lead) < 0.1 else "left" if lead > 0 else "right"

    def discomfort(self, segment):
        after_each_step = self.episodes[segment.episode].observations[segment.start + 1 :][: segment.length]
        return np.abs(after_each_step[:, 0] - 21).mean()
