"""The kernel's half of the episode viewer, and the still picture of a step."""

import io
import json

import numpy as np
import pytest

from preflab.actors import make_mixture, roll_out
from preflab.data import Episodes, save_episodes
from preflab.envs import env_recipe
from preflab.errors import InputError
from preflab.widgets import EpisodeViewer, episode_step, infos

from .samples import HOSTILE, altered, gray_frames, played


def chunk(dataset, number=0, episode=0):
    sent = []

    class Viewer(EpisodeViewer):
        def send(self, content, buffers=None):
            sent.append(json.loads(json.dumps(content, allow_nan=False)))

    Viewer(dataset)._handle_custom_msg({"type": "chunk", "task": 0, "episode": episode, "chunk": number}, [])
    (message,) = sent
    return message


def test_a_saved_episode_is_sent_a_chunk_at_a_time(tmp_path, make_episodes):
    episodes = played(altered(make_episodes(1, length=40), frames=lambda _: gray_frames(41)))
    path = save_episodes(tmp_path / "dataset", episodes)
    first, last = chunk(path), chunk(path, 1)
    assert [len(part[name]) for part in (first, last) for name in ("steps", "frameBytes")] == [32, 32, 9, 9]
    assert (first["summary"]["outcome"], first["summary"]["invalid"]) == ("won", [2])
    step = last["steps"][0]
    assert (step["text"], step["action"]) == (f"room {HOSTILE} 32.", "move 32")
    assert float(step["reward"]) == pytest.approx(episodes[0].rewards[32], rel=1e-3)
    assert step["probabilities"] == [[HOSTILE, 0.75], ["move 32", 0.25]]
    assert last["steps"][-1]["action"] == ""


@pytest.mark.parametrize(
    ("env", "actor", "limit", "expected"),
    [
        ("Blackjack", "random", None, {"won", "lost", "drawn"}),
        ("CartPole", "random", None, {"lost"}),
        ("CartPole", "random", 3, {"out of time"}),
        ("FrozenLake", "expert", 1000, {"won", "lost"}),
        ("Taxi", "expert", None, {"won"}),
        ("own_parts:Doors", "random", 1, {"won", "out of time"}),
    ],
)
def test_an_episode_is_won_lost_or_out_of_time(env, actor, limit, expected):
    recipe = env_recipe(env, {}, limit)
    episodes = roll_out(recipe, make_mixture(actor, recipe), 60)
    assert {infos.outcome(episode, episodes.env) for episode in episodes} == expected


def test_infos_that_mean_something_else_are_passed_over(make_episodes):
    other = {"goal": np.zeros((31, 2)), "success": np.ones(31, bool), "probabilities": np.ones((30, 4))}
    message = chunk(altered(make_episodes(1), infos=lambda _: other, rewards=lambda _: None))
    summary, step = message["summary"], message["steps"][0]
    assert (summary["goal"], summary["outcome"], summary["return"]) == ("", "ended", "")
    assert (step["probabilities"], step["reward"]) == ([], "") and step["text"].startswith("[")


@pytest.mark.parametrize("text", ["{", "[1]", '{"a": NaN}', '{"a": null}', '{"a": 2}'])
def test_unreadable_probabilities_are_named(make_episodes, text):
    step = chunk(altered(make_episodes(1), infos=lambda _: {"probabilities": [text] * 30}))["steps"][0]
    assert step["probabilities"] == [] and "not a JSON object" in step["remark"]


def test_a_replay_that_departs_leaves_the_text_and_says_why(lander_episodes):
    message = chunk(altered(lander_episodes, seed=lambda _: 99))
    assert "departs from its stored observations" in message["remark"]
    assert message["frameBytes"] == [] and len(message["steps"]) == 32


def test_only_the_episode_on_screen_is_read_and_its_damage_is_named(make_episodes):
    good = make_episodes(1)

    def read(index):
        if index:
            raise InputError(f"episode {index} is damaged.")
        return good[0]

    episodes = Episodes(read, good.observation_space, good.action_space, lengths=[30, 30])
    assert "problem" not in chunk(episodes)
    assert chunk(episodes, episode=1)["problem"] == "episode 1 is damaged."


def test_bad_arguments_are_refused(make_episodes):
    episodes = make_episodes(2)
    with pytest.raises(InputError, match="episode must be a whole number from 0 to 1, not 2"):
        EpisodeViewer(episodes, episode=2)
    with pytest.raises(InputError, match="at least one task"):
        EpisodeViewer({})
    with pytest.raises(InputError, match="step must be a whole number from 0 to 30"):
        episode_step(episodes, 0, 31)


def test_a_headless_viewer_is_plain_text(make_episodes, monkeypatch):
    monkeypatch.setattr("preflab.widgets.base.is_headless", lambda: True)
    shown, _ = EpisodeViewer({"a": make_episodes(2), "b": make_episodes(1)})._repr_mimebundle_()
    assert list(shown) == ["text/plain"] and "3 in all" in shown["text/plain"]


def test_the_still_draws_what_there_is(make_episodes):
    figure = episode_step(played(altered(make_episodes(1), frames=lambda _: gray_frames(31))), 0, 2)
    figure.savefig(io.BytesIO())
    axes = {axes.get_label(): axes for axes in figure.axes}
    assert axes["screen"].images[0].get_array().mean() == 8
    assert [text.get_text() for text in axes["bars"].texts] == ["75%", "25% chosen"]
    assert "Reply (invalid): secret-reply" in axes["text"].texts[0].get_text()
    (bare,) = episode_step(make_episodes(1), 0, 30).axes
    assert "Outcome: ended" in bare.texts[0].get_text()
