"""Tuning a mixture of experts, and a base model that has never seen its chat template."""

import math

import peft
import pytest
import torch
import transformers as hf
from small_tuning import BAD, GOOD, PAIRS, count_vowels, logps, tune

from preflab import load_reward
from preflab.data.text.chats import Chats
from preflab.errors import InputError, InputWarning
from preflab.lm import ModelPool
from preflab.protocols import Prompt
from preflab.rewards import TextRewardConfig, TextRewardFitter

PROMPTS = [Prompt(messages=chat.messages, max_new_tokens=12) for chat in PAIRS.items[:3]]
OPTIONS = [[GOOD, BAD]] * 3


def opened(model):
    model = model if isinstance(model, dict) else str(model)
    return ModelPool(device="cpu", precision="fp32").open(model)


@pytest.mark.parametrize("algorithm", ["sft", "dpo", "simpo"])
def test_the_first_loss_has_the_routers_balancing_loss(small_model, tmp_path, algorithm):
    model, chat = small_model("mixtral"), PAIRS.items[0]
    curves = tune(tmp_path, model, Chats([chat]), algorithm=algorithm, n_updates=1, heldout_share=0)
    tokenizer, network = hf.AutoTokenizer.from_pretrained(model), hf.MixtralForCausalLM.from_pretrained(model)
    tokenizer.pad_token = tokenizer.eos_token
    start = tokenizer.apply_chat_template(chat.messages, add_generation_prompt=True, tokenize=False)
    texts = [f"{start}{reply}<end>" for reply in chat.replies[: 1 if algorithm == "sft" else 2]]
    batch = tokenizer(texts, padding=True, return_tensors="pt")
    aux_loss = network(**batch, output_router_logits=True).aux_loss.item()
    chosen, rejected = logps(model) / [len(GOOD) + 1, len(BAD) + 1]
    plain = {
        "sft": -chosen,
        "dpo": math.log(2),
        "simpo": math.log1p(math.exp(0.5 - (chosen - rejected) / 10)),
    }
    assert curves["train_aux_loss"] == pytest.approx([aux_loss], abs=1e-4)
    assert curves["train_loss"] == pytest.approx([plain[algorithm] + 0.1 * aux_loss], abs=1e-3)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("mixtral", {"precision": "bf16", "gradient_checkpointing": True}),
        ("qwen3_moe", {"precision": "fp16"}),
        ("qwen3_moe", {"lora_rank": 0, "precision": "bf16"}),
    ],
)
def test_a_mixture_of_experts_learns_and_opens_again(small_model, tmp_path, kind, options):
    tune(tmp_path, small_model(kind), **options | {"n_updates": 4, "heldout_share": 0})
    before, after = (opened(x).score(PROMPTS, OPTIONS)[0] for x in (small_model(kind), tmp_path / "model"))
    assert after[0] - before[0] > after[1] - before[1] + 1
    options = options | {"algorithm": "rloo", "n_updates": 1, "heldout_share": 0}
    curves = tune(tmp_path / "more", tmp_path / "model", reward=count_vowels, **options)
    assert curves["train_kl"][0] == pytest.approx(0, abs=0.02)
    assert min(curves["train_aux_loss"]) > 1


@pytest.mark.filterwarnings("ignore:.*does not fit")
def test_offloaded_experts_refuse_an_adapter(small_model, tmp_path):
    tune(tmp_path, small_model("mixtral"), algorithm="sft", n_updates=1, heldout_share=0)
    with pytest.raises(InputError, match="experts that are offloaded"):
        opened({"name": str(tmp_path / "model"), "device_map": "auto", "max_memory": {"cpu": "1KB"}})


