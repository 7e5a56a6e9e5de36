"""The real game."""

import gc
import os
import subprocess
import sys
import tempfile
from importlib.metadata import version

import gymnasium as gym
import numpy as np
import pytest

from preflab.actors import roll_out
from preflab.data import EnvRecipe, load_episodes
from preflab.data.episodes.minari_files import write_minari
from preflab.data.episodes.trees import features
from preflab.envs import env_names, make_env, replay_frames
from preflab.envs.minihack import TASKS
from preflab.errors import InputError

pytest.importorskip("nle")

from preflab.envs.minihack.describe import COMPASS, STEPS
from preflab.envs.minihack.glyphs import NAMES


class Player:
    def __init__(self, task, seed=0, limit=None, **kwargs):
        self.env = make_env(EnvRecipe(env_names(task)[0], kwargs, limit))
        self.reset(seed)

    def reset(self, seed):
        self.observation, self.info = self.env.reset(seed=seed)

    @property
    def text(self):
        return self.info["text"]

    def step(self, action):
        self.observation, self.reward, self.terminated, self.truncated, self.info = self.env.step(action)

    def offers(self, start, end=""):
        menu = zip(self.info["admissible"], self.info["action_labels"], strict=True)
        return [action for action, label in menu if label.startswith(start) and label.endswith(end)]

    def do(self, start, end="", times=1):
        for _ in range(times):
            self.step(self.offers(start, end)[0])

    def walk_to(self, name):
        """In a straight line, for open rooms."""
        scene = self.env._scene
        y, x = np.argwhere([[NAMES[glyph].endswith(name) for glyph in row] for row in scene.glyphs])[0]
        while any(step := tuple(np.sign((x, y) - self.observation["blstats"][:2]))):
            self.do("move", " " + COMPASS[2 * STEPS.index(step)])

    def wander(self, seed, until=lambda: False):
        rng, texts = np.random.default_rng(seed), [self.text]
        while "is_success" not in self.info and not until():
            self.step(rng.choice(self.info["admissible"]))
            texts.append(self.text)
        return texts


def corridor(cells, *lines, **kwargs):
    """A level of one row, with the player at x = 1 and the staircase at its other end."""
    wall = "-" * (len(cells) + 2)
    level = [
        "MAZE: \"mylevel\", ' '\nFLAGS:hardfloor\nINIT_MAP: solidfill,' '\nGEOMETRY:center,center",
        f"MAP\n{wall}\n|{cells}|\n{wall}\nENDMAP",
        f'REGION:(0,0,{len(cells) + 1},2),lit,"ordinary"',
        f"BRANCH:(1,1,1,1),(0,0,0,0)\nSTAIR:({len(cells)},1),down",
        *lines,
    ]
    return Player("MiniHack-Skill-Custom-v0", des_file="\n".join(level) + "\n", goal="Go east.", **kwargs)


@pytest.mark.parametrize("name", TASKS)
def test_every_task_plays_and_a_seed_repeats(name):
    player = Player(name, seed=3)
    assert player.env.max_episode_steps == TASKS[name].step_limit
    assert player.info["goal"] == TASKS[name].goal
    first = player.wander(0)
    assert player.env.observation_space.contains(player.observation)
    assert player.observation["blstats"][11] > 0  # maximum HP
    assert (player.observation["chars_crop"] > ord(" ")).any()
    assert first[-1].splitlines()[-1].startswith("End: ")
    player.reset(3)
    assert player.wander(0) == first


def test_a_seed_gives_one_episode_in_any_environment():
    used, new = Player("Room-Ultimate-15x15", seed=1), Player("Room-Ultimate-15x15", seed=2)
    assert used.text != new.text
    used.do("move", times=3)  # left unfinished
    used.reset(2)
    assert used.wander(0) == new.wander(0)
    used.reset(None), new.reset(None)
    assert used.text == new.text


def test_the_moon_follows_the_seed_and_not_the_date():
    player, luck = Player("Room-5x5"), set()
    for seed in range(30):
        player.reset(seed)
        luck.add("moon" in player.text)
    assert luck == {True, False}


def test_moves_match_plain_minihack():
    player = Player("Room-Monster-5x5", seed=4)
    with gym.make("MiniHack-Room-Monster-5x5-v0", fix_moon_phase=True, disable_env_checker=True) as plain:
        plain.unwrapped.seed(4, 4, reseed=False)
        observation, _ = plain.reset()
        rng, is_over = np.random.default_rng(0), False
        while not is_over:
            assert (observation["blstats"] == player.observation["blstats"]).all()
            assert (observation["chars_crop"] == player.observation["chars_crop"]).all()
            choice = rng.integers(len(player.info["admissible"]))
            key = ord(player.info["action_keys"][choice])
            observation, reward, is_over, *_ = plain.step(plain.unwrapped.actions.index(key))
            player.step(player.info["admissible"][choice])
            assert (reward, is_over) == (player.reward, player.terminated or player.truncated)


