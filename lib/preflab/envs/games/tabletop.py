"""The games of cells and cards. Maps and odds are read from the environment, so they hold for its options."""

from typing import Any

import gymnasium as gym
import numpy as np

from preflab.envs.games.text_game import TextGame

_MOVES = {"move up": (-1, 0), "move right": (0, 1), "move down": (1, 0), "move left": (0, -1)}
_COLOURS = ("red", "green", "yellow", "blue")
_NUMBERING = "Row 0 is the top, and column 0 the left."


def _cells(is_chosen: np.ndarray) -> str:
    return ", ".join(f"({row}, {column})" for row, column in np.argwhere(is_chosen)) or "none"


def _slips(env: Any) -> str:
    is_slippery = any(len(outcomes) > 1 for state in env.P.values() for outcomes in state.values())
    return " A move may slip to either side of its direction." * is_slippery


class _Grid(TextGame):
    shape: tuple[int, int]

    def describe(self, observation: Any) -> str:
        return "You are at row {}, column {}.".format(*divmod(int(observation), self.shape[1]))

    def describe_attempt(self, observation: Any, action: Any) -> str:
        row, column = np.add(divmod(int(observation), self.shape[1]), _MOVES[self.actions[action]])
        is_inside = 0 <= row < self.shape[0] and 0 <= column < self.shape[1]
        return f"You aimed for row {row}, column {column}." if is_inside else "You aimed past the edge."

    def _board(self) -> str:
        return (
            f"It has {self.shape[0]} rows and {self.shape[1]} columns. {_NUMBERING} A move past the edge "
            f"leaves you in place.{_slips(self.env)}"
        )


class CliffWalking(_Grid):
    env_id = "CliffWalking"
    goal = "Reach the goal in as few steps as you can, without falling off the cliff."
    actions = ("move up", "move right", "move down", "move left")

    def __init__(self, env: gym.Env) -> None:
        super().__init__(env)
        self.shape = self.env.shape
        self.rules = (
            f"You walk on a grid. {self._board()} Every step earns -1, but a step onto the cliff earns -100 "
            "and returns you to the start. The game ends at the goal."
        )
        self.layout = "The goal is at row 3, column 11. The cliff fills row 3 from column 1 to column 10."


class FrozenLake(_Grid):
    env_id = "FrozenLake"
    goal = "Reach the goal without falling into a hole."
    actions = ("move left", "move down", "move right", "move up")

    def __init__(self, env: gym.Env) -> None:
        super().__init__(env)
        self.shape, lake = self.env.desc.shape, self.env.desc
        self.rules = (
            f"You cross a frozen lake. {self._board()} The game ends in a hole, which earns 0, or at the "
            "goal, which earns 1."
        )
        self.layout = f"As (row, column), the goal is {_cells(lake == b'G')}. Holes: {_cells(lake == b'H')}."


class Taxi(TextGame):
    env_id = "Taxi"
    goal = "Pick up the passenger and drop them off at their destination, in as few steps as you can."
    actions = ("drive south", "drive north", "drive east", "drive west", "pick up", "drop off")

    def __init__(self, env: gym.Env) -> None:
        super().__init__(env)
        stands = zip(_COLOURS, self.env.locs, strict=True)
        is_wall = self.env.desc[1:-1, 2:-2:2] == b"|"  # east of each cell
        walls = [
            f"between columns {west} and {west + 1} in rows {' and '.join(map(str, np.flatnonzero(rows)))}"
            for west, rows in enumerate(is_wall.T)
            if rows.any()
        ]
        self.rules = (
            "You drive a taxi on a grid of 5 rows and 5 columns. Row 0 is the north, and column 0 the west. "
            f"The stands are {'; '.join(f'{name} at row {r}, column {c}' for name, (r, c) in stands)}. "
            f"Walls stand around the grid, and {'; '.join(walls)}.{_slips(self.env)} Delivering the "
            "passenger earns 20 and ends the game. A pick-up where nobody waits earns -10, as does a "
            "drop-off with no passenger or off the stands. Any other step earns -1."
        )

    def describe(self, observation: Any) -> str:
        row, column, passenger, destination = self.env.decode(int(observation))
        place = "in the taxi" if passenger == len(_COLOURS) else f"at the {_COLOURS[passenger]} stand"
        return (
            f"The taxi is at row {row}, column {column}. The passenger is {place}, "
            f"bound for the {_COLOURS[destination]} stand."
        )


class Blackjack(TextGame):
    env_id = "Blackjack"
    goal = "Finish with a higher sum than the dealer, without passing 21."
    actions = ("stick", "hit")

    def __init__(self, env: gym.Env) -> None:
        super().__init__(env)
        natural = "wins unless the dealer's do too" if self.env.sab else "earns 1.5 if it wins"
        self.rules = (
            "You play blackjack with an endless deck. Face cards count 10. An ace counts 11 while that keeps "
            "the sum within 21, and is then called usable; otherwise it counts 1. Hit to take a card; past "
            "21 you lose at once. When you stick, the dealer draws until reaching 17, and loses past 21. A "
            "win earns 1, a draw 0 and a loss -1."
        ) + f" A hand whose first two cards make 21 {natural}." * (self.env.sab or self.env.natural)

    def describe(self, observation: Any) -> str:
        total, card, has_ace = observation
        return (
            f"Your sum is {total}, with {'a' if has_ace else 'no'} usable ace. "
            f"The dealer shows {'an ace' if card == 1 else card}."
        )
