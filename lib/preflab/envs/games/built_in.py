"""The built-in games, and the names that they go by."""

import re

import gymnasium as gym

from preflab.envs.games import cottage, physics, tabletop, text_world
from preflab.envs.games.text_game import TextGame
from preflab.errors import warn

GAMES: dict[str, type[TextGame]] = {
    game.env_id: game
    for game in (
        *(physics.CartPole, physics.Acrobot, physics.MountainCar, physics.MountainCarContinuous),
        *(physics.LunarLander, tabletop.Blackjack, tabletop.Taxi, tabletop.CliffWalking, tabletop.FrozenLake),
    )
}
_BY_LOWER_CASE = {
    name.lower(): name for name in (*GAMES, cottage.Cottage.__name__, text_world.TextWorld.__name__)
}
# In use in papers and in other releases of Gymnasium, each of which has only one version of these games.
_OTHER_IDS = ("Taxi-v3", "Taxi-v4", "CliffWalking-v0", "LunarLander-v2")


def game_name(env: str) -> str:
    """Without a module or a version: CartPole for CartPole-v1, and Maze for my_games:Maze."""
    return re.sub(r"-v\d+$", "", env.rpartition(":")[2])


def installed_id(env: str) -> str:
    """For a built-in game's bare name or an id that this Gymnasium lacks, the newest id that it has."""
    is_missing = env in _OTHER_IDS and env not in gym.registry
    name = game_name(env) if is_missing else _BY_LOWER_CASE.get(env.lower())
    if name is None:
        return env
    # Atari has a Blackjack too, under ALE/.
    versions = [s for s in gym.registry.values() if (s.namespace, s.name) == (None, name)]
    newest = max(versions, key=lambda s: s.version or 0).id
    if is_missing:
        warn(f"This Gymnasium has no {env}, so {newest} is played.")
    return newest


def built_in_game(name: str, env: gym.Env) -> TextGame | None:
    game = None if ":" in name else GAMES.get(game_name(name))
    # The lander with continuous actions is another game.
    return game(env) if game and not getattr(env.unwrapped, "continuous", False) else None
