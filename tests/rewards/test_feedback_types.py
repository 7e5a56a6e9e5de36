"""Each type of feedback recovers a known reward, and fails to once its labels are shuffled."""

from dataclasses import replace

import numpy as np
import pytest
from gymnasium import spaces
from toy_problems import QUICK_REWARD

from preflab import InputError, load_reward
from preflab.data import Box, Episode, Episodes, Label, Labels
from preflab.data.labels.locator import Locator
from preflab.errors import InputWarning
from preflab.feedback import sample_queries
from preflab.rewards import Feedback, HeldOut, cross_validate, fit_reward


@pytest.fixture(scope="module")
def episodes(make_episodes):
    return make_episodes(40)


def answer(episodes, feedback_type, rule, count=400, length=4, **fields):
    """`rule` gets the rows of each segment."""
    n_items = 2 if feedback_type in ("comparative", "attribute") else 1
    queries, locator = sample_queries(episodes, count, length, n_items=n_items), Locator(episodes)
    fields |= {"annotator": "rule", "source": "script", "feedback_type": feedback_type}
    return Labels([Label(query_id=q.id, value=rule(*locator.rows(q)), **fields) for q in queries], queries)


def larger(values):
    return lambda left, right: "left" if values[left].sum() > values[right].sum() else "right"


def joined(*parts):
    return Labels([x for part in parts for x in part], [q for part in parts for q in part.queries.values()])


def shuffled(labels):
    values = [label.value for label in labels]
    order = np.random.default_rng(0).permutation(len(values))
    return labels.with_labels(replace(x, value=values[i]) for x, i in zip(labels, order, strict=True))


def attributes(episodes):
    seen = np.concatenate([episode.observations[:-1, 0] for episode in episodes])
    effort = np.concatenate([episode.actions[:, 0] for episode in episodes])
    parts = {"fast": seen, "tiring": effort}
    return joined(*(answer(episodes, "attribute", larger(x), question=name) for name, x in parts.items()))


def ratings(episodes):
    def rate(rows):  # uneven steps, since only their order may count
        return 1 + int(np.searchsorted([-3, -0.5, 0, 2], episodes.rewards[rows].sum()))

    return answer(episodes, "evaluative", rate, scale=5)


def keypoints(episodes):
    return answer(
        episodes, "keypoint", lambda rows: tuple((np.flatnonzero(episodes.rewards[rows] > 1) + 1).tolist())
    )


def fitted(episodes, labels, config=QUICK_REWARD):
    return fit_reward(Feedback.of(episodes, labels), config)[0]


def correlation(model, episodes, rewards=None):
    return np.corrcoef(
        model.predict(episodes).mean(axis=1), episodes.rewards if rewards is None else rewards
    )[0, 1]


@pytest.mark.parametrize("make", [attributes, ratings, keypoints])
def test_it_recovers_the_reward_but_not_from_shuffled_labels(episodes, make_episodes, make):
    # In standard deviations: the observation's is 1, and the action's is 1 / sqrt(3).
    config = replace(QUICK_REWARD, attribute_weights={"tiring": -(3**-0.5)} if make is attributes else {})
    unseen = make_episodes(seed=1)
    assert correlation(fitted(episodes, make(episodes), config), unseen) > 0.9
    assert abs(correlation(fitted(episodes, shuffled(make(episodes)), config), unseen)) < 0.4


def test_attributes_are_weighed_again_without_refitting(episodes, tmp_path):
    model = fitted(episodes, attributes(episodes))
    model.reweigh({"fast": 0, "tiring": 2})
    model.save(tmp_path / "model")
    loaded = load_reward(tmp_path / "model")
    assert correlation(loaded, episodes, np.concatenate([e.actions[:, 0] for e in episodes])) > 0.9
    assert loaded.predict(episodes).mean(axis=1).std() == pytest.approx(2, rel=0.1)
    with pytest.raises(InputError, match=r"'slow'.*fast"):
        loaded.reweigh({"slow": 1})


def test_all_types_train_one_reward_and_each_is_tested(episodes):
    pairs = answer(episodes, "comparative", larger(episodes.rewards))
    feedback = Feedback.of(
        episodes, joined(pairs, ratings(episodes), keypoints(episodes), attributes(episodes))
    )
    table = cross_validate(
        feedback, replace(QUICK_REWARD, batch_size=500, n_epochs=15), min_pairs=1
    ).by_question
    assert list(table.index) == [
        "comparative",
        "evaluative",
        "keypoint",
        "attribute (fast)",
        "attribute (tiring)",
    ]
    assert table["accuracy"].min() > 0.85


