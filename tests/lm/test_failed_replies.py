"""A reply that fails is shown and counted, nothing keeps it, and the next attempt asks again."""

import json
import math
import time
from types import SimpleNamespace

import numpy as np
import pytest
from lm_servers import completion, refusal
from test_notebooks import final, run

from preflab.actors import language_actors, make_mixture, roll_out_each
from preflab.data import EnvRecipe, Label
from preflab.errors import InputError, InputWarning
from preflab.feedback import QueryChooser
from preflab.lm import BudgetSpent, ModelPool
from preflab.protocols import Prompt
from preflab.runner.run_state import examine

GOOD = completion("B", {"A": -2.0, "B": -0.5})
QUESTION = Prompt(messages=[{"role": "user", "content": "Which?"}])
KEY = "sk-test-0123456789abcdefghij"


def changed(**choice):
    return GOOD | {"choices": [GOOD["choices"][0] | choice]}


NO_TEXT = completion(None)
FAILURES = [
    (NO_TEXT, "without text"),
    (completion(""), "without text"),
    (changed(message={"refusal": "No."}, logprobs={"content": None}), "without text"),
    (changed(message=None, logprobs={"content": []}), "without text"),
    ({"choices": [{}]}, "without text"),
    (changed(message={"content": ""}, logprobs=None, finish_reason="length"), "more new tokens"),
    (changed(finish_reason="content_filter"), "filtered or broke off.*content_filter"),
    (changed(finish_reason="abort"), "filtered or broke off.*abort"),
    (changed(error={"message": f"Overloaded, {KEY}"}), r"an error.*Overloaded, \[key\]"),
    (GOOD | {"error": "Overloaded"}, "an error.*Overloaded"),
]


@pytest.fixture
def server(shared_server, monkeypatch):
    """Set its `respond`."""
    monkeypatch.setenv("TEST_KEY", KEY)
    shared_server.spec = {"name": "m", "base_url": shared_server.seen.url, "api_key_env": "TEST_KEY"}
    shared_server.seen.bodies.clear()
    return shared_server


def ask(pool, spec):
    model = pool.open(spec)
    return model.generate([QUESTION])[0].text, model.score([QUESTION], [["A", "B"]])[0].tolist()


@pytest.mark.parametrize(("reply", "message"), FAILURES)
def test_a_failed_reply_is_shown_counted_and_asked_for_again(server, tmp_path, reply, message):
    def new_pool():
        return ModelPool(tmp_path / "own", cache_dir=tmp_path / "shared")

    server.respond = lambda _: reply
    first = new_pool()
    with pytest.warns(InputWarning, match=message):
        assert ask(first, server.spec) == ("", [math.log(0.5)] * 2)
    assert (first.usage["failed_replies"], first.usage["requests"]) == (2, 0)
    server.respond = lambda _: GOOD
    for pool in (new_pool(), first):
        assert ask(pool, server.spec) == ("B", [-2.0, -0.5])
        assert (pool.usage["failed_replies"], pool.usage["requests"]) == (0, 2)


@pytest.mark.parametrize("reply", [{"choices": []}, {"choices": None}, {"error": {"message": "Overloaded"}}])
def test_a_body_without_choices_stops_the_run_and_is_asked_for_again(server, tmp_path, reply):
    server.respond = lambda _: reply
    with pytest.raises(InputError, match=r"no chat completion.*(choices|Overloaded)"):
        ask(ModelPool(tmp_path), server.spec | {"max_retries": 2})
    assert len(server.seen.bodies) == 3
    server.respond = lambda _: GOOD
    assert ask(ModelPool(tmp_path), server.spec)[0] == "B"


@pytest.mark.parametrize("broken", [{"choices": []}, json.dumps(GOOD).encode()[:40], b""])
def test_a_broken_body_is_retried(server, broken):
    server.respond = lambda _: GOOD if len(server.seen.bodies) % 3 == 0 else broken
    assert ask(ModelPool(), server.spec) == ("B", [-2.0, -0.5])


def test_the_timeout_is_a_deadline_for_a_reply_that_trickles(server):
    def trickle():
        for _ in range(200):
            time.sleep(0.05)
            yield b" "
        yield json.dumps(GOOD).encode()

    server.respond = lambda _: trickle() if len(server.seen.bodies) < 3 else GOOD
    with pytest.raises(InputError, match="timed out"):
        ask(ModelPool(), server.spec | {"timeout": 0.5, "max_retries": 0})
    assert ask(ModelPool(), server.spec | {"timeout": 1})[0] == "B" and len(server.seen.bodies) == 4


@pytest.mark.parametrize(
    "reply",
    [
        (400, {"error": {"code": "content_filter", "param": "prompt", "message": "Filtered."}}),
        (400, {"error": {"code": "invalid_prompt", "message": "Your prompt was flagged."}}),
        refusal("Content Exists Risk"),
        changed(finish_reason="content_filter"),
        changed(message={"refusal": "No."}, logprobs=None),
    ],
)
def test_a_content_filters_refusal_is_counted_and_the_run_goes_on(server, reply):
    server.respond = lambda request: reply if "Which" in str(request) else GOOD
    pool, other = ModelPool(), Prompt(messages=[{"role": "user", "content": "Hello"}])
    with pytest.warns(InputWarning, match="counts as empty"):
        assert [x.text for x in pool.open(server.spec).generate([QUESTION, other])] == ["", "B"]
    assert (pool.usage["refused_requests"], pool.usage["failed_replies"], len(server.seen.bodies)) == (
        1,
        1,
        2,
    )


