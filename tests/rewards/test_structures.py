"""The transformers and the CNN, and any of them inside an environment."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
import torch
from own_parts import Doors, Lamps
from stable_baselines3 import PPO
from toy_problems import QUICK_REWARD

from preflab import InputError, load_reward
from preflab.actors import roll_out
from preflab.data import EnvRecipe
from preflab.envs import make_env
from preflab.errors import InputWarning
from preflab.feedback import ScriptedTeacher, ask, sample_queries
from preflab.rewards import Comparisons, HeldOut, RewardWrapper, fit_reward
from preflab.rewards.step_table import StepTable
from preflab.rewards.transformer import _attend

VARIANTS = ["transformer1", "transformer2", "transformer3"]


def fit(episodes, count=300, length=4, **changes):
    labels = ask(ScriptedTeacher(episodes=episodes), sample_queries(episodes, count, length))
    return fit_reward(
        Comparisons.of(episodes, labels), replace(QUICK_REWARD, **{"ensemble_size": 1} | changes)
    )[0]


def from_step(episode, start, stop=None):
    steps = {name: getattr(episode, name)[start:stop] for name in ("actions", "terminations", "truncations")}
    return replace(
        episode, observations=episode.observations[start : stop and stop + 1], rewards=None, **steps
    )


@pytest.mark.parametrize("structure", VARIANTS)
def test_a_transformer_learns_a_reward_that_needs_memory(make_episodes, structure, tmp_path):
    def delayed(episodes):
        return episodes.with_rewards(np.concatenate([np.r_[0, e.observations[:-2, 0]] for e in episodes]))

    episodes, unseen = delayed(make_episodes(30)), delayed(make_episodes(seed=1))
    fit(episodes, 900, 1, structure=structure, context=2, n_epochs=80).save(tmp_path / "model")
    assert np.corrcoef(load_reward(tmp_path / "model").predict(unseen)[:, 0], unseen.rewards)[0, 1] > 0.75


@pytest.mark.parametrize("structure", VARIANTS)
def test_a_steps_reward_depends_on_neither_the_chunk_nor_the_future(make_episodes, structure):
    episodes = make_episodes(4)
    model = fit(episodes, 20, structure=structure, context=3, n_epochs=2)
    whole = model.predict([episodes[1]])
    for start in (1, 7):
        part = model.predict([from_step(episodes[1], start, 20)])
        np.testing.assert_allclose(part[model.history :], whole[start + model.history : 20], atol=1e-5)
    np.testing.assert_allclose(model.predict(episodes)[30:60], whole, atol=1e-5)


@pytest.mark.parametrize("structure", VARIANTS)
def test_chunks_are_an_option_and_a_full_window_is_one(make_episodes, structure):
    episodes = make_episodes(4)
    model = fit(episodes, 20, 10, structure=structure, chunk_length=10, n_epochs=2)
    whole = model.predict([episodes[1]])
    np.testing.assert_allclose(model.predict([from_step(episodes[1], 10, 20)]), whole[10:20], atol=1e-5)
    assert not np.allclose(model.predict([from_step(episodes[1], 5, 20)])[5:], whole[10:20], atol=1e-3)
    if structure == "transformer3":  # torch's own layer checks our single query
        (member,), vectors, ages = model.members, torch.randn(5, model.n_inputs), torch.arange(5)
        torch.testing.assert_close(
            member.in_windows(vectors, ages, 5)[-1], member.in_chunks(vectors, ages)[-1]
        )
    with pytest.raises(InputError, match="scores whole chunks"):
        env = Doors()
        env.observation_space, env.action_space = episodes.observation_space, episodes.action_space
        RewardWrapper(env, model)


def test_a_transformer_can_be_surer_than_the_originals_cap(make_episodes):
    episodes = make_episodes()
    pairs = Comparisons.of(
        episodes, ask(ScriptedTeacher(episodes=episodes), sample_queries(episodes, 100, 6))
    )
    model, _ = fit_reward(
        pairs, replace(QUICK_REWARD, structure="transformer", bounded=True, ensemble_size=1)
    )
    assert np.median(np.abs(HeldOut.of(model, pairs).probabilities - 0.5)) > 0.45


def test_the_cnn_learns_from_pixels_and_discrete_actions(tmp_path):
    episodes, unseen = (roll_out(EnvRecipe("own_parts:Lamps"), "random", 5, seed=seed) for seed in (0, 1))
    options = {"use_next_observation": False, "learning_rate": None, "hidden_sizes": (64, 64)}
    fit(episodes, 60, 1, **options).save(tmp_path / "m")
    model = load_reward(tmp_path / "m")
    assert model.kind == "CNN reward model"
    assert np.corrcoef(model.predict(unseen)[:, 0], unseen.rewards)[0, 1] > 0.9


def test_structure_and_modality_must_fit_the_data(make_episodes):
    with pytest.raises(InputError, match="pixels and cnn go together"):
        fit(make_episodes(), structure="mlp", modality="pixels")
    with pytest.raises(InputError, match="needs images as observations, or rollouts with store_frames"):
        fit(make_episodes(), structure="cnn")
    with pytest.raises(InputError, match="needs an environment in words"):
        fit(make_episodes(), modality="text")
    with pytest.raises(InputError, match="a multiple of 4"):
        fit(make_episodes(), structure="transformer", hidden_sizes=(10,))


@pytest.mark.parametrize(
    ("env", "changes"),
    [
        ("Pendulum-v1", {}),
        ("Pendulum-v1", {"structure": "transformer", "context": 2}),
        ("Pendulum-v1", {"structure": "cnn"}),
        ("own_parts:Lamps", {}),
        ("own_parts:Corridor", {"modality": "text"}),
    ],
)
def test_the_wrapper_pays_what_relabelling_gives(env, changes):
    recipe, draws = EnvRecipe(env, {"size": 2} if "Corridor" in env else {}, 6), "cnn" in changes.values()
    episodes = roll_out(recipe, "random", 4, store_frames=draws)
    model = fit(
        episodes.with_rewards(np.arange(episodes.n_steps)), 4, 1, n_epochs=1, ensemble_size=2, **changes
    )
    wrapped = RewardWrapper(gym.make(env, render_mode="rgb_array") if draws else make_env(recipe), model)
    for episode in list(episodes)[:2]:
        wrapped.reset(seed=episode.seed)
        steps = [wrapped.step(action) for action in episode.actions]
        np.testing.assert_allclose(
            [step[1] for step in steps], model.predict([episode]).mean(axis=1), atol=1e-4
        )
        np.testing.assert_allclose([step[4]["true_reward"] for step in steps], episode.rewards, rtol=1e-5)
    with pytest.raises(InputError, match="was made for observations"):
        RewardWrapper(Doors() if "Lamps" in env else Lamps(), model)


def test_stable_baselines_learns_the_teachers_taste_and_not_the_environments(tmp_path):
    """Doors pays for failing. This teacher likes success."""
    recipe = EnvRecipe("own_parts:Doors", {}, 4)
    episodes = roll_out(recipe, "random", 100)
    fit(episodes.with_rewards(1 - episodes.rewards), 50, 1).save(tmp_path / "model")
    env = RewardWrapper(make_env(recipe), tmp_path / "model")
    agent = PPO("MlpPolicy", env, n_steps=64, n_epochs=4, learning_rate=0.01, seed=0, device="cpu").learn(256)
    assert [agent.predict(prize, deterministic=True)[0] for prize in (0, 1)] == [0, 1]


def test_a_chunk_in_training_ends_with_its_episode(make_episodes):
    episodes = make_episodes(4)
    with pytest.warns(InputWarning, match="chunk_length is 50, but no label shows more than"):
        model = fit(episodes, 20, structure="transformer3", chunk_length=50, n_epochs=1)
    end = len(episodes[0])
    across, after = (
        Comparisons.of_rows(episodes, [[rows]], [1])
        for rows in (np.arange(end - 2, end + 3), np.arange(end, end + 3))
    )
    table = StepTable(episodes, across.rows, model.inputs, model.history)
    whole, tail = (model(model.as_steps(table.read(batch)[0])) for batch in (across, after))
    torch.testing.assert_close(whole[:, 2:], tail)


@pytest.mark.parametrize(
    ("changes", "n_passes"),
    [
        ({"max_steps_read": 500}, 6),
        ({"max_steps_read": 1}, 2),
        ({"max_steps_read": None}, 30),
        ({"max_steps_read": 1, "n_epochs": 3}, 3),
        ({"max_steps_read": 1, "structure": "mlp"}, 30),
    ],
)
def test_a_transformer_makes_fewer_passes_over_many_steps(make_episodes, changes, n_passes):
    episodes = make_episodes(80, 1)
    pairs = Comparisons.of_rows(episodes, np.arange(80).reshape(40, 2, 1), np.ones(40))
    config = replace(
        QUICK_REWARD, **{"structure": "transformer", "n_epochs": 30, "ensemble_size": 1} | changes
    )
    assert len(fit_reward(pairs, config)[1]) == n_passes


def test_attention_without_projected_tokens_is_torchs():
    torch.manual_seed(0)
    attention, tokens = torch.nn.MultiheadAttention(8, 4, batch_first=True), torch.randn(5, 6, 8)
    torch.nn.init.normal_(attention.in_proj_bias)
    is_real = torch.arange(6) >= torch.arange(5)[:, None]
    theirs, _ = attention(tokens[:, -1:], tokens, tokens, key_padding_mask=~is_real)
    torch.testing.assert_close(_attend(attention, tokens[:, -1], tokens, is_real), theirs[:, 0])
