"""Tuning a small model on a planted preference."""

import numpy as np
import peft
import torch
import transformers

from preflab.data import Message
from preflab.data.text.chats import Chat, Chats
from preflab.finetune import Tuner, TuningConfig
from preflab.lm.spec import ModelSpec

GOOD, BAD = "a b", "c d e"
PAIRS = Chats([Chat((Message("user", f"{n} " * (1 + n % 3)),), (GOOD, BAD)) for n in range(10)])
QUICK = {"batch_size": 4, "n_updates": 8, "learning_rate": 0.02, "heldout_share": 0.2, "max_new_tokens": 4}


def tune(folder, model, chats=PAIRS, reward=None, **options):
    tuner = Tuner(model, chats, TuningConfig(**QUICK | {"precision": "fp32", "device": "cpu"} | options))
    curves = tuner.fit(folder / "model", folder / "checkpoints", folder / "scratch", reward=reward)
    return curves.groupby("metric")["value"].apply(list).to_dict()


def logps(model, chat=PAIRS.items[0]):
    """Of each reply and its end token, the plain way."""
    spec = ModelSpec.read(str(model))
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    network = transformers.AutoModelForCausalLM.from_pretrained(spec.name)
    if spec.adapter:
        network = peft.PeftModel.from_pretrained(network, spec.adapter, torch_device="cpu")
    if tokenizer.chat_template:
        prompt = tokenizer.apply_chat_template(chat.messages, add_generation_prompt=True, tokenize=False)
    else:
        prompt = f"User: {chat.prompt[0].content}\n\nAssistant:"
    start, totals = len(tokenizer.encode(prompt)), []
    for reply in chat.replies:
        text = prompt + ("" if tokenizer.chat_template else " ") + reply + tokenizer.eos_token
        ids = torch.tensor(tokenizer.encode(text))
        scores = network(ids[None]).logits[0, start - 1 : -1].log_softmax(-1)
        totals.append(scores.gather(1, ids[start:, None]).sum().item())
    return np.array(totals)


def count_vowels(chats):
    return [sum(letter in "aeiou" for letter in chat[-1]["content"]) for chat in chats]
