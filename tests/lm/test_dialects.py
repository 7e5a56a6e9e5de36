"""Requests hold what was asked for, in the form that each server takes."""

import json
import math
from contextlib import ExitStack

import numpy as np
import pytest
from lm_servers import completion, mock_server, refusal

from preflab.errors import InputError, InputWarning
from preflab.lm import ModelPool
from preflab.lm.answer_cache import request_key
from preflab.protocols import Prompt
from preflab.runs.parameters import Parameter

KEY = "sk-test-0123456789abcdefghij"
CHAT = [{"role": "user", "content": "Which?"}]
GREEDY, SAMPLED = Prompt(messages=CHAT), Prompt(messages=CHAT, temperature=0.7, top_p=0.9, seed=3)


@pytest.fixture
def serve(tmp_path):
    with ExitStack() as stack:

        def start(respond=lambda _: completion(), **settings):
            server, pool = stack.enter_context(mock_server(respond)), ModelPool(tmp_path)
            return pool.open({"name": "m", "base_url": server.url} | settings), server, pool

        yield start


def settings(body):
    return {name: value for name, value in body.items() if name not in ("model", "messages", "max_tokens")}


def test_only_what_decides_the_answer_is_sent(serve):
    model, server, _ = serve(lambda _: completion("A", {"A": -1.0}))
    for prompt in (GREEDY, Prompt(messages=CHAT, temperature=1)):
        model.generate([prompt])
    model.score([GREEDY], [["A", "B"]])
    assert list(map(settings, server.bodies)) == [
        {"temperature": 0},
        {"temperature": 1, "top_p": 1, "seed": 0},
        {"temperature": 1, "top_p": 1, "logprobs": True, "top_logprobs": 20},
    ]


def openai_reasoner(request):
    if "max_tokens" in request:
        return refusal("Unsupported parameter: 'max_tokens' is not supported with this model.")
    if request.get("temperature", 1) != 1:
        return 400, {"error": {"message": "Only the default (1) value is supported.", "param": "temperature"}}
    return "top_p" in request and refusal("Unsupported parameter: 'top_p' is not supported with this model.")


def anthropic(request):
    both = "`temperature` and `top_p` cannot both be specified for this model. Please use only one."
    return {"temperature", "top_p"} <= request.keys() and refusal(both)


def google(request):
    unknown = 'Invalid JSON payload received. Unknown name "seed": Cannot find field.'
    return "seed" in request and (400, [{"error": {"code": 400, "message": unknown}}])


def echoing(request):
    fault = {"type": "extra_forbidden", "loc": ["body", "top_p"], "msg": "Not permitted", "input": request}
    return "top_p" in request and (422, {"detail": [fault]})


@pytest.mark.parametrize(
    ("refuses", "left_out"),
    [
        (openai_reasoner, {"temperature", "top_p"}),
        (anthropic, {"top_p"}),
        (google, {"seed"}),
        (echoing, {"top_p"}),
    ],
)
def test_what_a_server_refuses_is_left_out_said_and_recorded(serve, tmp_path, refuses, left_out):
    model, server, pool = serve(lambda request: refuses(request) or completion())
    with pytest.warns(InputWarning, match="does not take"):
        assert model.generate([SAMPLED])[0].text == "ok"
        assert {"temperature", "top_p", "seed"} - server.bodies[-1].keys() == left_out
        asked = len(server.bodies)
        model.generate([Prompt(messages=CHAT, temperature=0.7, top_p=0.9, seed=4)])
    assert len(server.bodies) == asked + 1
    for usage in (pool.usage, ModelPool(tmp_path).usage):
        assert {x: n for x, n in usage.items() if "without" in x} == {
            f"requests_without_{x}": 2 for x in left_out
        }


@pytest.mark.filterwarnings("ignore:.*does not take")
def test_greedy_decoding_outlives_the_refusal_of_another_temperature(serve):
    model, server, _ = serve(
        lambda x: refusal("temperature: range: 0..1") if x.get("temperature") else completion()
    )
    for prompt in (Prompt(messages=CHAT, temperature=1.5), GREEDY):
        model.generate([prompt])
    assert [body.get("temperature") for body in server.bodies] == [1.5, None, 0]


def test_a_refusal_that_leaving_out_does_not_cure_teaches_nothing(serve):
    model, server, _ = serve(lambda _: refusal("The temperature here is too high"))
    for _ in range(2):
        with pytest.raises(InputError, match="too high"):
            model.generate([GREEDY])
    assert [body.get("temperature") for body in server.bodies] == [0, None] * 2


def test_extra_body_is_sent_and_tells_cached_answers_apart(serve):
    plain, server, pool = serve()
    assert plain.backend.identity() == {"base_url": server.url, "name": "m", "allow_parsed_scores": False}
    extra = {"top_k": 5, "temperature": None, "chat_template_kwargs": {"date_string": "today"}}
    other = pool.open({"name": "m", "base_url": server.url, "extra_body": extra, "thinking": False})
    for model in (plain, other):
        model.generate([GREEDY])
    assert settings(server.bodies[1]) == {
        "top_k": 5,
        "chat_template_kwargs": {"enable_thinking": False, "date_string": "today"},
        "reasoning_effort": "none",
    }


