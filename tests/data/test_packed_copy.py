"""The second copy of many small episodes: the same as Minari's file, and never trusted over it."""

from dataclasses import fields

import h5py
import minari
import numpy as np
import pytest
from gymnasium import spaces

from preflab import Episode, load_episodes, save_episodes
from preflab.data import Episodes
from preflab.data.episodes import minari_files, packed_copy
from preflab.data.episodes.trees import leaves


@pytest.fixture(autouse=True)
def few_are_many(monkeypatch):
    monkeypatch.setattr(packed_copy, "MIN_EPISODES", 5)


def made_up(seed):
    rng, episodes = np.random.default_rng(seed), []
    for length in rng.integers(1, 12, size=8):
        n_seen = length + rng.integers(2)  # some lack their last observation
        seen = rng.random((n_seen, 3), np.float32), rng.integers(4, size=n_seen)
        episodes.append(
            {
                "observations": [seen[0], seen, {"b": seen[0], "a": seen[1]}][seed % 3],
                "actions": rng.integers(3, size=length),
                "rewards": rng.random(length) if seed % 2 else None,
                "terminations": np.arange(length) == length - rng.integers(2),
                "seed": [None, 0, 3.0, 2**63 + 1][rng.integers(4)],
                "actor": [None, "é"][rng.integers(2)],
            }
        )
    return episodes


def outline(episodes):
    values = [leaves(getattr(episode, x.name)) for episode in episodes for x in fields(Episode)]
    return [[(getattr(x, "dtype", None), np.asarray(x).tolist()) for x in own] for own in values]


@pytest.mark.parametrize("seed", range(6))
def test_both_copies_give_the_same_episodes(tmp_path, monkeypatch, seed):
    path = save_episodes(tmp_path / "set", made_up(seed))
    with monkeypatch.context() as patch:
        patch.delattr(minari_files, "_read_episode")
        packed = load_episodes(path)
    theirs = minari.MinariDataset(path / "data")[7]
    np.testing.assert_array_equal(theirs.actions, packed[7].actions)
    (path / "data/packed.hdf5").unlink()
    assert outline(packed) == outline(load_episodes(path))


def test_a_change_to_minaris_file_or_a_damaged_copy_is_noticed(tmp_path):
    path = save_episodes(tmp_path / "set", made_up(1))
    with h5py.File(path / "data/main_data.hdf5", "r+") as file:
        file["episode_3/rewards"][0] = 77
    assert load_episodes(path)[3].rewards[0] == 77
    (path / "data/packed.hdf5").write_text("cut off")
    assert load_episodes(path)[3].rewards[0] == 77


@pytest.mark.parametrize("change", [{"infos": {"success": True}}, {"rewards": None}, {"actor": 0}])
def test_episodes_that_it_cannot_hold_get_none(tmp_path, change):
    episodes = made_up(1)
    episodes[-1] |= change
    assert not (save_episodes(tmp_path / "set", episodes) / "data/packed.hdf5").exists()


def test_keys_may_hold_a_slash(tmp_path):
    episodes = [x | {"observations": {"arm/place": x["observations"]}} for x in made_up(0)]
    first = load_episodes(save_episodes(tmp_path / "set", episodes))[0]
    np.testing.assert_array_equal(
        first.observations["arm/place"][0], episodes[0]["observations"]["arm/place"][0]
    )


def test_a_reader_may_write_each_episode_into_the_same_array(tmp_path):
    seen, ends = np.zeros((2, 1), np.float32), np.ones(1, bool)

    def read(index):
        seen[:] = index
        return Episode(observations=seen, actions=np.zeros(1, int), terminations=ends, truncations=~ends)

    given = Episodes(read, spaces.Box(0, 9, (1,)), spaces.Discrete(2), lengths=[1] * 6)
    loaded = load_episodes(save_episodes(tmp_path / "set", given))
    assert [episode.observations[0, 0] for episode in loaded] == list(range(6))
