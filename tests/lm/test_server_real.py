"""The server path against llama.cpp, serving a real model on loopback."""

import numpy as np
import pytest
from lm_servers import CONTEXT, MODEL, llama_server
from programs import need

from preflab.errors import InputError, InputWarning
from preflab.lm import ModelPool
from preflab.protocols import Prompt

KEY = "key-for-the-test-server"
FRANCE = {"role": "user", "content": "What is the capital of France?"}


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with llama_server(need("llama-server"), tmp_path_factory.mktemp("llama"), KEY) as url:
        yield url


@pytest.fixture
def spec(url, monkeypatch):
    monkeypatch.setenv("TEST_KEY", KEY)
    return {"name": MODEL, "base_url": url, "api_key_env": "TEST_KEY"}


@pytest.fixture(scope="module")
def tokenizer(url):
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(MODEL)


def test_replies_and_their_token_counts(spec, tokenizer):
    model = ModelPool().open(spec)
    whole, cut = model.generate([Prompt(messages=[FRANCE], max_new_tokens=n) for n in (20, 3)])
    assert "Paris" in whole.text
    assert (cut.text, cut.reply_tokens) == ("The capital of", 3)
    tokens = tokenizer.apply_chat_template([FRANCE], add_generation_prompt=True)["input_ids"]
    assert whole.prompt_tokens == len(tokens)


def test_the_seed_decides_a_sample(spec):
    def sample(*seeds):
        chat = [{"role": "user", "content": "Invent a name."}]
        prompts = [Prompt(messages=chat, max_new_tokens=5, temperature=1.5, seed=seed) for seed in seeds]
        return [reply.text for reply in ModelPool().open(spec).generate(prompts)]

    texts = sample(1, 2, 3)
    assert len(set(texts)) > 1
    assert sample(3) == texts[2:]


def test_leaving_out_top_p_and_seed_changes_no_greedy_reply(spec):
    import openai

    with openai.OpenAI(base_url=spec["base_url"], api_key=KEY) as client:
        settings = {"max_tokens": 6, "temperature": 0, "top_p": 1, "seed": 5}
        whole = client.chat.completions.create(model=MODEL, messages=[FRANCE], **settings)
    for more in ({}, {"thinking": False}):
        (reply,) = ModelPool().open(spec | more).generate([Prompt(messages=[FRANCE], max_new_tokens=6)])
        assert reply.text == whole.choices[0].message.content


def test_scores_are_those_of_transformers(spec, tokenizer):
    import torch
    from transformers import AutoModelForCausalLM

    chat = [{"role": "user", "content": "What is 2 + 2? Answer with one digit."}]
    (scores,) = ModelPool().open(spec).score([Prompt(messages=chat)], [["2", "1", "~"]])
    inputs = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
    with torch.no_grad():
        logits = AutoModelForCausalLM.from_pretrained(MODEL, dtype="float32")(**inputs).logits[0, -1]
    expected = logits.log_softmax(-1)[tokenizer.convert_tokens_to_ids(["2", "1"])]
    np.testing.assert_allclose(scores[:2], expected, atol=0.1)
    assert -np.inf < scores[2] < scores[:2].min()


def test_long_options_are_scored_as_a_menu(spec):
    backend = ModelPool().open(spec).backend
    ((_, answer),) = backend.score([Prompt(messages=[FRANCE])], [["Paris", "a blue whale"]], False)
    assert answer.remarks == ["lettered"]
    # So small a model does not know which letter is right, but it does answer with one.
    assert 0.5 < np.exp(answer.value).sum() <= 1


def test_a_long_prompt_loses_its_oldest_exchange(spec):
    models = ModelPool()
    model = models.open(spec)
    long = {"role": "user", "content": "word " * CONTEXT}
    chats = [[long, {"role": "assistant", "content": "Yes."}, FRANCE], [FRANCE]]
    shortened, short = model.generate([Prompt(messages=chat, max_new_tokens=2) for chat in chats])
    assert shortened == short
    assert models.usage["shortened_prompts"] == 1
    with pytest.raises(InputError, match="too long even without"):
        model.generate([Prompt(messages=[long])])


def test_a_wrong_or_absent_key(spec, monkeypatch):
    monkeypatch.setenv("TEST_KEY", "another-key")
    with pytest.raises(InputError, match="refused the key in TEST_KEY"):
        ModelPool().open(spec).generate([Prompt(messages=[FRANCE])])
    with pytest.raises(InputError, match=r"needs a key.*api_key_env"):
        ModelPool().open(spec | {"api_key_env": None}).generate([Prompt(messages=[FRANCE])])


def test_a_name_that_the_server_ignores_gets_a_warning(spec):
    with pytest.warns(InputWarning, match=f"lists only '{MODEL}'"):
        ModelPool().open(spec | {"name": "other"}).generate([Prompt(messages=[FRANCE], max_new_tokens=1)])
