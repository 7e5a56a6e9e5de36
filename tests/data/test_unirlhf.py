import pickle
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest

from preflab.data import Segment, load_episodes, load_labels
from preflab.data.labels.locator import Locator
from preflab.errors import InputError


def write_set(folder, name="domain_mujoco_env_toy-v0_num_3_len_5_ab", protocol=4, **changes):
    arrays = {"indices_1": np.array([0, 0, 4]), "indices_2": np.array([9, 9, 2], ">i4")}
    for kind, array in (arrays | {"human_label": np.array([0, 1, -1])} | changes).items():
        if array is not None:
            (folder / f"{kind}_{name}.pkl").write_bytes(pickle.dumps(array, protocol))


@pytest.mark.parametrize("protocol", [3, 4, 5])
def test_sets_join_and_a_repeated_pair_keeps_both_labels(tmp_path, protocol):
    write_set(tmp_path, protocol=protocol)
    fake = np.asfortranarray([[0, 1], [1, 0], [0.5, 0.5]])
    write_set(
        tmp_path, "domain_mujoco_env_toy-v0_num_3_len_5_cd", protocol, human_label=None, fake_label=fake
    )
    labels = load_labels(tmp_path)
    assert labels.to_frame().pivot(index="query_id", columns="annotator", values="label").to_dict("list") == {
        "crowd": ["left", "right", "tie"],
        "scripted": ["right", "left", "tie"],
    }
    query = labels.queries["q4-2-5"]
    assert query.items == (Segment(start=4, length=5), Segment(start=2, length=5))
    assert (query.task, query.indexing) == ("toy-v0", "qlearning")


PUBLISHED = {
    "mujoco": [
        f"{body}-medium{mix}-v2"
        for body in ("hopper", "walker2d", "halfcheetah")
        for mix in ("", "-replay", "-expert")
    ],
    "antmaze": [
        f"antmaze-{maze}-v2"
        for maze in ("umaze", "umaze-diverse", "medium-play", "medium-diverse", "large-play", "large-diverse")
    ],
    "adroit": [f"{tool}-{source}-v1" for tool in ("pen", "door", "hammer") for source in ("human", "cloned")],
    "atari": [f"{game}-medium-v0" for game in ("boxing", "breakout", "enduro", "pong", "qbert")],
    "smarts": ["left_c", "cutin", "cruise"],
}


@pytest.mark.parametrize("domain", PUBLISHED)
def test_segments_skip_timeout_rows_and_keep_terminal_ones_but_atari_counts_raw_rows(tmp_path, domain):
    rows = np.arange(20)
    for task in PUBLISHED[domain]:
        (folder := tmp_path / f"{task}_human_labels").mkdir()
        write_set(folder, f"domain_{domain}_env_{task}_num_3_len_5_{'ab' * 16}")
        np.savez(
            tmp_path / task,
            observations=rows[:, None] / 2,
            actions=rows % 2,
            terminals=rows == 3,
            timeouts=rows == 6,
        )
        found = Locator(load_episodes(tmp_path / f"{task}.npz")).rows(load_labels(folder).queries["q4-2-5"])
        expected = (
            [[4, 5, 6, 7, 8], [2, 3, 4, 5, 6]] if domain == "atari" else [[4, 5, 7, 8, 9], [2, 3, 4, 5, 7]]
        )
        assert np.array(found).tolist() == expected


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"human_label": Fraction(1, 2)}, "asks for fractions.Fraction"),
        ({"human_label": np.array([0, 1, 1], object)}, "only arrays of numbers"),
        ({"human_label": [0, 1, 1]}, "holds a list"),
        ({"human_label": np.array([0, 2, 1])}, "row 1"),
        ({"human_label": None}, "no human_label"),
        ({"indices_2": None}, "indices_2.*is missing"),
        ({"indices_2": np.array([1])}, "1 index for 3 labels"),
        ({"indices_2": np.array([1, -1, 1])}, "row 1"),
    ],
)
def test_bad_sets(tmp_path, changes, message):
    write_set(tmp_path, **changes)
    with pytest.raises(InputError, match=message):
        load_labels(tmp_path)


def test_a_file_cut_anywhere_is_refused(tmp_path):
    write_set(tmp_path)
    (file,) = tmp_path.glob("human*")
    whole = file.read_bytes()
    for size in range(0, len(whole), 7):
        file.write_bytes(whole[:size])
        with pytest.raises(InputError, match=r"human_label.*cannot be read"):
            load_labels(tmp_path)


def test_door_labels(shared_data):
    crowd = load_labels(shared_data / "door/door-human-v1_human_labels")
    scripted = load_labels(shared_data / "door/door-human-v1_fake_labels")
    assert Counter(label.value for label in crowd) == {"left": 921, "right": 927, "tie": 152}
    assert {label.source for label in crowd} == {"person"}
    assert crowd.queries == scripted.queries
