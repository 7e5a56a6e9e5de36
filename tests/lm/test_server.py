"""The server path against a mock: limits, time-outs, refusals and malformed replies."""

import asyncio
import json
import math
import socket
import threading
import traceback
from contextlib import ExitStack

import numpy as np
import pytest
from lm_servers import completion, mock_server, refusal

from preflab.errors import InputError, InputWarning
from preflab.lm import ModelPool
from preflab.protocols import Prompt

KEY = "sk-test-0123456789abcdefghij"
PATIENCE = 60  # seconds, after which a broken test stops waiting


def prompt(*texts, system=None, **settings):
    messages = [{"role": ("user", "assistant")[i % 2], "content": text} for i, text in enumerate(texts)]
    return Prompt(messages=[{"role": "system", "content": system}] * bool(system) + messages, **settings)


def last(request):
    return request["messages"][-1]["content"]


def score(model, options):
    ((_, answer),) = model.backend.score([prompt("Which?")], [options], False)
    return answer


@pytest.fixture
def serve(tmp_path, monkeypatch):
    monkeypatch.setenv("TEST_KEY", KEY)
    with ExitStack() as stack:

        def start(respond, models=None, **settings):
            server = stack.enter_context(mock_server(respond, models))
            spec = {"name": "small", "base_url": server.url, "api_key_env": "TEST_KEY"} | settings
            return ModelPool(tmp_path).open(spec), server

        yield start


def test_settings_are_sent_and_usage_is_read(serve):
    reply = completion("Hi")
    reply["choices"][0]["finish_reason"] = "length"
    model, server = serve(lambda _: reply)
    ((_, answer),) = model.backend.generate(
        [prompt("x", max_new_tokens=7, temperature=0.5, top_p=0.9, seed=3)]
    )
    sent = {"model": "small", "max_tokens": 7, "temperature": 0.5, "top_p": 0.9, "seed": 3}
    assert server.bodies == [sent | {"messages": [{"role": "user", "content": "x"}]}]
    assert (answer.value, answer.prompt_tokens, answer.reply_tokens) == ("Hi", 10, 1)
    assert answer.remarks == ["unfinished"]


def test_absent_usage_gets_a_warning(serve):
    model, _ = serve(lambda _: completion() | {"usage": None})
    with pytest.warns(InputWarning, match="token_budget"):
        assert model.generate([prompt("x")])[0].text == "ok"


def test_concurrency_reaches_its_bound_even_inside_an_event_loop(serve):
    together = threading.Barrier(3, timeout=PATIENCE)

    def respond(request):
        together.wait()
        return completion(last(request))

    model, _ = serve(respond, max_concurrency=3)

    async def cell():  # as in a Jupyter kernel
        return model.generate([prompt(text) for text in "abcdefghi"])

    assert [reply.text for reply in asyncio.run(cell())] == list("abcdefghi")


def test_a_failure_starts_no_more_requests_and_nothing_is_paid_twice(serve):
    replies = iter([completion(), refusal("no"), completion(), completion()])
    model, server = serve(lambda _: next(replies), max_concurrency=1)
    prompts = [prompt(text) for text in "abc"]
    with pytest.raises(InputError, match="HTTP 400: 'no'"):
        model.generate(prompts)
    model.generate(prompts)
    assert [last(body) for body in server.bodies] == list("abbc")


def test_a_rate_limit_is_retried_as_often_as_allowed(serve):
    replies = iter([refusal("slow down", 429)] * 5 + [completion()])
    model, server = serve(lambda _: next(replies), max_retries=2)
    with pytest.raises(InputError, match=r"slow down.*max_concurrency"):
        model.generate([prompt("x")])
    assert len(server.bodies) == 3
    assert model.generate([prompt("x")])[0].text == "ok"


def test_a_time_out(serve):
    over = threading.Event()
    model, _ = serve(lambda _: over.wait(PATIENCE), timeout=0.2, max_retries=0)
    with pytest.raises(InputError, match=r"timed out.*timeout"):
        model.generate([prompt("x")])
    over.set()


