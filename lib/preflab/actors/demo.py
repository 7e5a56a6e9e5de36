"""The small dataset that a notebook makes when it is given none."""

from preflab.actors.mixture import make_mixture
from preflab.actors.rollout import roll_out
from preflab.data import EnvRecipe, Episodes


def demo_episodes(n_episodes: int = 200, seed: int = 0) -> Episodes:
    """Lunar landings, of which a few are flown well, a few badly, and most at random."""
    env = EnvRecipe("LunarLander-v3", {"continuous": True}, max_episode_steps=400)
    pilots = [
        {"actor": "heuristic", "action_noise": 0.2, "weight": 15},
        {"actor": "heuristic", "action_noise": 1.0, "weight": 10},
        {"actor": "biased_random", "weight": 75},
    ]
    return roll_out(env, make_mixture(pilots, env), n_episodes, seed=seed)
