import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import h5py
import minari
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from minari.data_collector import EpisodeBuffer
from minari.dataset.minari_storage import MinariStorage

from preflab.data import EnvRecipe, load_episodes, save_episodes
from preflab.data.episodes import episode_store, minari_files
from preflab.data.episodes.trees import stack
from preflab.errors import InputError, InputWarning
from preflab.files import DeferringFile

PLAIN = {"observations": np.arange(8.0).reshape(4, 2), "actions": [0, 2, 1]}


def edit_metadata(path, change):
    file = path / "data" / "metadata.json"
    metadata = json.loads(file.read_text())
    change(metadata)
    file.write_text(json.dumps(metadata))


def flat(path, **changes):
    arrays = {
        "observations": np.arange(6.0)[:, None],
        "actions": np.array([[0], [1], [2], [0], [1], [0]]),
        "rewards": np.arange(6.0)[:, None],
        "terminals": np.array([0, 1, 0, 0, 0, 0.0])[:, None],
        "timeouts": np.array([0, 0, 0, 1, 0, 0]),
    }
    arrays = {name: array for name, array in (arrays | changes).items() if array is not None}
    if path.suffix == ".npz":
        np.savez(path, **arrays)
    else:
        with h5py.File(path, "w") as file:
            file.update(arrays)
    return path


def test_importing_loads_no_heavy_library():
    code = "import sys, preflab.data; print({'minari', 'pandas', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("lazy", [False, True])
def test_round_trip(tmp_path, make_episodes, lazy):
    episodes = make_episodes(40, 5)
    loaded = load_episodes(save_episodes(tmp_path / "d", episodes), lazy=lazy)
    assert (loaded.name, loaded.action_space) == (str(tmp_path / "d"), episodes.action_space)
    assert load_episodes(loaded) is loaded
    with ThreadPoolExecutor(4) as pool:
        for before, after in zip(episodes, pool.map(loaded.__getitem__, range(40)), strict=True):
            for name in ("observations", "actions", "rewards", "terminations", "truncations", "seed"):
                np.testing.assert_array_equal(getattr(after, name), getattr(before, name), strict=True)


def test_minari_opens_it_and_recovers_the_environment(tmp_path):
    env = EnvRecipe("Pendulum-v1", {"g": 3.0}, 17)
    path = save_episodes(tmp_path / "d", [PLAIN | {"seed": 2**70, "texts": list("abcd")}], env=env)
    dataset = minari.MinariDataset(path / "data")
    np.testing.assert_array_equal(dataset[0].observations, PLAIN["observations"])
    assert np.isnan(dataset[0].rewards).all()
    assert next(iter(dataset.storage.get_episode_metadata([0])))["seed"] == 2**70
    recovered = dataset.recover_environment()
    assert (recovered.unwrapped.g, recovered.spec.max_episode_steps) == (3.0, 17)
    assert load_episodes(path).env == env


def test_everything_optional_comes_back_and_saves_to_the_same_bytes(tmp_path):
    frames = np.random.default_rng(0).integers(256, size=(4, 32, 32, 3), dtype=np.uint8)
    (tmp_path / "clip.MP4").write_bytes(b"film")
    extras = {"texts": ["é", "", "c", "d"], "frames": frames, "actor": "me", "infos": {"won": [0, 0, 0, 1]}}
    first = save_episodes(tmp_path / "a", [PLAIN | extras], videos=[tmp_path / "clip.MP4"], env="mine:make")
    loaded = load_episodes(first)
    (episode,) = loaded
    assert (episode.texts, episode.actor, episode.rewards, episode.seed) == (
        extras["texts"],
        "me",
        None,
        None,
    )
    assert (episode.video.read_bytes(), list(episode.infos)) == (b"film", ["won"])
    assert episode.truncations.tolist() == [False, False, True]
    assert (loaded.action_space, loaded.env) == (spaces.Discrete(3), EnvRecipe("mine:make"))
    assert not isinstance(episode.frames, np.ndarray)
    np.testing.assert_array_equal(episode.frames[1:3], frames[1:3])
    second = save_episodes(tmp_path / "b", loaded)
    for name in ("main_data.hdf5", "metadata.json", "videos/episode_0.mp4"):
        assert (first / "data" / name).read_bytes() == (second / "data" / name).read_bytes()


