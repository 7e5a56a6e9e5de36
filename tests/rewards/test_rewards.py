from dataclasses import replace

import numpy as np
import plain
import pytest
import torch
from toy_problems import QUICK_REWARD

from preflab import InputError, load_episodes, load_labels, load_reward
from preflab.actors import roll_out
from preflab.data import EnvRecipe, Labels
from preflab.data.labels.locator import Locator
from preflab.errors import InputWarning
from preflab.feedback import ScriptedTeacher, ask, sample_queries
from preflab.nn import checkpoints
from preflab.nn.weights import Standardizer
from preflab.rewards import (
    Comparisons,
    Feedback,
    HeldOut,
    RewardConfig,
    cross_validate,
    fit_reward,
    heldout,
    reward_training,
    warn_of_variable_horizon,
)
from preflab.rewards.feedback_losses import segment_sums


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
    fitter = reward_training.Fitter(Feedback.wrap(batch), RewardConfig(precision="fp32", **settings))
    model, (question,) = fitter.model, fitter.parts
    inputs = model.standardize(torch.from_numpy(np.concatenate([model.inputs(e)[0] for e in episodes])))
    fast = fitter.loss(0, question, batch).mean(dim=1).sum()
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
    (sums,) = segment_sums(torch.tensor(rewards[batch.rows])[None].float(), batch)
    np.testing.assert_allclose(sums[:, 0] - sums[:, 1], leads, atol=1e-3)


@pytest.mark.parametrize("changes", [{}, {"precision": "bf16"}, {"batch_size": 60, "n_epochs": 10}])
def test_it_recovers_a_known_reward(episodes, labels, changes):
    test = cross_validate(Comparisons.of(episodes, labels), replace(QUICK_REWARD, **changes), min_pairs=100)
    assert test.accuracy > 0.88
    assert test.correlation > 0.9


def test_shuffled_labels_teach_nothing(episodes, labels):
    values = np.random.default_rng(0).permutation([label.value for label in labels]).tolist()
    shuffled = labels.with_labels(replace(label, value=v) for label, v in zip(labels, values, strict=True))
    assert cross_validate(Comparisons.of(episodes, shuffled), QUICK_REWARD, 1000).accuracy == pytest.approx(
        0.5, abs=0.07
    )


def test_no_held_out_episode_reaches_training(shared_data, monkeypatch):
    episodes = load_episodes(shared_data / "door/door-human-v1.hdf5")
    comparisons = Comparisons.of(episodes, load_labels(shared_data / "door/door-human-v1_human_labels"))
    trained_on = []

    def spy(feedback, config, checkpoint):
        (pairs,) = feedback.parts.values()
        trained_on.append(set(episodes.folds[pairs.shown_episodes()]))
        return fit_reward(feedback, config)

    monkeypatch.setattr(heldout, "fit_reward", spy)
    test = cross_validate(comparisons, replace(QUICK_REWARD, n_epochs=1))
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
    config = replace(QUICK_REWARD, n_epochs=2, batch_size=100, precision="bf16")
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
    with pytest.raises(InputError, match=r"all comparisons are ties \(600\)"):
        Comparisons.of(episodes, labels.with_labels(replace(label, value="tie") for label in labels))
    with pytest.raises(InputError, match="belong to another dataset"):
        Comparisons.of(make_episodes(40, seed=1), labels)
    with pytest.raises(InputError, match="which two segments"):
        Comparisons.of(episodes, Labels(labels))


def test_smoothing_caps_confidence_where_it_should(episodes):
    """A lone pair's best probability is its smoothed target."""
    pair = Comparisons.of(episodes, ask(ScriptedTeacher(episodes=episodes), sample_queries(episodes, 1, 6)))
    model, _ = fit_reward(pair, replace(QUICK_REWARD, label_smoothing=0.2, n_epochs=150))
    assert abs(HeldOut.of(model, pair).probabilities[0] - 0.5) == pytest.approx(0.4, abs=0.01)


def test_bootstrapped_members_disagree_more(episodes, labels):
    few, rest = (Comparisons.of(episodes, labels).select(x) for x in np.split(np.arange(600), [40]))
    shared, own = (
        HeldOut.of(fit_reward(few, replace(QUICK_REWARD, bootstrap=flag))[0], rest) for flag in (False, True)
    )
    assert own.disagreement.mean() > 1.2 * shared.disagreement.mean()
    assert own.accuracy > 0.65


