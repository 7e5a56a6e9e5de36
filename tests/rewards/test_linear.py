from dataclasses import replace

import numpy as np
import pytest
import torch
from gymnasium import spaces
from scipy.special import expit, logsumexp
from toy_problems import bandit

from preflab import InputError, load_reward
from preflab.actors import make_mixture, roll_out
from preflab.data import EnvRecipe
from preflab.feedback import QueryChooser, ScriptedTeacher, ask, sample_queries
from preflab.nn import bradley_terry
from preflab.rewards import Comparisons, Feedback, RewardConfig, fit_reward
from preflab.rewards.feedback import Question
from preflab.rewards.linear import laplace, structure_for_few_labels

LINEAR = RewardConfig(structure="linear", device="cpu")


def compared(episodes, count, length=6):
    return Comparisons.of(
        episodes, ask(ScriptedTeacher(episodes=episodes), sample_queries(episodes, count, length))
    )


def test_the_laplace_approximation_agrees_with_the_integral():
    rng, grid = np.random.default_rng(0), np.linspace(-6, 6, 6001)
    sums = rng.normal(size=(200, 2, 1))
    leads = sums[:, 0, 0] - sums[:, 1, 0]
    left_won = rng.random(200) < expit(leads)
    density = np.log(expit(np.outer(grid, np.where(left_won, leads, -leads)))).sum(axis=1) - grid**2 / 8
    evidence = logsumexp(density) + np.log(0.002 / np.sqrt(2 * np.pi * 4))
    chances = np.exp(density - logsumexp(density))

    targets, variances = torch.tensor(left_won).double(), torch.tensor([4.0]).double()
    posterior = laplace(torch.tensor(sums), lambda *x: bradley_terry(*x, targets), variances, 0 * variances)
    draws = posterior.draw(4000, torch.Generator().manual_seed(0))
    assert posterior.log_evidence.item() == pytest.approx(evidence, abs=0.02)
    assert draws.mean().item() == pytest.approx(grid[density.argmax()], abs=0.005)
    assert draws.var().item() == pytest.approx(chances @ (grid - chances @ grid) ** 2, rel=0.1)


@pytest.mark.parametrize("loss", ["bradley_terry", "hinge", "ipo"])
def test_a_known_reward_is_found_and_saved(make_episodes, loss, tmp_path):
    episodes = make_episodes()
    model, _ = fit_reward(compared(episodes, 150), replace(LINEAR, loss=loss))
    model.save(tmp_path / "reward")
    rewards = load_reward(tmp_path / "reward").predict(episodes)
    assert np.array_equal(rewards, model.predict(episodes))
    is_usual = ~np.concatenate([episode.terminations for episode in episodes])
    assert np.corrcoef(rewards.mean(axis=1)[is_usual], episodes.rewards[is_usual])[0, 1] > 0.9


def test_a_hundred_chosen_answers_tell_a_landing_from_a_crash():
    env = EnvRecipe("LunarLander-v3", {"continuous": True}, 400)
    pilots = [{"actor": "heuristic", "weight": 1}, {"actor": "random", "weight": 3}]
    episodes = roll_out(env, make_mixture(pilots, env), 30)

    def fit(labels):
        return fit_reward(Comparisons.of(episodes, labels), LINEAR)[0]

    chooser = QueryChooser(
        episodes=episodes, len_query=25, sampler="information_gain", include_ends=True, fit=fit
    )
    rewards = fit(chooser.collect(ScriptedTeacher(episodes=episodes), 100)).predict(episodes).mean(axis=1)
    assert rewards[episodes.rewards == 100].min() > 0 > rewards[episodes.rewards == -100].max()
    assert np.corrcoef(rewards, episodes.rewards)[0, 1] > 0.9


def test_what_it_cannot_learn_from_is_refused(make_episodes):
    pairs = compared(make_episodes(), 10)
    with pytest.raises(InputError, match=r"comparisons alone, not attribute \(fast\)"):
        fit_reward(Feedback(pairs.episodes, {Question("attribute", "fast"): pairs}), LINEAR)
    with pytest.raises(InputError, match="needs use_next_observation"):
        fit_reward(pairs, replace(LINEAR, use_next_observation=False))
    with pytest.raises(InputError, match="up to 128 numbers, and these observations have 500"):
        LINEAR.modality_for(spaces.Discrete(500))


def test_the_action_counts_on_a_step_that_terminates():
    actions = np.random.default_rng(0).uniform(-1, 1, (100, 1))
    episodes = bandit(actions, actions[:, 0], spaces.Box(-1, 1, (1,)))
    rewards = fit_reward(compared(episodes, 60, 1), LINEAR)[0].predict(episodes).mean(axis=1)
    assert np.corrcoef(rewards, episodes.rewards)[0, 1] > 0.95


def test_it_is_the_usual_choice_only_for_short_vectors():
    given = [spaces.Box(0, 1, (128,)), spaces.Box(0, 1, (129,)), spaces.Box(0, 1, (4, 4)), spaces.Text(9)]
    assert list(map(structure_for_few_labels, given)) == ["linear", "auto", "auto", "auto"]


def test_where_only_lasting_counts_every_step_that_goes_on_is_worth_the_same():
    episodes = roll_out(EnvRecipe("CartPole-v1"), "random", 40)
    queries = sample_queries(episodes, 30, 25, include_ends=True)
    model, _ = fit_reward(Comparisons.of(episodes, ask(ScriptedTeacher(episodes=episodes), queries)), LINEAR)
    going_on = model.predict(episodes).mean(axis=1)[~np.concatenate([x.terminations for x in episodes])]
    assert going_on.std() < 0.05 * going_on.mean()
