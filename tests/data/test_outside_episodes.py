"""Episodes as other libraries write them. All that a file says is used, named in one warning, or refused."""

import json
import os
import pickle
import subprocess
import sys
import warnings

import datasets
import gymnasium as gym
import h5py
import minari
import numpy as np
import pytest
from gymnasium import spaces
from minari.data_collector import EpisodeBuffer

from preflab import InputError, load_episodes, save_episodes
from preflab.actors import roll_out
from preflab.data import Locator, Query, Segment
from preflab.data.episodes.trees import stack
from preflab.envs import dataset_env, make_env, replay_frames
from preflab.envs.benchmarks import reference_returns_of
from preflab.errors import InputWarning
from preflab.feedback import ScriptedTeacher, ask, sample_queries
from preflab.policies import PolicyConfig, relabel, train_policy
from preflab.policies.offline.replay_buffer import ReplayBuffer
from preflab.rewards import Comparisons, RewardConfig, fit_reward

pytestmark = pytest.mark.filterwarnings("error::preflab.errors.InputWarning")


def load_with_warning(path, pattern):
    with pytest.warns(InputWarning, match=pattern) as caught:
        episodes = load_episodes(path)
    assert [x.category for x in caught].count(InputWarning) == 1
    return episodes


def seen(episodes):
    return [episode.observations.ravel().tolist() for episode in episodes]


def endings(episodes):
    return [(bool(episode.terminations[-1]), bool(episode.truncations[-1])) for episode in episodes]


def buffer(path, states, **more):
    """Each step adds 1 to the state, and pays the state that it left."""
    states = np.array(states, np.float32)[:, None]
    arrays = {"observations": states, "next_observations": states + 1.0, "rewards": states}
    np.savez(path, actions=np.full_like(states, 0.5), **arrays | more)
    return path


def test_next_observations_end_episodes_that_no_flag_ends(tmp_path):
    path = buffer(tmp_path / "d.npz", [0, 1, 2, 10, 11, 20, 21], terminals=np.arange(7) == 4, goals=[1])
    episodes = load_with_warning(path, "Not read: goals. 1 episodes have no end flag.*row 2")
    assert seen(episodes) == [[0, 1, 2, 3], [10, 11, 12], [20, 21, 22]]
    assert endings(episodes) == [(False, True), (True, False), (False, True)]
    # Such a file has lost its timeout rows already, so imported labels must not skip those ends again.
    for dataset in (episodes, load_episodes(save_episodes(tmp_path / "saved", episodes))):
        query = Query(id="q", items=(Segment(start=1, length=3),), indexing="qlearning")
        assert Locator(dataset).rows(query)[0].tolist() == [1, 2, 3]


def test_saving_refuses_next_observations_that_contradict_the_order(tmp_path):
    for observations in ([0.0, 1, 5], [0.0, 1, 5, 6]):
        episode = {"observations": observations, "next_observations": [1.0, 2, 6], "actions": [0, 0, 0]}
        with pytest.raises(InputError, match="next_observations of step 1"):
            save_episodes(tmp_path / "d", [episode])


def test_short_names_and_dones(tmp_path):
    arrays = {"obs": np.arange(4.0), "acts": [0, 1, 0, 1], "rews": np.ones(4), "dones": [0, 1, 0, 1]}
    np.savez(tmp_path / "limits", timeouts=[0, 1, 0, 0], **arrays)
    assert endings(load_episodes(tmp_path / "limits.npz")) == [(False, True), (True, False)]
    with h5py.File(tmp_path / "d.h5", "w") as file:
        file.update(arrays | {"infos/qpos": np.zeros(4)})
        file.attrs["gamma"] = 0.9
    episodes = load_with_warning(
        tmp_path / "d.h5", "Not read: gamma, infos. dones are taken for terminations"
    )
    assert episodes.returns.tolist() == [2, 2]


