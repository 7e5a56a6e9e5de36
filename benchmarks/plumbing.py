"""The plumbing that preflab writes itself, against the library's own way of doing the same.

kv_cache      lm/kv_cache.py against transformers' batched `generate`
reply_scores  finetune/reply_scores.py against TRL's own forward pass
adam          nn/adam.py against torch.optim's fused AdamW
minari        the writer in data/episodes/minari_files.py against Minari's storage class
"""

import contextlib
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Annotated
from unittest.mock import patch

import numpy as np
import torch
import transformers as hf
import typer
from language import WRITER, first_turns
from minari.data_collector import EpisodeBuffer
from minari.dataset.minari_storage import MinariStorage

from preflab import synthesis
from preflab.actors import demo_episodes
from preflab.data import Episodes, Message
from preflab.data.episodes.minari_files import write_minari
from preflab.data.text.chats import Chat, Chats
from preflab.envs import make_env
from preflab.finetune import Tuner, TuningConfig
from preflab.hindsight import ScenarioMaker, load_catalogue, wording
from preflab.lm import ModelPool
from preflab.lm.backend import said
from preflab.policies import PolicyConfig, train_policy
from preflab.protocols import Prompt
from preflab.runs.provenance import hardware
from preflab.synthesis.decoding import TOP_K, TOP_P, sample_attempts


def timed(work, *arguments):
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def compare(what, ours, theirs, library, unit="s"):
    print(f"{what}: {ours:.2f} {unit} against {theirs:.2f} {unit} for {library} ({theirs / ours:.1f}x)")


def advice_chats(count):
    maker = ScenarioMaker(catalogue=load_catalogue("marketplace"), n_other_features=1)
    return [said(system=wording.listing(x), user=wording.request(x.need)) for x in maker.make("test", count)]


def generate(network, rows, pad_token, **options):
    width = max(map(len, rows))
    tokens = torch.tensor([[pad_token] * (width - len(row)) + row for row in rows])
    mask = torch.tensor([[0] * (width - len(row)) + [1] * len(row) for row in rows])
    network.generate(tokens, attention_mask=mask, pad_token_id=pad_token, **options)


def replies(what, prompts):
    model = ModelPool(device="cpu").open(WRITER)
    network, encoder = model.backend.weights.network, model.backend.encoder
    rows, pad_token = [encoder.encode(x.messages, 0).tokens for x in prompts], encoder.tokenizer.pad_token_id
    options = {"max_new_tokens": prompts[0].max_new_tokens}
    if temperature := prompts[0].temperature:
        options |= {"do_sample": True, "temperature": temperature, "top_k": 0}
    generate(network, [rows[0][:8]], pad_token, max_new_tokens=2)  # reads the weights from disk
    theirs = timed(lambda: generate(network, rows, pad_token, **options))
    compare(f"{what}, {network.dtype}", timed(model.generate, prompts), theirs, "generate")


def attempts():
    language = synthesis.load_language("deepcoder", max_input_length=6, max_input_item=9)
    student = synthesis.Student(language, synthesis.StudentConfig(device="cpu"))
    trainer = synthesis.StudentTrainer(student, synthesis.make_task_sets(language, "pipelines", 64, 1))
    synthesis.train_student(trainer, None, 4000, n_rounds=1)
    lesson = trainer.lesson(np.ones(len(language.rules)), 64, seed=0)
    rows, end = student.tokenizer([prompt for prompt, _ in lesson]).input_ids, student.tokenizer.eos_token_id
    n_tokens = max(map(len, student.tokenizer([program for _, program in lesson]).input_ids))
    network, options = student.network.eval(), {"do_sample": True, "top_k": TOP_K, "top_p": TOP_P}
    ours = timed(sample_attempts, network, rows, torch.rand(64, 16, n_tokens), end, 1.0)
    theirs = timed(
        lambda: generate(network, rows, end, max_new_tokens=n_tokens, num_return_sequences=16, **options)
    )
    compare("16 programs for each of 64 tasks", ours, theirs, "generate")


def kv_cache():
    chats = advice_chats(16)
    prompts = [Prompt(messages=x, max_new_tokens=32, temperature=1.0, seed=n) for x in chats for n in (0, 1)]
    replies("2 replies in each of 16 advice dialogues", prompts)
    turns = first_turns("chat", 8, cot=True, action_temp=0, max_new_tokens=32).prompts
    replies("8 MiniHack turns with worked examples", turns)
    attempts()


