"""A judge on a plain difference: PandaLM's reply to a prompt, against another prompt's of the same length."""

from pathlib import Path

import numpy as np
import typer

from preflab import feedback
from preflab.data import Chats, Dialogue, Message, Query
from preflab.lm import ModelPool

PANDALM = Path(__file__).parents[2] / "shared/data/text/pandalm_testset_v1.json"
FLAN = {"name": "google/flan-t5-base", "max_prompt_tokens": 1024}
N_FOR_TUNING = 60  # the judge's prompt was chosen on the first so many, and on LLMBar


def plain_pairs(path):
    """One for each prompt: its first preferred reply is on the left."""
    won = {}
    for chat in Chats.from_labels(feedback.training_labels(path)).split(0, seed=0)[0]:
        won.setdefault(chat.prompt, chat.replies[0])
    for prompt, reply in won.items():
        others = [text for text in won.values() if text != reply]
        other = min(others, key=lambda text: abs(len(text) - len(reply)))
        yield Query.of(*(Dialogue((*prompt, Message("assistant", text))) for text in (reply, other)))


def main(path: Path = PANDALM):
    queries = list(plain_pairs(path))[N_FOR_TUNING:]
    judge = feedback.PointwiseJudge(model=ModelPool().open(FLAN))
    given, swapped = (
        np.array([x.value for x in judge.label([Query.of(*query.items[::order]) for query in queries])])
        for order in (1, -1)
    )
    mirrored = [{"left": "right", "right": "left"}.get(value, value) for value in swapped]
    counts = ", ".join(f"{value} {np.sum(given == value)}" for value in ("left", "right", "tie", "skip"))
    print(
        f"Accuracy {np.mean((given == 'left') + (given == 'tie') / 2):.3f} on {len(given)} pairs ({counts})"
    )
    print(f"The same answer with the sides swapped: {np.mean(given == mirrored):.3f}")


if __name__ == "__main__":
    typer.run(main)
