"""MuJoCo, Adroit and Atari, on the real simulators."""

import numpy as np
import pytest

from preflab import InputError, load_episodes, save_episodes
from preflab.actors import roll_out
from preflab.data import EnvRecipe
from preflab.envs import env_names, make_env
from preflab.envs.benchmarks import normalized_score, reference_returns_of
from preflab.feedback import ScriptedTeacher, ask, sample_queries
from preflab.rewards import Comparisons, RewardConfig, fit_reward


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("hopper-medium-v2", (11, 3)),
        ("walker2d-medium-replay-v2", (17, 6)),
        ("halfcheetah-medium-expert-v2", (17, 6)),
        ("pen-human-v1", (45, 24)),
        ("hammer-cloned-v1", (46, 26)),
    ],
)
def test_d4rls_names_have_d4rls_spaces(name, sizes):
    (episode,) = roll_out(EnvRecipe(name, {}, 2), "random", 1)
    assert (episode.observations.shape[1], episode.actions.shape[1]) == sizes


def test_the_door_pays_what_d4rls_data_holds(shared_data):
    """Before the door moves, the reward is the same function of the palm's distance."""
    recorded = load_episodes(shared_data / "door/door-human-v1.hdf5")[0]
    env = make_env(EnvRecipe("door-human-v1"))
    env.reset(seed=0)
    observation, reward, *_ = env.step(recorded.actions[0])
    ours = reward + 0.1 * np.linalg.norm(observation[35:38])
    assert ours == pytest.approx(
        recorded.rewards[0] + 0.1 * np.linalg.norm(recorded.observations[1, 35:38]), abs=0.01
    )


def test_normalized_scores(make_episodes):
    episodes = make_episodes()
    hopper = reference_returns_of(episodes, EnvRecipe("hopper-medium-v2"), None)
    assert normalized_score(np.array([-20.272305, 3234.3]), hopper) == pytest.approx([0, 100])
    assert reference_returns_of(episodes, EnvRecipe("Hopper-v5"), None) is None
    with pytest.raises(InputError, match="a lower and a higher return"):
        reference_returns_of(episodes, EnvRecipe("Hopper-v5"), [3, 1])
    with pytest.raises(InputError, match="no equal in Gymnasium"):
        make_env(EnvRecipe("antmaze-umaze-v2"))


def test_ataris_blackjack_does_not_hide_the_card_game():
    make_env(EnvRecipe("ALE/Blackjack-v5")).close()
    assert env_names("Blackjack") == ["Blackjack-v1"]


def test_atari_from_rollout_to_learned_reward(tmp_path):
    played = roll_out(EnvRecipe("ALE/Pong-v5", {}, 150), "random", 3)
    episodes = load_episodes(save_episodes(tmp_path / "pong", played))
    assert (episodes[0].observations.dtype, episodes[0].observations.shape) == (np.uint8, (151, 84, 84))
    labels = ask(ScriptedTeacher(episodes=episodes), sample_queries(episodes, 150, 3))
    pairs = Comparisons.of(episodes, labels).as_pairs()
    model, _ = fit_reward(
        pairs, RewardConfig(ensemble_size=1, n_epochs=30, learning_rate=0.002, device="cpu")
    )
    assert ((pairs.leads(model.predict(episodes))[:, 0] > 0) == pairs.targets).all()
