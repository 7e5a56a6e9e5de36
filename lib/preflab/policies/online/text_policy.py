"""A policy that sees only the state's sentence, which it encodes in one of Text-Gym-Agents' four ways."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
import transformers
from gymnasium import Space, spaces
from torch import Tensor, nn

from preflab.errors import InputError
from preflab.policies.online.game_policy import GamePolicy
from preflab.protocols import Turn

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
        frozen = None if encoder == "nn_embedding" else Frozen(model, encoder == "bert-CLS-embedding")
        self.embedding = frozen or nn.Embedding(n_tokens, size)
        width = frozen.size if frozen else size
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
        if isinstance(self.embedding, Frozen):
            return self.embedding(sentences, device)
        return self.embedding(torch.tensor(sentences, device=device))


class TextPolicy(GamePolicy):
    """One trunk, with linear heads for the actor and the critic."""

    kind = "text PPO policy"

    def __init__(
        self,
        observation_space: Space,
        action_space: Space,
        *,
        game: str,
        encoder: str,
        trans_model_name: str,
        max_length: int,
        hidden_size: int,
    ) -> None:
        reading = {"encoder": encoder, "trans_model_name": trans_model_name, "max_length": max_length}
        super().__init__(observation_space, action_space, game=game, hidden_size=hidden_size, **reading)
        self.tokenize = Tokenizer(trans_model_name, max_length)
        self.trunk = Trunk(encoder, trans_model_name, len(self.tokenize.pretrained), hidden_size)
        self.actor = nn.Linear(hidden_size, spaces.flatdim(action_space))
        self.critic = nn.Linear(hidden_size, 1)
        self.log_std = nn.Parameter(torch.zeros(spaces.flatdim(action_space)))  # of Box actions
        for weights in self.actor.parameters():
            weights.data *= 0.01  # so that it starts by trying all actions alike

    @torch.no_grad()
    def act(self, turns: Sequence[Turn]) -> list[Any]:
        outputs = self.actor(self.trunk([self.tokenize(turn.text) for turn in turns])).cpu().numpy()
        return [self.mode(row, turn.admissible) for row, turn in zip(outputs, turns, strict=True)]
