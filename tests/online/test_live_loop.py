from dataclasses import replace

import numpy as np
import pytest
import torch
from own_live_parts import PrefersLeft, PrefersRight
from toy_problems import QUICK_REWARD

from preflab import load_labels, load_policy
from preflab.actors import roll_out
from preflab.data import EnvRecipe, Label, Labels, LabelWriter
from preflab.data.labels.comparisons import Comparisons
from preflab.errors import InputError, InputWarning
from preflab.feedback import ScriptedTeacher, ask, sample_queries
from preflab.feedback.annotation.posted import posted_episodes
from preflab.online import LiveLoop, OnlineConfig
from preflab.online.experience import Experience
from preflab.online.questioning import choose, cropped
from preflab.policies.online.sac import FastSAC
from preflab.rewards import RewardConfig

REWARD = RewardConfig(structure="linear", device="cpu")
BRIEF = {"n_steps": 100, "n_exploration_steps": 40, "updates_per_step": 0.2}
SMALL_BATCHES = {
    "sac": {"batch_size": 32},
    "dqn": {"batch_size": 32},
    "ppo": {"n_steps": 20, "batch_size": 10},
}


def slider(**options):
    return EnvRecipe("own_live_parts:Slider", options, 10)


def live(teacher=PrefersLeft, env=None, parts={}, algorithm="sac", **options):  # noqa: B006
    usual = {"n_steps": 300, "n_exploration_steps": 100, "num_query": 12, "n_rounds": 3, "len_query": 4}
    usual |= {"policy_hidden_sizes": (16,), "n_curve_episodes": 1, "discount": 0.8, "updates_per_step": 1}
    usual["algorithm_kwargs"] = SMALL_BATCHES.get(algorithm, {}) | {"learning_rate": 0.01}
    config = OnlineConfig(algorithm=algorithm, **usual | options)
    return LiveLoop(env or slider(is_discrete=algorithm == "dqn"), config, REWARD, teacher, **parts)


def last_place(loop, policy):
    return np.mean([episode.observations[-1] for episode in roll_out(loop.env, policy, 5)])


def assert_same(one, other):
    for name, weights in one.policy.state_dict().items():
        assert torch.equal(weights, other.policy.state_dict()[name])
    assert one.history.drop(columns="return").equals(other.history.drop(columns="return"))
    assert [(x.query_id, x.value) for x in one.labels] == [(x.query_id, x.value) for x in other.labels]


@pytest.mark.parametrize(
    ("algorithm", "teacher"),
    [("sac", PrefersLeft), ("sac", PrefersRight), ("dqn", PrefersLeft), ("ppo", PrefersRight)],
)
def test_a_task_with_no_reward_is_learned_from_answers(algorithm, teacher, tmp_path):
    loop = live(teacher, algorithm=algorithm)
    taught = loop.run()
    taught.policy.save(tmp_path / "policy")
    assert teacher.side * last_place(loop, load_policy(tmp_path / "policy")) > 0.8
    assert (taught.is_finished, taught.episodes.n_steps, len(taught.labels)) == (True, 300, 12)


def test_the_true_reward_changes_nothing_that_is_learned():
    assert_same(*(live(env=slider(pay=pay), **BRIEF).run() for pay in (0.0, 5.0)))


def test_the_controls_ask_nothing_and_the_true_reward_teaches():
    loop = live(None, slider(pay=1.0), reward="true")
    assert last_place(loop, loop.run().policy) > 0.8
    assert_same(*(live(None, slider(pay=pay), reward="zero", **BRIEF).run() for pay in (0.0, 5.0)))