SPACES = st.recursive(
    st.sampled_from(
        [
            spaces.Box(-1, 1, (2,)),
            spaces.Discrete(3, start=-1),
            spaces.Text(4),
            spaces.Box(0, 255, (32, 32), "u1"),
        ]
    ),
    lambda parts: (
        st.lists(parts, min_size=1, max_size=2).map(spaces.Tuple)
        | st.dictionaries(st.sampled_from("ab"), parts, min_size=1).map(spaces.Dict)
    ),
    max_leaves=3,
)


@given(SPACES, st.integers(1, 3), st.booleans())
def test_any_space_round_trips(tmp_path_factory, space, steps, infer):
    space.seed(0)
    observations = stack(space, [space.sample() for _ in range(steps + 1)])
    episode = {"observations": observations, "actions": [0] * steps}
    path = tmp_path_factory.mktemp("space") / "d"
    save_episodes(path, [episode], observation_space=None if infer else space)
    np.testing.assert_equal(load_episodes(path)[0].observations, observations)
    np.testing.assert_equal(minari.MinariDataset(path / "data")[0].observations, observations)


def test_final_observation_from_a_users_arrays(tmp_path):
    short = {"observations": [{"x": 1.0}, {"x": 2.0}], "actions": [0.5, -0.5], "terminations": [0, 1]}
    full = short | {"next_observations": {"x": [2.0, 3.0]}}
    loaded = load_episodes(save_episodes(tmp_path / "d", [short, full]))
    assert [e.observations["x"].tolist() for e in loaded] == [[1, 2, 2], [1, 2, 3]]
    assert [e.final_observation_known for e in loaded] == [False, True]
    assert not loaded[0].truncations.any()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"reward": [1, 2, 3]}, "Did you mean 'rewards'"),
        ({"rewards": [1, np.inf, 3]}, "episode 1, step 1: rewards hold inf"),
        ({"rewards": [1, 2]}, "2 rewards, and its 3 steps need 3"),
        ({"observations": np.zeros((4, 3))}, r"shape \(2,\)"),
        ({"observations": [[1], [1, 2]]}, "one shape"),
        ({"actions": []}, "no steps"),
        ({"terminations": [1, 0, 1]}, "goes on after step 0"),
        ({"frames": np.zeros((4, 2, 2, 3))}, "uint8"),
        ({"infos": {"x": [None] * 4}}, "infos/x"),
        ({"video": "absent.mp4"}, "absent.mp4"),
    ],
)
def test_bad_episodes_are_refused_and_nothing_is_left(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        save_episodes(tmp_path / "d", [PLAIN, PLAIN | change])
    assert not list(tmp_path.iterdir())


def test_nothing_is_overwritten(tmp_path):
    with pytest.raises(InputError, match="already exists"):
        save_episodes(tmp_path, [PLAIN])


def test_run_folder_data_folder_and_minari_id(tmp_path, monkeypatch):
    path = save_episodes(tmp_path / "run" / "dataset", [PLAIN])
    (tmp_path / "run" / "run.json").write_text('{"status": "finished"}')
    shutil.copytree(path, tmp_path / "lab" / "toy-v0")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    assert [load_episodes(p).n_steps for p in (tmp_path / "run", path / "data", "lab/toy-v0")] == [3, 3, 3]


def test_a_minari_id_is_downloaded_once_and_half_a_download_never_opens(tmp_path, monkeypatch):
    source, calls = save_episodes(tmp_path / "source", [PLAIN]), []

    def download(dataset_id, force_download):
        calls.append(force_download)
        shutil.copytree(source, tmp_path / "home" / dataset_id, dirs_exist_ok=True)
        if len(calls) == 1:
            raise ConnectionError("cut off")

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "home"))
    monkeypatch.setattr(minari, "download_dataset", download)
    with pytest.raises(InputError, match=r"cut off.*minari download lab/toy-v1"):
        load_episodes("lab/toy-v1")
    assert [load_episodes("lab/toy-v1").n_steps for _ in range(2)] == [3, 3]
    assert calls == [False, True]


