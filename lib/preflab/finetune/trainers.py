"""TRL's trainers, fed with our tokens. Each has `curves`, which maps what it logs to our metrics."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import peft
import torch
import trl
from datasets import Dataset
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers.trainer import SCALER_NAME

from preflab.data.text.chats import Chat
from preflab.files import atomic
from preflab.finetune.reply_scores import IGNORED, score_replies_only
from preflab.finetune.tuning_config import TuningConfig
from preflab.lm.adapters import save_trained
from preflab.lm.training_tokens import Tokens
from preflab.nn.loss_scaling import LossScaler
from preflab.nn.losses import pick_loss
from preflab.progress import progress

Rows = Sequence[tuple[Chat, Tokens]]


class OurTrainer:
    """No telemetry, no model cards and no tokenizing."""

    accelerator: Any
    args: Any
    model: Any
    processing_class: Any

    def _send_telemetry(self) -> None:
        pass

    def create_model_card(self, *args: Any, **kwargs: Any) -> None:
        pass

    def _prepare_dataset(self, dataset: Any, *args: Any, **kwargs: Any) -> Any:
        return dataset

    def create_accelerator_and_postprocess(self) -> None:
        super().create_accelerator_and_postprocess()  # type: ignore[misc]
        self.scaler = LossScaler(self.args.device, torch.float16 if self.args.fp16 else torch.float32)
        if self.args.fp16:  # on a CPU too, where accelerate would neither cast nor scale
            self.accelerator.native_amp, self.accelerator.scaler = True, self.scaler

    def _load_scaler(self, checkpoint: str | None) -> None:
        """Theirs fails where a run from fp16 resumes in another precision."""
        if checkpoint and (path := Path(checkpoint, SCALER_NAME)).is_file():
            self.scaler.load_state_dict(torch.load(path, weights_only=True, map_location="cpu"))

    def save_model(self, output_dir: Any = None, _internal_call: bool = False) -> None:
        save_trained(self.model, self.processing_class, Path(output_dir))

    def _start(self, network: Any, tokenizer: Any, args: Any, rows: Sequence[list[Any]], **more: Any) -> None:
        train, heldout = (Dataset.from_list(part) if part else None for part in rows)
        args._n_gpu = min(args.n_gpu, 1)  # TRL refuses to share a batch among several
        more |= {"args": args, "train_dataset": train, "eval_dataset": heldout, "processing_class": tokenizer}
        # TRL rounds the adapter of a quantized model to bf16, in which small updates vanish.
        exact = [(weight, weight.data) for weight in network.parameters() if weight.requires_grad]
        super().__init__(network, **more)  # type: ignore[call-arg]
        for weight, data in exact:
            weight.data = data


def inner_model(network: Any) -> Any:
    return network.get_base_model() if isinstance(network, peft.PeftModel) else network


class SupervisedTrainer(OurTrainer, trl.SFTTrainer):
    curves: ClassVar = {"loss": "loss", "aux_loss": "aux_loss"}

    def __init__(self, network: Any, tokenizer: Any, parts: Sequence[Rows], common: dict[str, Any]) -> None:
        def row(tokens: Tokens) -> dict[str, list[int]]:
            prompt, reply = tokens.prompt, tokens.replies[0]
            return {"input_ids": prompt + reply, "labels": [IGNORED] * len(prompt) + reply}

        args = trl.SFTConfig(max_length=None, **common)
        self._start(network, tokenizer, args, [[row(tokens) for _, tokens in part] for part in parts])
        score_replies_only(inner_model(network))


class PairTrainer(OurTrainer, trl.DPOTrainer):
    """DPO (Rafailov et al., 2023), IPO (Azar et al., 2023) and SimPO (Meng et al., 2024), with any loss."""

    curves: ClassVar = {
        name: name for name in ("loss", "margin", "accuracy", "chosen_logp", "rejected_logp", "aux_loss")
    }

    def __init__(
        self,
        network: Any,
        tokenizer: Any,
        parts: Sequence[Rows],
        common: dict[str, Any],
        config: TuningConfig,
    ) -> None:
        self._config, self._loss = config, pick_loss("ipo" if config.algorithm == "ipo" else config.loss)
        args = trl.DPOConfig(
            max_length=None, precompute_ref_log_probs=True, remove_unused_columns=False, **common
        )
        rows = [self._rows_of(part) for part in parts]
        self._start(network, tokenizer, args, rows, data_collator=partial(_collate, tokenizer.pad_token_id))
        if isinstance(network, peft.PeftModel):
            network.delete_adapter("ref")  # TRL's copy; `_add_reference` runs before anything changes
        share_prompts = not any(x.rejected_prompt for part in parts for _, x in part)
        score_replies_only(inner_model(network), are_pairs=share_prompts)
        if config.algorithm != "simpo":
            self.train_dataset = self._add_reference(self.train_dataset, "train")
            self.eval_dataset = self.eval_dataset and self._add_reference(self.eval_dataset, "heldout")

    def _rows_of(self, part: Rows) -> list[dict[str, Any]]:
        return [{"prompts": [x.prompt, x.rejected_prompt or x.prompt], "replies": x.replies} for _, x in part]

    def _precompute_ref_logps(self, dataset: Any, name: str, batch_size: int) -> Any:
        return dataset

    @torch.no_grad()
    def _add_reference(self, dataset: Any, name: str) -> Any:
        """The starting model's log-probabilities. They are saved as they come, for a run that is killed."""
        rows, size = dataset.to_list(), self._config.batch_size
        path = Path(str(self.args.output_dir)) / f"reference-{name}.npy"
        values = np.load(path).tolist() if path.is_file() else []
        self.model.eval()
        for start in progress(range(len(values), len(rows), size), "Scoring with the starting model"):
            batch = self._prepare_inputs(self.data_collator(rows[start : start + size]))
            with self.accelerator.autocast():
                values += _reply_logps(self.model, batch)[0].T.tolist()
            if len(values) == len(rows) or len(values) % (size * self._config.checkpoint_interval) == 0:
                with atomic(path) as unfinished:
                    np.save(unfinished, values)
        chosen, rejected = np.transpose(values).tolist()
        return dataset.add_column("ref_chosen_logps", chosen).add_column("ref_rejected_logps", rejected)

    def compute_loss(self, model: Any, inputs: Any, *_: Any, **__: Any) -> Tensor:
        config, (logps, lengths, aux_loss) = self._config, _reply_logps(model, inputs, self.aux_loss_enabled)
        if config.algorithm == "simpo":
            (chosen, rejected), target_margin = config.beta * logps / lengths, config.simpo_gamma
        else:
            reference = torch.stack([inputs["ref_chosen_logps"], inputs["ref_rejected_logps"]])
            (chosen, rejected), target_margin = config.beta * (logps - reference), 0.0
        loss = self._loss(chosen - target_margin, rejected, torch.ones_like(chosen)).mean()
        self._log_pairs(chosen - rejected, logps, aux_loss)
        if aux_loss is not None:  # a mixture of experts also learns to balance its load
            loss = loss + self.router_aux_loss_coef * aux_loss
        return loss - config.nll_weight * logps[0].sum() / lengths[0].sum()

    def _log_pairs(self, margins: Tensor, logps: Tensor, aux_loss: Tensor | None) -> None:
        """By pair, since a mean by batch would overweight a short one."""
        logged = self._metrics["train" if self.model.training else "eval"]
        logged["margin"] += margins.tolist()
        logged["accuracy"] += ((margins.sign() + 1) / 2).tolist()
        logged["chosen_logp"] += logps[0].tolist()
        logged["rejected_logp"] += logps[1].tolist()
        if aux_loss is not None:
            logged["aux_loss"].append(aux_loss.item())


