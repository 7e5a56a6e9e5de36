"""Who acts, and playing episodes with them."""

from preflab import compat
from preflab.actors.agents.agent import language_agents
from preflab.actors.demo import demo_episodes
from preflab.actors.expert_score import assess_expert
from preflab.actors.experts import describe_expert
from preflab.actors.few_shot_examples import example_name, game_words, save_few_shot
from preflab.actors.menu_actors import language_actors
from preflab.actors.mixture import make_mixture
from preflab.actors.outcomes import invalid_replies, record_outcomes, save_practice, save_rollouts
from preflab.actors.play_chats import chats_of_comparisons, chats_of_play, dataset_folders, load_play
from preflab.actors.replies import write_replies
from preflab.actors.rollout import roll_out, roll_out_each

__all__ = compat.exports(globals())