def test_a_shuffled_buffer_trains_on_its_own_transitions_and_has_no_segments(tmp_path):
    states = np.random.default_rng(0).permutation(40)
    loaded = load_with_warning(buffer(tmp_path / "d.npz", states, terminals=states == 39), "shuffled")
    episodes = load_episodes(save_episodes(tmp_path / "saved", loaded))
    rewards = relabel(episodes, "true")
    training = train_policy(episodes, rewards, PolicyConfig.of(None, "iql", n_updates=2))
    replay = ReplayBuffer(episodes, rewards, training.policy, normalize_states=False)
    batch = replay.batch(replay.table.new_tensor(range(40)).long())
    assert training.n_dropped == 0
    assert batch.states.ravel().tolist() == batch.rewards.tolist() == states.tolist()
    assert batch.next_states.ravel().tolist() == (states + 1).tolist()
    assert batch.continues.tolist() == (states != 39).tolist()
    assert len(sample_queries(episodes, 3, 1)) == 3
    by_rows = Query(id="q", items=(Segment(start=0, length=3),), indexing="raw")
    for needs_order in (
        lambda: sample_queries(episodes, 3, 5, include_ends=True),
        lambda: episodes[[0, 2]].returns,
        lambda: Locator(episodes).rows(by_rows),
    ):
        with pytest.raises(InputError, match="saved are shuffled"):
            needs_order()


def test_models_that_read_earlier_steps_refuse_a_shuffled_buffer(tmp_path):
    images = np.random.default_rng(0).integers(256, size=(2, 6, 16, 16), dtype=np.uint8)
    path = buffer(tmp_path / "d.npz", range(6), observations=images[0], next_observations=images[1])
    episodes = load_with_warning(path, "shuffled")
    with pytest.raises(InputError, match=r"n_frames above 1 .* shuffled"):
        train_policy(episodes, episodes.rewards, PolicyConfig.of(None, "bc", n_updates=1))
    episodes = load_with_warning(buffer(path, [5, 3, 1, 4, 2, 0]), "shuffled")
    labels = ask(ScriptedTeacher(episodes=episodes), sample_queries(episodes, 2, 1))
    config = RewardConfig(structure="transformer", n_epochs=1, device="cpu")
    with pytest.raises(InputError, match=r"transformer .* shuffled"):
        fit_reward(Comparisons.of(episodes, labels), config)[0].predict(episodes)


class Trap:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_imitations_npz_opens_under_any_name_and_nothing_is_unpickled(tmp_path):
    trap = np.array([Trap(tmp_path / "sprung")] * 6)
    arrays = {"obs": np.arange(9.0), "acts": [0, 1, 2, 0, 1, 2], "terminal": [False, True, False]}
    with (tmp_path / "final.pkl").open("wb") as file:
        np.savez_compressed(file, indices=[1, 4], rews=np.arange(6.0), infos=trap, **arrays)
    episodes = load_with_warning(tmp_path / "final.pkl", "Not read: infos. 1 episodes marked terminal")
    assert seen(episodes) == [[0, 1], [2, 3, 4, 5], [6, 7, 8]]
    assert (episodes.returns.tolist(), episodes.action_space) == ([0, 6, 9], spaces.Discrete(3))
    assert endings(episodes) == [(False, True), (True, False), (False, True)]
    np.savez(tmp_path / "one", obs=np.arange(3.0), acts=[0, 1], terminal=[False], indices=np.cumsum([]))
    assert load_episodes(tmp_path / "one.npz").rewards is None
    np.savez(tmp_path / "bad", indices=[4, 1], **arrays)
    (tmp_path / "old.pkl").write_bytes(pickle.dumps(list(trap)))
    for name, cause in [("bad.npz", "indices must rise"), ("old.pkl", "is a pickle")]:
        with pytest.raises(InputError, match=cause):
            load_episodes(tmp_path / name)
    assert not (tmp_path / "sprung").exists()


