"""The games of motion, each with a controller that passes its threshold."""

import math
from typing import Any

from preflab.envs.games.text_game import TextGame


def _side(value: float) -> str:
    return "right" if value > 0 else "left"


def _sense(value: float) -> str:
    return "counterclockwise" if value > 0 else "clockwise"


class CartPole(TextGame):
    env_id = "CartPole"
    rules = (
        "A pole stands on a cart, which you push along a track. Positions right of the centre are positive. "
        "The game ends when the cart is more than 2.4 from the centre, or the pole leans more than 0.2095 "
        "radians. Every step earns 1."
    )
    goal = "Keep the pole upright for as long as you can."
    actions = ("push left", "push right")

    def describe(self, observation: Any) -> str:
        position, speed, angle, spin = observation
        return (
            f"Cart at {position:.3f}, moving {_side(speed)} at {abs(speed):.2f}. "
            f"Pole leaning {_side(angle)} by {abs(angle):.2f}, tipping {_side(spin)} at {abs(spin):.2f}."
        )

    def expert(self, observation: Any) -> int:
        return int(observation @ [0.1, 0.3, 3.0, 1.0] > 0)


class Acrobot(TextGame):
    env_id = "Acrobot"
    rules = (
        "Two links hang in a chain from a pivot, and you turn the joint between them. The upper link's angle "
        "a is measured from straight down, and the lower link's angle b from the upper link, both in radians "
        "and counterclockwise. The tip's height is -cos(a) - cos(a + b), and the game ends once it is above "
        "1. Every step before that earns -1."
    )
    goal = "Swing the tip above the height of 1 in as few steps as you can."
    actions = ("turn the joint clockwise", "let it swing", "turn the joint counterclockwise")

    def describe(self, observation: Any) -> str:
        cos_a, sin_a, cos_b, sin_b, spin_a, spin_b = observation
        return " ".join(
            f"{link} link at angle {math.atan2(sin, cos):.2f}, turning {_sense(spin)} at {abs(spin):.2f}."
            for link, cos, sin, spin in [("Upper", cos_a, sin_a, spin_a), ("Lower", cos_b, sin_b, spin_b)]
        )

    def expert(self, observation: Any) -> int:
        # Torque along the joint's motion adds energy; the upper link's speed anticipates that motion.
        return 2 if observation[5] - observation[4] > 0 else 0


class MountainCar(TextGame):
    env_id = "MountainCar"
    rules = (
        "A car stands in a valley whose floor is at position -0.52, with a wall at -1.2 and a flag at 0.5 on "
        "the right hill. Its engine is too weak to climb straight up. The game ends at the flag. Every step "
        "earns -1."
    )
    goal = "Reach the flag in as few steps as you can."
    actions: tuple[str, ...] = ("accelerate left", "coast", "accelerate right")

    def describe(self, observation: Any) -> str:
        position, speed = observation
        motion = f"moving {_side(speed)} at {abs(speed):.3f}" if speed else "at rest"
        return f"Car at {position:.3f}, {motion}."

    def expert(self, observation: Any) -> Any:
        position, speed = observation
        if speed == 0:  # from high enough on the right slope, one swing to the left is enough
            return 0 if position > -0.49 else 2
        has_run_up = position < -0.9 and speed > -0.03
        return 2 if speed > 0 or has_run_up else 0


class MountainCarContinuous(MountainCar):
    env_id = "MountainCarContinuous"
    rules = (
        "A car stands in a valley whose floor is at position -0.52, with a wall at -1.2 and a flag at 0.45 "
        "on the right hill. Its engine is too weak to climb straight up. The game ends at the flag, which "
        "earns 100. Every step costs a tenth of the square of the force."
    )
    goal = "Reach the flag with as little force as you can."
    actions = ("the engine's force, negative to the left and positive to the right",)

    def expert(self, observation: Any) -> Any:
        return [0.7 if observation[1] > 0 else -0.7]


class LunarLander(TextGame):
    env_id = "LunarLander"
    rules = (
        "A lander falls toward a pad at x 0, y 0; x grows to the right and y upward. Its main engine pushes "
        "the way that it points. Thrust to the left also turns it counterclockwise, and thrust to the right "
        "clockwise. You earn by getting nearer, slower and more level, and 10 for each leg on the ground. A "
        "step of the main engine costs 0.3, and of a side engine 0.03. The game ends with 100 when it comes "
        "to rest, and with -100 when its body hits the ground or x passes -1 or 1."
    )
    goal = "Land gently on the pad."
    actions = ("do nothing", "thrust left", "fire the main engine", "thrust right")

    def describe(self, observation: Any) -> str:
        x, y, speed_x, speed_y, angle, spin, right_leg, left_leg = observation
        legs = ["No leg is", "The left leg is", "The right leg is", "Both legs are"]
        return (
            f"Lander at x {x:.2f}, y {y:.2f}, moving {_side(speed_x)} at {abs(speed_x):.2f} and "
            f"{'up' if speed_y > 0 else 'down'} at {abs(speed_y):.2f}. It is tilted {_sense(angle)} by "
            f"{abs(angle):.2f}, turning {_sense(spin)} at {abs(spin):.2f}. "
            f"{legs[int(left_leg + 2 * right_leg)]} on the ground."
        )

    def expert(self, observation: Any) -> int:
        from gymnasium.envs.box2d.lunar_lander import heuristic

        return heuristic(self.env, observation)