@pytest.mark.parametrize(("algorithm", "relabel"), [("sac", True), ("dqn", False), ("ppo", True)])
def test_a_killed_run_resumes_to_the_same_result_and_asks_nothing_twice(
    algorithm, relabel, tmp_path, monkeypatch
):
    options = {"algorithm": algorithm, "relabel": relabel, **BRIEF}
    whole = live(**options).run()
    PrefersLeft.asked.clear()
    killed = live(parts={"checkpoints": tmp_path}, **options)
    save = killed._save_round
    monkeypatch.setattr(killed, "_save_round", lambda stop, n: save(stop, n) or 1 / (stop - 80))
    with pytest.raises(ZeroDivisionError):
        killed.run()
    assert_same(live(parts={"checkpoints": tmp_path}, **options).run(), whole)
    assert PrefersLeft.asked == [label.query_id for label in whole.labels]


def test_the_agent_learns_a_round_ahead_of_people_and_then_waits(tmp_path):
    folder, steps = tmp_path / "labels", []
    while not (
        taught := live(folder, parts={"checkpoints": tmp_path}, query_share=1, **BRIEF).run()
    ).is_finished:
        stored = load_labels(folder)
        steps.append(taught.n_steps)
        for query_id in stored.queries.keys() - {label.query_id for label in stored}:
            query = stored.queries[query_id]
            value = PrefersLeft(posted_episodes(folder, query)).answer(query)
            LabelWriter(folder).add(
                labels=[Label(query_id=query_id, annotator="me", value=value, source="person")]
            )
    assert steps == [40, 80]
    assert len(taught.labels) == len(load_labels(folder).queries) == 12


def test_a_run_starts_from_an_earlier_one():
    first = live(**BRIEF).run()
    parts = {"dataset": first.episodes, "labels": first.labels, "explorer": first.policy}
    second = live(parts=parts, num_query=3, n_crops=2, **BRIEF | {"updates_per_step": 0}).run()
    assert (second.episodes.n_steps, len(second.labels)) == (200, 15)
    assert all(map(torch.equal, first.policy.parameters(), second.policy.parameters()))


def test_ends_that_could_teach_the_task_are_warned_of():
    with pytest.warns(InputWarning, match="end by themselves"):
        live(lambda x: ScriptedTeacher(episodes=x), EnvRecipe("CartPole-v1"), algorithm="dqn").run()


def test_queries_come_from_the_latest_play_while_that_has_enough():
    episodes = roll_out(slider(), "random", 4) + roll_out(slider(), "random", 1, seed=1)
    config = OnlineConfig(len_query=8, include_ends=False, n_recent_episodes=2, sampler="random")
    latest = {episodes.fingerprint(3), episodes.fingerprint(4)}
    few, many = (
        {
            item.fingerprint
            for query in choose(episodes, count, Labels(), object(), config)
            for item in query.items
        }
        for count in (5, 40)
    )
    assert few == latest < many


class Pays:
    def predict(self, episodes):
        return np.where(episodes[0].terminations, -700.0, 7.0)[:, None]


@pytest.mark.parametrize(
    ("share_played", "n_timeouts", "cost"),
    [(0, 0, 10), (0.5, 0, 80), (1, 0, 100), (0.5, 16, 10 / 0.9**3), (1, 16, 100)],
)
def test_a_crash_costs_less_until_episodes_end_by_themselves(share_played, n_timeouts, cost):
    (crash,) = roll_out("CartPole-v1", "random", 1)
    episodes = [crash] * 4 + [replace(crash, terminations=np.zeros(len(crash), bool))] * n_timeouts
    n_steps = round(sum(map(len, episodes)) / (share_played or 1e-9))
    experience = Experience(OnlineConfig(n_steps=n_steps), [])
    experience.episodes += episodes
    experience.relabel(Pays())
    assert np.concatenate([own[:-1] for own in experience.rewards]) == pytest.approx(1)
    assert [own[-1] for own in experience.rewards[:4]] == pytest.approx([-cost] * 4)