def test_imitations_datasets_keep_number_types_and_time_limits(tmp_path):
    images = np.random.default_rng(0).integers(256, size=(5, 16, 16, 3), dtype=np.uint8)
    last = [json.dumps({"TimeLimit.truncated": flag, "x": {"py/object": "a.B"}}) for flag in (True, False)]
    columns = {
        "obs": [images[:3], images[3:]],
        "acts": [np.full((2, 2), 0.1), np.full((1, 2), 0.2)],
        "infos": [["{}", last[0]], last[1:]],
        "terminal": [True, True],
        "rews": [np.ones(2), np.ones(1)],
    }
    table = datasets.Dataset.from_dict(columns)
    table.save_to_disk(tmp_path / "folder")
    table.to_parquet(tmp_path / "train.parquet")
    datasets.DatasetDict(train=table).save_to_disk(tmp_path / "split")
    for name in ("folder", "train.parquet", "split"):
        episodes = load_with_warning(tmp_path / name, r"Not read: infos/x\.$")
        np.testing.assert_array_equal(episodes[1].observations, images[3:], strict=True)
        np.testing.assert_array_equal(episodes[0].actions, columns["acts"][0], strict=True)
        assert endings(episodes) == [(False, True), (True, False)]
    datasets.DatasetDict(train=table, test=table).save_to_disk(tmp_path / "two")
    table.remove_columns("acts").save_to_disk(tmp_path / "other")
    for name, cause in [("two", "the splits train, test"), ("other", "lacks acts")]:
        with pytest.raises(InputError, match=cause):
            load_episodes(tmp_path / name)


def test_robomimic(tmp_path):
    with h5py.File(path := tmp_path / "lift.hdf5", "w") as file:
        for number, dones in [(10, [0, 0]), (2, [0, 1, 1])]:
            demo, steps = file.create_group(f"data/demo_{number}"), len(dones)
            for key, states in [("obs", np.arange(steps)), ("next_obs", np.arange(steps) + 1)]:
                demo.update({f"{key}/object": states[:, None] + float(number), f"{key}/hand": states / 2})
            demo.update(
                {"actions": np.full((steps, 7), 0.5), "rewards": dones, "dones": dones, "states": dones}
            )
            demo.attrs.update(num_samples=steps, model_file="<mujoco/>")
        file["data"].attrs.update(total=5, env_args='{"env_name": "Lift"}')
        file["mask/valid"] = np.array(["demo_10"], "S")
    said = r"Not read: env_args, model_file, states. 1 demonstrations go on after a done.*No mask \(valid\)"
    episodes = load_with_warning(path, said)
    assert [x.observations["object"].ravel().tolist() for x in episodes] == [[2, 3, 4, 5], [10, 11, 12]]
    assert (endings(episodes), episodes.returns.tolist()) == ([(True, False), (False, True)], [2, 0])
    assert episodes[0].infos["dones"].tolist() == [False, True, True]
    saved = load_episodes(save_episodes(tmp_path / "saved", episodes))
    assert [episode.infos["masks"] for episode in saved] == [[], ["valid"]]


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"states": [0.0, 1]}, "demo_0 has no obs.*dataset_states_to_obs"),
        ({"obs/x": [0.0, 1], "next_obs/x": [5.0, 2]}, "demo_0: next_obs of step 0"),
        ({"obs/x": [0.0]}, "2 rows of actions and 1 of obs"),
    ],
)
def test_bad_robomimic_files(tmp_path, arrays, cause):
    with h5py.File(tmp_path / "d.hdf5", "w") as file:
        file.create_group("data/demo_0").update(arrays | {"actions": [0.5, 0.5]})
    with pytest.raises(InputError, match=cause):
        load_episodes(tmp_path / "d.hdf5")


@pytest.fixture
def record(tmp_path, monkeypatch):
    """Has Minari itself write two steps in `env`."""
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))

    def write(env, options=None, **more):
        actions = [env.action_space.sample() for _ in range(2)]
        observations = [env.reset(seed=0, options=options)[0], *(env.step(action)[0] for action in actions)]
        steps = {"rewards": [0.0, 1.0], "terminations": [False, False], "truncations": [False, True]}
        arrays = {"observations": stack(env.observation_space, observations), "actions": np.array(actions)}
        episode = EpisodeBuffer(seed=0, options=options, **arrays, **steps)
        with warnings.catch_warnings(action="ignore"):
            minari.create_dataset_from_buffers("made-v0", [episode], env=env, **more)
        return tmp_path / "made-v0"

    return write


