from dataclasses import replace

import numpy as np
import pytest
from gymnasium import spaces

from preflab.data import EnvRecipe, Episodes, Label, Labels, Query, Segment, load_episodes, load_labels
from preflab.data.episodes.trees import features, stack
from preflab.data.labels.locator import Locator
from preflab.errors import InputError, InputWarning


def query_on(episodes, index, start, length):
    return Query.of(
        Segment(start=start, length=length, episode=index, fingerprint=episodes[index].fingerprint)
    )


def imported(start, indexing="qlearning", task=None):
    return Query(id="q", items=(Segment(start=start, length=3),), indexing=indexing, task=task)


def test_fingerprint_ignores_rewards_and_number_types(make_episodes):
    episode = make_episodes(1)[0]
    assert (
        replace(episode, rewards=None, actions=episode.actions.astype(float)).fingerprint
        == episode.fingerprint
    )
    assert replace(episode, actions=-episode.actions).fingerprint != episode.fingerprint


def test_folds_are_level(make_episodes):
    assert np.bincount(make_episodes(20, 2).folds).tolist() == [4] * 5


def test_features_of_nested_spaces():
    space = spaces.Dict(b=spaces.Tuple([spaces.Discrete(2, start=1)]), a=spaces.Box(0, 9, (1,)))
    assert features(space, stack(space, [{"a": [7], "b": (2,)}])).tolist() == [[7, 0, 1]]


def test_last_label_counts_and_none_retracts():
    first = Label(query_id="q", annotator="a", value="left", source="person")
    labels = Labels([first, replace(first, value="tie"), replace(first, annotator="b", value=None)])
    assert labels.to_frame().iloc[:, :3].to_dict("list") == {
        "query_id": ["q"],
        "annotator": ["a"],
        "label": ["tie"],
    }


def test_segments_follow_their_episode_when_it_moves(make_episodes):
    episodes = make_episodes(3, 10)
    moved = Episodes(episodes[::-1], episodes.observation_space, episodes.action_space)
    assert Locator(moved).rows(query_on(episodes, 0, 8, 2))[0].tolist() == [28, 29]


def test_qlearning_rows_skip_timeouts(make_episodes):
    locator = Locator(make_episodes(3, 10))
    assert locator.rows(imported(18))[0].tolist() == [18, 20, 21]
    assert locator.rows(imported(18, "raw"))[0].tolist() == [18, 19, 20]


def test_wrong_dataset_and_past_the_end(make_episodes):
    episodes = make_episodes(3, 10)
    with pytest.raises(InputError, match="another dataset"):
        Locator(make_episodes(3, 10, seed=1)).rows(query_on(episodes, 0, 0, 2))
    for query in (query_on(episodes, 0, 9, 2), imported(26)):
        with pytest.raises(InputError, match="past the end"):
            Locator(episodes).rows(query)
    with pytest.warns(InputWarning, match="made for door-human-v1"):
        Locator(episodes).rows(imported(0, task="door-human-v1"))
    episodes.env = EnvRecipe("Hopper-v5")
    locator = Locator(episodes)
    for _ in range(2):
        with pytest.raises(InputError, match="another dataset"):
            locator.rows(imported(0, task="door-human-v1"))


@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")  # those come from earlier tests' garbage
def test_door_rewards_reproduce_the_scripted_labels(shared_data):
    episodes = load_episodes(shared_data / "door/door-human-v1.hdf5")
    labels = load_labels(shared_data / "door/door-human-v1_fake_labels")
    locator = Locator(episodes)
    rows = np.array([locator.rows(labels.queries[label.query_id]) for label in labels])
    gaps = episodes.rewards[rows].sum(axis=2) @ [1, -1]
    assert [{1: "left", -1: "right", 0: "tie"}[s] for s in np.sign(gaps)] == [label.value for label in labels]
    assert (len(labels), len(locator.view("qlearning"))) == (2000, 6704)
    crossing = locator.episode_of(rows[..., 0]) != locator.episode_of(rows[..., -1])
    assert crossing.mean() == pytest.approx(0.18, abs=0.01)

    from_minari = Locator(load_episodes(shared_data / "door/minari/D4RL/door/human-v2"))
    np.testing.assert_array_equal(from_minari.rows(labels.queries[next(iter(labels)).query_id]), rows[0])
