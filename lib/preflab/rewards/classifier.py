"""A Hugging Face sequence classifier as a reward for replies: a reward model, or one of sentiment."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import transformers

from preflab.errors import InputError, check_choice, counted, warn
from preflab.lm.backend import Messages, transcript
from preflab.lm.pretrained import load_config, load_network, load_tokenizer
from preflab.lm.spec import ModelSpec
from preflab.nn.devices import Precision, pick_device, pick_language_dtype
from preflab.rewards.token_batches import context_of, in_batches


class ClassifierReward:
    """`source` is a name or a folder, and after a `#` the class that is rewarded, by default the last."""

    def __init__(self, source: str, device: str, precision: Precision) -> None:
        name, _, wanted = source.partition("#")
        spec = ModelSpec.read(name)
        config, self._tokenizer = load_config(spec.name), load_tokenizer(spec.name)
        if not any("ForSequenceClassification" in kind for kind in config.architectures or ()):
            raise InputError(f"{name} is neither a reward that text_reward saved nor a sequence classifier.")
        classes = [config.id2label[number] for number in range(config.num_labels)]
        check_choice("The class", wanted or classes[-1], classes)
        self._class, self._n_classes = classes.index(wanted or classes[-1]), len(classes)
        self._device, self._limit = pick_device(device), context_of(self._tokenizer, config)
        dtype, kind = (
            pick_language_dtype(precision, self._device),
            transformers.AutoModelForSequenceClassification,
        )
        padding = self._tokenizer.pad_token_id
        self._network = load_network(spec, self._device, dtype, kind, pad_token_id=padding).eval()

    def score(self, chats: Sequence[Messages]) -> np.ndarray:
        """The logit of a model with one output, or else the log-odds of the class."""
        rows = [self._encode(chat, truncation=False) for chat in chats]
        if too_long := [index for index, row in enumerate(rows) if len(row["input_ids"]) > self._limit]:
            warn(f"The classifier reads {self._limit:,} tokens, and cut {counted(len(too_long), 'chat')}.")
        for index in too_long:
            rows[index] = self._encode(chats[index], truncation=True, max_length=self._limit)
        logits = in_batches(self._tokenizer, rows, self._device, lambda x: self._network(**x).logits)
        others = torch.cat([logits[:, : self._class], logits[:, self._class + 1 :]], dim=1)
        return (logits[:, self._class] - (others.logsumexp(dim=1) if self._n_classes > 1 else 0)).numpy()

    def _encode(self, chat: Messages, **options: Any) -> Any:
        tokenizer, (*prompt, reply) = self._tokenizer, chat
        if tokenizer.chat_template:
            text = tokenizer.apply_chat_template(list(chat), tokenize=False)
            return tokenizer(text, add_special_tokens=False, verbose=False, **options)
        if self._n_classes > 1:
            return tokenizer(reply["content"] or " ", verbose=False, **options)
        asked = prompt[0]["content"] if len(prompt) == 1 else transcript(prompt)
        return tokenizer(asked, reply["content"], verbose=False, **options)
