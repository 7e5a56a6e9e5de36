"""Optimal play, by dynamic programming, in the games whose odds are known."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any

import gymnasium as gym
import numpy as np

# Among equally good actions, it picks those that do not dawdle.
IMPATIENCE = 1e-9
MAX_HORIZON = 5000
SHORTEST_OPEN_HORIZON = 200  # for a game with no limit
_CARDS = {card: (4 if card == 10 else 1) / 13 for card in range(1, 11)}


@dataclass(frozen=True)
class Solution:
    choose: Callable[[Any, int], int]  # from an observation and the number of steps so far
    value: float  # the expected return


def solve(env: gym.Env) -> Solution | None:
    game: Any = env.unwrapped
    if type(game).__name__ == "BlackjackEnv":
        return _solve_blackjack(game.sab, game.natural)
    options = game.spec.kwargs if game.spec else {}
    # Each copy of such a lake has its own map, and a fickle passenger's change of mind is not in the table.
    is_drawn = options.get("map_name", "") is None and options.get("desc") is None
    has_table = hasattr(game, "P") and hasattr(game, "initial_state_distrib")
    if not has_table or is_drawn or options.get("fickle_passenger"):
        return None
    # At least the game's own limit: with the goal out of reach, all moves would be equally good.
    own_limit = (game.spec and gym.spec(game.spec.id).max_episode_steps) or SHORTEST_OPEN_HORIZON
    return _solve_table(game, min(max(env.get_wrapper_attr("_max_episode_steps"), own_limit), MAX_HORIZON))


def _solve_table(game: Any, horizon: int) -> Solution:
    """Backward from the time limit, since on slippery ice the best move depends on the time left."""
    shape = len(game.P), len(game.P[0])
    rows = [(s * shape[1] + a, *outcome) for s in game.P for a in game.P[s] for outcome in game.P[s][a]]
    pairs, chances, states, rewards, ends = map(np.array, zip(*rows, strict=True))
    values, best = np.zeros(shape[0]), []
    for _ in range(horizon):
        later = (1 - IMPATIENCE) * values[states] * ~ends
        worth = np.bincount(pairs, chances * (rewards + later)).reshape(shape)
        values = worth.max(axis=1)
        best.append(worth.argmax(axis=1))
    value = round(float(game.initial_state_distrib @ values), 5)
    return Solution(lambda state, step: int(best[max(horizon - 1 - step, 0)][state]), value)


def _add(total: int, is_soft: bool, card: int) -> tuple[int, bool]:
    hard = total - 10 * is_soft + card
    is_soft = (is_soft or card == 1) and hard <= 11
    return hard + 10 * is_soft, is_soft


def _solve_blackjack(natural_wins: bool, natural_pays: bool) -> Solution:
    @cache
    def dealer(total: int, is_soft: bool) -> dict[int, float]:
        """The chance of each final score, where a bust is 0."""
        if total >= 17:
            return {total * (total <= 21): 1.0}
        ends: Counter[int] = Counter()
        for card, chance in _CARDS.items():
            ends.update({score: chance * p for score, p in dealer(*_add(total, is_soft, card)).items()})
        return dict(ends)

    @cache
    def worth(total: int, shown: int, is_soft: bool) -> tuple[float, float]:
        """Of sticking and of hitting."""
        if total > 21:
            return -1, -1
        stick = sum(p * np.sign(total - score) for score, p in dealer(*_add(0, False, shown)).items())
        hands = {card: _add(total, is_soft, card) for card in _CARDS}
        return stick, sum(_CARDS[card] * max(worth(new, shown, soft)) for card, (new, soft) in hands.items())

    value = 0.0
    for first, second, shown in product(_CARDS, repeat=3):
        total, is_soft = _add(*_add(0, False, first), second)
        outcome = max(worth(total, shown, is_soft))
        if total == 21 and natural_wins:
            outcome = 1 - _CARDS.get(11 - shown, 0) * (shown in (1, 10))
        elif total == 21 and natural_pays:
            outcome *= 1.5
        value += _CARDS[first] * _CARDS[second] * _CARDS[shown] * outcome
    return Solution(lambda hand, _: int(np.argmax(worth(hand[0], hand[1], bool(hand[2])))), float(value))
