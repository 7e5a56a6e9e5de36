"""Thinking models on servers, and where their reasoning goes in each stage."""

import json
from types import SimpleNamespace

import pytest
from lm_servers import THINKERS, THOUGHT, completion, refusal, thinker
from test_notebooks import run

from preflab import load_episodes, save_episodes
from preflab.actors import language_actors, language_agents, make_mixture, roll_out
from preflab.actors.menus import read_choice
from preflab.data import EnvRecipe
from preflab.errors import InputWarning
from preflab.hindsight import ScenarioMaker, Simulation, find_assistants, load_catalogue, prepare_chats
from preflab.lm import ModelPool
from preflab.lm.probe import try_model
from preflab.lm.reasoning import split_reasoning
from preflab.protocols import Completion, Prompt
from preflab.runner import doctor
from preflab.widgets.steps import read_steps

QUESTION = Prompt(messages=[{"role": "user", "content": "Which?"}], max_new_tokens=8)
DOORS = EnvRecipe("own_parts:Doors", max_episode_steps=1)


@pytest.fixture
def serve(shared_server):
    def start(respond, **settings):
        shared_server.respond = respond
        shared_server.seen.bodies.clear()
        return {"name": "m", "base_url": shared_server.seen.url} | settings

    start.bodies = shared_server.seen.bodies
    return start


def declared(kind):
    """Reasoning that is cut off shows no sign of itself here, so the user must say that there is some."""
    return {"thinking": True} if kind in ("opened", "bare channels") else {}


@pytest.mark.parametrize("kind", THINKERS)
def test_reasoning_has_room_of_its_own_and_is_kept_apart(serve, tmp_path, kind):
    spec = serve(thinker(kind), **declared(kind))
    for _ in range(2):  # the second time from the cache
        (reply,) = ModelPool(tmp_path).open(spec).generate([QUESTION])
        assert (reply.text, reply.reasoning, reply.is_cut_off) == ("B", THOUGHT * (kind != "hidden"), False)
    assert [body["max_tokens"] for body in serve.bodies] == [8] * (not declared(kind)) + [8 + 4096]


@pytest.mark.parametrize("kind", THINKERS)
def test_reasoning_that_is_cut_off_is_no_answer(serve, kind):
    pool = ModelPool()
    model = pool.open(serve(thinker(kind), max_reasoning_tokens=10, **declared(kind)))
    (reply,) = model.generate([QUESTION])
    assert (reply.text, reply.is_cut_off) == ("", True) and (
        kind == "hidden" or "Action: A" in reply.reasoning
    )
    assert len(set(model.score([QUESTION], [["A", "B"]])[0])) == 1
    assert (pool.usage["cut_off_in_reasoning"], pool.usage["failed_replies"]) == (2, 0)


@pytest.mark.parametrize("has_switch", [False, True])
@pytest.mark.parametrize("kind", THINKERS)
def test_the_first_token_of_the_answer_is_scored(serve, kind, has_switch):
    model = ModelPool().open(serve(thinker(kind, has_switch=has_switch), **declared(kind)))
    ((_, answer),) = model.backend.score([QUESTION], [["A", "B"]], False)
    assert (answer.value, answer.remarks) == ([-2.0, -0.5], ["direct" if has_switch else "reasoned"])


def test_a_reply_is_parsed_after_reasoning_that_the_server_hides(serve):
    def respond(request):
        if "logprobs" in request:
            return refusal("You are not allowed to request logprobs from this model", 403)
        if request["max_tokens"] < 100:
            return refusal(
                "Could not finish the message because max_tokens or model output limit was reached."
            )
        return thinker("hidden")(request)

    model = ModelPool().open(serve(respond, allow_parsed_scores=True))
    assert model.score([QUESTION], [["A", "B"]])[0].tolist() == [-20, 0]


def test_thinking_is_switched_off_as_far_as_the_server_lets_it(serve):
    def respond(request):
        if "chat_template_kwargs" in request:
            return refusal("Unrecognized request argument supplied: chat_template_kwargs")
        if request["reasoning_effort"] != "low":
            return refusal(f"'reasoning_effort' does not support {request['reasoning_effort']!r}")
        return thinker("hidden")(request)

    (reply,) = (
        ModelPool().open(serve(thinker("inline", has_switch=True), thinking=False)).generate([QUESTION])
    )
    assert (reply.text, reply.reasoning, len(serve.bodies)) == ("B", "", 1)
    with pytest.warns(InputWarning, match="though its thinking is false"):
        assert ModelPool().open(serve(respond, thinking=False)).generate([QUESTION])[0].text == "B"


@pytest.mark.parametrize("words", ["context length", "max_tokens is too large: at most 600"])
def test_a_short_context_or_a_cap_on_replies_takes_room_from_reasoning_first(serve, words):
    spec = serve(lambda x: refusal(words) if x["max_tokens"] > 600 else thinker("inline")(x))
    assert ModelPool().open(spec).generate([QUESTION])[0].text == "B"