def test_a_relabelled_dataset_opens_in_minari_with_its_reference_returns(tmp_path, make_episodes):
    episodes = make_episodes(3)
    episodes.reference_returns = (-1.0, 9.0)
    path = save_episodes(tmp_path / "d", episodes.with_rewards(np.arange(90)))
    theirs = minari.MinariDataset(path / "data")
    assert np.concatenate([episode.rewards for episode in theirs]).tolist() == list(range(90))
    assert minari.get_normalized_score(theirs, np.array([4.0])) == 0.5
    assert load_episodes(path).reference_returns == (-1, 9)
    assert load_episodes(path)[2].fingerprint == episodes[2].fingerprint
    with pytest.raises(InputError, match=r"90 steps, but the rewards have shape \(89,\)"):
        episodes.with_rewards(np.arange(89))


@pytest.mark.parametrize("name", ["d.npz", "d.hdf5"])
def test_many_images_stay_bytes_and_are_read_when_used(tmp_path, monkeypatch, name):
    monkeypatch.setattr(episode_store, "CACHED_IMAGE_BYTES", 1000)
    images = np.arange(6, dtype=np.uint8)[:, None, None, None] * np.ones((1, 20, 20), np.uint8)
    episodes = load_episodes(flat(tmp_path / name, observations=images, rewards=[0, 0, 0, 0, 0, np.nan]))
    assert (episodes[1].observations.dtype, episodes[1].observations[0].max()) == (np.uint8, 2)
    with pytest.raises(InputError, match=r"episode 2.*NaN"):
        episodes[2]


def test_reads_what_minari_writes_with_jpeg(tmp_path):
    storage = MinariStorage.new(tmp_path / "data", spaces.Box(0, 255, (32, 32, 3), "u1"), spaces.Discrete(2))
    images = np.random.default_rng(0).integers(256, size=(2, 32, 32, 3), dtype=np.uint8)
    steps = {"actions": [1], "rewards": [2.0], "terminations": [True], "truncations": [False]}
    storage.update_episodes([EpisodeBuffer(observations=images, infos={"text": ["a", "b"]}, **steps)])
    (episode,) = load_episodes(tmp_path)
    np.testing.assert_array_equal(episode.observations, next(storage.get_episodes([0]))["observations"])
    assert episode.texts == ["a", "b"]


def test_env_spec_gives_only_id_arguments_and_limit(tmp_path):
    path = save_episodes(tmp_path / "d", [PLAIN])
    spec = {"id": "absent:Toy-v0", "entry_point": "absent:make", "kwargs": {"a": 1}, "max_episode_steps": 5}
    edit_metadata(path, lambda m: m.update(env_spec=json.dumps(spec)))
    assert load_episodes(path).env == EnvRecipe("Toy-v0", {"a": 1}, 5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m.pop("action_space"), "no action_space"),
        (lambda m: m["preflab"].update(version=2), "Upgrade preflab"),
        (lambda m: m.update(total_episodes=0), "lists 0 episodes"),
        (lambda m: m.update(data_format="arrow"), "arrow"),
    ],
)
def test_bad_metadata(tmp_path, change, message):
    edit_metadata(save_episodes(tmp_path / "d", [PLAIN]), change)
    with pytest.raises(InputError, match=message):
        load_episodes(tmp_path / "d")


@pytest.mark.parametrize("name", ["d.npz", "d.hdf5"])
def test_flat_files(tmp_path, name):
    episodes = load_episodes(flat(tmp_path / name))
    assert [e.observations.ravel().tolist() for e in episodes] == [[0, 1, 1], [2, 3, 3], [4, 5, 5]]
    assert [(e.terminations[-1], e.truncations[-1]) for e in episodes] == [(1, 0), (0, 1), (0, 1)]
    assert (episodes.action_space, episodes[0].final_observation_known) == (spaces.Discrete(3), False)
    assert episodes.rewards.tolist() == [0, 1, 2, 3, 4, 5]


