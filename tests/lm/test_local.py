"""Local models against plain transformers, one item at a time."""

import json
import logging
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers as hf

from preflab.errors import InputError
from preflab.lm import ModelPool
from preflab.lm.local import _choose, _noise
from preflab.lm.token_sampler import sample_tokens
from preflab.protocols import LanguageModel, Prompt

RULES = "You play a long game of cards, by rules that take quite a few words to explain to anyone who asks."
QUESTIONS = ["Hello", "What is the capital of France, and why is it there?", "Count to three.", "Hello"]
OPTIONS = ["north", "north east", "zap the wand of death north", "zap the wand of death south", "A"]


def chat(question, **options):
    messages = [{"role": "system", "content": RULES}, {"role": "user", "content": question}]
    return Prompt(messages=messages, **{"max_new_tokens": 6} | options)


def open_model(spec, **options):
    return ModelPool(device="cpu", precision="fp32").open(spec, **options)


def plain_scores(model, prompt, options):
    """Log-likelihoods and mean logits, with a pass of its own for each option."""
    network, encoder = model.backend.weights.network, model.backend.encoder
    encoded = encoder.encode(prompt.messages, 0)
    scores = []
    for option in encoder.encode_options(encoded, options):
        with torch.no_grad():
            if encoder.is_seq2seq:
                logits = network(torch.tensor([encoded.tokens]), labels=torch.tensor([option])).logits[0]
            else:
                logits = network(torch.tensor([encoded.tokens + option[:-1]])).logits[0, -len(option) :]
        steps = range(len(option))
        scores.append((logits.log_softmax(-1)[steps, option].sum(), logits[steps, option].mean()))
    return np.array(scores).T


@pytest.fixture(scope="module")
def folder_of(tiny_model, tmp_path_factory):
    """Also models with a sliding window, with some recurrent layers, and with no attention at all."""

    def make(kind):
        if kind in ("llama", "gpt2", "t5"):
            return tiny_model(kind)
        folder = shutil.copytree(tiny_model(), tmp_path_factory.mktemp(kind) / "model")
        sizes = {"vocab_size": 49152, "hidden_size": 16, "num_hidden_layers": 2, "initializer_range": 0.3}
        heads = {"num_attention_heads": 2, "num_key_value_heads": 1, "intermediate_size": 32}
        config = {
            "sliding": lambda: hf.MistralConfig(sliding_window=20, **sizes, **heads),
            "hybrid": lambda: hf.Lfm2Config(layer_types=["conv", "full_attention"], **sizes, **heads),
            "mamba": lambda: hf.MambaConfig(**sizes),
        }[kind]()
        torch.manual_seed(0)
        hf.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
        return str(folder)

    return make


@pytest.mark.parametrize(
    "kind, at_once",
    [("llama", 1), ("gpt2", 1), *((k, 768) for k in ("llama", "gpt2", "t5", "sliding", "hybrid", "mamba"))],
)
def test_batches_match_plain_transformers(folder_of, kind, at_once, monkeypatch):
    monkeypatch.setattr("preflab.lm.kv_cache.TOKENS_READ_AT_ONCE_ON_CPU", at_once)
    model, prompts = open_model(folder_of(kind)), [chat(question) for question in QUESTIONS]
    assert isinstance(model, LanguageModel)
    menus = [OPTIONS[index:] for index in range(len(prompts))]
    found = zip(model.score(prompts, menus), model.mean_logits(prompts, menus), strict=True)
    for prompt, menu, scores in zip(prompts, menus, found, strict=True):
        np.testing.assert_allclose(scores, plain_scores(model, prompt, menu), atol=2e-3)

    encoder, loader = (
        model.backend.encoder,
        hf.AutoModelForSeq2SeqLM if kind == "t5" else hf.AutoModelForCausalLM,
    )
    network = loader.from_pretrained(model.backend.spec.name)
    prompts = [replace(prompt, max_new_tokens=n) for prompt, n in zip(prompts, [40, 2, 5, 3], strict=True)]
    for prompt, reply in zip(prompts, model.generate(prompts), strict=True):
        tokens = torch.tensor([encoder.encode(prompt.messages, 0).tokens])
        plain = network.generate(tokens, attention_mask=tokens * 0 + 1, max_new_tokens=prompt.max_new_tokens)
        plain = plain[0, 1 if kind == "t5" else tokens.shape[1] :].tolist()
        assert (reply.text, reply.reply_tokens) == (encoder.decode(plain), len(plain))
        assert reply.prompt_tokens == tokens.shape[1]