def test_a_dead_server_is_not_retried_at_length():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        spec = {"name": "small", "base_url": f"http://127.0.0.1:{deaf.getsockname()[1]}", "max_retries": 20}
        with pytest.raises(InputError, match=r"cannot be reached.*base_url") as caught:
            ModelPool().open(spec).generate([prompt("x")])
    assert any(entry.name == "greet" for entry in caught.traceback)


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (b"<html>Welcome</html>", "no chat completion.*Welcome"),
        (b"\xff\xfe", "no chat completion"),
        ([], "no chat completion"),
        ({"choices": []}, "no chat completion"),
        ({"choices": [{"message": {"content": 3}}]}, "no chat completion"),
        (refusal("no such model", 404), "does not serve 'small'.*Did you mean 'smaller'"),
        (refusal("out of memory " * 999, 500), "HTTP 500.*out of memory"),
    ],
)
def test_a_bad_reply_is_a_short_error(serve, reply, message):
    model, _ = serve(lambda _: reply, models=["smaller", "big"], max_retries=0)
    with pytest.raises(InputError, match=message) as caught:
        model.generate([prompt("x")])
    assert len(str(caught.value)) < 400


@pytest.mark.parametrize(
    "reply",
    [
        *(refusal(f"Bad key {KEY}", status) for status in (400, 401, 403, 404, 429, 500)),
        refusal(f"context length, {KEY}"),
        refusal(f"logprobs, {KEY}"),
        KEY.encode(),
        {"choices": KEY},
        {"error": {"message": KEY}},
    ],
)
def test_an_echoed_key_reaches_no_traceback(serve, reply):
    model, _ = serve(lambda _: reply, max_retries=0)
    with pytest.raises(InputError) as caught:
        model.score([prompt("x")], [["A", "B"]])
    error = caught.value
    while error:  # suppressed links too
        assert KEY not in "".join(traceback.format_exception(error))
        error = error.__cause__ or error.__context__


def test_the_key_is_sent_and_reaches_no_file(serve, tmp_path):
    model, server = serve(lambda _: completion(f"Your key is {KEY}"))
    model.generate([prompt("x")])
    assert server.headers[-1]["Authorization"] == f"Bearer {KEY}"
    (stored,) = [path.read_text() for path in tmp_path.iterdir()]
    assert "Your key is [key]" in stored
    assert KEY not in stored + json.dumps(model.backend.identity())


@pytest.mark.parametrize("api_key_env", [None, "TEST_KEY"])
def test_what_is_meant_for_openai_goes_to_no_other_host(serve, monkeypatch, api_key_env):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: private\nAuthorization: private")
    model, server = serve(lambda _: completion(), api_key_env=api_key_env)
    model.generate([prompt("x")])
    assert [headers["Authorization"] for headers in server.headers] == [
        f"Bearer {KEY if api_key_env else 'no-key'}"
    ] * 2
    assert not any("private" in str(headers) for headers in server.headers)


@pytest.mark.parametrize(
    ("value", "message"), [("", "not set"), ("sk-a\nb", "no key has"), ("sk-é", "no key")]
)
def test_an_unusable_key_is_refused_on_opening(serve, monkeypatch, value, message):
    monkeypatch.setenv("TEST_KEY", value)
    with pytest.raises(InputError, match=f"TEST_KEY.*{message}"):
        serve(None)


def test_what_a_server_cannot_do_is_refused_before_any_request(serve):
    with pytest.raises(InputError, match="max_prompt_tokens is for a local model"):
        serve(None, max_prompt_tokens=100)
    model, server = serve(None)
    with pytest.raises(InputError, match='score="log_likelihood"'):
        model.mean_logits([prompt("x")], [["A"]])
    with pytest.raises(InputError, match="at most 52 options, not 53"):
        model.score([prompt("x")], [[f"go {i}" for i in range(53)]])
    assert not server.headers


@pytest.mark.parametrize(
    "wording",
    [
        "This model's maximum context length is 8192 tokens. However, your messages resulted in 9000 tokens.",
        "Your input exceeds the context window of this model.",
        "'max_tokens' or 'max_completion_tokens' is too large: 256. This model's maximum context length is 9",
        "The decoder prompt (length 5000) is longer than the maximum model length of 4096.",
    ],
)
def test_old_exchanges_go_until_the_prompt_fits(serve, wording):
    model, server = serve(lambda request: refusal(wording) if len(request["messages"]) > 4 else completion())
    ((_, answer),) = model.backend.generate([prompt(*"aAbBcCd", system="s")])
    assert [message["content"] for message in server.bodies[-1]["messages"]] == list("scCd")
    assert answer.remarks == ["dropped"]


