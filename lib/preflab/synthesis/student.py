"""The language model that learns to write programs from their examples."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import torch
import transformers

from preflab.errors import InputError, check_choice, check_range
from preflab.files import StrPath, atomic
from preflab.lm.pretrained import load_config, load_network, load_tokenizer, reading
from preflab.lm.spec import ModelSpec
from preflab.nn.adam import Adam
from preflab.nn.checkpoints import check_finite
from preflab.nn.devices import Precision, pick_device, pick_dtype
from preflab.seeds import derive_seed
from preflab.synthesis import small_model
from preflab.synthesis.decoding import sample_attempts
from preflab.synthesis.language import Language
from preflab.synthesis.sampling import useful_programs
from preflab.synthesis.tasks import Example, PromptFormat, write_pair, write_prompt

SMALL = "small"
WEIGHT_DECAY = 0.01
N_SAMPLES = 1000  # programs that the vocabulary and the limit on length are made from
MAX_CACHE_BYTES = 500_000_000  # of keys and values, while attempts are written
_MODEL_FILES = ("config.json", "tokenizer.json", ".safetensors", ".index.json", ".jinja")


@dataclass(frozen=True, kw_only=True)
class StudentConfig:
    model: Any = SMALL  # or a causal Hugging Face model: a name, a folder or a run folder
    randomize_weights: bool = False
    hidden_size: int = 64  # of the small model, as is n_layers
    n_layers: int = 2
    prompt_format: PromptFormat = "compact"
    max_program_tokens: int | None = None  # None: a quarter more than the longest of a sample
    batch_size: int = 32
    n_epochs: int = 1
    temperature: float = 1.0
    precision: Precision = "auto"
    device: str = "auto"
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("prompt_format", self.prompt_format, ("compact", "original"))
        check_range(1, batch_size=self.batch_size, n_epochs=self.n_epochs)
        check_range(2, 4096, max_program_tokens=self.max_program_tokens)
        check_range(0.001, temperature=self.temperature)


class Student:
    """`counts` tallies the texts that did not fit."""

    def __init__(self, language: Language, config: StudentConfig) -> None:
        self.language, self.config = language, config
        self.counts: Counter[str] = Counter()
        device = pick_device(config.device)
        torch.manual_seed(derive_seed(config.seed, "student"))
        sample = _sample_texts(language, config.prompt_format)
        self.network, self.tokenizer = _load(language, sample, config, device)
        # A narrow model spends more on casts to bf16 than a CPU saves on its products.
        is_narrow = device.type == "cpu" and self.network.config.get_text_config().hidden_size < 256
        precision = "fp32" if is_narrow and config.precision == "auto" else config.precision
        self._dtype = pick_dtype(precision, device)
        longest = max(map(len, self._encode([program for _, program in sample])))
        self._max_tokens = config.max_program_tokens or longest + longest // 4 + 1
        self._context = getattr(self.network.config, "max_position_embeddings", None) or small_model.CONTEXT
        if self._context <= self._max_tokens:
            raise InputError(f"max_program_tokens must be under the model's context, {self._context} tokens.")
        self._adam = Adam(self.network.parameters(), WEIGHT_DECAY)
        self.state = torch.nn.ModuleDict({"network": self.network, "adam": self._adam})

    def prompt(self, examples: Sequence[Example]) -> str:
        return write_prompt(self.language, examples, self.config.prompt_format)

    def train(
        self, pairs: Sequence[tuple[str, str]], learning_rate: Callable[[float], float], seed: int
    ) -> float:
        """Learn from prompts and their programs, and return the mean loss on a program's token.

        `learning_rate` is given the share of this call's batches that is done.
        """
        prompts, programs = self._encode([x for x, _ in pairs]), self._encode([y for _, y in pairs])
        rows = [
            (self._fitted(prompt), [*program, self.tokenizer.eos_token_id])
            for prompt, program in zip(prompts, programs, strict=True)
            if len(program) < self._max_tokens
        ]
        self.counts["programs too long to train on"] += len(pairs) - len(rows)
        if not rows:
            raise InputError(f"No program fits in max_program_tokens, {self._max_tokens}.")
        rows.sort(key=lambda row: len(row[0]) + len(row[1]))
        size, random = self.config.batch_size, Random(seed)
        batches = [rows[start : start + size] for start in range(0, len(rows), size)]
        order = [x for _ in range(self.config.n_epochs) for x in random.sample(batches, len(batches))]
        torch.manual_seed(seed)
        self.network.train()
        losses = []
        for index, batch in enumerate(order):
            loss = self.loss(batch)
            gradients = torch.autograd.grad(loss, self._adam.trained, materialize_grads=True)
            norm = torch.nn.utils.get_total_norm(gradients, foreach=True)
            torch._foreach_div_(gradients, norm.clamp(min=1))
            self._adam.step(gradients, learning_rate(index / len(order)))
            losses.append(loss.detach())
        mean = torch.stack(losses).mean().item()
        check_finite(mean, "in the model's loss")
        return mean

    def loss(self, batch: Sequence[tuple[list[int], list[int]]]) -> torch.Tensor:
        """On the programs alone. Padding comes last, where a causal model needs no mask."""
        width = max(len(prompt) + len(program) for prompt, program in batch)
        first = min(len(prompt) for prompt, _ in batch)
        tokens = torch.tensor([(x + y + [0] * width)[: width - 1] for x, y in batch])
        targets = torch.tensor([([-100] * len(x) + y + [-100] * width)[first:width] for x, y in batch])
        with self._autocast():
            inputs = tokens.to(self.network.device)
            logits = self.network(input_ids=inputs, use_cache=False, logits_to_keep=width - first).logits
        logits = logits[:, first - width :].flatten(0, 1).float()
        return torch.nn.functional.cross_entropy(logits, targets.flatten().to(logits.device))

    def attempt(self, prompts: Sequence[str], num_attempts: int, seed: int) -> list[list[str]]:
        """`num_attempts` programs for each prompt. The same seed meets each with the same luck."""
        encoded = [self._fitted(prompt) for prompt in self._encode(prompts)]
        n_new, end = self._max_tokens, self.tokenizer.eos_token_id
        generator = torch.Generator().manual_seed(seed)
        uniforms = torch.rand(len(prompts), num_attempts, n_new, generator=generator)
        shape = self.network.config.get_text_config()
        row_bytes = 8 * shape.num_hidden_layers * shape.hidden_size * (max(map(len, encoded)) + n_new)
        size = max(1, MAX_CACHE_BYTES // (row_bytes * num_attempts))
        self.network.eval()
        written = []
        for start in range(0, len(encoded), size):
            with self._autocast():
                part = slice(start, start + size)
                written += sample_attempts(
                    self.network, encoded[part], uniforms[part], end, self.config.temperature
                )
        self.counts["attempts cut off"] += sum(tokens[-1] != end for tokens in written)

        @cache  # most attempts repeat another
        def decode(*tokens: int) -> str:
            return self.tokenizer.decode([x for x in tokens if x != end], clean_up_tokenization_spaces=False)

        texts = [decode(*tokens) for tokens in written]
        return [texts[start : start + num_attempts] for start in range(0, len(texts), num_attempts)]

    def save(self, path: StrPath) -> None:
        """As a Hugging Face folder, which `model` takes. It replaces only another such folder."""
        path = Path(path).expanduser()
        names = {item.name for item in path.iterdir()} if path.is_dir() else set()
        is_model = "tokenizer_config.json" in names and all(x.endswith(_MODEL_FILES) for x in names)
        if path.is_file() or (names and not is_model):
            raise InputError(f"{path} is a file, or holds other files. Give the model a folder of its own.")
        transformers.logging.disable_progress_bar()
        with atomic(path) as partial:
            self.network.save_pretrained(partial)
            self.tokenizer.save_pretrained(partial)

    def _encode(self, texts: Sequence[str]) -> list[list[int]]:
        options = {"add_special_tokens": False, "return_attention_mask": False, "verbose": False}
        return self.tokenizer(list(texts), **options)["input_ids"]

    def _fitted(self, prompt: list[int]) -> list[int]:
        room = self._context - self._max_tokens
        self.counts["prompts cut to their end"] += len(prompt) > room
        return prompt[-room:]

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self.network.device.type, torch.bfloat16, self._dtype == torch.bfloat16)


def _sample_texts(language: Language, prompt_format: PromptFormat) -> list[tuple[str, str]]:
    drawn = islice(useful_programs(language, np.ones(len(language.rules)), 0, n_examples=3), N_SAMPLES)
    return [write_pair(language, program, examples, prompt_format) for program, examples in drawn]


def _load(
    language: Language, sample: list[tuple[str, str]], config: StudentConfig, device: torch.device
) -> tuple[Any, Any]:
    if config.model == SMALL:
        tokenizer = small_model.make_tokenizer(sample, language.word_pattern)
        return small_model.make_network(tokenizer, config.hidden_size, config.n_layers).to(device), tokenizer
    spec = ModelSpec.read(config.model)
    if spec.is_server or spec.adapter or spec.load_in_8bit or spec.load_in_4bit or spec.device_map:
        raise InputError(
            "The curriculum trains all of a model's weights: give a local one, whole and unquantized."
        )
    shape = load_config(spec.name)
    if shape.is_encoder_decoder or shape.model_type.endswith(("bert", "berta")):
        raise InputError(
            f"model {spec.name!r} is a {shape.model_type}, and the curriculum needs a causal one."
        )
    tokenizer = load_tokenizer(spec.name)
    if not config.randomize_weights:
        return load_network(spec, device, torch.float32), tokenizer
    with reading(spec.name):
        return transformers.AutoModelForCausalLM.from_config(shape, dtype=torch.float32).to(device), tokenizer