@pytest.mark.parametrize("algorithm", ["sac", "dqn"])
def test_late_in_an_episode_exploration_holds_a_push_for_many_steps(algorithm):
    env = replace(slider(is_discrete=algorithm == "dqn"), max_episode_steps=600)
    options = {"reward": "zero", "n_steps": 1200, "n_rounds": 1, "updates_per_step": 0}
    plain, pushed = (
        live(None, env, algorithm=algorithm, hold_chance=chance, **options).run().episodes[1].actions
        for chance in (0, 1)
    )
    assert np.array_equal(plain[:300], pushed[:300])
    assert not np.array_equal(plain[300:], pushed[300:])


def test_own_parts_are_used():
    used = set()

    class Counting(FastSAC):
        def train(self, *args, **options):
            used.add("algorithm")
            super().train(*args, **options)

    class Line(torch.nn.Linear):
        def __init__(self, n_features):
            super().__init__(n_features, 1)

    def loss(left, right, preference):
        used.add("loss")
        return (torch.sigmoid(left - right) - preference) ** 2

    def sampler(candidates, reward_model, rng):
        used.add("sampler")
        return range(len(candidates))

    config = OnlineConfig(algorithm=Counting, sampler=sampler, num_query=6, n_rounds=2, len_query=4, **BRIEF)
    taught = LiveLoop(slider(), config, replace(QUICK_REWARD, structure=Line, loss=loss), PrefersLeft).run()
    assert used == {"algorithm", "loss", "sampler"}
    assert isinstance(taught.reward_model.members[0], Line)


def test_crops_keep_the_answer_the_lead_in_length_and_an_ending():
    episodes = roll_out("CartPole-v1", "random", 10)
    queries = sample_queries(episodes, 30, 10, include_ends=True)
    pairs = Comparisons.of(episodes, ask(ScriptedTeacher(episodes=episodes), queries))
    more = cropped(pairs, 1, np.random.default_rng(0))
    cut = (pairs.stops - pairs.starts) - (more.stops - more.starts)[30:]
    assert set(cut.ravel()) == {0, 1, 2}
    assert (cut[:, 0] == cut[:, 1]).all()
    is_ending = np.isin(pairs.rows[pairs.stops - 1], episodes.first_rows + episodes.lengths - 1)
    assert is_ending.any()
    assert (more.rows[more.stops[30:] - 1] == pairs.rows[pairs.stops - 1])[is_ending].all()


@pytest.mark.parametrize("schedule", ["constant", "decay"])
def test_the_schedule_spends_the_whole_budget(schedule):
    config = OnlineConfig(num_query=300, query_schedule=schedule)
    counts = np.diff([0, *config.n_asked])
    assert (counts.sum(), np.count_nonzero(counts), config.stops[-1]) == (300, 18, 30_000)
    assert counts[1] / counts[17] == pytest.approx(3 if schedule == "decay" else 1, rel=0.15)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"env": slider(is_discrete=True)}, "dqn and ppo can"),
        ({"algorithm": "own_live_parts:Slider"}, "must be a class of algorithm"),
        ({"algorithm_kwargs": {"rate": 1}}, "rate"),
        ({"algorithm_kwargs": {"train_freq": 4}}, "train_freq, which is not read here: set updates_per_step"),
        ({"num_query": 0}, "num_query above 0"),
        ({"n_steps": 101}, "less than a step"),
    ],
)
def test_bad_settings_are_refused_before_any_play(options, cause):
    with pytest.raises(InputError, match=cause):
        live(**options)


@pytest.mark.parametrize(("sampler", "reaches_back"), [("information_gain", True), ("disagreement", False)])
def test_only_information_gain_sets_new_play_against_all_earlier_play(sampler, reaches_back):
    class Ensemble:
        def predict(self, episodes):
            return np.random.default_rng(0).normal(size=(episodes.n_steps, 16))

    episodes = roll_out(slider(), "random", 60)
    queries = choose(episodes, 10, Labels(), Ensemble(), OnlineConfig(len_query=4, sampler=sampler))
    early = set(map(episodes.fingerprint, range(30)))
    assert any(item.fingerprint in early for query in queries for item in query.items) == reaches_back