@pytest.mark.parametrize(
    "wording",
    [
        "System role not supported",
        "Conversation roles must alternate user/assistant/user/assistant/...",
        "Unsupported value: 'messages[0].role' does not support 'system' with this model.",
    ],
)
def test_a_refused_system_message_is_folded_from_then_on(serve, wording):
    def respond(request):
        if request["messages"][0]["role"] == "system":
            return refusal(wording)
        return refusal("context length") if len(request["messages"]) > 1 else completion(last(request))

    model, server = serve(respond, max_concurrency=1)
    prompts = [prompt("a", system="s"), prompt("old", "OLD", "b", system="s"), prompt("c")]
    assert [(answer.value, answer.remarks) for _, answer in model.backend.generate(prompts)] == [
        ("s\n\na", ["folded"]),
        ("s\n\nb", ["dropped", "folded"]),
        ("c", []),
    ]
    assert sum(body["messages"][0]["role"] == "system" for body in server.bodies) == 1


def test_a_refusal_that_folding_does_not_cure_ends(serve):
    model, server = serve(lambda _: refusal("Conversation roles must alternate"))
    with pytest.raises(InputError, match="must alternate"):
        model.generate([prompt("x", system="s")])
    assert len(server.bodies) == 2


def test_max_tokens_gives_way_to_its_successor(serve):
    no = refusal("'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.")
    model, server = serve(lambda request: no if "max_tokens" in request else completion(), max_concurrency=1)
    model.generate([prompt("a"), prompt("b")])
    assert [body.get("max_completion_tokens") for body in server.bodies] == [None, 256, 256]


def test_variants_of_a_token_are_merged_and_unlisted_options_get_a_floor(serve):
    top = {"A": math.log(0.4), " A": math.log(0.2), "B\n": math.log(0.3), "The": math.log(0.02)}
    model, server = serve(lambda _: completion("A", top | {"C": -math.inf, "D": None}))
    answer = score(model, ["A", " B", "C", "D"])
    np.testing.assert_allclose(np.exp(answer.value), [0.6, 0.3, 0.01, 0.01])
    assert (answer.remarks, last(server.bodies[0]), server.bodies[0]["max_tokens"]) == ([], "Which?", 1)


def test_long_options_are_lettered(serve):
    model, server = serve(lambda _: completion("B", {"A": -2.0, "B": -0.5}))
    answer = score(model, ["go north", "eat", "go north"])
    assert (answer.value, answer.remarks) == ([-2.0, -0.5, -2.0], ["lettered"])
    assert "\nA. go north\nB. eat\nWrite" in last(server.bodies[0])


@pytest.mark.parametrize("text", ["The", "", None])
def test_no_option_among_the_first_tokens(serve, text):
    reply = completion("The", {"The": -0.1})
    reply["choices"][0]["message"]["content"] = text  # a token need not be text
    answer = score(serve(lambda _: reply)[0], ["A", "B"])
    assert (answer.value, answer.remarks) == ([math.log(0.5)] * 2, ["unscored"])


@pytest.mark.parametrize("reply", [completion("B"), completion("B", {}), refusal("No logprobs here", 403)])
def test_replies_are_parsed_only_if_allowed(serve, reply):
    def respond(request):
        return reply if request.get("logprobs") else completion("B.")

    with pytest.raises(InputError, match="allow_parsed_scores"):
        score(serve(respond)[0], ["A", "B"])
    model, server = serve(respond, allow_parsed_scores=True)
    for _ in range(2):
        answer = score(model, ["A", "B"])
        assert (answer.value, answer.remarks) == ([-20.0, 0.0], ["parsed"])
    assert [body.get("logprobs") for body in server.bodies] == [True, None, None]


def test_an_unreadable_reply_is_retried_then_counted(serve):
    model, server = serve(lambda _: completion("Hard to say."), allow_parsed_scores=True)
    answer = score(model, ["A", "B"])
    assert (answer.value, answer.remarks) == ([math.log(0.5)] * 2, ["parsed", "unscored"])
    assert [body.get("seed") for body in server.bodies[1:]] == [None, 1, 2]
    assert answer.prompt_tokens == 40
