"""The small text inputs that `judge` makes when it is given none."""

import numpy as np
from gymnasium import spaces

from preflab.data import Dialogue, Episode, Episodes, Label, Labels, Message, Query
from preflab.data.labels.label import Choice
from preflab.seeds import stream

DAYS_TO_RIPEN = 4
_ACTIONS = ("rest", "pick berries", "plant a pumpkin")
_RESULTS = ("Nothing happens.", "You eat a few berries.", "You go hungry while you dig.")
_GAINS = np.array([0.0, 1.0, -1.0])
_PUMPKIN = 5.0


def demo_replies(n_pairs: int = 60, seed: int = 0) -> Labels:
    """Sums, each with a right and a wrong reply, and a script's label. Either reply may be the wordy one."""
    rng = stream(seed, "demo replies")
    queries, labels = [], []
    for number in rng.permutation(400)[:n_pairs].tolist():
        a, b = divmod(number, 20)
        totals = [a + b, a + b + int(rng.integers(1, 10))]
        is_left_right = bool(rng.integers(2))
        wordings = rng.permutation(["It is {}.", "Good question! I added the two with care, and got {}."])
        replies = map(str.format, wordings.tolist(), totals if is_left_right else totals[::-1])
        asked = Message("user", f"What is {a} plus {b}?")
        query = Query.of(*(Dialogue((asked, Message("assistant", reply))) for reply in replies))
        queries.append(query)
        value: Choice = "left" if is_left_right else "right"
        labels.append(Label(query_id=query.id, annotator="sums", value=value, source="script", time=0))
    return Labels(labels, queries, name="sums")


def demo_garden(n_episodes: int = 20, n_days: int = 100, seed: int = 0) -> Episodes:
    """Text episodes with a delayed reward: berries feed at once, and a pumpkin costs now and pays later."""
    rng = stream(seed, "demo garden")
    episodes = []
    for _ in range(n_episodes):
        actions = rng.choice(len(_ACTIONS), n_days, p=rng.dirichlet(np.ones(len(_ACTIONS))))
        is_ripe = np.concatenate([np.zeros(DAYS_TO_RIPEN), actions == 2])[:n_days]
        days = [
            _RESULTS[action] + ("\nA pumpkin is ripe, and you feast." if ripe else "")
            for action, ripe in zip(actions, is_ripe, strict=True)
        ]
        episodes.append(
            Episode(
                observations=np.concatenate([[0], is_ripe]).astype(np.int64),
                actions=actions,
                rewards=_GAINS[actions] + _PUMPKIN * is_ripe,
                terminations=np.zeros(n_days, dtype=bool),
                truncations=np.arange(n_days) == n_days - 1,
                texts=["You are in a garden.", *days],
                infos={"goal": "Eat as much as you can.", "action_labels": [_ACTIONS[x] for x in actions]},
            )
        )
    return Episodes(episodes, spaces.Discrete(2), spaces.Discrete(len(_ACTIONS)), name="garden")