def test_sampling_follows_the_seed_and_not_the_batch(tiny_model):
    prompts = [chat(q, temperature=1.0, top_p=0.9, seed=seed) for seed, q in enumerate(QUESTIONS)]
    together = [reply.text for reply in open_model(tiny_model()).generate(prompts)]
    assert together == [open_model(tiny_model()).generate([prompt])[0].text for prompt in prompts]
    assert together[0] != together[3]


def test_samples_follow_the_temperature_and_top_p():
    logits, noise = torch.tensor([0.5, 0.3, 0.15, 0.05]).log() * 2, _noise(0, torch.device("cpu"))
    drawn = [int(_choose(logits, chat("", temperature=2.0, top_p=0.7), noise)) for _ in range(3000)]
    np.testing.assert_allclose(np.bincount(drawn, minlength=4) / 3000, [0.625, 0.375, 0, 0], atol=0.03)


@pytest.mark.parametrize("shape", [(4000,), (4000, 4)])
def test_both_kinds_of_noise_follow_top_k_and_the_rows(shape):
    logits, rows = torch.tensor([[0.1, 0.2, 0.6, 0.1], [0.1, 0.1, 0.4, 0.4]]).log(), torch.arange(4000) % 2
    noise = torch.rand(shape, generator=torch.Generator().manual_seed(0))
    drawn = sample_tokens(logits, noise if len(shape) == 1 else -noise.log(), 1.0, 1.0, 2, rows)
    shares = [np.bincount(drawn[row::2], minlength=4) / 2000 for row in (0, 1)]
    np.testing.assert_allclose(shares, [[0, 0.25, 0.75, 0], [0, 0, 0.5, 0.5]], atol=0.03)


def test_an_option_that_would_merge_with_the_prompt_keeps_its_tokens(tiny_model):
    encoder = open_model(tiny_model()).backend.encoder
    prompt = replace(encoder.encode(chat("").messages, 0), text="Ans")
    assert len(encoder.encode_alone(["Answer"])[0]) <= len(encoder.encode_alone(["Ans"])[0])
    assert encoder.encode_options(prompt, ["wer", " no"]) == encoder.encode_alone(["wer", " no"])


def test_long_prompts_lose_old_exchanges_first_and_are_counted(tiny_model):
    pool = ModelPool(device="cpu")
    model = pool.open({"name": tiny_model(), "max_prompt_tokens": 75})
    system, question = chat("Now?").messages
    examples = [{"role": role, "content": f"{role} {n}"} for n in range(5) for role in ("user", "assistant")]
    text = model.backend.encoder.encode([system, *examples, question], 6).text
    assert all(part in text for part in (RULES, "user 4", "assistant 4", "Now?")) and "user 0" not in text
    prompts = [
        Prompt(messages=[system, *examples, question], max_new_tokens=1),
        chat("long " * 200),
        chat(""),
    ]
    assert max(reply.prompt_tokens for reply in model.generate(prompts)) == 75
    assert pool.usage["shortened_prompts"] == 2
    with pytest.raises(InputError, match="Lower max_new_tokens"):
        model.generate([chat("", max_new_tokens=5000)])


@pytest.mark.parametrize("on_system", ["{{ raise_exception('System role not supported') }}", ""])
def test_a_model_without_a_system_role_gets_it_in_the_first_turn(tiny_model, tmp_path, on_system):
    folder = shutil.copytree(tiny_model(), tmp_path / "model")
    template = (
        "{% for m in messages %}{% if m.role == 'system' %}X{% else %}{{ m.content }}{% endif %}{% endfor %}"
    )
    (folder / "chat_template.jinja").write_text(template.replace("X", on_system))
    encoded = open_model(folder).backend.encoder.encode(chat("Hi").messages, 0)
    assert (encoded.text, encoded.remarks) == (f"{RULES}\n\nHi", ("folded",))


