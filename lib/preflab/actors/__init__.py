"""Who acts, and playing episodes with them."""

from preflab.actors.demo import demo_episodes
from preflab.actors.language import language_actors
from preflab.actors.mixture import make_mixture
from preflab.actors.outcomes import invalid_replies, save_rollouts
from preflab.actors.rollout import roll_out, roll_out_each

__all__ = [
    "demo_episodes",
    "invalid_replies",
    "language_actors",
    "make_mixture",
    "roll_out",
    "roll_out_each",
    "save_rollouts",
]
