"""A real game of TextWorld, compiled here."""

import pytest

from preflab import load_episodes, save_episodes
from preflab.actors import chats_of_play, roll_out
from preflab.envs import env_recipe, make_env
from preflab.errors import InputError

textworld = pytest.importorskip("textworld")


@pytest.fixture(scope="module")
def games(tmp_path_factory):
    options = textworld.GameOptions()
    options.seeds, options.nb_rooms, options.nb_objects, options.quest_length = 1, 2, 4, 2
    options.path = str((folder := tmp_path_factory.mktemp("games")) / "errand.z8")
    return str(folder), textworld.make(options)[1].quests[0].commands


def test_the_walkthrough_wins_and_the_interpreters_commands_do_nothing(games, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder, (first, last) = games
    with make_env(env_recipe("textworld", {"games": folder})) as env:
        start, info = env.reset(seed=0)
        assert "You are carrying" in start and "take" in info["action_help"]
        for command in ("save", "restart", "look then save", "look. save", "look\nsave", ""):
            assert env.step(command)[0] == f"{start}\nThat is no command."
        assert env.step(first)[1:3] == (0, False)
        text, reward, terminated, _, info = env.step(last)
    assert (reward, terminated, info["is_success"]) == (1, True, True) and ">" not in text
    assert not list(tmp_path.iterdir())


def test_play_with_hints_is_stored_and_becomes_chats(games, tmp_path):
    save_episodes(
        tmp_path / "play", roll_out(env_recipe("TextWorld", {"games": games[0], "hints": True}), "random", 8)
    )
    chats = chats_of_play(load_episodes(tmp_path / "play"), only_successful=True)
    assert chats.items[-1].replies == (f"{games[1][-1]}.",)


def test_missing_games_are_named(tmp_path):
    with pytest.raises(InputError, match="z8 files from tw-make"):
        make_env(env_recipe("TextWorld", {"games": str(tmp_path)}))
    (tmp_path / "lone.z8").touch()
    with pytest.raises(InputError, match="z8 lacks the"):
        make_env(env_recipe("TextWorld", {"games": str(tmp_path)}))