def test_minaris_evaluation_environment_scores_and_the_other_replays(record, tmp_path):
    played, scored = gym.make("Pendulum-v1", g=2.0), gym.make("Pendulum-v1", g=7.0, max_episode_steps=9)
    loaded = load_episodes(
        record(played, {"x_init": 0.1}, eval_env=scored, ref_min_score=-9.0, ref_max_score=-1.0)
    )
    path = save_episodes(tmp_path / "saved", loaded[[0]] + loaded)
    assert minari.MinariDataset(path / "data").recover_environment(eval_env=True).unwrapped.g == 7
    for episodes in (loaded, load_episodes(path)):
        env = make_env(recipe := dataset_env(episodes))
        assert (env.unwrapped.g, env.spec.max_episode_steps) == (7, 9)
        assert reference_returns_of(episodes, recipe, None) == (-9, -1)
        assert len(replay_frames(episodes, 0, width=8)) == 3
    assert make_env(dataset_env(loaded, "gymnasium:Pendulum-v1")).unwrapped.g == 7
    with pytest.warns(InputWarning, match="no normalized_score"):
        assert reference_returns_of(loaded, dataset_env(loaded, max_episode_steps=5), None) is None


class Doubled(gym.RewardWrapper, gym.utils.RecordConstructorArgs):
    def __init__(self, env):
        gym.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env)

    def reward(self, reward):
        return 2 * reward


def test_minaris_wrappers_are_rebuilt_and_all_else_is_named(record, tmp_path):
    env = gym.wrappers.FrameStackObservation(Doubled(gym.make("CartPole-v1")), 3)
    wanted = ["numpy>=1", "numpy<1", "no-such-package"]
    path = record(gym.wrappers.RecordEpisodeStatistics(env), requirements=wanted)
    with h5py.File(path / "data/main_data.hdf5", "a") as stored:
        stored["episode_0"].attrs["level"] = 3
    file = path / "data/metadata.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"reward_scale": 2, "ref_min_score": 0}))
    of_env = "without the wrappers Doubled, .* asks for numpy<1, no-such-package, which"
    episodes = load_with_warning(
        path, f"Not read: ref_min_score, reward_scale, the episodes' level.*{of_env}"
    )
    saved = load_with_warning(save_episodes(tmp_path / "saved", episodes), of_env)
    assert saved.env == episodes.env
    played = roll_out(dataset_env(saved), "random", 1)
    assert played[0].observations.shape[1:] == saved.observation_space.shape == (3, 4)


def test_minaris_mazes_and_atari_find_their_environments(record, tmp_path):
    names = {"PointMaze_UMaze-v3": 300, "AntMaze_UMaze-v4": 700, "ALE/Pong-v5": 108_000}
    names["PongNoFrameskip-v4"] = 108_000
    for index, name in enumerate(names):
        package = "ale_py" if "Pong" in name else "gymnasium_robotics"
        record(gym.make(f"{package}:{name}")).rename(tmp_path / str(index))
    # In a new process, where nothing has registered them. The last of each kind goes first.
    code = """if True:
        import sys, preflab
        from preflab.envs import dataset_env, make_env
        for path in sys.argv[1:]:
            episodes = preflab.load_episodes(path)
            env = make_env(dataset_env(episodes))
            assert env.observation_space == episodes.observation_space
            env.reset(seed=0), env.step(episodes[0].actions[0])
            print(env.spec.max_episode_steps)
    """
    paths = [tmp_path / str(index) for index in reversed(range(len(names)))]
    printed = subprocess.check_output(
        [sys.executable, "-W", "error::UserWarning", "-c", code, *paths], text=True
    )
    assert printed.split() == [str(limit) for limit in reversed(names.values())]