@pytest.mark.filterwarnings("ignore:.*without text")
@pytest.mark.parametrize("replies", [[NO_TEXT, GOOD], [completion("B"), NO_TEXT, completion("B")]])
def test_a_failure_is_not_taken_for_a_lack_of_log_probabilities_or_for_an_unreadable_reply(server, replies):
    server.respond = lambda _: replies[len(server.seen.bodies) - 1]
    model = ModelPool().open(server.spec | {"allow_parsed_scores": True})
    failed, again = (model.score([QUESTION], [["A", "B"]])[0].tolist() for _ in range(2))
    assert failed == [math.log(0.5)] * 2 and again == ([-2.0, -0.5] if GOOD in replies else [-20.0, 0.0])


@pytest.mark.filterwarnings("ignore:.*without text")
def test_failed_replies_spend_the_budget(server):
    server.respond = lambda _: NO_TEXT
    with pytest.raises(BudgetSpent, match="11 tokens of 5"):
        ask(ModelPool(token_budget=5), server.spec)


def test_what_may_be_a_failure_in_an_earlier_releases_cache_is_asked_for_once_more(server, tmp_path):
    server.respond = lambda _: completion("The", {"The": -0.1})
    ask(ModelPool(cache_dir=tmp_path), server.spec)
    (path,) = tmp_path.iterdir()
    rows = [json.loads(line) for line in path.read_text().replace('"The"', '""').splitlines()]
    path.write_text("".join(json.dumps({x: row[x] for x in row if x != "checked"}) + "\n" for row in rows))
    for _ in range(2):
        assert ask(ModelPool(cache_dir=tmp_path), server.spec)[0] == "The"
        assert len(server.seen.bodies) == 4


def fail_once_then_stop(server, reply, failed, stopped):
    """Of the requests, counted from 1, one gets a failed reply and a later one ends the attempt."""
    trouble = {failed: NO_TEXT, stopped: refusal("Stopped")}
    server.respond = lambda _: trouble.get(len(server.seen.bodies), reply)
    return server.spec | {"max_concurrency": 1}


@pytest.mark.filterwarnings("ignore:.*without text")
def test_no_checkpoint_keeps_an_episode_that_rests_on_a_failed_reply(server, tmp_path, monkeypatch):
    monkeypatch.setattr("preflab.actors.rollout.EPISODES_AT_ONCE", 1)
    spec = fail_once_then_stop(server, completion("A"), failed=2, stopped=4)
    env = EnvRecipe("own_parts:Doors", max_episode_steps=1)

    def play():
        named = language_actors(lambda: ModelPool(tmp_path).open(spec), n_retries=0)
        return roll_out_each([(env, make_mixture("chat", env, named=named))], 4, checkpoint=tmp_path)[0]

    with pytest.raises(InputError, match="Stopped"):
        play()
    assert [path.name for path in tmp_path.glob("*/episode-*")] == ["episode-0"]
    assert [episode.infos["replies"][0] for episode in play()] == ["A"] * 4
    assert len(server.seen.bodies) == 4 + 2


@pytest.mark.filterwarnings("ignore:.*without text")
def test_no_checkpoint_keeps_queries_that_were_chosen_after_a_failed_reply(server, tmp_path, make_episodes):
    spec = fail_once_then_stop(server, completion("left"), failed=2, stopped=3)
    episodes, fitted_on = make_episodes(), []

    def fit(so_far):
        fitted_on.append([label.value for label in so_far])
        return SimpleNamespace(predict=lambda _: np.random.default_rng(0).normal(size=(episodes.n_steps, 2)))

    def collect():
        def label(queries):
            (reply,) = model.generate([Prompt(messages=[{"role": "user", "content": queries[0].id}])])
            return [Label(query_id=queries[0].id, annotator="m", value=reply.text or "skip", source="model")]

        model = ModelPool(tmp_path).open(spec)
        chooser = QueryChooser(episodes=episodes, len_query=5, sampler="disagreement", n_rounds=3, fit=fit)
        return chooser.collect(SimpleNamespace(label=label), 3, checkpoints=tmp_path)

    with pytest.raises(InputError, match="Stopped"):
        collect()
    assert [label.value for label in collect()] == ["left"] * 3
    assert fitted_on == [["left"], ["left", "skip"], ["left", "left"]]


def test_a_finished_run_says_what_failed_and_the_next_asks_only_for_that(server, tmp_path):
    spec = fail_once_then_stop(server, completion("Take A."), failed=2, stopped=None)
    out, options = tmp_path / "run", {"ai_model": spec, "n_scenarios": 2}
    run("dialogues", out, **options)
    assert final(out)["failed_replies"] == 1
    assert "The reply failed for 1 more" in (out / "report.md").read_text()
    assert examine(out).reason == "1 of a server's replies failed"
    asked = list(server.seen.bodies)
    run("dialogues", out, **options)
    assert server.seen.bodies == [*asked, asked[1]]
    assert final(out)["failed_replies"] == 0 and examine(out).is_current
    assert not (out / ".scratch").exists()