def test_adapters_swap_on_one_copy_of_the_model(tiny_model, tmp_path):
    from peft import LoraConfig, get_peft_model

    prompt, base, expected = chat("Hello"), open_model(tiny_model()), {}
    expected[tiny_model()] = plain_scores(base, prompt, OPTIONS)[0]
    for seed in (1, 2):
        torch.manual_seed(seed)
        config = LoraConfig(target_modules="all-linear", init_lora_weights=False)
        tuned = get_peft_model(hf.AutoModelForCausalLM.from_pretrained(tiny_model()), config)
        tuned.save_pretrained(tmp_path / str(seed))
        merged = shutil.copytree(tiny_model(), tmp_path / f"merged{seed}")
        tuned.merge_and_unload().save_pretrained(merged)
        expected[str(tmp_path / str(seed))] = plain_scores(open_model(merged), prompt, OPTIONS)[0]
    assert len({round(float(scores[0]), 2) for scores in expected.values()}) == 3
    for name in [*expected, *expected]:
        model = open_model(name)
        assert model.backend.weights is base.backend.weights
        np.testing.assert_allclose(model.score([prompt], [OPTIONS])[0], expected[name], atol=2e-3)


@pytest.mark.parametrize("bits", [8, 4])
def test_quantized_models_run_quietly_on_a_cpu(tiny_model, tmp_path, bits, caplog):
    folder = shutil.copytree(tiny_model(), tmp_path / "model")
    config = hf.AutoConfig.from_pretrained(
        folder, hidden_size=64, intermediate_size=64, head_dim=32, initializer_range=0.05
    )
    hf.LlamaForCausalLM(config).save_pretrained(folder)
    model = open_model(folder, **{f"load_in_{bits}bit": True})
    assert f"{bits}bit" in str(model.backend.weights.network).lower()
    caplog.clear()
    with caplog.at_level(logging.WARNING):
        scores = model.score([chat("Hello")], [OPTIONS])[0]
    np.testing.assert_allclose(scores, open_model(folder).score([chat("Hello")], [OPTIONS])[0], rtol=0.05)
    assert not caplog.records


def test_a_real_model_knows_the_answer():
    model = ModelPool(device="cpu").open("HuggingFaceTB/SmolLM2-135M-Instruct")
    prompt = Prompt(
        messages=[{"role": "user", "content": "What is the capital of France?"}], max_new_tokens=12
    )
    assert "Paris" in model.generate([prompt])[0].text
    assert (
        model.score([prompt], [[f"The capital of France is {x}" for x in ("Rome", "Paris")]])[0].argmax() == 1
    )


def test_models_that_cannot_be_used_get_a_short_message(tiny_model, tmp_path):
    huge = shutil.copytree(tiny_model(), tmp_path / "huge")
    config = json.loads((huge / "config.json").read_text()) | {
        "hidden_size": 2**18,
        "intermediate_size": 2**20,
    }
    (huge / "config.json").write_text(json.dumps(config))
    damaged = shutil.copytree(tiny_model(), tmp_path / "damaged")
    Path(damaged / "model.safetensors").write_bytes(b"not weights")
    cases = {huge: "GB free. Use load_in_8bit", damaged: "cannot be loaded", tmp_path: "no config.json"}
    for name, message in (cases | {"./nowhere": "does not exist", "no such model": "Check its name"}).items():
        with pytest.raises(InputError, match=message) as caught:
            open_model(name)
        assert "\n" not in str(caught.value)


def test_a_shared_start_and_each_prompt_are_read_once(tiny_model):
    model, n_read = open_model(tiny_model()), []
    embedding = model.backend.weights.network.get_input_embeddings()
    with embedding.register_forward_hook(lambda _, inputs, __: n_read.append(inputs[0].numel())):
        model.score([chat("One"), chat("Two")], [["A", "B", "go north", "go south"]] * 2)
        n_first = sum(n_read)
        model.generate([chat("Three", max_new_tokens=1), chat("Four", max_new_tokens=1)])
    length = len(model.backend.encoder.encode(chat("One").messages, 0).tokens)
    assert n_first < length + 12
    assert sum(n_read) - n_first < length / 2


def test_a_large_vocabularys_unlikely_tokens_stay_unlikely():
    logits, noise = torch.zeros(2**18), _noise(0, torch.device("cpu"))
    logits[7] = 30
    assert {int(_choose(logits, chat("", temperature=1.0), noise)) for _ in range(150)} == {7}


def test_the_head_never_gets_a_slice(tiny_model):
    model, seen = open_model(tiny_model()), []
    head = model.backend.weights.network.get_output_embeddings()
    with head.register_forward_hook(lambda _, given, __: seen.append(given[0].is_contiguous())):
        model.generate([chat("Count to three."), chat("Count to seven.")])
    assert seen and all(seen)