def test_the_text_of_a_known_level():
    player = corridor("...L...", "OBJECT:('%',\"apple\"),(3,1)")
    inventory, stats, surroundings, message = player.text.splitlines()
    assert inventory.startswith("Inventory: +1 club (weapon in hand), +2 sling")
    assert "depth 1, gold 0, HP 16/16" in stats and stats.endswith("score 0, neutral, no condition.")
    assert surroundings == (
        "You see: staircase down far east; wall far east; lava near east; apple very near east; "
        "wall adjacent north, northeast, southeast, south, southwest, west, northwest."
    )
    assert message.startswith("Message: ")
    brief = corridor("...L...", "OBJECT:('%',\"apple\"),(3,1)", brief=True)
    assert brief.text.splitlines() == [surroundings, message]


def test_items_on_the_map_look_as_they_do_in_the_hand():
    player = corridor("....", "OBJECT:('/',\"death\"),(2,1)")
    for seed in range(3):
        player.reset(seed)
        name = player.text.partition(" adjacent east")[0].rpartition("; ")[2]
        player.do("move east")
        assert player.offers("pick up", name) and name.endswith(" wand") and "death" not in player.text


@pytest.mark.parametrize(("task", "item", "verb"), [("Eat", "apple", "eat"), ("Wear", "robe", "wear")])
def test_picking_up_and_using(task, item, verb):
    player = Player(task, seed=1)
    player.walk_to(item)
    player.do("pick up")
    player.do(verb)
    assert player.info["is_success"] and player.terminated and not player.info["is_death"]
    assert player.reward == pytest.approx(0.99)  # the first key takes no game time, and costs 0.01


@pytest.mark.parametrize(("item", "verb"), [("Potion", "drink"), ("Ring", "put on")])
def test_levitating_over_lava(item, verb):
    player = Player(f"LavaCross-Levitate-{item}-Inv-Full")
    player.do(verb)
    assert "levitating" in player.text and not player.offers(verb)
    player.walk_to("staircase down")
    assert player.info["is_success"]


def test_zapping_the_minotaur():
    player = Player("WoD-Medium-Full")
    player.do("move east")
    player.do("pick up")
    assert player.info["action_weights"] == [1] * 8 + [1 / 8] * 8
    while "minotaur near east" not in player.text:
        player.do("move east")
    player.do("zap", " east")
    assert "You kill the minotaur" in player.text
    player.walk_to("staircase down")
    assert player.info["is_success"]


def test_a_horn_freezes_lava():
    player = corridor("..L" + "." * 20, "OBJECT:('(',\"frost horn\"),(1,1),blessed", autopickup=True)
    assert "lava very near east" in player.text
    player.do("blow horn east")
    player.walk_to("staircase down")
    assert player.info["is_success"]


def test_unlocking_in_the_key_room():
    player = Player("KeyRoom-S5", limit=3000)
    for seed in range(3):
        player.reset(seed)
        player.wander(seed, until=lambda: player.offers("unlock"))
        assert player.info["action_keys"][-1] == "a"
        player.do("unlock")
        assert "open door adjacent" in player.text and "?" not in player.text
        player.wander(seed)
        assert player.info["is_success"]


def test_unlocking_in_other_tasks():
    player = corridor(".+..", "DOOR:locked,(2,1)", "OBJECT:('(',\"skeleton key\"),(1,1)", autopickup=True)
    player.do("unlock door east")
    assert "You succeed in unlocking" in player.text
    player.wander(0)
    assert player.info["is_success"]


def test_attacking():
    player = corridor("....", "MONSTER:('F',\"lichen\"),(2,1),hostile,asleep")
    player.do("attack lichen east")
    assert "the lichen" in player.text.splitlines()[-1]


def test_no_question_is_left_open():
    player = corridor("....", "MONSTER:('F',\"lichen\"),(2,1),peaceful,asleep")
    player.do("attack")  # "Really attack?"
    player.do("move northwest")  # its key is y
    assert player.text.endswith("It's a wall.")


def test_the_potion_is_drunk_and_not_the_fountain():
    player = corridor(".{..", "OBJECT:('!',\"levitation\"),(1,1),blessed", autopickup=True)
    player.do("move east")
    player.do("drink")
    assert "levitating" in player.text


def test_keys_after_a_refused_command_are_not_sent():
    player = corridor("....", "OBJECT:('/',\"light\"),(1,1)", autopickup=True)
    before = player.observation["blstats"][0]
    player.do("zap", " east")  # this wand asks for no direction
    assert player.observation["blstats"][0] == before


def test_answers_work_where_the_task_lacks_their_keys():
    moves_and_put_on = tuple(map(ord, "kulnjbhyP"))
    player = Player("LavaCross-Levitate-Ring-Inv-Full", actions=moves_and_put_on[::-1])
    player.do("put on")
    assert "levitating" in player.text