def test_flat_file_with_next_observations_and_no_rewards(tmp_path):
    changes = {"next_observations": np.c_[[1, 1.5, 2.5, 4, 5, 5.5]], "episode_terminals": [0, 1, 1, 0, 0, 1]}
    episodes = load_episodes(flat(tmp_path / "d.npz", rewards=None, timeouts=None, **changes))
    assert [e.observations[-1, 0] for e in episodes] == [1.5, 2.5, 5.5]
    assert (episodes.rewards, episodes[0].final_observation_known) == (None, True)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"actions": [0, 0, 0, np.nan, 0, 0]}, "episode 1, step 1: actions hold NaN"),
        ({"rewards": [1.0]}, "6 rows of observations and 1 of rewards"),
        ({"actions": None}, "no array 'actions'"),
        ({"terminals": None, "timeouts": None}, "needs terminals"),
        ({"timeouts": [0, 0, 2, 0, 0, 0]}, "timeouts must be 0 or 1"),
        ({"actions": np.array([{}] * 6)}, "allow_pickle"),
    ],
)
def test_bad_flat_files(tmp_path, changes, message):
    with pytest.raises(InputError, match=rf"d\.npz.*{message}"):
        load_episodes(flat(tmp_path / "d.npz", **changes))


def test_lazy_loading_checks_an_episode_when_it_is_used(tmp_path):
    episodes = load_episodes(flat(tmp_path / "d.h5", rewards=[0, 0, 0, 0, 0, np.nan]), lazy=True)
    assert len(episodes[0]) == 2
    with pytest.raises(InputError, match="episode 2, step 1"):
        episodes[2]


def test_cut_off_and_foreign_files(tmp_path):
    main = save_episodes(tmp_path / "m", [PLAIN]) / "data" / "main_data.hdf5"
    for file in (flat(tmp_path / "d.npz"), flat(tmp_path / "d.h5"), main):
        file.write_bytes(file.read_bytes()[:-100])
        with pytest.raises(InputError, match="cut off"):
            load_episodes(file)
    (tmp_path / "notes.txt").write_text("hello")
    for path in (tmp_path, tmp_path / "notes.txt"):
        with pytest.raises(InputError, match="is not a dataset"):
            load_episodes(path)


def test_door_data(shared_data):
    from_flat = load_episodes(shared_data / "door/door-human-v1.hdf5")
    from_minari = load_episodes(shared_data / "door/minari/D4RL/door/human-v2")
    for episodes in (from_flat, from_minari):
        assert (len(episodes), episodes.n_steps, episodes.action_space) == (
            25,
            6729,
            spaces.Box(-1, 1, (28,)),
        )
        assert all(episode.truncations[-1] for episode in episodes)
    assert [e.fingerprint for e in from_flat] == [e.fingerprint for e in from_minari]
    assert from_minari.env == EnvRecipe("AdroitHandDoor-v1", {"reward_type": "dense"}, 200)


def test_choices_in_a_buffers_shape_are_discrete_and_whole_floats_draw_a_warning(tmp_path):
    rows = np.arange(6)
    arrays = {"observations": rows[:, None] / 2, "terminals": rows == 5}
    np.savez(tmp_path / "buffer", actions=(rows % 3).reshape(6, 1, 1), **arrays)
    assert load_episodes(tmp_path / "buffer.npz").action_space == spaces.Discrete(3)
    np.savez(tmp_path / "floats", actions=rows[:, None] % 3.0, **arrays)
    with pytest.warns(InputWarning, match="save them as integers"):
        load_episodes(tmp_path / "floats.npz")


def test_a_full_disk_is_named_and_leaves_no_part_of_a_dataset(tmp_path, make_episodes, monkeypatch):
    monkeypatch.setattr("preflab.files.DeferringFile.truncate", lambda *_: 0, raising=False)
    monkeypatch.setattr(minari_files, "DeferringFile", lambda _, mode: DeferringFile("/dev/full", mode))
    with pytest.raises(OSError, match="The disk or your quota is full"):
        save_episodes(tmp_path / "dataset", make_episodes(3))
    assert not list(tmp_path.iterdir())


def test_a_reward_too_large_to_learn_from_is_refused(tmp_path, make_episodes):
    episodes = make_episodes(2)
    episodes[1].rewards[3] = 1e300
    with pytest.raises(InputError, match=r"episode 1 has a reward of 1e\+300"):
        save_episodes(tmp_path / "dataset", episodes)