def test_an_earlier_releases_answers_are_found_and_split(tmp_path):
    spec = {"name": "m", "base_url": "http://127.0.0.1:1/v1"}
    identity = request_key(spec | {"allow_parsed_scores": False})
    with (tmp_path / "answers-old.jsonl").open("w") as file:
        for chance, text in [(0, "B"), ((0.7, 0.9, 3), "<think>A?</think>B")]:
            key = request_key(identity, [("user", "Which?")], ("generate", 256, chance))
            answer = {"value": text, "prompt_tokens": 1, "reply_tokens": 1, "remarks": []}
            print(json.dumps({"version": 1, "key": key, "answer": answer, "paid": True}), file=file)
    replies = ModelPool(cache_dir=tmp_path).open(spec).generate([GREEDY, SAMPLED])
    assert [(x.reasoning, x.text) for x in replies] == [("", "B"), ("A?", "B")]


@pytest.mark.parametrize(
    "extra", [{"temperature": 1}, {"stream": True}, {"max_tokens": None}, {"x": {1}}, [1]]
)
def test_extra_body_cannot_take_a_requests_own_fields(serve, extra):
    with pytest.raises(InputError, match="extra_body"):
        serve(extra_body=extra)


def test_a_refused_field_of_extra_body_is_an_error(serve):
    model, server, _ = serve(
        lambda _: refusal("Bad reasoning_effort"), extra_body={"reasoning_effort": "max"}
    )
    with pytest.raises(InputError, match="Bad reasoning_effort"):
        model.generate([GREEDY])
    assert len(server.bodies) == 1


@pytest.mark.parametrize(
    "extra",
    [
        {"api_key": "private"},
        {"sources": [{"authentication": {"key": "private"}}]},
        {"aws_secret_access_key": "private"},
        {"x": "Bearer private-0123"},
        {"key_env": "private"},
        {"api_keys": ["private"]},
        {"fallbacks": ["sk-private-0123"]},
        {"aws_session_token": "private"},
        {"source": "https://user:private@localhost/search"},
    ],
)
def test_a_key_in_extra_body_is_refused_before_it_is_saved(serve, extra):
    parameter = Parameter("ai_model", "Any", None, "None", "")
    for give in (
        lambda: serve(extra_body=extra),
        lambda: parameter.check([{"name": "m", "extra_body": extra}]),
    ):
        with pytest.raises(InputError, match="environment variable") as caught:
            give()
        assert "private" not in str(caught.value)


def test_extra_body_takes_a_key_from_the_environment(serve, monkeypatch, tmp_path):
    monkeypatch.setenv("TEST_KEY", KEY)
    replies = iter([refusal(f"Bad key {KEY}"), completion(f"<think>{KEY}</think>{KEY}")])
    extra = {"prompt_cache_key": "a", "auth": {"key_env": "TEST_KEY"}}
    model, server, _ = serve(lambda _: next(replies), extra_body=extra)
    with pytest.raises(InputError, match=r"Bad key \[key\]"):
        model.generate([GREEDY])
    model.generate([GREEDY])
    assert server.bodies[0]["auth"] == {"key": KEY}
    assert KEY not in next(tmp_path.iterdir()).read_text() + json.dumps(model.backend.identity())


@pytest.mark.parametrize(
    ("wording", "asked"),
    [
        ("Invalid value for 'top_logprobs': must be less than or equal to 5.", [20, 5, 5]),
        ("Requested sample logprobs of 20, which is greater than max allowed: 5", [20, 5, 5]),
        ("top_logprobs is out of range", [20, 5, 5]),
        (None, [20, 20]),
    ],
)
def test_a_cap_on_top_logprobs(serve, wording, asked):
    top = dict(zip("ABxyz", (-1.0, -2.0, -3.0, -4.0, -5.0), strict=True))
    model, server, pool = serve(
        lambda x: refusal(wording) if wording and x["top_logprobs"] > 5 else completion("A", top)
    )
    for options in (["A", "C"], ["A", "B"]):
        (scores,) = model.score([GREEDY], [options])
    assert scores.tolist() == [-1, -2] and [body["top_logprobs"] for body in server.bodies] == asked
    assert pool.usage["requests_with_few_logprobs"] == 2


@pytest.mark.parametrize("refuses", [False, True])
def test_without_top_logprobs_the_likeliest_token_has_its_own_probability(serve, refuses):
    def respond(request):
        if refuses and "top_logprobs" in request:
            return refusal("Unknown field top_logprobs")
        token, chance = ("A", 0.1) if request["temperature"] else ("B", 0.9)
        body = completion(token)
        body["choices"][0]["logprobs"] = {"content": [{"token": token, "logprob": math.log(chance)}]}
        return body

    model, _, pool = serve(respond)
    np.testing.assert_allclose(np.exp(model.score([GREEDY], [["A", "B"]])[0]), [0.1, 0.9])
    assert pool.usage["requests_with_few_logprobs"] == 1


def test_half_a_body_is_no_content_filters_refusal_whatever_it_says(serve):
    model, _, _ = serve(lambda _: b'{"choices": [{"message": {"content": "It was flagged', max_retries=0)
    with pytest.raises(InputError, match="no chat completion"):
        model.generate([GREEDY])
