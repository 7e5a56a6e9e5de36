"""A batch of prompts that a network has read once, and that can be continued many ways.

benchmarks/plumbing.py compares this KV cache with transformers' `generate`.
"""

import copy
import inspect
import os
from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from transformers import DynamicCache
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer
from transformers.modeling_outputs import BaseModelOutput

from preflab.lm.device_maps import input_device

MIN_SHARED_TOKENS = 16
SPARE_TOKENS = 64
# Where dropping finished rows copies the cache, it waits for this share of them.
FINISHED_SHARE = 0.25
# A CPU is busy with so many. More only add padding, and tensors that outgrow its caches.
TOKENS_READ_AT_ONCE_ON_CPU = 768


class RoomyLayer(DynamicLayer):
    """Grows in place. The library's layer copies itself for every token, which is slow on a CPU."""

    room: list[torch.Tensor] | None = None

    def update(self, *states: Any, **_: Any) -> tuple[torch.Tensor, torch.Tensor]:
        new, used = states[:2], self.get_seq_length()
        end = used + new[0].shape[2]
        if self.room is None or end > self.room[0].shape[2]:
            self.room = [x.new_empty(*x.shape[:2], end + SPARE_TOKENS, x.shape[3]) for x in new]
            known: tuple[Any, ...] = (self.keys, self.values) if used else ()
            for room, old in zip(self.room, known, strict=False):
                room[:, :, :used] = old  # one row, where it is a shared start, fills them all
        for room, x in zip(self.room, new, strict=True):
            room[: len(x), :, used:end] = x
        keys, values = (room[: len(new[0]), :, :end] for room in self.room)
        self.keys, self.values, self.is_initialized = keys, values, True
        return keys, values

    def adopt(self, other: Any, is_token: torch.Tensor, rows: list[int], shape: torch.Size) -> None:
        """Fill `rows` from another layer, padded on the left to `shape`, which is (rows, tokens)."""
        new, end = (other.keys, other.values), shape[1]
        if self.room is None:
            self.room = [x.new_zeros(shape[0], x.shape[1], end + SPARE_TOKENS, x.shape[3]) for x in new]
            self.keys, self.values = (room[:, :, :end] for room in self.room)
            self.is_initialized = True
        for room, x in zip(self.room, new, strict=True):
            for row, own, kept in zip(rows, x, is_token, strict=True):
                room[row, :, end - int(kept.sum()) : end] = own[:, kept]

    def keep(self, rows: list[int]) -> None:
        """Put those rows first. Only the ones that change their place are copied."""
        assert self.room is not None
        used, cramped = self.get_seq_length(), self.room
        if len(rows) > len(cramped[0]):
            self.room = [room.new_empty(2 * len(rows), *room.shape[1:]) for room in cramped]
            for room, old in zip(self.room, cramped, strict=True):
                room[: len(old), :, :used] = old[:, :, :used]
        moved = [place for place, row in enumerate(rows) if place != row]
        for room in self.room:
            room[moved, :, :used] = room[[rows[place] for place in moved], :, :used]
        self.keys, self.values = (room[: len(rows), :, :used] for room in self.room)

    def reorder_cache(self, beam_idx: Any) -> None:
        super().reorder_cache(beam_idx)
        self.room = None


