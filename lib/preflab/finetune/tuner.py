"""One fine-tuning, from chats through its checkpoints to a saved model."""

import math
import shutil
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import torch
import transformers
from tqdm import tqdm
from transformers import TrainerCallback, set_seed

from preflab.data.text.chats import Chat, Chats
from preflab.errors import InputError, warn
from preflab.files import StrPath, atomic, remove
from preflab.finetune.online_trainers import ONLINE_TRAINERS, Reward
from preflab.finetune.trainers import KTOTrainer, PairTrainer, SupervisedTrainer
from preflab.finetune.tuning_config import TuningConfig
from preflab.lm.adapters import add_lora, load_adapter, prepare_layers, read_trainable, save_trained
from preflab.lm.end_token import end_tokens, is_untrained, trains_head
from preflab.lm.pretrained import fitting_in_memory, load_network
from preflab.lm.spec import NO_THINKING
from preflab.lm.training_tokens import TrainingEncoder, describe_changes
from preflab.nn.checkpoints import check_finite
from preflab.nn.devices import pick_device, pick_language_dtype
from preflab.progress import LiveCurves, progress, tell_start
from preflab.seeds import derive_seed

_TOO_LARGE = "Training does not fit in memory. Lower batch_size or max_length, or set gradient_checkpointing."
_WHOLE = "whole"  # marks a checkpoint that was written to its end
_TRAINER_FILES = shutil.ignore_patterns("*.pt", "*.pth", "trainer_state.json")


class Tuner:
    """Making one checks, tokenizes and splits the chats. No weights load before `fit`.

    The optimizer is AdamW without weight decay, and gradients are clipped to norm 1. A loss that is not
    finite stops training, and so does such a gradient, except in fp16. Nothing is reported over the network.
    """

    def __init__(self, model: Any, chats: Chats, config: TuningConfig) -> None:
        self._config = config
        self._device = pick_device(config.device)
        if self._device.index:
            raise InputError(f"device {config.device!r}: to train, choose a GPU with CUDA_VISIBLE_DEVICES.")
        self._dtype = pick_language_dtype(config.precision, self._device)
        self._spec, model_config, tokenizer = read_trainable(
            model, config.lora_rank, load_in_8bit=config.load_in_8bit, load_in_4bit=config.load_in_4bit
        )
        self._encoder = TrainingEncoder(tokenizer, model_config, config.max_length)
        self._reserved = config.max_new_tokens if config.is_online else 0
        self._chats, self._tokens = self._encoder.encode_all(self._as_needed(chats), self._reserved)

        train, self.heldout = self._chats.split(config.heldout_share, config.seed)
        if config.n_pairs and len(train) < config.n_pairs:
            warn(f"n_pairs is {config.n_pairs:,}, but there are only {len(train):,} to train on.")
        train = train[: config.n_pairs]
        per_update = config.batch_size * config.gradient_accumulation_steps
        n_batches = math.ceil(config.n_epochs * math.ceil(len(train) / per_update))
        self.n_updates = config.n_updates or n_batches * config.n_reuses
        self.train = train[: math.ceil(self.n_updates / config.n_reuses) * per_update]

    def _as_needed(self, chats: Chats) -> Chats:
        algorithm = self._config.algorithm
        if algorithm == "kto":
            if any(chat.is_good is None for chat in chats):
                raise InputError(f"kto needs labels that rate or compare replies, and {chats.name} has none.")
            return chats
        count = 2 if self._config.compares else 0 if self._config.is_online else 1
        items = [chat for chat in chats if len(chat.replies) >= count]
        items = items if count == 2 else [Chat(x.prompt, x.replies[:count], group=x.group) for x in items]
        if count == 2 and not items:
            raise InputError(f"{algorithm} needs labels that compare replies, and {chats.name} has none.")
        if count == 0:
            return chats.keeping(list(dict.fromkeys(items)), "repeated prompts")
        return chats.keeping(items, "chats that end without a reply")

    def describe(self) -> str:
        used = [self._tokens[chat] for chat in self.train + self.heldout]
        text = f"{self._chats.describe()} {len(self.train):,} train the model, in {self.n_updates:,} updates"
        text += f", and {len(self.heldout):,} are held out."
        if n_unused := len(self._chats) - len(used):
            text += f" The budget leaves {n_unused:,} unused."
        if self._spec.adapter and self._config.lora_rank:
            text += " Training continues the model's adapter, with the rank and alpha that it has."
        return text + describe_changes(used)

    def fit(
        self, model_dir: StrPath, checkpoint_dir: StrPath, scratch: StrPath, *, reward: Reward | None = None
    ) -> pd.DataFrame:
        """Train, or resume from `scratch`, and save. Returns the curves as `step`, `metric` and `value`.

        An online algorithm needs `reward`, a function from chats to a number for each one's last message.
        """
        state, checkpoints = Path(scratch) / "tuning", Path(checkpoint_dir)
        resumed = last_checkpoint(state)
        if resumed is None:
            for stale in checkpoints.glob("checkpoint-*"):
                remove(stale)
        tell_start(_update_of(resumed) if resumed else 0, self.n_updates, "updates")
        with fitting_in_memory(_TOO_LARGE):
            trainer = self._make_trainer(state, reward)
            if resumed and resumed.name == f"checkpoint-{self.n_updates}":
                # The trainer, told to resume from its last update, would make one more.
                trainer._load_from_checkpoint(str(resumed))
                trainer.state = transformers.TrainerState.load_from_json(str(resumed / "trainer_state.json"))
            else:
                with (
                    progress(None, "Training", total=self.n_updates) as bar,
                    closing(LiveCurves("updates")) as curves,
                ):
                    trainer.remove_callback(transformers.PrinterCallback)
                    trainer.add_callback(
                        ProgressCallback(bar, curves, trainer.curves, state, checkpoints, bool(self.heldout))
                    )
                    trainer.train(resume_from_checkpoint=resumed and str(resumed))
                trainer.scaler.report(self.n_updates)
        with atomic(Path(model_dir)) as partial:
            save_trained(trainer.model, self._encoder.tokenizer, partial)
            if self._encoder.skips_thinking:
                (partial / NO_THINKING).touch()
        rows = [
            (entry["step"], ours + metric, entry[theirs + logged])
            for entry in trainer.state.log_history
            for theirs, ours in [("", "train_"), ("eval_", "heldout_")]
            for logged, metric in trainer.curves.items()
            if theirs + logged in entry
        ]
        return pd.DataFrame(rows, columns=["step", "metric", "value"])

    def _load(self) -> Any:
        config, spec = self._config, self._spec
        transformers.set_seed(derive_seed(config.seed, "adapter"))
        # Weights that learn stay in fp32, since bf16 would round small updates away.
        network = load_network(spec, self._device, self._dtype if config.lora_rank else torch.float32)
        end = self._encoder.end_token
        to_teach = end if config.lora_rank and is_untrained(network, end) else None
        if spec.adapter:
            network = load_adapter(network, spec.adapter, is_trainable=True)
            if not config.lora_rank:
                network = network.merge_and_unload().requires_grad_(True)
            elif to_teach is not None and not trains_head(network):
                warn(
                    f"The adapter leaves the end token as {spec.name!r} has it, untrained, so replies may "
                    "never end. Start from that model, or set lora_rank to 0."
                )
        elif config.lora_rank:
            network = add_lora(network, config.lora_rank, config.lora_alpha, "CAUSAL_LM", to_teach)
        longest = max(self._tokens[chat].length for chat in self.train + self.heldout) + self._reserved
        prepare_layers(network, self._device, longest)
        network.generation_config.eos_token_id = list(dict.fromkeys([*end_tokens(network), end]))
        return network

    def _make_trainer(self, state: Path, reward: Reward | None) -> Any:
        config, tokenizer = self._config, self._encoder.tokenizer
        parts = [[(chat, self._tokens[chat]) for chat in part] for part in (self.train, self.heldout)]
        common = {
            "output_dir": str(state),
            "max_steps": self.n_updates,
            "per_device_train_batch_size": config.batch_size,
            "per_device_eval_batch_size": config.batch_size,
            "gradient_accumulation_steps": config.gradient_accumulation_steps,
            "learning_rate": config.learning_rate,
            "lr_scheduler_type": "constant_with_warmup" if config.schedule == "constant" else config.schedule,
            "warmup_steps": config.warmup_share,
            "save_steps": config.checkpoint_interval,
            "seed": derive_seed(config.seed, "training"),
            "use_cpu": self._device.type == "cpu",
            "bf16": self._dtype == torch.bfloat16,
            "fp16": self._dtype == torch.float16,
            "activation_checkpointing": config.gradient_checkpointing,
            "pad_to_multiple_of": None,  # TRL would pad to 128 tokens
            "use_cache": True,  # it is saved with the model, and training passes its own
            "dataloader_pin_memory": False,
            "logging_steps": 1,
            "logging_nan_inf_filter": False,
            "disable_tqdm": True,
            "report_to": "none",
        }
        if config.algorithm == "sft":
            return SupervisedTrainer(self._load(), tokenizer, parts, common)
        if not config.is_online:
            trainer = KTOTrainer if config.algorithm == "kto" else PairTrainer
            return trainer(self._load(), tokenizer, parts, common, config)
        if reward is None:
            raise InputError(f"{config.algorithm} needs a reward: give reward_model_path.")
        return ONLINE_TRAINERS[config.algorithm](self._load(), tokenizer, parts, common, config, reward)


