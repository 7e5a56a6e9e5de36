"""Who acts, and playing episodes with them."""

from preflab.actors.demo import demo_episodes
from preflab.actors.mixture import make_mixture
from preflab.actors.rollout import roll_out

__all__ = ["demo_episodes", "make_mixture", "roll_out"]