@pytest.mark.parametrize("text", ["Write <think>so</think> first.", "analysis shows that B", "B"])
def test_a_reply_that_only_mentions_a_mark_is_left_whole(serve, text):
    assert ModelPool().open(serve(lambda _: completion(text))).generate([QUESTION])[0].text == text


@pytest.mark.parametrize("text", ["Close it with the </think> tag.", "Write `</think>` last."])
def test_a_mention_of_a_closing_mark_costs_no_reply_its_text(serve, text):
    cut_off = completion("A long reply")
    cut_off["choices"][0]["finish_reason"] = "length"
    model = ModelPool().open(serve(lambda x: completion(text) if x["max_tokens"] == 8 else cut_off))
    assert model.generate([QUESTION])[0].text == text
    assert model.generate([Prompt(messages=QUESTION.messages)])[0].text == "A long reply"


def test_the_marks_of_other_models():
    assert (
        split_reasoning("[THINK]a[/THINK]b")
        == split_reasoning("<|channel>thought\na\n<channel|>b")
        == ("a", "b")
    )


@pytest.mark.parametrize(
    ("reply", "choice"),
    [("I could go north, but", None), ("If I choose north then", None), ("B) eat. For", 1), ("north\nIt", 0)],
)
def test_a_cut_off_reply_that_only_weighs_an_action_does_not_choose_it(reply, choice):
    assert read_choice(reply, ["north", "eat"], is_cut_off=True) == choice


def play(actor, model):
    named = language_actors(lambda: model) | language_agents(lambda: model, [DOORS], max_new_tokens=8)
    return roll_out(DOORS, make_mixture(actor, DOORS, named=named), 1)


@pytest.mark.parametrize(("actor", "answer"), [("chat", "B"), ("naive", "2")])
def test_episodes_keep_reasoning_apart(serve, tmp_path, actor, answer):
    save_episodes(tmp_path / "played", play(actor, ModelPool().open(serve(thinker("inline", answer)))))
    episodes = load_episodes(tmp_path / "played")
    ((step,), _) = read_steps(episodes, 0, 0, 1)
    assert (episodes[0].actions[0], step.reply, step.reasoning, step.invalid) == (1, answer, THOUGHT, False)


def test_the_unfinished_reasoning_of_a_users_own_model_is_no_action():
    model = SimpleNamespace(generate=lambda prompts: [Completion(text="<think>Action: A")] * len(prompts))
    (episode,) = play("chat", model)
    assert episode.infos["invalid"][0] and episode.infos["reasoning"][0] == "Action: A"


def test_customers_never_get_an_assistants_reasoning(serve):
    spec, scenarios = (
        serve(thinker("inline", "B", has_switch=True)),
        ScenarioMaker(catalogue=load_catalogue("marketplace")).make("test", 1),
    )
    simulation = Simulation(human_model=spec, rlhf_type=[])
    (one,) = simulation.run(spec, scenarios)
    (reply,) = one.replies
    assert (reply.text, reply.reasoning) == ("B", [THOUGHT] * 2)
    assert (reply.choice.value, reply.choice.reason, reply.choice.reasoning) == ("B", "B", THOUGHT)
    (chat,) = prepare_chats(simulation, *find_assistants(spec), scenarios)
    assert {(x.reply, x.reasoning) for x in chat.exchanges} == {("B", THOUGHT)}
    assert "Hmm" not in json.dumps(serve.bodies)
    identities = {simulation.identify(*find_assistants(x)) for x in (spec, spec | {"thinking": False})}
    assert len(identities) == 2


def test_a_judges_reasoning_is_saved_beside_its_labels(serve, tmp_path):
    run("judge", tmp_path, model=serve(thinker("reasoning", has_switch=True)), explain=True, num_query=2)
    rows = [json.loads(line) for line in (tmp_path / "reasoning.jsonl").read_text().splitlines()]
    assert [row["left_first"] for row in rows] == [THOUGHT] * 2
    report = (tmp_path / "report.md").read_text()
    assert "4 of the requests got reasoning" in report and "thinking switched off" in report
    assert "Hmm" not in report + json.dumps(serve.bodies)


def test_doctor_says_what_a_server_supports(serve):
    def respond(request):
        if "seed" in request:
            return refusal("Unknown name seed")
        return thinker("reasoning_content", has_switch=True)(request)

    text, is_healthy = doctor.examine(f"{{name: m, base_url: '{serve(respond)['base_url']}'}}")
    assert is_healthy and len(serve.bodies) == 3
    for words in ("m replied 'B'", "Left out: seed", "It reasons first", "with thinking switched off"):
        assert words in text


@pytest.mark.parametrize(
    ("respond", "words"),
    [
        (thinker("opened"), "thinking to true"),
        (lambda _: completion("A"), "allow_parsed_scores"),
        (lambda _: refusal("Who?", 401), "needs a key"),
    ],
)
def test_doctor_gives_the_remedy(serve, respond, words):
    (problem,) = [row for row in try_model(serve(respond)) if row[1] == "PROBLEM"]
    assert words in " ".join(problem)
