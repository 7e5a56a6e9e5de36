"""A GPT for laptops, whose vocabulary is made from the language's own programs."""

import re
import string
from collections import Counter
from collections.abc import Sequence
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer, decoders, models

from preflab.errors import InputError, check_range

END, UNKNOWN = "<|end|>", "<|unknown|>"
NUMBERS = range(-256, 256)  # each is one token; larger ones are spelt in pieces
HEAD_SIZE = 16
CONTEXT = 2048
N_PHRASES = 40  # runs of punctuation in prompts that become one token


def make_tokenizer(sample: Sequence[tuple[str, str]], word_pattern: str) -> Any:
    """From prompts with their programs."""
    words = {f" {number}" for number in NUMBERS} | set(string.printable) | {" [", " ]", " true", " false"}
    between_numbers: Counter[str] = Counter()
    for prompt, program in sample:
        words.update(re.findall(word_pattern, program))
        between_numbers.update(re.split(r" ?-?\d+", prompt))
    words |= {text for text, _ in between_numbers.most_common(N_PHRASES) if text}
    # With equal scores, a unigram model spells a text in the fewest pieces.
    backend = Tokenizer(models.Unigram([(word, -1.0) for word in (END, UNKNOWN, *sorted(words))], unk_id=1))
    backend.decoder = decoders.Fuse()
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, eos_token=END, pad_token=END, unk_token=UNKNOWN
    )


def make_network(tokenizer: Any, hidden_size: int, n_layers: int) -> Any:
    check_range(1, 48, n_layers=n_layers)
    check_range(2 * HEAD_SIZE, 2048, hidden_size=hidden_size)
    if hidden_size % HEAD_SIZE:
        raise InputError(f"hidden_size must be a multiple of {HEAD_SIZE}, not {hidden_size}.")
    config = transformers.GPTNeoXConfig(
        vocab_size=len(tokenizer),
        hidden_size=hidden_size,
        intermediate_size=2 * hidden_size,
        num_hidden_layers=n_layers,
        num_attention_heads=hidden_size // HEAD_SIZE,
        max_position_embeddings=CONTEXT,
        hidden_act="relu",
        use_parallel_residual=False,
        initializer_range=0.06,
        rope_parameters={"rope_type": "default", "rope_theta": 100.0, "partial_rotary_factor": 0.5},
        bos_token_id=None,
        eos_token_id=tokenizer.eos_token_id,
    )
    network: Any = transformers.GPTNeoXForCausalLM(config)
    _init_number_embeddings(network.get_input_embeddings().weight, tokenizer)
    return network


@torch.no_grad()
def _init_number_embeddings(embeddings: torch.Tensor, tokenizer: Any) -> None:
    """Start numbers with their sign, size and remainders, which a small model is slow to discover."""
    x = torch.tensor(NUMBERS, dtype=torch.float32)
    sizes = [x.sign(), (x / 10).tanh(), (x / 40).tanh(), x.abs().log1p() - 2]
    waves = [
        wave(2 * torch.pi * x / period) for period in (2, 3, 4, 8, 16, 32) for wave in (torch.cos, torch.sin)
    ]
    features = torch.stack(sizes + waves, dim=1)
    rows = tokenizer.convert_tokens_to_ids([f" {number}" for number in NUMBERS])
    embeddings[rows] = features @ torch.randn(features.shape[1], embeddings.shape[1]) * 0.1
    others = torch.ones(len(embeddings), dtype=torch.bool)
    others[rows] = False
    embeddings[others] *= 5
