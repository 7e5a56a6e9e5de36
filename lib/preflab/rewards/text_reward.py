"""A reward for replies: a pretrained language model, LoRA, and linear heads on the end token."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from preflab.data.text.chats import Chat
from preflab.errors import InputError, warn
from preflab.files import StrPath
from preflab.lm.adapters import add_lora, load_adapter, prepare_layers, read_trainable
from preflab.lm.pretrained import load_network
from preflab.lm.training_tokens import TrainingEncoder, describe_changes
from preflab.nn.devices import Precision, pick_device, pick_language_dtype
from preflab.nn.weights import TEXT_REWARD_KIND, reading_weights, save_weights
from preflab.rewards.reply_reward import ReplyReward
from preflab.rewards.token_batches import like_lengths


class TextReward(nn.Module, ReplyReward):
    """Only what it learned is saved. The pretrained model is opened again by its name."""

    def __init__(
        self,
        model: Any,
        *,
        lora_rank: int,
        lora_alpha: float,
        max_length: int,
        ensemble_size: int = 1,
        device: str = "cpu",
        precision: Precision = "auto",
    ) -> None:
        super().__init__()
        spec, config, tokenizer = read_trainable(model, lora_rank)
        # Not max_memory, which is one machine's.
        saved = {
            "name",
            "adapter",
            "load_in_8bit",
            "load_in_4bit",
            *(["device_map"] if spec.device_map else []),
        }
        self.settings = {
            "model": spec.model_dump(include=saved),
            "lora_rank": lora_rank,
            "lora_alpha": lora_alpha,
            "max_length": max_length,
            "ensemble_size": ensemble_size,
        }
        self.encoder = TrainingEncoder(tokenizer, config, max_length)
        self._device = pick_device(device)
        self.dtype = pick_language_dtype(precision, self._device)
        dtype = self.dtype if lora_rank else torch.float32
        network = load_network(spec, self._device, dtype, pad_token_id=tokenizer.pad_token_id)
        if spec.adapter:
            network = load_adapter(network, spec.adapter).merge_and_unload()
        body = network.base_model
        self.body = add_lora(body, lora_rank, lora_alpha, None) if lora_rank else body.requires_grad_(True)
        width = network.get_output_embeddings().in_features
        self.head = nn.Linear(width, ensemble_size, bias=False, device=self._device)
        nn.init.zeros_(self.head.weight)
        prepare_layers(self.body, self._device, self.encoder.max_length)
        self.eval()  # for good: dropout would give a pair's two replies different networks

    def forward(self, rows: Sequence[list[int]]) -> Tensor:
        """Of shape (rows, members). A row's end is found by length, since pad and end may be one token."""
        lengths = torch.tensor([len(row) for row in rows], device=self._device)
        padding = self.encoder.tokenizer.pad_token_id
        ids = nn.utils.rnn.pad_sequence([torch.tensor(row) for row in rows], True, padding).to(self._device)
        mask = torch.arange(ids.shape[1], device=self._device) < lengths[:, None]
        with torch.autocast(self._device.type, self.dtype, enabled=self.dtype != torch.float32):
            states = self.body(input_ids=ids, attention_mask=mask.long(), use_cache=False).last_hidden_state
        states = states.to(self._device)  # with a device map, from the last GPU
        return self.head(states[torch.arange(len(rows)), lengths - 1].float())

    def score_tokens(self, rows: Sequence[list[int]]) -> np.ndarray:
        return self.members_of(rows).mean(axis=1)

    @torch.no_grad()
    def members_of(self, rows: Sequence[list[int]]) -> np.ndarray:
        places: dict[tuple[int, ...], int] = {}  # sampled replies often repeat
        order = [places.setdefault(tuple(row), len(places)) for row in rows]
        distinct = list(map(list, places))
        rewards = np.zeros((len(distinct), self.head.out_features), dtype=np.float32)
        for batch in like_lengths(list(map(len, distinct)), "Scoring replies"):
            rewards[batch] = self([distinct[index] for index in batch]).cpu().numpy()
        if not np.isfinite(rewards).all():
            raise InputError("The reward model gave NaN. Check its weights, or use precision fp32.")
        return rewards[order]

    def score_replies(self, chats: Sequence[Chat]) -> np.ndarray:
        tokens = [self.encoder.encode(Chat(x.prompt, (reply,))) for x in chats for reply in x.replies]
        limit, changes = self.encoder.max_length, describe_changes(tokens)
        if n_cut := sum(item.length > limit for item in tokens):
            changes += f" {n_cut:,} replies were too long, and lost their end."
        if changes:
            warn(f"The reward model reads {limit:,} tokens.{changes}")
        rows = [(item.prompt + item.replies[0][:-1])[: limit - 1] for item in tokens]
        return self.members_of([[*row, self.encoder.end_token] for row in rows])

    def learned(self) -> dict[str, Tensor]:
        return {name: weight for name, weight in self.named_parameters() if weight.requires_grad}

    def save(self, path: StrPath) -> None:
        save_weights(path, TEXT_REWARD_KIND, self.learned(), settings=self.settings)

    @classmethod
    def load(cls, folder: Path, device: str, precision: Precision) -> Self:
        with reading_weights(folder) as (config, weights):
            model = cls(**config["settings"], device=device, precision=precision)
            if weights.keys() != model.learned().keys():
                raise RuntimeError("its weights do not fit its settings.")
            model.load_state_dict(weights, strict=False)
        return model
