"""Fine-tuning on episodes of a game."""

import json
import math

import numpy as np
import pytest
from scripted_model import Script
from small_tuning import logps, tune
from test_notebooks import final, papermill

from preflab import load_labels, save_episodes
from preflab.actors import chats_of_comparisons, chats_of_play, language_actors, make_mixture, roll_out
from preflab.data import Chats, EnvRecipe, Message, export_labels
from preflab.data.text.chats import Chat, paired_turns
from preflab.errors import InputError
from preflab.feedback import ScriptedTeacher, ask, sample_queries

SIGNPOSTS = EnvRecipe("own_live_parts:Signposts")


def play(actor, model, env, n_episodes, **options):
    named = language_actors(lambda: model, **options)
    return roll_out(env, make_mixture(actor, env, named=named), n_episodes)


def turn(prompt, *replies):
    return Chat((Message("user", prompt),), replies)


def compared(episodes, count=20):
    return ask(ScriptedTeacher(episodes=episodes), sample_queries(episodes, count, "episode"))


def test_a_step_is_the_prompt_that_the_model_saw_and_the_answer_that_was_played():
    episodes = play("chat", model := Script(lambda _: "B"), SIGNPOSTS, 1)
    first = chats_of_play(episodes).items[0]
    assert (first.messages, first.replies) == (model.batches[0][0].messages, ("Action: B) go right",))
    with pytest.raises(InputError, match="did not choose"):
        chats_of_play(play("chat", Script(lambda _: "Hm."), SIGNPOSTS, 1))


def test_play_by_any_actor_is_worded_as_for_logit_and_held_out_by_episode():
    episodes = roll_out(SIGNPOSTS, "random", 100)
    chats = chats_of_play(episodes, only_successful=True)
    assert len(chats) == 2 * episodes.returns.sum()
    assert all(f"points {chat.replies[0][3:]}" in chat.prompt[-1].content for chat in chats)
    by_logit = play("logit", model := Script(value=lambda *_: 0), SIGNPOSTS, 1, score="probability")
    assert chats_of_play(episodes).items[0].messages == model.batches[0][0].messages
    assert chats_of_play(by_logit).items[0].messages == model.batches[0][0].messages
    train, heldout = chats.split(0.5, 0)
    assert not {chat.group for chat in train} & {chat.group for chat in heldout}


def test_turns_are_paired_evenly_and_equal_ones_left_out():
    won, lost = [turn("a", "1"), turn("b", "2")], [turn(x, "1") for x in "axyz"]
    assert paired_turns(won, lost) == [Chat(won[1].prompt, ("2", "1"), lost[2].prompt)]


def test_comparisons_and_their_export_give_the_winners_steps(tmp_path):
    episodes = roll_out(SIGNPOSTS, "random", 100)
    labels = compared(episodes, 60)
    export_labels(labels, tmp_path / "trl.jsonl", "trl", dataset=episodes)
    for chats in (
        chats_of_comparisons(episodes, labels, None, in_pairs=True),
        chats_of_comparisons(episodes, labels, None, in_pairs=False),
        Chats.from_labels(load_labels(tmp_path / "trl.jsonl"), by_turns=True),
    ):
        assert all(f"points {chat.replies[0][3:]}" in chat.prompt[-1].content for chat in chats)


def test_dpo_scores_each_side_after_its_own_prompt(small_model, tmp_path):
    won, lost = turn("1 2 3", "a b"), turn("4", "c d e")
    curves = tune(tmp_path, small_model(), Chats(paired_turns([won], [lost])), n_updates=3)
    assert curves["train_loss"][0] == pytest.approx(math.log(2), abs=1e-4)
    before, after = (
        np.ravel([logps(x, own) for own in (won, lost)]) for x in (small_model(), tmp_path / "model")
    )
    assert [curves[f"train_{x}_logp"][0] for x in ("chosen", "rejected")] == pytest.approx(before, abs=1e-3)
    assert np.diff(after) < np.diff(before)


def test_typed_commands_go_from_rollouts_through_labeling_to_a_tuned_model(small_model, tmp_path):
    episodes = roll_out(EnvRecipe("Cottage-v0", {"hints": True}), "random", 100)
    save_episodes(tmp_path / "play", episodes)
    papermill("labeling", tmp_path / "labels", dataset=tmp_path / "play", num_query=40, len_query="episode")
    options = {"model": small_model(), "n_updates": 1, "batch_size": 2, "n_samples": 0, "heldout_share": 0}
    papermill("finetune", tmp_path / "tuned", labels=tmp_path / "labels", **options)
    assert final(tmp_path / "tuned")["n_train"] == 2
    assert json.loads((tmp_path / "tuned/run.json").read_text())["status"] == "finished"
