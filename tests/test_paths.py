"""A typed path means the same in JupyterLab, whose kernel starts in notebooks/, and on the command line."""

import pytest

import preflab
from preflab.errors import InputWarning
from preflab.feedback import label_folder
from preflab.paths import locate
from preflab.runs.folder import choose_folder
from preflab.runs.hashing import hash_inputs


@pytest.fixture(params=[".", "notebooks"])
def root(request, tmp_path, monkeypatch):
    (tmp_path / "notebooks").mkdir()
    monkeypatch.chdir(tmp_path / request.param)
    return tmp_path


def test_inputs_are_found_from_the_root_and_where_they_were_before(root, make_episodes):
    preflab.save_episodes(root / "data/new", make_episodes(2))
    preflab.save_episodes(root / "notebooks/old", make_episodes(3))
    typed = ["data/new", "../data/new", "old"]
    assert [len(preflab.load_episodes(path)) for path in typed] == [2, 2, 3]
    assert list(hash_inputs({"dataset": typed}, ["dataset"])["dataset"]) == typed


def test_new_folders_are_made_from_the_root(root):
    assert label_folder("labels/study", None).resolve() == root / "labels/study"
    assert choose_folder("runs/first", "toy", {}) == root / "runs/first"


def test_a_missing_path_says_where_it_was_looked_for_and_a_double_one_which_is_taken(root):
    with pytest.raises(preflab.InputError, match=f"Looked in {root} and {root}/notebooks"):
        preflab.load_labels("labels/typo")
    (root / "twice").touch(), (root / "notebooks/twice").touch()
    with pytest.warns(InputWarning, match="twice is taken to be .* there is also"):
        assert str(locate("twice")) == "twice"
