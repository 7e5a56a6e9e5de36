"""The cache, the counts and the budget, and reading a model parameter."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from preflab.errors import InputError
from preflab.lm import BudgetSpent, ModelPool
from preflab.lm.answer_cache import AnswerFiles
from preflab.lm.backend import Answer, without_oldest
from preflab.lm.spec import ModelSpec
from preflab.protocols import Prompt

PROMPTS = [
    Prompt(messages=[{"role": "user", "content": f"Say {n}."}], max_new_tokens=3, temperature=1)
    for n in range(6)
]


def spy(model):
    """A list that gains each prompt that reaches the model itself."""
    asked, generate = [], model.backend.generate
    model.backend.generate = lambda prompts: asked.extend(prompts) or generate(prompts)
    return asked


def test_a_spent_budget_stops_the_run_and_resuming_pays_nothing_twice(tiny_model, tmp_path):
    spec = {"name": tiny_model(), "batch_size": 2}
    unbroken = ModelPool()
    expected = unbroken.open(spec).generate(PROMPTS)
    with pytest.raises(BudgetSpent, match="larger token_budget"):
        ModelPool(tmp_path, token_budget=10).open(spec).generate(PROMPTS)
    resumed = ModelPool(tmp_path, token_budget=10_000)
    asked = spy(model := resumed.open(spec))
    assert [reply.text for reply in model.generate(PROMPTS + PROMPTS)] == [x.text for x in expected] * 2
    assert len(asked) == 4
    assert resumed.usage == unbroken.usage
    assert resumed.usage["prompt_tokens"] == sum(reply.prompt_tokens for reply in expected)


def test_the_cache_is_keyed_by_all_that_affects_a_reply(tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model(), tmp_path / "model")

    def is_asked(prompt=PROMPTS[0], precision="fp32", **spec):
        pool = ModelPool(cache_dir=tmp_path / "cache", precision=precision)
        asked = spy(model := pool.open({"name": folder} | spec))
        model.generate([prompt])
        return bool(asked)

    assert is_asked() and not is_asked() and not is_asked(batch_size=1)
    for change in [{"seed": 1}, {"temperature": 0.5}, {"top_p": 0.5}, {"max_new_tokens": 2}]:
        assert is_asked(replace(PROMPTS[0], **change))
    assert is_asked(PROMPTS[1]) and is_asked(precision="bf16") and is_asked(max_prompt_tokens=16)
    shutil.copy(Path(tiny_model(seed=1)) / "model.safetensors", tmp_path / "new")
    (tmp_path / "new").replace(folder / "model.safetensors")
    assert is_asked()


@given(st.lists(st.text() | st.lists(st.floats(-1e9, 0)), min_size=1, max_size=5), st.integers(0, 400))
def test_a_cut_off_cache_keeps_its_whole_lines(values, size):
    with tempfile.TemporaryDirectory() as name:
        files = AnswerFiles(Path(name))
        for index, value in enumerate(values):
            files.add(str(index), Answer(value), paid=True)
        (path,) = Path(name).iterdir()
        path.write_bytes(kept := path.read_bytes()[:size])
        found = [answer.value for answer, _ in AnswerFiles(Path(name)).entries.values()]
    assert found == values[: len(found)] and len(found) >= kept.count(b"\n")


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"name": "m", "baseurl": "x"}, "Did you mean 'base_url'"),
        ({"base_url": "http://localhost:1"}, "name cannot be used"),
        ({"name": "m", "base_url": "localhost:8000"}, "must look like"),
        ({"name": "m", "base_url": "http://me:sk-secret@localhost"}, "no password"),
        ({"name": "m", "api_key_env": "sk-secret"}, "api_key_env cannot be used"),
        ({"name": "m", "base_url": "http://localhost:1", "load_in_8bit": True}, "not for a server"),
        ({"name": "m", "max_concurrency": 2}, "give base_url"),
        ({"name": "m", "load_in_8bit": True, "load_in_4bit": True}, "exclude each other"),
    ],
)
def test_a_faulty_model_parameter_is_refused(spec, message):
    with pytest.raises(InputError, match=message) as caught:
        ModelSpec.read(spec)
    assert "sk-secret" not in str(caught.value)


def test_dropping_keeps_the_system_message_and_the_question():
    chat = [{"role": role, "content": ""} for role in ("system", "assistant", "user", "assistant", "user")]
    assert without_oldest(chat) == [chat[0], *chat[2:]]
    assert without_oldest([chat[0], *chat[2:]]) == [chat[0], chat[4]]
    assert without_oldest([chat[0], chat[4]]) is None
