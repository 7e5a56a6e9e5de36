"""A reward for replies: a pretrained language model, LoRA, and a linear head on the end token."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from preflab.data import Episode, Message
from preflab.data.episodes.episode import observations_in_words
from preflab.data.text.chats import Chat
from preflab.errors import InputError, warn
from preflab.files import StrPath
from preflab.lm.adapters import add_lora, load_adapter, prepare_layers, read_trainable
from preflab.lm.backend import said
from preflab.lm.pretrained import load_network
from preflab.lm.training_tokens import TrainingEncoder, describe_changes
from preflab.nn.devices import Precision, pick_device, pick_language_dtype
from preflab.nn.weights import TEXT_REWARD_KIND, reading_weights, save_weights
from preflab.progress import progress

TOKENS_PER_BATCH = 4096


class TextReward(nn.Module):
    """Only what it learned is saved. The pretrained model is opened again by its name."""

    def __init__(
        self,
        model: Any,
        *,
        lora_rank: int,
        lora_alpha: float,
        max_length: int,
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
        self.head = nn.Linear(network.get_output_embeddings().in_features, 1, bias=False, device=self._device)
        nn.init.zeros_(self.head.weight)
        prepare_layers(self.body, self._device, self.encoder.max_length)
        self.eval()  # for good: dropout would give a pair's two replies different networks

    def forward(self, rows: Sequence[list[int]]) -> Tensor:
        """A reward for each row of tokens. Its end is found by length, since pad and end may be one token."""
        lengths = torch.tensor([len(row) for row in rows], device=self._device)
        padding = self.encoder.tokenizer.pad_token_id
        ids = nn.utils.rnn.pad_sequence([torch.tensor(row) for row in rows], True, padding).to(self._device)
        mask = torch.arange(ids.shape[1], device=self._device) < lengths[:, None]
        with torch.autocast(self._device.type, self.dtype, enabled=self.dtype != torch.float32):
            states = self.body(input_ids=ids, attention_mask=mask.long(), use_cache=False).last_hidden_state
        states = states.to(self._device)  # with a device map, from the last GPU
        return self.head(states[torch.arange(len(rows)), lengths - 1].float())[:, 0]

    @torch.no_grad()
    def score_tokens(self, rows: Sequence[list[int]]) -> np.ndarray:
        rewards = np.zeros(len(rows), dtype=np.float32)
        waiting = sorted(range(len(rows)), key=lambda index: -len(rows[index]))
        with progress(None, "Scoring replies", total=len(rows)) as bar:
            while waiting:
                size = max(TOKENS_PER_BATCH // len(rows[waiting[0]]), 1)
                batch, waiting = waiting[:size], waiting[size:]
                rewards[batch] = self([rows[index] for index in batch]).cpu().numpy()
                bar.update(len(batch))
        if not np.isfinite(rewards).all():
            raise InputError("The reward model gave NaN. Check its weights, or use precision fp32.")
        return rewards

    def score(self, chats: Sequence[Sequence[Mapping[str, str]]]) -> np.ndarray:
        """A reward for the last message of each chat of `{role, content}` messages."""
        if any(len(chat) < 2 or chat[-1]["role"] != "assistant" for chat in chats):
            raise InputError("A chat to score must be a prompt and then an assistant's reply.")
        tokens = [
            self.encoder.encode(
                Chat(tuple(Message(x["role"], x["content"]) for x in prompt), (last["content"],))
            )
            for *prompt, last in chats
        ]
        limit, changes = self.encoder.max_length, describe_changes(tokens)
        if n_cut := sum(item.length > limit for item in tokens):
            changes += f" {n_cut:,} replies were too long, and lost their end."
        if changes:
            warn(f"The reward model reads {limit:,} tokens.{changes}")
        rows = [(item.prompt + item.replies[0][:-1])[: limit - 1] for item in tokens]
        return self.score_tokens([[*row, self.encoder.end_token] for row in rows])

    def predict(self, episodes: Sequence[Episode]) -> np.ndarray:
        """Rewards of shape (steps, 1). The user says each observation, and each action is a reply."""
        chats = []
        for episode in episodes:
            texts = observations_in_words(episode)
            if texts is None or not all(isinstance(action, str) for action in episode.actions):
                raise InputError(
                    "A text reward model needs episodes whose observations and actions are text."
                )
            history: list[dict[str, str]] = []
            for text, action in zip(texts, episode.actions, strict=False):
                history = history + said(user=text, assistant=action)
                chats.append(history)
        return self.score(chats)[:, None]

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
