"""Writing replies and a DPO update, against transformers one prompt at a time and TRL's default trainer."""

import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import peft
import torch
import transformers as hf
import trl
import typer
from datasets import Dataset
from judge import PANDALM
from language import WRITER, timed

from preflab import feedback
from preflab.actors import write_replies
from preflab.data import Chats, Message, choose_prompts, read_prompts
from preflab.data.text.chats import Chat
from preflab.finetune import Tuner, TuningConfig
from preflab.finetune.trainers import PairTrainer
from preflab.lm import ModelPool
from preflab.lm.backend import said
from preflab.runs.provenance import hardware


def writing(path, n_prompts, n_tokens=64):
    prompts = choose_prompts(read_prompts(path), n_prompts=n_prompts)
    model = ModelPool(device="cpu", precision="fp32").open(WRITER)
    network = hf.AutoModelForCausalLM.from_pretrained(WRITER, dtype=torch.float32)
    tokenizer = hf.AutoTokenizer.from_pretrained(WRITER)

    def plain(messages):
        inputs = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
        tokens = network.generate(**inputs, max_new_tokens=n_tokens)[0, inputs["input_ids"].shape[1] :]
        return tokenizer.decode(tokens, skip_special_tokens=True).strip()

    def batched(chats):
        return write_replies(model, chats, n_replies=1, max_new_tokens=n_tokens, temperature=0).table["reply"]

    timed(lambda: (plain(said(user="Hello")), batched(Chats([Chat((Message("user", "Hello"),), ())]))))
    theirs, their_time = timed(lambda: [plain(chat.messages) for chat in prompts])
    ours, our_time = timed(lambda: batched(prompts))
    print(
        f"{len(ours)} replies: {our_time:.1f} s against {their_time:.1f} s, {their_time / our_time:.1f}x; "
        f"{(ours == theirs).sum()} are the same"
    )


def seconds_in(owner, names, work):
    """The time that `work` spends in those methods, which leaves out loading and tokenizing."""
    spent = []

    def clocked(method):
        def call(*args, **kwargs):
            started, result = time.perf_counter(), method(*args, **kwargs)
            spent.append(time.perf_counter() - started)
            return result

        return call

    with patch.multiple(owner, **{name: clocked(getattr(owner, name)) for name in names}):
        work()
    return sum(spent)


def dpo(path, n_updates, batch_size=4):
    """Both score the pairs with the reference too. TRL's bf16 is off, since few processors have it."""
    pairs = Chats.from_labels(feedback.training_labels(path)).split(0, seed=0)[0][: n_updates * batch_size]
    rows = [
        {
            "prompt": x.messages,
            "chosen": said(assistant=x.replies[0]),
            "rejected": said(assistant=x.replies[1]),
        }
        for x in pairs
    ]
    with tempfile.TemporaryDirectory() as folder:
        config = TuningConfig(batch_size=batch_size, heldout_share=0, device="cpu", precision="fp32")
        tuner, places = Tuner(WRITER, Chats(pairs), config), [Path(folder, name) for name in "abc"]
        ours = seconds_in(PairTrainer, ["_add_reference", "train"], lambda: tuner.fit(*places))
        theirs = {}
        for name, options in {
            "its defaults": {},
            "no checkpointing": {"activation_checkpointing": False},
        }.items():
            sizes = {"per_device_train_batch_size": batch_size, "num_train_epochs": 1}
            trainer = trl.DPOTrainer(
                hf.AutoModelForCausalLM.from_pretrained(WRITER, dtype=torch.float32),
                args=trl.DPOConfig(folder, use_cpu=True, bf16=False, report_to="none", **sizes, **options),
                train_dataset=Dataset.from_list(rows),
                peft_config=peft.LoraConfig(
                    r=8, lora_alpha=16, target_modules="all-linear", task_type="CAUSAL_LM"
                ),
            )
            theirs[name] = seconds_in(trainer, ["train"], lambda trainer=trainer: trainer.train())
    for name, seconds in theirs.items():
        print(
            f"A DPO update: {ours / n_updates:.1f} s against {seconds / n_updates:.1f} s for TRL with "
            f"{name}, {seconds / ours:.1f}x"
        )


def main(path: Path = PANDALM, n_prompts: int = 32, n_updates: int = 2):
    hf.logging.disable_progress_bar()
    print(hardware())
    writing(path, n_prompts)
    dpo(path, n_updates)


if __name__ == "__main__":
    typer.run(main)
