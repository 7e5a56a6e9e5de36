import pytest

from preflab.errors import InputError
from preflab.runner.catalog import SHIPPED, known_stages, known_studies
from preflab.runner.starter import init


@pytest.mark.parametrize("given", ["my project", "my project/notebooks"])
def test_the_copies_take_the_place_of_the_shipped_files(tmp_path, monkeypatch, given):
    assert f"cd '{tmp_path}/my project'" in init(tmp_path / given)
    monkeypatch.chdir(tmp_path / "my project")
    assert {path.parent for path in known_stages().values()} == {tmp_path / "my project/notebooks"}
    assert {path.parent for path in known_studies().values()} == {tmp_path / "my project/notebooks/studies"}


def test_a_second_init_keeps_edits_and_links_and_restores_what_is_missing(tmp_path):
    assert "were kept" not in init(tmp_path)
    notebooks = tmp_path / "notebooks"
    (notebooks / "studies/quickstart.yaml").write_text("mine")
    (notebooks / "rollouts.ipynb").unlink()
    (notebooks / "plots.ipynb").unlink()
    (notebooks / "plots.ipynb").symlink_to(tmp_path / "unmounted")

    lines = init(tmp_path).splitlines()
    assert lines[0].startswith("Copied 1 of")
    assert lines[2:4] == ["  plots.ipynb", "  studies/quickstart.yaml"]
    assert (notebooks / "studies/quickstart.yaml").read_text() == "mine"
    assert (notebooks / "plots.ipynb").is_symlink()
    assert (notebooks / "rollouts.ipynb").read_bytes() == (SHIPPED / "rollouts.ipynb").read_bytes()


def test_a_file_in_the_way_is_refused_before_anything_is_copied(tmp_path):
    (tmp_path / "notebooks").mkdir()
    (tmp_path / "notebooks/studies").write_text("notes")
    with pytest.raises(InputError, match="studies is not a folder"):
        init(tmp_path)
    assert [path.name for path in tmp_path.rglob("*")] == ["notebooks", "studies"]
