"""The word policy, the reward from words, and the loop that joins them."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from preflab import load_policy, load_reward
from preflab.actors import roll_out
from preflab.data import EnvRecipe, Locator
from preflab.data.labels.comparisons import Comparisons
from preflab.envs import env_recipe, make_env
from preflab.errors import InputError
from preflab.feedback import ScriptedTeacher, ask, sample_queries
from preflab.nn.phrases import Phrase, phrases_of
from preflab.online import LiveLoop, OnlineConfig, WordLoop, needs_words
from preflab.policies.online.word_policy import Reader
from preflab.policies.online.word_ppo import WordPPO
from preflab.protocols import Turn
from preflab.rewards import RewardConfig, RewardWrapper, fit_reward

WORDS = RewardConfig(structure="words", device="cpu")
COTTAGE = env_recipe("Cottage", {"hints": True})


def signposts(*places):
    return EnvRecipe("own_live_parts:Signposts", {"places": places})


def live(envs, checkpoints=None, **options):
    usual = {"n_steps": 900, "n_exploration_steps": 100, "num_query": 40, "n_rounds": 2}
    config = OnlineConfig(
        policy_hidden_sizes=(8,), allow_variable_horizon=True, n_curve_episodes=2, **usual | options
    )
    return WordLoop(envs, config, WORDS, lambda x: ScriptedTeacher(episodes=x), checkpoints=checkpoints)


def reading(text, labels, reader=None, step=0):
    menu = {"admissible": range(len(labels)), "action_labels": labels, "last_action": 0}
    return (reader or Reader()).read(Turn(episode=0, step=step, observation=0, rng=None, text=text, **menu))[
        0
    ]


def test_phrases_keep_their_heading_and_lead():
    assert phrases_of("You see: wall near north, east; key far west.\nIt is 3.5 m") == [
        Phrase("you see", "wall near north", "wall near north"),
        Phrase("you see", "wall near north", "east"),
        Phrase("you see", "key far west", "key far west"),
        Phrase("", "it is 3.5 m", "it is 3.5 m"),
    ]


@given(st.text(), st.lists(st.text(min_size=1), min_size=1, max_size=4, unique=True))
def test_any_text_can_be_read(text, labels):
    assert len(reading(text, labels).actions) == len(labels)


def test_what_was_tried_in_vain_is_remembered():
    def second_step(first_text):
        reading(first_text, ["push", "pull"], reader := Reader())
        return reading("A door.", ["push", "pull"], reader, step=1).actions

    stuck, moved = second_step("A door."), second_step("A hall.")
    assert stuck[0] != moved[0]
    assert stuck[1] == moved[1]


def test_comparisons_teach_one_policy_all_tasks_and_it_reads_words_that_it_never_met(tmp_path):
    tasks = [signposts("north", "south", "up"), EnvRecipe("own_live_parts:MoreSignposts")]
    taught = live(tasks, algorithm_kwargs={"learning_rate": 0.02}).run()
    taught.policy.save(tmp_path / "policy")
    unseen = roll_out(signposts("port", "starboard", "aft"), load_policy(tmp_path / "policy"), 50)
    assert np.mean([episode.infos["success"] for episode in unseen]) > 0.9
    assert len(taught.labels) == 40
    assert taught.episodes.n_steps < 900 <= taught.n_steps
    for query in taught.labels.queries.values():
        left, right = (taught.episodes[Locator(taught.episodes).find(side)] for side in query.items)
        assert left.infos["task"] == right.infos["task"]
        assert [side.length for side in query.items] == [len(left), len(right)]


def test_a_killed_run_resumes_to_the_same_policy(tmp_path, monkeypatch):
    whole, learn = live([COTTAGE], n_steps=2400).run(), WordPPO.learn

    def dying(self, played, progress):
        if progress > 0.7:
            raise KeyboardInterrupt
        learn(self, played, progress)

    with monkeypatch.context() as patch:
        patch.setattr(WordPPO, "learn", dying)
        with pytest.raises(KeyboardInterrupt):
            live([COTTAGE], tmp_path, n_steps=2400).run()
    assert list(tmp_path.glob("round-*"))
    resumed = live([COTTAGE], tmp_path, n_steps=2400).run()
    assert torch.equal(whole.policy.embedding, resumed.policy.embedding)
    assert whole.history.equals(resumed.history)


def test_a_reward_from_words_finds_the_step_that_pays(tmp_path):
    episodes, fresh = (roll_out(COTTAGE, "random", 300, seed=seed) for seed in (0, 1))
    labels = ask(ScriptedTeacher(episodes=episodes), sample_queries(episodes, 300, "episode"))
    fit_reward(Comparisons.of(episodes, labels), RewardConfig(device="cpu"))[0].save(tmp_path / "reward")
    rewards = load_reward(tmp_path / "reward").predict(fresh).mean(axis=1)
    assert rewards[fresh.rewards == 1].min() > 3 * np.abs(rewards[fresh.rewards == 0]).max()


def test_the_wrapper_pays_what_the_reward_predicts():
    episodes = roll_out(game := env_recipe("Blackjack", {}), "random", 200)
    labels = ask(ScriptedTeacher(episodes=episodes), sample_queries(episodes, 200, "episode"))
    model = fit_reward(Comparisons.of(episodes, labels), WORDS)[0]
    env = RewardWrapper(make_env(game), model)
    for episode in episodes[:10]:
        env.reset(seed=episode.seed)
        paid = [env.step(action)[1] for action in episode.actions]
        assert paid == pytest.approx(model.predict([episode]).mean(axis=1), abs=1e-5)


def test_games_that_do_not_fit_are_refused():
    assert [needs_words(x) for x in (COTTAGE, env_recipe("CartPole", {}))] == [True, False]
    for envs, cause in [
        ([EnvRecipe("Pendulum-v1")], "needs a game in words"),
        ([env_recipe("Cottage", {})], "a list in info"),
        ([COTTAGE, env_recipe("Taxi", {})], "spaces differ"),
    ]:
        with pytest.raises(InputError, match=cause):
            live(envs).run()
    with pytest.raises(InputError, match="needs algorithm 'words'"):
        LiveLoop(env_recipe("Room-5x5", {}), OnlineConfig(), WORDS, None)


def test_an_action_is_matched_with_the_goal():
    def actions(goal):
        menu = {"admissible": [0, 1], "action_labels": ["take book", "take spoon"]}
        turn = Turn(episode=0, step=0, observation=0, rng=None, text="A room.", goal=goal, **menu)
        return Reader().read(turn)[0].actions

    plain, book, spoon = map(actions, [None, "Fetch the book.", "Fetch the spoon."])
    assert book[1] == plain[1] and book[0].removeprefix(plain[0]) == spoon[1].removeprefix(plain[1]) != b""
