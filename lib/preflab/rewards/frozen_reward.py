"""A fast reward for replies: an ensemble of linear heads on a frozen encoder, the words and the length."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
import transformers
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer
from torch import Tensor

from preflab.data.text.chats import Chat
from preflab.errors import InputError, counted, warn
from preflab.files import StrPath
from preflab.lm.pretrained import load_config, load_network, load_tokenizer
from preflab.lm.spec import ModelSpec
from preflab.nn.devices import Precision, pick_device, pick_language_dtype
from preflab.nn.losses import Loss
from preflab.nn.weights import FROZEN_REWARD_KIND, reading_weights, save_weights
from preflab.rewards.reply_reward import ReplyReward
from preflab.rewards.token_batches import context_of, in_batches
from preflab.seeds import stream

# Against the words, whose row has length 1: of the embedding, its cosine with the prompt's, and `_wording`.
EMBEDDING_SCALE, COSINE_SCALE, WORDING_SCALES = 0.5, 1.5, np.array([0.3, 1.0, 3.0, 3.0])
RIDGES = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
N_FOLDS = 4
_WORDS = HashingVectorizer(
    n_features=2**17, ngram_range=(1, 2), binary=True, alternate_sign=False, token_pattern=r"\w+|[^\w\s]"
)


class FrozenReward(ReplyReward):
    """Only the heads are saved. The encoder is opened again by its name."""

    def __init__(
        self, model: Any, *, max_length: int, device: str = "cpu", precision: Precision = "auto"
    ) -> None:
        spec = ModelSpec.read(model)
        if spec.is_server or spec.adapter or (config := load_config(spec.name)).is_encoder_decoder:
            raise InputError("frozen needs a local encoder or causal model, without an adapter.")
        self.settings = {
            "model": spec.model_dump(include={"name", "load_in_8bit", "load_in_4bit"}),
            "max_length": max_length,
        }
        self.tokenizer, self._device = load_tokenizer(spec.name), pick_device(device)
        self._limit, dtype = (
            min(max_length, context_of(self.tokenizer, config)),
            pick_language_dtype(precision, self._device),
        )
        self._network = load_network(spec, self._device, dtype, transformers.AutoModel).eval()
        self.weights = np.zeros((_WORDS.n_features + config.get_text_config().hidden_size + 5, 1), np.float32)

    def features(self, chats: Sequence[Chat]) -> sparse.csr_array:
        """A row for each reply. Of its prompt, only the last message is read."""
        asked, replies = zip(
            *((x.prompt[-1].content, reply) for x in chats for reply in x.replies), strict=True
        )
        of_asked, of_replies = np.split(self._embed([*asked, *replies]), 2)
        scaled = np.column_stack(
            [
                EMBEDDING_SCALE * of_replies,
                COSINE_SCALE * (of_asked * of_replies).sum(axis=1),
                WORDING_SCALES * np.array(list(map(_wording, asked, replies))),
            ]
        )
        return sparse.csr_array(sparse.hstack([_WORDS.transform(replies), scaled]))

    def _embed(self, texts: list[str]) -> np.ndarray:
        """The mean of a text's last states, scaled to length 1."""

        def read(batch: Any) -> Tensor:
            states = self._network(**batch).last_hidden_state.float()
            return (states * batch["attention_mask"][..., None]).sum(dim=1)

        places = {text: place for place, text in enumerate(dict.fromkeys(texts))}
        rows = [self.tokenizer(text or " ", truncation=True, max_length=self._limit) for text in places]
        if n_long := sum(len(row["input_ids"]) == self._limit for row in rows):
            warn(f"The encoder reads only the first {self._limit:,} tokens of {counted(n_long, 'text')}.")
        embeddings = torch.nn.functional.normalize(in_batches(self.tokenizer, rows, self._device, read))
        return embeddings.numpy()[[places[text] for text in texts]]

    def score_replies(self, chats: Sequence[Chat]) -> np.ndarray:
        return self.features(chats) @ self.weights

    def fit(
        self, pairs: Sequence[Chat], loss: Loss, preference: float, ensemble_size: int, seed: int
    ) -> list[float]:
        """The ridge is chosen by cross-validation over prompts. Returns the loss as the members converge."""
        features, rng = self.features(pairs), stream(seed, "bootstrap")
        used = np.unique(features.indices)
        features, folds = (
            features[:, used],
            {x: n % N_FOLDS for n, x in enumerate(dict.fromkeys(y.prompt for y in pairs))},
        )

        def losses(scores: Tensor) -> Tensor:
            chosen, rejected = scores[::2].T, scores[1::2].T
            return loss(chosen, rejected, torch.full_like(chosen, preference))

        is_tested = np.tile(np.arange(N_FOLDS)[:, None] == [folds[x.prompt] for x in pairs], (len(RIDGES), 1))
        tried, _ = _ridge_fit(features, losses, 1.0 * ~is_tested, np.repeat(RIDGES, N_FOLDS))
        tested = losses(torch.from_numpy(features @ tried)).numpy() * is_tested
        ridge = RIDGES[tested.reshape(len(RIDGES), -1).sum(axis=1).argmin()]
        shares = (
            rng.exponential(size=(ensemble_size, len(pairs)))
            if ensemble_size > 1
            else np.ones((1, len(pairs)))
        )
        shares /= shares.mean(axis=0)  # so that the members' mean weighs all labels alike
        self.weights = np.zeros((len(self.weights), ensemble_size), np.float32)
        self.weights[used], history = _ridge_fit(features, losses, shares, np.full(ensemble_size, ridge))
        return history

    def save(self, path: StrPath) -> None:
        save_weights(
            path, FROZEN_REWARD_KIND, {"heads": torch.from_numpy(self.weights)}, settings=self.settings
        )

    @classmethod
    def load(cls, folder: Path, device: str, precision: Precision) -> Self:
        with reading_weights(folder) as (config, weights):
            model = cls(**config["settings"], device=device, precision=precision)
            if len(weights["heads"]) != len(model.weights):
                raise RuntimeError("its weights do not fit its encoder.")
            model.weights = weights["heads"].numpy()
        return model


def _wording(prompt: str, reply: str) -> list[float]:
    """The logarithms of its length and of its new word pairs, and the shares that it repeats and copies."""
    given, own = (list(pairwise(re.findall(r"\w+", text.lower()))) for text in (prompt, reply))
    known, distinct, count = set(given), set(own), max(len(own), 1)
    shares = (len(own) - len(distinct)) / count, sum(pair in known for pair in own) / count
    return [*np.log1p([len(reply), len(distinct - known)]), *shares]


def _ridge_fit(
    features: sparse.csr_array, losses: Any, shares: np.ndarray, ridges: np.ndarray
) -> tuple[np.ndarray, list[float]]:
    """A column of weights for each row of `shares`, which weighs the pairs, and for its ridge."""
    weights, history = torch.zeros(features.shape[1], len(ridges), dtype=torch.float64), []
    optimizer = torch.optim.LBFGS([weights], max_iter=60, history_size=5, line_search_fn="strong_wolfe")

    def objective() -> Tensor:
        scores = torch.from_numpy(features @ weights.numpy()).requires_grad_()
        (slopes,) = torch.autograd.grad(value := (losses(scores) * torch.from_numpy(shares)).sum(), scores)
        pull = weights * torch.from_numpy(ridges)
        weights.grad = torch.from_numpy(features.T @ slopes.numpy()) + pull
        history.append(value.item() / shares.sum())
        return value.detach() + (pull * weights).sum() / 2

    optimizer.step(objective)
    return weights.numpy(), history
