"""Drawing the next token, by temperature, top-k and top-p. The caller brings the random numbers."""

from torch import Tensor


def sample_tokens(
    logits: Tensor,
    noise: Tensor,
    temperature: float,
    top_p: float,
    top_k: int | None = None,
    rows: Tensor | slice = slice(None),
) -> Tensor:
    """A token from each row of `logits`, or from each of `rows`, which may repeat.

    For each draw, `noise` has one uniform number, or an exponential one for every token. The first is cheap.
    The second is a race between the tokens, whose winner seldom changes with a batch's rounding.
    """
    tokens = None  # all, in the vocabulary's order
    if top_k or top_p < 1:
        logits, tokens = logits.topk(min(top_k, logits.shape[1])) if top_k else logits.sort(descending=True)
        tokens = tokens[rows]
    chances = ((logits - logits.amax(1, keepdim=True)) / temperature).softmax(1)
    if top_p < 1:
        chances *= chances.cumsum(1) - chances < top_p
    if noise.ndim == 1:
        totals = chances.cumsum(1)[rows]
        places = (totals < noise[:, None] * totals[:, -1:]).sum(1)
    else:
        places = (chances[rows] / (noise if tokens is None else noise.gather(1, tokens))).argmax(1)
    return places if tokens is None else tokens.gather(1, places[:, None])[:, 0]