@pytest.mark.parametrize("limit", [3, 130])
def test_a_timeout_is_truncated_at_the_given_limit(limit):
    player = Player("Room-5x5", limit=limit)
    player.do("move north", times=limit - 1)
    assert "is_success" not in player.info and not player.truncated
    player.do("move north")
    assert player.truncated and not (
        player.terminated or player.info["is_success"] or player.info["is_death"]
    )
    with pytest.raises(gym.error.ResetNeeded):
        player.do("move north")


def test_each_key_counts_toward_the_limit():
    player = Player("LavaCross-Levitate-Ring-Inv-Full", limit=2)
    player.do("put on")
    assert player.truncated and player.reward == pytest.approx(-0.02)


def test_success_and_death_do_not_follow_the_reward():
    player = corridor("..", reward_win=-1)
    player.do("move east")
    assert player.reward < 0 and player.info["is_success"]
    player = corridor(".L.", reward_lose=5)
    player.do("move east")
    assert (
        player.reward > 0 and player.terminated and player.info["is_death"] and not player.info["is_success"]
    )
    assert "HP 0/16" in player.text and player.text.endswith("End: You burned to death.")


def test_observations_are_copies():
    player = Player("Room-5x5")
    first = player.observation
    kept = {name: part.copy() for name, part in first.items()}
    player.do("move southeast")
    assert all((first[name] == kept[name]).all() for name in kept)
    assert all((first[name] != player.observation[name]).any() for name in kept)


def test_an_inadmissible_action_is_refused_and_costs_nothing():
    player = Player("Room-5x5", limit=1)
    with pytest.raises(InputError, match=r"24 is not admissible.*0 \(move north\)"):
        player.step(24)
    player.do("move east")
    assert "time 2" in player.text


def test_a_goal_replaces_ours_and_opens_other_tasks():
    assert Player("Eat", goal="Dine.").info["goal"] == "Dine."
    assert Player("MiniHack-MazeWalk-9x9-v0", goal="Escape.").info["goal"] == "Escape."


@pytest.mark.parametrize(
    ("name", "kwargs", "message"),
    [
        ("MiniHack-MazeWalk-9x9-v0", {}, "needs a goal"),
        ("MiniHack-Rom-5x5-v0", {}, "Did you mean 'MiniHack-Room-5x5-v0'"),
        ("MiniHack-LavaCross-v0", {}, "Did you mean 'MiniHack-LavaCross-Full-v0'"),
        ("MiniHack-WoD-Medium-v0", {}, "Did you mean 'MiniHack-WoD-Medium-Full-v0'"),
        ("MiniHack-Eat-v0", {"colour": 1}, "colour"),
        ("MiniHack-Eat-v0", {"seeds": [1]}, "cannot set 'seeds'"),
        ("MiniHack-Skill-Custom-v0", {"goal": "Go.", "des_file": "nonsense\n"}, "does not compile"),
        ("MiniHack-Skill-Custom-v0", {"goal": "Go.", "des_file": "absent.des"}, "absent.des"),
    ],
)
def test_bad_input(name, kwargs, message):
    with pytest.raises(InputError, match=message):
        make_env(EnvRecipe(name, kwargs))


def test_a_space_in_tmpdir_is_harmless_and_nothing_is_printed_or_left(tmp_path):
    folder = tmp_path / "with a space"
    folder.mkdir()
    script = """
from preflab.data import EnvRecipe
from preflab.envs import make_env
with make_env(EnvRecipe("MiniHack-Room-5x5-v0")) as env:
    assert "staircase down near southeast" in env.reset(seed=0)[1]["text"]
    assert [env.step(3)[2] for _ in range(4)] == [False, False, False, True]
"""
    environment = os.environ | {"TMPDIR": str(folder)}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert not list(folder.iterdir())


def test_closing_or_dropping_an_environment_removes_its_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    closed, dropped = Player("Eat"), Player("Eat")
    assert len(list(tmp_path.iterdir())) == 2
    closed.env.close()
    assert len(list(tmp_path.iterdir())) == 1
    del dropped
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_the_installed_versions_are_those_that_work_together():
    assert tuple(map(int, version("nle").split(".")[:2])) >= (1, 3)
    assert int(version("setuptools").split(".")[0]) < 82


def test_stored_episodes_replay_as_pictures(tmp_path):
    played = roll_out(EnvRecipe("MiniHack-Quest-Easy-v0", {}, 12), "random", 2, store_frames=True)
    write_minari(tmp_path / "data", roll_out(played.env, "random", 2))
    stored = load_episodes(tmp_path)
    assert list(stored[1].texts) == list(played[1].texts)
    assert features(stored.observation_space, stored[1].observations).shape == (len(stored[1]) + 1, 27 + 81)
    frames = replay_frames(stored, 1)
    assert frames.shape[1:] == (400, 504, 3) and (frames == played[1].frames).all()
    assert frames[-1, :360].any() and (frames[0] != frames[-1]).any()
