"""Tiny local models with the real chat templates that TRL ships."""

from datetime import datetime
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import pytest
import tokenizers
import torch
import transformers as hf
from small_tuning import tune

from preflab.data import Message
from preflab.data.text.chats import Chat, Chats
from preflab.lm import ModelPool
from preflab.lm.backend import said
from preflab.lm.probe import try_model
from preflab.lm.training_tokens import TrainingEncoder
from preflab.protocols import Prompt

TEMPLATES = Path(find_spec("trl").origin).with_name("chat_templates")
SPECIAL = "<|im_end|> <|im_start|> <|start|> <|end|> <|message|> <|channel|> <|return|> <|eot_id|>".split()  # noqa: SIM905
FINAL = "<|channel|>final<|message|>"
# What each model writes before and after its reasoning, and how a prompt for its answer ends.
THINKERS = {
    "qwen3": ("<think>\n", "\n</think>\n\n", "assistant\n<think>\n\n</think>\n\n"),
    "qwen3_thinking_2507": ("", "\n</think>\n\n", "assistant\n<think>\n\n</think>\n\n"),
    "deepseek_r1_distill": ("", "\n</think>\n\n", "<think>\n\n</think>\n\n"),
    "gptoss": ("<|channel|>analysis<|message|>", f"<|end|><|start|>assistant{FINAL}", f"assistant{FINAL}"),
}
QUESTION = Prompt(messages=said(user="Which?"), max_new_tokens=4)


@pytest.fixture(scope="module")
def folder_of(tmp_path_factory):
    @cache
    def make(template):
        byte_level = tokenizers.pre_tokenizers.ByteLevel
        vocabulary = {x: index for index, x in enumerate(sorted(byte_level.alphabet()))}
        core = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, []))
        core.pre_tokenizer, core.decoder = byte_level(add_prefix_space=False), tokenizers.decoders.ByteLevel()
        core.add_special_tokens(SPECIAL)
        core.add_tokens(["<think>", "</think>"])
        end = "<|return|>" if template == "gptoss" else "<|im_end|>"
        tokenizer = hf.PreTrainedTokenizerFast(tokenizer_object=core, eos_token=end, bos_token="<|start|>")
        tokenizer.chat_template = (TEMPLATES / f"{template}.jinja").read_text()
        sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
        config = hf.LlamaConfig(vocab_size=len(tokenizer), eos_token_id=tokenizer.eos_token_id, **sizes)
        torch.manual_seed(0)
        hf.LlamaForCausalLM(config).save_pretrained(folder := tmp_path_factory.mktemp(template))
        tokenizer.save_pretrained(folder)
        return str(folder)

    return make


@pytest.fixture
def open_model(folder_of, monkeypatch):
    """The network runs, but its tokens are those of `writes`. What it was prompted with is in `read`."""

    def start(template, writes="B", **options):
        model = ModelPool(device="cpu", precision="fp32").open({"name": folder_of(template)} | options)
        tokenizer, reader = model.backend.encoder.tokenizer, model.backend._reader
        script, read, model.read = (
            iter(tokenizer(writes, add_special_tokens=False).input_ids),
            reader.read,
            [],
        )
        end = tokenizer.eos_token_id
        monkeypatch.setattr("preflab.lm.local._choose", lambda *_: torch.tensor(next(script, end)))
        reader.read = lambda rows: model.read.extend(map(tokenizer.decode, rows)) or read(rows)
        return model

    return start


def trained_on(model, *replies):
    weights = model.backend.weights
    encoder = TrainingEncoder(weights.tokenizer, weights.network.config, 2048)
    tokens = encoder.encode(Chat((Message("user", "Which?"),), replies))
    return [weights.tokenizer.decode(x) for x in (tokens.prompt, *tokens.replies)]


@pytest.mark.parametrize("template", THINKERS)
def test_reasoning_has_its_own_allowance_and_is_kept_apart(open_model, template):
    opening, closing, _ = THINKERS[template]

    def reply(answer, **options):
        model = open_model(template, f"{opening}Action: A? It may be so.{closing}{answer}", **options)
        (one,) = model.generate([QUESTION])
        return one.reasoning, one.text, one.is_cut_off

    assert reply("B") == ("Action: A? It may be so.", "B", False)
    assert reply("BCDEFGH") == ("Action: A? It may be so.", "BCDE", True)
    reasoning, *rest = reply("B", max_reasoning_tokens=16)
    assert reasoning.startswith("Action: A") and rest == ["", True]


