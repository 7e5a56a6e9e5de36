"""From a state's sentence to a vector, in Text-Gym-Agents' four ways."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
import transformers
from torch import Tensor, nn

from preflab.errors import InputError

Sentence = tuple[int, ...]  # token ids, without padding
MAX_CACHED_NUMBERS = 2**27  # half a gigabyte
MAX_CACHED_SENTENCES = 100_000


def load_pretrained(kind: Any, name: str) -> Any:
    try:
        return kind.from_pretrained(name)
    except (OSError, ValueError) as error:
        cause = str(error).strip().splitlines()[0]
        raise InputError(f"trans_model_name {name!r} cannot be loaded. {cause}") from error


class Tokenizer:
    def __init__(self, name: str, max_length: int) -> None:
        self.pretrained, self.max_length = load_pretrained(transformers.AutoTokenizer, name), max_length
        self.n_read = self.n_cut = 0
        self._known: dict[str, tuple[Sentence, bool]] = {}

    def __call__(self, text: str | None) -> Sentence:
        if not isinstance(text, str):
            raise InputError("An encoder needs an environment in words, with info['text'].")
        if text not in self._known:
            if len(self._known) >= MAX_CACHED_SENTENCES:
                self._known.clear()
            tokens = self.pretrained.encode(text, verbose=False)
            self._known[text] = tuple(tokens[: self.max_length]), len(tokens) > self.max_length
        sentence, is_cut = self._known[text]
        self.n_read, self.n_cut = self.n_read + 1, self.n_cut + is_cut
        return sentence


class Frozen:
    """A pretrained encoder that reads each sentence once. As no module, it is neither saved nor trained."""

    def __init__(self, name: str, only_first: bool) -> None:
        self.network = load_pretrained(transformers.AutoModel, name).float().eval()
        self.size, self._only_first = self.network.config.hidden_size, only_first
        self._states: dict[Sentence, Tensor] = {}
        self._n_numbers = 0

    @torch.no_grad()
    def __call__(self, sentences: Sequence[Sentence], device: torch.device) -> Tensor:
        if self._n_numbers > MAX_CACHED_NUMBERS:
            self._states, self._n_numbers = {}, 0
        if new := [sentence for sentence in sentences if sentence not in self._states]:
            states = self.network.to(device)(input_ids=torch.tensor(new, device=device)).last_hidden_state
            states = states[:, 0].clone() if self._only_first else states
            self._states |= zip(new, states, strict=True)
            self._n_numbers += states.numel()
        return torch.stack([self._states[sentence] for sentence in sentences])


class Recurrent(nn.Module):
    def __init__(self, n_inputs: int, size: int) -> None:
        super().__init__()
        self.gru = nn.GRU(n_inputs, size, batch_first=True, bidirectional=True)
        self.out = nn.Linear(2 * size, size)
        # With torch's first weights a word fades within a few tokens, and all of a game's states look alike.
        for name, weights in self.gru.named_parameters():
            if name.startswith("bias_hh"):  # the update gate's: memories of 1 to 16 tokens
                weights.data[size : 2 * size].uniform_(1, 16).log_()
            elif name.startswith("weight_ih"):
                weights.data.normal_(std=3 / n_inputs**0.5)
            elif name.startswith("weight_hh"):
                for gate in weights.data.split(size):
                    nn.init.orthogonal_(gate)
        nn.init.orthogonal_(self.out.weight, 2**0.5)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.out(torch.cat(list(self.gru(tokens)[1]), dim=1))


class Convolutional(nn.Sequential):
    def __init__(self, n_inputs: int, size: int) -> None:
        super().__init__()
        for channels in [(n_inputs, 2 * size), (2 * size, size)]:
            self.extend([nn.Conv1d(*channels, 3, padding=1), nn.ReLU(), nn.MaxPool1d(2, ceil_mode=True)])

    def forward(self, tokens: Tensor) -> Tensor:
        return super().forward(tokens.transpose(1, 2)).amax(dim=2)


class Trunk(nn.Module):
    """Equal sentences are encoded once, and those of one length together, so that nothing is padded."""

    def __init__(self, encoder: str, model: str, n_tokens: int, size: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(n_tokens, size) if encoder == "nn_embedding" else None
        self.frozen = None if encoder == "nn_embedding" else Frozen(model, encoder == "bert-CLS-embedding")
        width = self.frozen.size if self.frozen else size
        self.reader: nn.Module
        if encoder == "bert-CLS-embedding":
            self.reader = nn.Sequential(
                nn.Linear(width, 2 * size), nn.ReLU(), nn.Linear(2 * size, size), nn.ReLU()
            )
        else:
            self.reader = (Convolutional if encoder == "bert-CNN-embedding" else Recurrent)(width, size)

    def forward(self, sentences: Sequence[Sentence]) -> Tensor:
        device, by_length = next(self.parameters()).device, defaultdict(list)
        for sentence in dict.fromkeys(sentences):
            by_length[len(sentence)].append(sentence)
        vectors = torch.cat([self.reader(self._embed(group, device)) for group in by_length.values()])
        places = {sentence: i for i, sentence in enumerate(s for group in by_length.values() for s in group)}
        return vectors[[places[sentence] for sentence in sentences]]

    def _embed(self, sentences: list[Sentence], device: torch.device) -> Tensor:
        if self.embedding is not None:
            return self.embedding(torch.tensor(sentences, device=device))
        assert self.frozen
        return self.frozen(sentences, device)