@pytest.mark.parametrize("ensemble_size", [1, 4])
def test_every_member_is_trained_even_with_whole_batches_and_batches_of_ties(episodes, labels, ensemble_size):
    pairs = Comparisons.of(episodes, labels)
    pairs = pairs.select(np.argsort(pairs.is_decisive, kind="stable")[:200])
    model, losses = fit_reward(
        pairs, replace(QUICK_REWARD, ensemble_size=ensemble_size, batch_size=2, n_epochs=3)
    )
    correlations = np.corrcoef(episodes.rewards, model.predict(episodes).T)[0, 1:]
    assert np.isfinite(losses).all() and len(correlations) == ensemble_size and correlations.min() > 0.7


@pytest.mark.parametrize("changes", [{}, {"structure": "transformer", "dropout": 0.1, "bootstrap": True}])
def test_a_fit_resumes_exactly_and_nan_spares_its_checkpoint(
    episodes, labels, tmp_path, monkeypatch, changes
):
    pairs, config = (
        Comparisons.of(episodes, labels),
        replace(QUICK_REWARD, n_epochs=4, batch_size=300, **changes),
    )
    unbroken, losses = fit_reward(pairs, config)
    run_epoch, epochs = reward_training.Fitter.run_epoch, []

    def spoil_the_third(fitter, epoch, orders):
        epochs.append(epoch)
        if len(epochs) == 3:
            next(fitter.parameters()).data.fill_(np.nan)
        return run_epoch(fitter, epoch, orders)

    monkeypatch.setattr(checkpoints, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(reward_training.Fitter, "run_epoch", spoil_the_third)
    with pytest.raises(InputError, match="loss became nan in epoch 3"):
        fit_reward(pairs, config, checkpoint=tmp_path / "checkpoint")
    resumed, resumed_losses = fit_reward(pairs, config, checkpoint=tmp_path / "checkpoint")
    assert (epochs, resumed_losses) == ([0, 1, 2, 2, 3], losses)
    np.testing.assert_array_equal(resumed.predict(episodes), unbroken.predict(episodes))


@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")  # those come from earlier tests' garbage
def test_episodes_that_end_by_themselves_at_different_times_draw_a_warning(episodes):
    warn_of_variable_horizon(episodes)
    with pytest.warns(InputWarning, match="can leak reward.*allow_variable_horizon"):
        warn_of_variable_horizon(roll_out(EnvRecipe("CartPole-v1"), "random", 5))


def test_a_subset_of_labels_keeps_each_target_with_its_segments(episodes, labels):
    """Uni-RLHF slices its indices and not its scripted labels."""
    pairs = Comparisons.of(episodes, labels)
    subset = pairs.select(np.random.default_rng(0).permutation(np.flatnonzero(pairs.is_decisive))[:50])
    assert ((subset.leads(episodes.rewards) > 0) == subset.targets).all()


def test_each_labelled_step_is_held_once_in_fp32(episodes, labels):
    """Uni-RLHF copies every segment, in float64."""
    fitter = reward_training.Fitter(Feedback.of(episodes, labels), QUICK_REWARD)
    vectors = fitter.table._arrays[0]
    assert vectors.dtype == np.float32 and len(vectors) <= episodes.n_steps < 2 * 6 * len(labels)


def test_segments_stop_at_every_end_of_a_flat_file(tmp_path):
    """Uni-RLHF guesses AntMaze's ends from its goals, and lets Adroit's segments cross them."""
    rows = np.arange(120)
    ends = {"timeouts": rows % 20 == 19, "terminals": rows % 20 == 7}
    np.savez(tmp_path / "maze", observations=rows[:, None] / 2, actions=rows % 2, **ends)
    episodes = load_episodes(tmp_path / "maze.npz")
    shown = np.array([Locator(episodes).rows(query) for query in sample_queries(episodes, 100, 5)])
    assert not (ends["timeouts"] | ends["terminals"])[shown[..., :-1]].any()


def test_a_value_that_training_never_showed_is_not_blown_up():
    standardizer = Standardizer(2)
    standardizer.fit(torch.tensor([[0.0, 1.0], [0.0, 5.0]]))
    assert standardizer(torch.tensor([1.0, 7.0])).tolist() == pytest.approx([1, 2], rel=0.01)


def test_the_doors_labels_make_one_batch_though_some_list_their_steps_again(shared_data):
    episodes = load_episodes(shared_data / "door/door-human-v1.hdf5")
    pairs = Comparisons.of(episodes, load_labels(shared_data / "door/door-human-v1_human_labels"))
    assert len(pairs.rows) > reward_training.MAX_STEPS_IN_ONE_BATCH > episodes.n_steps
    assert reward_training.Fitter(Feedback.wrap(pairs), QUICK_REWARD).n_batches == 1