class KTOTrainer(PairTrainer):
    """KTO (Ethayarajh et al., 2024). Beside each reply stands that to another prompt, to estimate the KL.

    The reference point is the batch's mean log-ratio of those mismatched replies, and at least 0.
    """

    curves: ClassVar = {name: name for name in ("loss", "accuracy", "reference_point", "aux_loss")}

    def _rows_of(self, part: Rows) -> list[dict[str, Any]]:
        longest = max((tokens.length for _, tokens in part), default=0)
        counts = Counter(chat.is_good for chat, _ in part)
        return [
            {
                "prompts": [own.prompt] * 2,
                "replies": [own.replies[0], part[index - 1][1].replies[0][: longest - len(own.prompt)]],
                "sign": 1.0 if chat.is_good else -1.0,
                "weight": len(part) / len(counts) / counts[chat.is_good],  # good and bad weigh alike
            }
            for index, (chat, own) in enumerate(part)
        ]

    def compute_loss(self, model: Any, inputs: Any, *_: Any, **__: Any) -> Tensor:
        logps, _lengths, aux_loss = _reply_logps(model, inputs, self.aux_loss_enabled)
        own, mismatched = logps - torch.stack([inputs["ref_chosen_logps"], inputs["ref_rejected_logps"]])
        kl = mismatched.mean().clamp(min=0).detach()
        gains = inputs["sign"] * self._config.beta * (own - kl)
        logged = self._metrics["train" if self.model.training else "eval"]
        logged["accuracy"] += ((gains.sign() + 1) / 2).tolist()
        logged["reference_point"].append(kl.item())
        loss = (inputs["weight"] * (1 - gains.sigmoid())).mean()
        if aux_loss is None:
            return loss
        logged["aux_loss"].append(aux_loss.item())
        return loss + self.router_aux_loss_coef * aux_loss


def _collate(padding: int, rows: list[dict[str, Any]]) -> dict[str, Tensor]:
    """As TRL does, but each side has its own prompt. The chosen sides come first."""
    sides = [(row["prompts"][side], row["replies"][side]) for side in (0, 1) for row in rows]
    ids = pad_sequence([torch.tensor(prompt + reply) for prompt, reply in sides], True, padding)
    starts, stops = torch.tensor([[len(prompt), len(prompt + reply)] for prompt, reply in sides]).T[..., None]
    places = torch.arange(ids.shape[1])
    masks = {"attention_mask": places < stops, "completion_mask": (starts <= places) & (places < stops)}
    others = {x: torch.tensor([row[x] for row in rows]) for x in rows[0] if x not in ("prompts", "replies")}
    return {"input_ids": ids, **{name: mask.long() for name, mask in masks.items()}, **others}


def _reply_logps(model: Any, batch: Any, with_aux_loss: bool = False) -> tuple[Tensor, Tensor, Tensor | None]:
    """The replies' log-probabilities and lengths, as (2, pairs) with the chosen first, and `aux_loss`."""
    ids, is_reply = batch["input_ids"], batch["completion_mask"].bool()
    labels = ids.masked_fill(~is_reply, IGNORED)
    inputs = {"input_ids": ids, "attention_mask": batch["attention_mask"], "labels": labels}
    output = model(**inputs, fused_lm_head=True, output_router_logits=with_aux_loss)
    return output.log_probs.sum(1).view(2, -1), is_reply.sum(1).view(2, -1), output.aux_loss
