"""Scoring actions and writing replies on real MiniHack turns, against plain transformers one at a time."""

import time

import numpy as np
import torch
import transformers as hf
import typer

from preflab.actors import language_actors, make_mixture, roll_out_each
from preflab.data import EnvRecipe
from preflab.envs import env_names
from preflab.lm import ModelPool
from preflab.nn.devices import has_native_bf16
from preflab.protocols import Completion
from preflab.runs.provenance import hardware

SCORER, WRITER = "google/flan-t5-base", "HuggingFaceTB/SmolLM2-135M-Instruct"
TASKS = ["Room-Monster-5x5", "Eat", "KeyRoom-S5", "LavaCross-Levitate-Potion-Inv-Full"]
DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}


class Recorder:
    """Keeps the last batch that an actor asked about."""

    def generate(self, prompts):
        self.prompts = prompts
        return [Completion(text="A")] * len(prompts)

    def mean_logits(self, prompts, options):
        self.prompts, self.options = prompts, options
        return [np.zeros(len(own)) for own in options]


def first_turns(actor, n_episodes, **options):
    recorder = Recorder()
    named = language_actors(lambda: recorder, **options)
    recipes = [EnvRecipe(name, max_episode_steps=1) for name in env_names(TASKS)]
    roll_out_each([(r, make_mixture(actor, r, named=named)) for r in recipes], n_episodes // len(TASKS))
    return recorder


def timed(work):
    started = time.perf_counter()
    with torch.inference_mode():
        return work(), time.perf_counter() - started


def scoring(precision, n_turns):
    turns, model = first_turns("logit", n_turns), ModelPool(device="cpu", precision=precision).open(SCORER)
    network = hf.AutoModelForSeq2SeqLM.from_pretrained(SCORER, dtype=DTYPES[precision])
    tokenizer = hf.AutoTokenizer.from_pretrained(SCORER)

    def plain(prompt, option):
        inputs = tokenizer("\n\n".join(m["content"] for m in prompt.messages), return_tensors="pt")
        labels = tokenizer(option, add_special_tokens=False, return_tensors="pt").input_ids
        return network(**inputs, labels=labels).logits.gather(2, labels[..., None]).float().mean().item()

    pairs = list(zip(turns.prompts, turns.options, strict=True))
    timed(lambda: (plain(turns.prompts[0], "warm up"), model.score(turns.prompts[:1], [["warm up"]])))
    theirs, their_time = timed(lambda: [[plain(prompt, x) for x in own] for prompt, own in pairs])
    ours, our_time = timed(lambda: model.mean_logits(turns.prompts, turns.options))
    n_same = sum(np.argmax(a) == np.argmax(b) for a, b in zip(ours, theirs, strict=True))
    gap = np.abs(np.concatenate(ours) - np.concatenate(theirs)).max()
    print(
        f"scoring, {precision}: {len(pairs) / our_time:.2f} turns/s against {len(pairs) / their_time:.2f}, "
        f"{their_time / our_time:.1f}x; same best action in {n_same} of {len(pairs)}, scores within {gap:.2g}"
    )


def writing(precision, n_tokens):
    prompts = first_turns("chat", 32, cot=True, action_temp=0, max_new_tokens=n_tokens).prompts
    model = ModelPool(device="cpu", precision=precision).open(WRITER)
    network = hf.AutoModelForCausalLM.from_pretrained(WRITER, dtype=DTYPES[precision])
    tokenizer = hf.AutoTokenizer.from_pretrained(WRITER)

    def plain(prompt):
        inputs = tokenizer.apply_chat_template(
            prompt.messages, add_generation_prompt=True, return_tensors="pt"
        )
        return network.generate(**inputs, max_new_tokens=n_tokens).shape[1] - inputs["input_ids"].shape[1]

    timed(lambda: plain(prompts[0]))
    theirs, their_time = timed(lambda: sum(map(plain, prompts)))
    ours, our_time = timed(lambda: sum(reply.reply_tokens for reply in model.generate(prompts)))
    rate, their_rate = ours / our_time, theirs / their_time
    print(
        f"writing, {precision}: {rate:.0f} tokens/s against {their_rate:.1f}, {rate / their_rate:.1f}x "
        f"({ours} and {theirs} tokens, reading the prompts included)"
    )


def main(n_turns: int = 12, n_tokens: int = 48):
    hf.logging.disable_progress_bar()
    print(hardware())
    for precision in ["fp32", "bf16"][: 1 + has_native_bf16(torch.device("cpu"))]:
        scoring(precision, n_turns)
        writing(precision, n_tokens)


if __name__ == "__main__":
    typer.run(main)
