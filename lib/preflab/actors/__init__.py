"""Who acts, and playing episodes with them."""

from preflab.actors.mixture import make_mixture
from preflab.actors.rollout import roll_out

__all__ = ["make_mixture", "roll_out"]