@pytest.mark.parametrize(("kind", "lora_rank"), [("mixtral", 8), ("qwen3_moe", 0)])
def test_a_mixture_of_experts_becomes_a_reward(small_model, tmp_path, kind, lora_rank):
    config = TextRewardConfig(lora_rank=lora_rank, batch_size=2, precision="bf16", device="cpu")
    fitter = TextRewardFitter(small_model(kind), PAIRS, config)
    fitter.fit()
    fitter.reward_model.save(tmp_path / "reward")
    chats = [[*PROMPTS[0].messages, {"role": "assistant", "content": reply}] for reply in (GOOD, BAD)]
    good, bad = load_reward(tmp_path / "reward").score(chats)
    assert good > bad


def save_base(chat_model, folder, *, is_tied, stops):
    """The template's end token, 0, has the row of seven letters that are never used, as in Llama 3."""
    tokenizer = hf.AutoTokenizer.from_pretrained(chat_model, eos_token=["<end>", "<start>"][stops])
    config = hf.AutoConfig.from_pretrained(chat_model, tie_word_embeddings=is_tied, eos_token_id=stops)
    torch.manual_seed(0)
    network = hf.AutoModelForCausalLM.from_config(config)
    with torch.no_grad():
        unused = tokenizer.convert_tokens_to_ids(list("qrvwxyz"))
        network.lm_head.weight[unused] = network.lm_head.weight[0].clone()
        network.lm_head.weight[unused[0]] *= 1.01
    network.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize(("is_tied", "stops"), [(False, 0), (True, 1)])
def test_an_adapter_teaches_a_base_model_to_end_its_replies(small_model, tmp_path, is_tied, stops):
    base, tuned = (
        save_base(small_model(), tmp_path / "base", is_tied=is_tied, stops=stops),
        tmp_path / "model",
    )
    plain = opened(base)
    before = plain.score(PROMPTS, OPTIONS)
    tune(tmp_path, base, algorithm="sft", n_updates=30, learning_rate=0.005, checkpoint_interval=25)
    with pytest.warns(InputWarning, match="does not fit"):
        spread = opened({"name": str(tuned), "device_map": "auto", "max_memory": {"cpu": "1KB"}})
    for model in (opened(tuned), spread, opened(tmp_path / "checkpoints/checkpoint-25"), opened(tuned)):
        assert [(x.text, x.reply_tokens) for x in model.generate(PROMPTS)] == [(GOOD, len(GOOD) + 1)] * 3
    # The base model shares its weights with these, and is as it was.
    assert opened(base).score(PROMPTS, OPTIONS)[0] == pytest.approx(before[0])

    # PEFT alone reads the same model, and so do the algorithms that go on from it.
    network = peft.AutoPeftModelForCausalLM.from_pretrained(tuned)
    tokens = torch.tensor([plain.backend.encoder.encode(PROMPTS[0].messages, 0).tokens])
    opened(tuned).generate(PROMPTS)
    torch.testing.assert_close(plain.backend.weights.network(tokens).logits, network(tokens).logits)
    for name in ("rloo", "ppo"):
        more = tune(
            tmp_path / name, tuned, algorithm=name, reward=count_vowels, n_updates=1, max_new_tokens=9
        )
        assert more["train_kl"] == pytest.approx([0], abs=1e-5) and more["train_unfinished_rate"][0] < 0.2
    for lora_rank in (8, 0):
        folder = tmp_path / f"dpo{lora_rank}"
        tune(folder, tuned, n_updates=1, learning_rate=1e-5, lora_rank=lora_rank)
        assert opened(folder / "model").generate(PROMPTS)[0].reply_tokens == len(GOOD) + 1


def test_only_an_untrained_end_token_joins_the_adapter(small_model, tmp_path):
    tune(tmp_path, small_model(), n_updates=1)
    assert peft.PeftConfig.from_pretrained(tmp_path / "model").trainable_token_indices is None
    base = save_base(small_model(), tmp_path / "base", is_tied=False, stops=1)
    with pytest.warns(InputWarning, match="replies may never end"):
        tune(tmp_path / "more", {"name": base, "adapter": str(tmp_path / "model")}, n_updates=1)