@dataclass(kw_only=True)
class Rows:
    network: Any
    arguments: frozenset[str]  # that the network takes
    mask: torch.Tensor  # of the tokens so far or, for seq2seq models, of the prompt
    cache: Any = None
    encoded: torch.Tensor | None = None  # seq2seq: the encoder's output
    history: torch.Tensor | None = None  # for models that may have to read them again: all tokens so far

    def feed(self, tokens: torch.Tensor, n_logits: int, mask: torch.Tensor | None = None) -> torch.Tensor:
        """Add tokens to each row. Returns the logits after the last `n_logits` of them."""
        if self.encoded is not None:
            inputs = {"decoder_input_ids": tokens, "encoder_outputs": BaseModelOutput(self.encoded)}
        else:
            self.mask = torch.cat([self.mask, torch.ones_like(tokens) if mask is None else mask], dim=1)
            if self.history is not None:
                self.history = torch.cat([self.history, tokens], dim=1)
                # A recurrent state takes one more token at a time.
                if self.cache is None or tokens.shape[1] > 1:
                    tokens, self.cache = self.history, None
            positions = (self.mask.cumsum(dim=1) - 1).clamp(min=0)[:, -tokens.shape[1] :]
            optional = {"position_ids": positions, "logits_to_keep": n_logits}
            inputs = {"input_ids": tokens} | {k: v for k, v in optional.items() if k in self.arguments}
        attends = hasattr(self.network.config.get_text_config(), "num_attention_heads")
        mask = self.mask if attends or self.encoded is not None else self.mask[:, -tokens.shape[1] :]
        caching = {"cache": self.cache, "use_cache": True} if "cache" in self.arguments else {}
        output = self.network(attention_mask=mask, **inputs, **caching)
        self.cache = output.get("cache")
        return output.logits[:, -n_logits:].float()

    def drop(self, finished: set[int]) -> tuple[Self, list[int]]:
        """Use up these rows for fewer. Returns those, and the place that each had."""
        n_rows = len(self.mask)
        if not self._is_roomy() and len(finished) < n_rows * FINISHED_SHARE:
            return self, list(range(n_rows))
        left = [row for row in range(n_rows) if row not in finished]
        rows, order = self.branch(left)
        return rows, [left[index] for index in order]

    def branch(self, parents: list[int]) -> tuple[Self, list[int]]:
        """Use up these rows for one from each parent, in the order that is cheapest, which is returned."""
        staying = {row: index for index, row in enumerate(parents) if row < len(parents)}
        moving = (index for index, row in enumerate(parents) if staying.get(row) != index)
        order = [staying[row] if row in staying else next(moving) for row in range(len(parents))]
        rows = [parents[index] for index in order]
        if rows == list(range(len(self.mask))):
            return self, order
        if not self._is_roomy():
            return self.pick(rows), order
        for layer in self.cache.layers:
            layer.keep(rows)
        return replace(self, mask=self.mask[rows]), order

    def pick(self, rows: list[int]) -> Self:
        """A copy with those rows, which may repeat."""
        index = torch.tensor(rows, device=self.mask.device)
        parts = [getattr(self.cache, f"{kind}_attention_cache", self.cache) for kind in ("self", "cross")]
        layers = [vars(layer) for part in parts for layer in getattr(part, "layers", ())]
        # Reordering makes new keys and values, so the old ones need no copy.
        large = [layer.get(name) for layer in layers for name in ("keys", "values", "room")]
        cache = copy.deepcopy(self.cache, {id(x): x for x in large})
        if cache is not None:
            cache.reorder_cache(index)
        encoded, history = (None if x is None else x[index] for x in (self.encoded, self.history))
        return replace(self, cache=cache, mask=self.mask[index], encoded=encoded, history=history)

    def _is_roomy(self) -> bool:
        layers = getattr(self.cache, "layers", ())
        return bool(layers) and all(isinstance(layer, RoomyLayer) and layer.room for layer in layers)


