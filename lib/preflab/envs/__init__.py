"""Making environments, putting them into words, and showing what happened in them."""

from preflab import compat
from preflab.envs.games.text_game import TextGame
from preflab.envs.make import dataset_env, env_names, env_recipe, env_recipes, make_env
from preflab.envs.replay import NotRenderable, replay_frames

__all__ = compat.exports(globals())