def test_a_weight_of_zero_silences_a_type(episodes):
    wrong = answer(episodes, "comparative", larger(-episodes.rewards))
    for silenced, sign in [("comparative", 1), ("evaluative", -1)]:
        config = replace(QUICK_REWARD, feedback_weights={silenced: 0})
        assert sign * correlation(fitted(episodes, joined(wrong, ratings(episodes)), config), episodes) > 0.9


def two_lamps(n_episodes, agree, seed):
    """The dim lamp on the left is the reward. If they `agree`, the bright one on the right follows it."""
    rng, ends = np.random.default_rng(seed), np.arange(4) == 3
    episodes = []
    for own, other in rng.random((n_episodes, 2, 5)):
        images = np.zeros((5, 84, 84), np.uint8)
        images[:, 30:50, 10:30] = 100 * own[:, None, None]
        images[:, 20:60, 45:80] = 255 * (own if agree else other)[:, None, None]
        steps = {"actions": np.zeros(4, int), "rewards": own[:4], "terminations": ends & False}
        episodes.append(Episode(observations=images, truncations=ends, **steps))
    return Episodes(episodes, spaces.Box(0, 255, (84, 84), np.uint8), spaces.Discrete(1))


def test_boxes_say_which_of_two_lamps_is_the_reward():
    episodes, unseen = two_lamps(10, agree=True, seed=0), two_lamps(30, agree=False, seed=1)
    pairs = answer(episodes, "comparative", larger(episodes.rewards), count=40, length=1)
    config = replace(
        QUICK_REWARD,
        ensemble_size=1,
        use_next_observation=False,
        learning_rate=None,
        n_epochs=20,
        batch_size=20,
    )

    def with_boxes(x, width):
        boxes = answer(episodes, "visual", lambda rows: (Box(0, x, 0.2, width, 0.6),), count=30, length=1)
        return correlation(fitted(episodes, joined(pairs, boxes), config), unseen)

    assert correlation(fitted(episodes, pairs, config), unseen) < 0.5
    assert with_boxes(0.1, 0.3) > 0.8
    assert with_boxes(0.5, 0.5) < 0.3


def test_labels_that_teach_nothing_are_refused_or_counted(episodes):
    boxes = answer(episodes, "visual", lambda rows: (Box(0, 0, 0, 1, 1),), count=5)
    alike = answer(episodes, "evaluative", lambda rows: 3, count=7, scale=5)
    with pytest.raises(InputError, match="boxes say where to look"):
        Feedback.of(episodes, boxes)
    with pytest.raises(InputError, match=r"evaluative, all alike \(7\)"):
        Feedback.of(episodes, alike)
    with pytest.raises(InputError, match=r"marks frame 9 .* whose last is 4"):
        Feedback.of(episodes, answer(episodes, "keypoint", lambda rows: (9,)))
    with pytest.warns(InputWarning, match="Boxes are left out"):
        Feedback.of(episodes, joined(boxes, ratings(episodes))).used_by(QUICK_REWARD)


def test_ratings_on_two_scales_are_never_ranked_together(episodes):
    coarse = answer(episodes, "evaluative", lambda rows: 1 + 2 * int(rows[0] % 2), count=20, scale=3)
    fine = answer(episodes, "evaluative", lambda rows: 4 + 6 * int(rows[0] % 2), count=20, length=5, scale=10)
    parts = Feedback.of(episodes, joined(coarse, fine)).parts
    ranks = {str(question): set(part.targets) for question, part in parts.items()}
    assert ranks == {"evaluative (1 to 3)": {0, 1}, "evaluative (1 to 10)": {0, 1}}


def test_an_attribute_that_was_never_learned_is_not_scored(episodes):
    model, _ = fit_reward(Feedback.of(episodes, ratings(episodes)), replace(QUICK_REWARD, n_epochs=1))
    with pytest.raises(InputError, match="attribute 'fast' is unknown"):
        HeldOut.of(model, Feedback.of(episodes, attributes(episodes)))
