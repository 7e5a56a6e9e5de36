"""A policy that reads the game in words and scores each admissible action by its words.

It knows no game. It notices where an action's words occur in the text, whichever words they are, so what it
learns about one direction or one item holds for the others.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import torch
from gymnasium import Space
from torch import Tensor, nn

from preflab.actors.basic import draw
from preflab.actors.menus import menu_of
from preflab.nn.phrases import (
    CACHED,
    N_FEATURES,
    Features,
    Phrase,
    features_of,
    flattened,
    form_of,
    hashed,
    phrases_of,
    runs_of,
    words_of,
)
from preflab.nn.weights import SavedModel
from preflab.protocols import Actor, Decision, Turn

SHORTEST_PART = 4  # letters: "east" is found in "northeast", but "on" not in "iron"
MOST_TRIES = 3  # that are told apart


class Reading(NamedTuple):
    state: Features
    actions: list[Features]


class Reader:
    """Reads the turns of one episode, and remembers what it has tried where."""

    def __init__(self) -> None:
        self._labels: list[str] = []  # of the actions so far
        self._before: dict[Phrase, None] = {}  # an ordered set, since the order of a sum shows in its digits
        self._constant: set[Phrase] | None = None
        self._tried: dict[Phrase, Counter[str]] = defaultdict(Counter)
        self._menu: dict[str, Any] = {}

    def read(self, turn: Turn) -> tuple[Reading, dict[str, Any]]:
        """Also the actions by their labels."""
        if turn.step:
            self._note(turn.last_action)
        self._menu = menu_of(turn)
        labels, now = tuple(self._menu), dict.fromkeys(phrases_of(turn.text or ""))
        self._constant = set(now) if self._constant is None else self._constant & now.keys()
        told = [*phrases_of(turn.goal or ""), *now]
        state = [features_of("state", x.heading, x.text) for x in told]
        state += [_one("changed", form_of(x.text)) for x in now if x not in self._before and turn.step]
        columns = [_of_labels(labels, *self._labels[-2:])]
        columns += filter(None, (_mentions(phrase, labels) for phrase in told))
        actions = {label: list(own) for label, own in zip(labels, zip(*columns, strict=True), strict=True)}
        for phrase in now:
            if phrase not in self._constant and phrase in self._tried:
                for label, count in self._tried[phrase].items():
                    if label in actions:
                        actions[label].append(_one(f"tried {min(count, MOST_TRIES)}", form_of(phrase.text)))
        if turn.step and now == self._before and self._labels[-1] in actions:
            actions[self._labels[-1]].append(_one("tried", "in vain"))
        self._before = now
        return Reading(b"".join(state), [b"".join(own) for own in actions.values()]), self._menu

    def _note(self, action: Any) -> None:
        label = next((label for label, own in self._menu.items() if own == action), str(action))
        self._labels.append(label)
        for phrase in self._before:
            self._tried[phrase][label] += 1


@lru_cache(CACHED)
def _one(role: str, name: str) -> Features:
    return hashed(role, [name])


@lru_cache(CACHED)
def _of_labels(labels: tuple[str, ...], *earlier: str) -> list[Features]:
    """Each label alone, and after the last actions."""
    return [
        features_of("action", "", label)
        + b"".join(
            hashed(f"{age} after", [f"{old}|{label}", f"{_verb(old)}|{_verb(label)}|{old == label}"])
            for age, old in enumerate(reversed(earlier))
        )
        for label in labels
    ]


@lru_cache(CACHED)
def _mentions(phrase: Phrase, labels: tuple[str, ...]) -> list[Features] | None:
    found = [_mention(phrase, label) for label in labels]
    return found if any(found) else None


@lru_cache(CACHED)
def _mention(phrase: Phrase, label: str) -> Features:
    """What a phrase says beside a word of the label, with that word left out."""
    words, names = words_of(phrase.text), []
    for place, own in enumerate(reversed(words_of(label))):
        for word in words:
            if shape := _shape(word, own):
                others = [x for x in (words if len(words) > 1 else words_of(phrase.lead)[:-1]) if x != word]
                names += [f"{place}|{shape}|{run}" for run in ["", *runs_of(others, 3)]]
    return hashed(f"mention|{phrase.heading}|{_verb(label)}", names)


def _shape(word: str, own: str) -> str:
    """How `own` lies in `word`: `@-*@` for east in east-northeast, and `@*<` for north of northeast."""
    if word == own or (own in word and len(own) >= SHORTEST_PART):
        return re.sub(r"\w+", "*", word.replace(own, "@"))
    return _shape(own, word) + "<" if word in own and len(word) >= SHORTEST_PART else ""


def _verb(label: str) -> str:
    return label.partition(" ")[0]


class WordPolicy(SavedModel, Actor):
    """It draws its action, since a policy that sees only part of the game needs chance to get unstuck."""

    kind = "word policy"

    def __init__(self, observation_space: Space, action_space: Space, *, width: int) -> None:
        super().__init__(observation_space, action_space, width=width)
        # Zero, so that words which it has never met change nothing.
        self.embedding = nn.Parameter(torch.zeros(N_FEATURES, width))
        self.context = nn.Sequential(nn.Linear(width, 2 * width), nn.ReLU())
        self.gate, self.actor = nn.Linear(2 * width, 2 * width), nn.Linear(width, 1, bias=False)
        self.critic = nn.Sequential(nn.Linear(2 * width, width), nn.ReLU(), nn.Linear(width, 1))
        self._readers: dict[int, Reader] = {}

    def check_spaces(self, observation_space: Space, action_space: Space, owner: str) -> None:
        """Any game in words will do."""

    def copy(self) -> "WordPolicy":
        twin = WordPolicy(self.observation_space, self.action_space, **self.settings)
        twin.load_state_dict(self.state_dict())
        return twin

    def forward(self, readings: Sequence[Reading]) -> tuple[Tensor, Tensor]:
        """Log-probabilities of shape (readings, most actions), padded with -inf, and values."""
        bags = [x.state for x in readings] + [action for x in readings for action in x.actions]
        device = self.embedding.device
        features, bounds = (torch.as_tensor(x, device=device) for x in flattened(bags))
        sums = nn.functional.embedding_bag(
            features, self.embedding, bounds, mode="sum", include_last_offset=True
        )
        counts = torch.tensor([len(x.actions) for x in readings], device=device)
        context, actions = self.context(sums[: len(readings)] / 4), sums[len(readings) :]
        gain, shift = self.gate(context).repeat_interleave(counts, dim=0).chunk(2, dim=1)
        scores = self.actor(actions * (1 + gain) + (actions + shift).relu())
        is_action = torch.arange(int(counts.max()), device=device) < counts[:, None]
        logits = torch.full(is_action.shape, -torch.inf, device=device).masked_scatter(is_action, scores)
        return logits.log_softmax(dim=1), self.critic(context)[:, 0]

    def start(self, turn: Turn) -> None:
        self._readers[turn.episode] = Reader()

    def end(self, turn: Turn, terminated: bool) -> None:
        del self._readers[turn.episode]

    @torch.no_grad()
    def choose(self, turns: Sequence[Turn]) -> list["Choice"]:
        readings, menus = zip(*(self._readers[turn.episode].read(turn) for turn in turns), strict=True)
        log_chances, values = self(readings)
        rows = zip(turns, readings, menus, log_chances.exp().tolist(), values.tolist(), strict=True)
        return [
            Choice(reading, menu, chances := row[: len(menu)], draw(chances, turn.rng), value)
            for turn, reading, menu, row, value in rows
        ]

    def act(self, turns: Sequence[Turn]) -> list[Decision]:
        return [
            Decision(action=x.action, probabilities=dict(zip(x.menu, x.chances, strict=True)))
            for x in self.choose(turns)
        ]


class Choice(NamedTuple):
    reading: Reading
    menu: dict[str, Any]
    chances: list[float]
    place: int
    value: float

    @property
    def action(self) -> Any:
        return list(self.menu.values())[self.place]
