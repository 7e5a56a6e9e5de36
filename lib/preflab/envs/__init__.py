"""Making environments, and showing what happened in them."""

from preflab.envs.make import dataset_env, make_env
from preflab.envs.names import env_names
from preflab.envs.replay import NotRenderable, replay_frames

__all__ = ["NotRenderable", "dataset_env", "env_names", "make_env", "replay_frames"]