def last_checkpoint(scratch: Path) -> Path | None:
    folders = [mark.parent for mark in scratch.glob(f"checkpoint-*/{_WHOLE}")]
    return max(folders, key=_update_of, default=None)


def _update_of(checkpoint: Path) -> int:
    return int(checkpoint.name.rpartition("-")[2])


@dataclass
class ProgressCallback(TrainerCallback):
    _bar: tqdm
    _curves: LiveCurves
    _metrics: dict[str, str]  # by the trainer's name for each
    _scratch: Path
    _checkpoints: Path
    _has_heldout: bool

    def on_step_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        # Samples and dropout then depend on nothing that a resumed run could lack.
        set_seed(derive_seed(args.seed, state.global_step))

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._bar.update(state.global_step - self._bar.n)
        control.should_evaluate = control.should_save and self._has_heldout

    def on_log(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        # A gradient that is not finite spoils the weights, but in fp16, where the scaler skips its update.
        for name in ("loss", "eval_loss") if args.fp16 else ("loss", "grad_norm", "eval_loss"):
            check_finite(given["logs"].get(name, 0.0), f"at update {state.global_step}", args.fp16)
        logs = given["logs"]
        self._curves.add(state.global_step, {ours: logs[x] for x, ours in self._metrics.items() if x in logs})

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        saved = self._scratch / f"checkpoint-{state.global_step}"
        with atomic(self._checkpoints / saved.name) as partial:
            shutil.copytree(saved, partial, ignore=_TRAINER_FILES)
        (saved / _WHOLE).touch()
        for folder in set(self._scratch.glob("checkpoint-*")) - {saved}:
            remove(folder)