@pytest.mark.parametrize(("reply", "thinking"), [("B", False), ("<think>A?</think>B", None)])
def test_a_tuned_model_replies_as_it_was_trained(folder_of, open_model, tmp_path, reply, thinking):
    template, chats = next(iter(THINKERS)), Chats([Chat((Message("user", "Which?"),), (reply,))])
    tune(tmp_path, folder_of(template), chats, algorithm="sft", n_updates=1, heldout_share=0)
    tuned = open_model(template, name=str(tmp_path / "model"))
    tuned.generate([QUESTION])
    assert (tuned.backend.spec.thinking, tuned.read) == (thinking, trained_on(tuned, reply)[:1])


def test_marks_that_only_the_template_knows(open_model):
    writes = " to=self<|message|>A?<|end|><|start|>assistant to=user<|message|>B"
    (reply,) = open_model("muse_glimmer", writes).generate([QUESTION])
    assert reply.text == "B" and "A?" in reply.reasoning


@pytest.mark.parametrize("template", THINKERS)
def test_training_scoring_and_replies_without_thinking_have_one_prompt(open_model, template):
    model, direct = open_model(template), open_model(template, thinking=False)
    model.score([QUESTION], [["A", "B"]])
    (reply,) = direct.generate([QUESTION])
    prompt, trained = trained_on(model, "B")
    assert model.read == direct.read == [prompt] and prompt.endswith(THINKERS[template][2])
    assert (reply.text, reply.reasoning) == ("B", "")
    if "deepseek" not in template:  # whose template leaves all reasoning out of finished turns
        whole = model.backend.encoder.template._apply(said(user="Which?", assistant="B"), None)
        assert whole.strip() == prompt + trained


@pytest.mark.parametrize("template", ["qwen3", "qwen3_thinking_2507"])
def test_training_on_replies_that_hold_their_reasoning(open_model, template):
    prompt, *replies = trained_on(open_model(template), "<think>\nSo.\n</think>\n\nB", "A")
    assert [(prompt + reply).partition("assistant\n")[2] for reply in replies] == [
        "<think>\nSo.\n</think>\n\nB<|im_end|>",
        "<think>\n\n</think>\n\nA<|im_end|>",
    ]


@pytest.mark.parametrize("template", ["qwen2_5", "qwen3_instruct_2507_v2", "mistral"])
def test_other_models_keep_their_prompts_and_cached_answers(open_model, template):
    model = open_model(template)
    model.score([QUESTION], [["A"]])
    tokenizer = model.backend.encoder.tokenizer
    assert model.read == [
        tokenizer.apply_chat_template(said(user="Which?"), tokenize=False, add_generation_prompt=True)
    ]
    assert set(model.backend.identity()) == {"weights", "adapter", "max_prompt_tokens", "transformers"}


@pytest.mark.parametrize("template", ["llama3_2", "gptoss"])
def test_the_prompt_is_the_same_tomorrow(open_model, monkeypatch, template):
    def prompts(day):
        clock = type("Clock", (), {"now": lambda: datetime(2031, 1, day)})
        monkeypatch.setattr("transformers.utils.chat_template_utils.datetime", clock)
        model = open_model(template)
        assert "2031" in model.backend.encoder.tokenizer.apply_chat_template(said(user="?"), tokenize=False)
        model.generate([QUESTION])
        model.score([QUESTION], [["A"]])
        return [*model.read, trained_on(model, "A")[0]]

    today = prompts(1)
    assert today == prompts(2) and all("26 Jul 2024" in x or "2024-07-26" in x for x in today)


def test_doctor_says_what_a_local_model_supports(open_model, folder_of):
    open_model("qwen3", "<think>Cold.</think>A")
    rows = try_model(folder_of("qwen3"))
    assert [row[:2] for row in rows] == [(topic, "ok") for topic in ("model", "system", "thinking", "scores")]
