from dataclasses import replace

import numpy as np
import plain
import pytest
import torch
from preflab.rewards.bradley_terry import bradley_terry_loss

from preflab import InputError, load_episodes, load_labels, load_reward
from preflab.actors import roll_out
from preflab.data import EnvRecipe, Labels
from preflab.data.locate import Locator
from preflab.feedback import ScriptedTeacher, ask, sample_queries
from preflab.rewards import Comparisons, HeldOut, RewardConfig, cross_validate, fit_reward, heldout
from preflab.rewards.mlp import MLPReward

QUICK = RewardConfig(hidden_sizes=(16,), n_epochs=60, learning_rate=0.02, device="cpu", precision="fp32")


@pytest.fixture(scope="module")
def episodes(make_episodes):
    return make_episodes(40)


@pytest.fixture(scope="module")
def labels(episodes):
    return ask(ScriptedTeacher(episodes=episodes, tie_margin=0.3), sample_queries(episodes, 600, 6))


def test_the_fast_loss_and_its_gradients_equal_the_plain_ones(
    episodes, labels, copy_member, assert_same_member
):
    batch = Comparisons.of(episodes, labels).select(np.arange(100))
    settings = {"ensemble_size": 3, "hidden_sizes": (8, 8), "use_next_observation": False, "bounded": True}
    model = MLPReward(episodes.observation_space, episodes.action_space, **settings)
    inputs = torch.cat([model.inputs(episode) for episode in episodes])
    fast = bradley_terry_loss(model(inputs[batch.rows]), batch)
    fast.backward()

    rows = [Locator(episodes).rows(labels.queries[label.query_id]) for label in list(labels)[:100]]
    targets = torch.tensor(batch.targets, dtype=torch.float32)
    ensemble = plain.reward_ensemble(5, (8, 8))
    for index, member in enumerate(ensemble):
        copy_member(model.members, index, member)
    slow = sum(
        plain.preference_loss(plain.segment_scores(m, inputs[np.array(rows)]), targets) for m in ensemble
    )
    slow.backward()

    torch.testing.assert_close(fast, slow)
    for index, member in enumerate(ensemble):
        assert_same_member(model.members, index, member, "grad")


def test_segments_of_unequal_length_sum_exactly(episodes):
    labels = ask(ScriptedTeacher(episodes=episodes), sample_queries(episodes, 200, 10, include_ends=True))
    batch = Comparisons.of(episodes, labels)
    rewards = episodes.rewards + 50
    pairs = map(Locator(episodes).rows, labels.queries.values())
    leads = np.array([rewards[left].sum() - rewards[right].sum() for left, right in pairs])
    np.testing.assert_allclose(batch.leads(rewards), leads, atol=1e-8)
    expected = np.mean(np.logaddexp(0, leads) - batch.targets * leads)
    assert bradley_terry_loss(torch.tensor(rewards[batch.rows])[None].float(), batch) == pytest.approx(
        expected, 1e-4
    )


@pytest.mark.parametrize("changes", [{}, {"precision": "bf16"}, {"batch_size": 60, "n_epochs": 10}])
def test_it_recovers_a_known_reward(episodes, labels, changes):
    test = cross_validate(Comparisons.of(episodes, labels), replace(QUICK, **changes), min_pairs=100)
    assert test.accuracy > 0.88
    assert test.correlation > 0.9


def test_shuffled_labels_teach_nothing(episodes, labels):
    values = np.random.default_rng(0).permutation([label.value for label in labels]).tolist()
    shuffled = labels.with_labels(replace(label, value=v) for label, v in zip(labels, values, strict=True))
    assert cross_validate(Comparisons.of(episodes, shuffled), QUICK, 1000).accuracy == pytest.approx(
        0.5, abs=0.07
    )


def test_no_held_out_episode_reaches_training(shared_data, monkeypatch):
    episodes = load_episodes(shared_data / "door/door-human-v1.hdf5")
    comparisons = Comparisons.of(episodes, load_labels(shared_data / "door/door-human-v1_human_labels"))
    trained_on = []

    def spy(training, config):
        trained_on.append(set(episodes.folds[Locator(episodes).episode_of(training.rows)]))
        return fit_reward(training, config)

    monkeypatch.setattr(heldout, "fit_reward", spy)
    test = cross_validate(comparisons, replace(QUICK, n_epochs=1))
    assert (len(test), test.true_accuracy) == (240, 0.925)
    assert trained_on == [set(range(5)) - {fold} for fold in range(5)]


def test_test_pairs_must_come_from_other_episodes(episodes, labels):
    comparisons = Comparisons.of(episodes, labels)
    with pytest.raises(InputError, match="not held out"):
        comparisons.select(np.arange(5)).check_apart_from(comparisons)


def test_heldout_measures_worked_by_hand():
    leads = np.log([[3, 3], [3, 3], [3, 3], [3, 3], [1 / 9, 9]])
    test = HeldOut(leads[:4], np.array([True, True, False, False]), np.arange(3), np.array([4, 2, 0]), 1)
    assert (test.accuracy, test.calibration_error, test.correlation) == pytest.approx((0.5, 0.25, -1))
    assert replace(test, leads=leads).disagreement == pytest.approx([0, 0, 0, 0, 0.4])


def test_a_seed_gives_one_model_which_saves_whole(episodes, labels, tmp_path):
    config = replace(QUICK, n_epochs=2, batch_size=100, precision="bf16")
    first, second = (fit_reward(Comparisons.of(episodes, labels), config)[0] for _ in range(2))
    second.save(tmp_path / "model")
    loaded = load_reward(tmp_path / "model")
    assert first.predict(episodes).shape == (1200, 3)
    np.testing.assert_array_equal(first.predict(episodes), loaded.predict(episodes))
    with pytest.raises(InputError, match=r"made for observations of shape \(3,\)"):
        loaded.predict(roll_out(EnvRecipe("CartPole-v1"), "random", 1))
    weights = tmp_path / "model/model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-9])
    with pytest.raises(InputError, match="damaged"):
        load_reward(tmp_path / "model")


def test_unusable_labels_are_refused(episodes, labels, make_episodes):
    with pytest.raises(InputError, match="all 600 comparisons are ties"):
        Comparisons.of(episodes, labels.with_labels(replace(label, value="tie") for label in labels))
    with pytest.raises(InputError, match="belong to another dataset"):
        Comparisons.of(make_episodes(40, seed=1), labels)
    with pytest.raises(InputError, match="which two segments"):
        Comparisons.of(episodes, Labels(labels))