class Reader:
    """Reads prompts. A start that they share, such as worked examples, is read once and remembered."""

    def __init__(self, network: Any, pad_token: int) -> None:
        self.network, self.pad_token, self.device = network, pad_token, input_device(network)
        self._arguments = frozenset(inspect.signature(network.forward).parameters)
        self._start: list[int] = []
        self._start_cache: Any = None
        has_cache = "cache" in self._arguments
        layers = set(map(type, DynamicCache(config=network.config).layers)) if has_cache else {None}
        self._only_attends = layers <= {DynamicLayer, DynamicSlidingWindowLayer}
        # Padding between the shared start and the rest is harmless only to plain attention.
        has_window = hasattr(network.config, "window_size")
        self._is_plain = layers == {DynamicLayer} and "position_ids" in self._arguments and not has_window

    def read(self, prompts: list[list[int]]) -> tuple[Rows, torch.Tensor]:
        """The rows, and the logits of each one's first reply token."""
        if self.network.config.is_encoder_decoder:
            tokens, mask = self.pad(prompts, on_left=False)
            encoded = self.network.get_encoder()(input_ids=tokens, attention_mask=mask).last_hidden_state
            encoded = encoded.to(self.device)  # a device map may end the encoder on another
            rows = Rows(network=self.network, arguments=self._arguments, mask=mask, encoded=encoded)
            first = torch.full_like(tokens[:, :1], self.network.generation_config.decoder_start_token_id)
            return rows, rows.feed(first, 1)[:, 0]
        if not self._is_plain or self.device.type != "cpu" or len(groups := _group(prompts)) == 1:
            return self._read_together(prompts)
        rows = self._after_start(0, len(prompts))
        rows.mask = self.pad(prompts, on_left=True)[1]
        logits: dict[int, torch.Tensor] = {}
        for group in groups:
            part, own = self._read_together([prompts[row] for row in group])
            logits |= zip(group, own, strict=True)
            for layer, read in zip(rows.cache.layers, part.cache.layers, strict=True):
                layer.adopt(read, part.mask.bool(), group, rows.mask.shape)
        return rows, torch.stack([logits[row] for row in range(len(prompts))])

    def _read_together(self, prompts: list[list[int]]) -> tuple[Rows, torch.Tensor]:
        start = _common_start([prompt[:-1] for prompt in prompts])
        if len(prompts) == 1 and len(known := _common_start([start, self._start])) >= MIN_SHARED_TOKENS:
            start = known
        start = start if self._is_plain and len(start) >= MIN_SHARED_TOKENS else []
        if start and (n_known := len(_common_start([start, self._start]))) < len(start):
            rows = self._after_start(n_known, 1)
            rows.feed(self.pad([start[n_known:]])[0], 1)
            self._start, self._start_cache = start, rows.cache
        rows = self._after_start(len(start), len(prompts))
        tokens, mask = self.pad([prompt[len(start) :] for prompt in prompts], on_left=True)
        return rows, rows.feed(tokens, 1, mask)[:, 0]

    def pad(self, rows: list[list[int]], on_left: bool = False) -> tuple[torch.Tensor, torch.Tensor]:
        side: Any = "left" if on_left else "right"
        tensors = [torch.tensor(row) for row in rows]
        tokens = torch.nn.utils.rnn.pad_sequence(tensors, True, self.pad_token, side)
        mask = torch.nn.utils.rnn.pad_sequence(list(map(torch.ones_like, tensors)), True, 0, side)
        return tokens.to(self.device), mask.to(self.device)

    def _after_start(self, length: int, n_rows: int) -> Rows:
        """Rows that have read the first `length` tokens of the remembered start."""
        cache = None
        if self._is_plain:
            cache = DynamicCache(config=self.network.config)
            cache.layers = [RoomyLayer() for _ in cache.layers]
            for layer, known in zip(cache.layers, self._start_cache.layers if length else (), strict=False):
                layer.keys, layer.values = known.keys[:, :, :length], known.values[:, :, :length]  # type: ignore[union-attr]
                layer.is_initialized = True  # type: ignore[union-attr]
        mask = torch.ones(n_rows, length, dtype=torch.long, device=self.device)
        history = None if self._only_attends else mask[:, :0]
        return Rows(network=self.network, arguments=self._arguments, mask=mask, cache=cache, history=history)


def _group(prompts: list[list[int]]) -> list[list[int]]:
    """Places of prompts that start alike, and have few tokens beyond that start."""
    groups: list[list[int]] = [[]]
    for place in sorted(range(len(prompts)), key=prompts.__getitem__):
        own = [prompts[row] for row in (*groups[-1], place)]
        n_new = len(own) * (max(map(len, own)) - len(_common_start(own)))
        if len(own) > 2 and n_new > TOKENS_READ_AT_ONCE_ON_CPU:
            groups.append([])
        groups[-1].append(place)
    return groups


def _common_start(rows: list[list[int]]) -> list[int]:
    return os.path.commonprefix(rows)  # type: ignore[return-value]  # noqa: RUF071
