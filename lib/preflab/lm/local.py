"""A Hugging Face model on this machine: batched replies, and options scored from one reading of a prompt."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
import transformers

from preflab.errors import InputError, warn
from preflab.lm.backend import Answer, Answers
from preflab.lm.encoding import ChatEncoder, Encoded
from preflab.lm.end_token import end_tokens, saved_end_tokens
from preflab.lm.kv_cache import Reader
from preflab.lm.pretrained import Weights, fitting_in_memory
from preflab.lm.spec import ModelSpec
from preflab.lm.token_sampler import sample_tokens
from preflab.nn.devices import Precision, pick_device, pick_language_dtype
from preflab.protocols import Prompt
from preflab.seeds import derive_seed, stream

# A CPU is busy with a few prompts, and fewer of them need less padding.
PROMPTS_SCORED_AT_ONCE_ON_CPU = 4
OPTIONS_AT_ONCE = 64

Noise = Callable[[torch.Tensor], torch.Tensor]  # shaped like the logits that it is given


class LocalBackend:
    def __init__(self, spec: ModelSpec, device: str, precision: Precision) -> None:
        self.spec, self.batch_size = spec, spec.batch_size
        self.device = pick_device(device)
        self.weights = Weights.shared(spec, self.device, pick_language_dtype(precision, self.device))
        self._adapter = self.weights.add_adapter(spec.adapter) if spec.adapter else None
        network, tokenizer = self.weights.network, self.weights.tokenizer
        self.encoder = ChatEncoder(tokenizer, network.config, spec.max_prompt_tokens, spec.thinking)
        self._reader = Reader(network, tokenizer.pad_token_id)
        self.device = self._reader.device  # with a device map, where the tokens go in
        self._end_tokens = {*end_tokens(network), *saved_end_tokens(spec.adapter), tokenizer.eos_token_id}

    def identity(self) -> dict[str, Any]:
        template = self.encoder.template
        return {
            "weights": self.weights.key,
            "adapter": self._adapter,
            "max_prompt_tokens": self.spec.max_prompt_tokens,
            "transformers": transformers.__version__,
            **self.spec.reply_options,
            # Earlier releases gave these models other prompts.
            **({"template": 2} if template.thinks or template.is_dated else {}),
        }

    def generate(self, prompts: Sequence[Prompt]) -> Answers:
        encoded = [self.encoder.encode(x.messages, x.max_new_tokens, self.spec.thinking) for x in prompts]
        with self._running():
            replies = self._write(prompts, encoded)
        for index, (prompt, reply) in enumerate(zip(encoded, replies, strict=True)):
            has_ended = reply[-1] in self._end_tokens
            written = reply[:-1] if has_ended else reply
            parts = self.encoder.split(prompt, written)
            reasoning, text = parts or ("", self.encoder.decode(written))
            remarks = prompt.remarks + ("unfinished",) * (not has_ended)
            if parts and not text and not has_ended:
                remarks += ("unanswered",)
            elif reasoning:
                remarks += ("reasoned",)
            if reasoning and self.spec.thinking is False:
                warn(f"model {self.spec.name!r} reasons, though its thinking is false.")
            yield index, Answer(text, len(prompt.tokens), len(reply), remarks, reasoning)

    def score(self, prompts: Sequence[Prompt], options: Sequence[Sequence[str]], raw: bool) -> Answers:
        size = PROMPTS_SCORED_AT_ONCE_ON_CPU if self.device.type == "cpu" else self.batch_size
        for start in range(0, len(prompts), size):
            encoded, tokens = [], []
            for prompt, own in zip(prompts[start : start + size], options[start:], strict=False):
                # A token more, for the space before an option.
                longest = max(map(len, self.encoder.encode_alone(list(own)))) + 1
                encoded.append(self.encoder.encode(prompt.messages, longest))
                tokens.append(self.encoder.encode_options(encoded[-1], list(own)))
            with self._running():
                scores = self._score([e.tokens for e in encoded], tokens, raw)
            for index, e in enumerate(encoded):
                n_scored = sum(map(len, tokens[index]))
                yield start + index, Answer(scores[index], len(e.tokens), n_scored, e.remarks)

    @contextmanager
    def _running(self) -> Iterator[None]:
        self.weights.use(self._adapter)
        advice = f"model {self.spec.name!r} ran out of memory. Give it as {{name, batch_size}}, with fewer."
        with torch.inference_mode(), fitting_in_memory(advice):
            yield

    def _write(self, prompts: Sequence[Prompt], encoded: list[Encoded]) -> list[list[int]]:
        tokens = [tuple(prompt.tokens) for prompt in encoded]
        limits = [prompt.max_new_tokens for prompt in prompts]
        distinct = list(dict.fromkeys(tokens))
        rows, logits = self._reader.read([list(row) for row in distinct])
        if len(distinct) < len(tokens):
            owners = [distinct.index(row) for row in tokens]
            rows, logits = rows.pick(owners), logits[owners]
        noises = [_noise(prompt.seed, logits.device) for prompt in prompts]
        replies: list[list[int]] = [[] for _ in prompts]
        members = list(range(len(prompts)))  # the prompt of each row
        writing = set(members)
        while True:
            self._check_finite(logits)
            chosen = {
                index: _choose(own, prompts[index], noises[index])
                for index, own in zip(members, logits, strict=True)
                if index in writing
            }
            for index, token in zip(chosen, torch.stack(list(chosen.values())).tolist(), strict=True):
                (reply := replies[index]).append(token)
                if len(reply) == limits[index]:
                    limits[index] = self._limit(prompts[index], encoded[index], reply)
                if token in self._end_tokens or len(reply) >= limits[index]:
                    writing.remove(index)
            if not writing:
                return replies
            if finished := {row for row, index in enumerate(members) if index not in writing}:
                rows, places = rows.drop(finished)
                members = [members[row] for row in places]
            last = torch.tensor([replies[index][-1:] for index in members], device=self.device)
            # Finished rows are masked, so that their positions stay within the context.
            mask = torch.tensor([[int(index in writing)] for index in members], device=self.device)
            logits = rows.feed(last, 1, mask)[:, 0]

    def _limit(self, prompt: Prompt, encoded: Encoded, reply: list[int]) -> int:
        """How long a reply may grow, given what it holds so far. Reasoning has an allowance of its own."""
        if (parts := self.encoder.split(encoded, reply)) is None:
            return prompt.max_new_tokens
        n_reasoning = len(reply) - len(self.encoder.encode_alone([parts[1]])[0])
        allowed = prompt.max_new_tokens + min(n_reasoning, self.spec.max_reasoning_tokens)
        return min(allowed, self.encoder.room_after(encoded))

    def _score(
        self, prompts: list[list[int]], options: list[list[list[int]]], raw: bool
    ) -> list[list[float]]:
        def per_token(logits: torch.Tensor) -> torch.Tensor:
            self._check_finite(logits)
            return logits if raw else logits.log_softmax(dim=-1)

        rows, logits = self._reader.read(prompts)
        first = per_token(logits)
        totals = [first[row, [option[0] for option in own]].tolist() for row, own in enumerate(options)]
        # Options that differ only in their last token share a row.
        stems = defaultdict(list)
        for row, own in enumerate(options):
            for place, option in enumerate(own):
                if len(option) > 1:
                    stems[row, tuple(option[:-1])].append(place)
        waiting = sorted(stems, key=lambda stem: len(stem[1]))
        for start in range(0, len(waiting), OPTIONS_AT_ONCE):
            batch = waiting[start : start + OPTIONS_AT_ONCE]
            tokens, mask = self._reader.pad([list(stem) for _, stem in batch])
            later = rows.pick([row for row, _ in batch]).feed(tokens, tokens.shape[1], mask)
            for (row, stem), own_logits in zip(batch, later, strict=True):
                values = per_token(own_logits[: len(stem)])
                for place in stems[row, stem]:
                    totals[row][place] += values[range(len(stem)), options[row][place][1:]].sum().item()
        return [
            [total / (len(option) if raw else 1) for total, option in zip(own_totals, own, strict=True)]
            for own_totals, own in zip(totals, options, strict=True)
        ]

    def _check_finite(self, logits: torch.Tensor) -> None:
        if not logits.amax(dim=-1).isfinite().all():
            raise InputError(f"model {self.spec.name!r} gave NaN logits. Check its weights, or use fp32.")


def _noise(seed: int, device: torch.device) -> Noise:
    """A reply's own exponential numbers, drawn where its logits are."""
    if device.type != "cpu":
        generator = torch.Generator(device).manual_seed(derive_seed(seed, "reply"))
        return lambda logits: torch.empty_like(logits).exponential_(generator=generator)
    # Drawn in 64 bits, because in 32 one of a large vocabulary's times is often exactly 0.
    rng = stream(seed, "reply")
    return lambda logits: torch.from_numpy(rng.standard_exponential(logits.shape)).to(logits)


def _choose(logits: torch.Tensor, prompt: Prompt, noise: Noise) -> torch.Tensor:
    if prompt.temperature == 0:
        return logits.argmax()
    return sample_tokens(logits[None], noise(logits[None]), prompt.temperature, prompt.top_p)[0]