def reply_scores():
    answers = (
        "Option A has what you need, so I would take it.",
        "I do not know whether any of them has that.",
    )
    pairs = Chats([Chat(tuple(Message(**message) for message in x), answers) for x in advice_chats(8)])

    def fit(algorithm, n_updates):
        config = TuningConfig(
            algorithm=algorithm, n_updates=n_updates, batch_size=4, heldout_share=0, device="cpu"
        )
        with tempfile.TemporaryDirectory(dir=".") as folder:
            return timed(Tuner(WRITER, pairs, config).fit, *(Path(folder, name) for name in "abc"))

    fit("sft", 1)  # warms the caches
    for algorithm in ("sft", "dpo"):
        with patch("preflab.finetune.trainers.score_replies_only"):
            theirs = fit(algorithm, 2)
        compare(f"2 {algorithm} updates on 4 chats, loading included", fit(algorithm, 2), theirs, "TRL")


def write_with_minari(folder, episodes):
    storage = MinariStorage.new(
        folder, episodes.observation_space, episodes.action_space, jpeg_encoding=False
    )
    names = ("observations", "actions", "rewards", "terminations", "truncations", "seed")
    storage.update_episodes(
        EpisodeBuffer(
            **{name: getattr(episode, name) for name in names},
            infos={} if episode.frames is None else {"frames": episode.frames},
        )
        for episode in episodes
    )


def filmed(episode, env):
    env.reset(seed=episode.seed)
    frames = [env.render()]
    for action in episode.actions:
        env.step(action)
        frames.append(env.render())
    return replace(episode, frames=np.array(frames))


def minari():
    plain = demo_episodes(50)
    env = make_env(plain.env, render_mode="rgb_array")
    for name, episodes in {
        "1,000 episodes": list(plain) * 20,
        "2 with frames": [filmed(plain[n], env) for n in (0, 1)],
    }.items():
        dataset = Episodes(episodes, plain.observation_space, plain.action_space)
        folders = [Path.cwd() / f"{name}, {side}" for side in ("ours", "theirs")]
        compare(
            name,
            timed(write_minari, folders[0], dataset),
            timed(write_with_minari, folders[1], dataset),
            "Minari",
        )
        compare(name, *((x / "main_data.hdf5").stat().st_size / 1e6 for x in folders), "Minari", "MB")


class TorchAdam(torch.nn.Module):
    def __init__(self, parameters):
        super().__init__()
        self.trained, self.count = list(parameters), 1
        self.optimizer = torch.optim.AdamW(self.trained, weight_decay=0, fused=True)

    def step(self, gradients, learning_rate):
        for parameter, gradient in zip(self.trained, gradients, strict=True):
            parameter.grad = gradient
        self.optimizer.param_groups[0]["lr"] = learning_rate
        self.optimizer.step()


# torch.optim makes its state in its first step, which a recorded step would make again each time.
@patch("preflab.policies.IQL.period", None)
@patch("preflab.policies.BehaviourCloning.period", None)
def adam():
    episodes = demo_episodes()
    for algorithm in ("iql", "bc"):
        task = (train_policy, episodes, episodes.rewards, PolicyConfig(algorithm=algorithm, n_updates=3000))
        with patch("preflab.policies.offline.learner.Adam", TorchAdam):
            theirs = min(timed(*task) for _ in range(2))
        compare(f"3,000 updates of {algorithm}", min(timed(*task) for _ in range(2)), theirs, "torch.optim")


def main(parts: Annotated[list[str] | None, typer.Argument()] = None):
    """PARTS are kv_cache, reply_scores, adam and minari; by default all."""
    known = {part.__name__: part for part in (kv_cache, reply_scores, adam, minari)}
    if unknown := set(parts or []) - set(known):
        raise typer.BadParameter(f"There is no part {unknown.pop()!r}.")
    hf.logging.disable_progress_bar()
    print(hardware(), f"{torch.get_num_threads()} threads")
    for name in parts or known:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            torch.manual_seed(0)
            known[name]()


if __name__ == "__main__":
    typer.run(main)
