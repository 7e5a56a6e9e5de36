"""The frozen reward against the replies' lengths, over five folds of prompts.

Its features were chosen on parts of the same files, so its scores may be a little high.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import typer
from scipy import sparse

from preflab import feedback
from preflab.data import Chats
from preflab.nn import bradley_terry
from preflab.rewards.frozen_reward import FrozenReward

TEXT = Path(__file__).parents[2] / "shared/data/text"
FILES = (TEXT / "pandalm_testset_v1.json", TEXT / "hh_harmless_test.jsonl.gz")
N_FOLDS = 5


class ReadOnce(FrozenReward):
    """The features do not depend on the labels, so all folds share them."""

    def read(self, pairs):
        self.rows, self.places = super().features(pairs), {pair: n for n, pair in enumerate(pairs)}

    def features(self, chats):
        return sparse.csr_array(self.rows[[2 * self.places[x] + side for x in chats for side in (0, 1)]])


def main(files: list[Path] = FILES, model: str = "sentence-transformers/all-MiniLM-L6-v2"):
    rng = np.random.default_rng(0)
    for path in files:
        pairs = list(Chats.from_labels(feedback.training_labels(path)))
        prompts = pd.factorize(np.array([hash(pair.prompt) for pair in pairs]))[0]
        folds, margins = rng.permutation(prompts.max() + 1)[prompts] % N_FOLDS, np.zeros(len(pairs))
        reward = ReadOnce(model, max_length=2048)
        reward.read(pairs)
        for fold in range(N_FOLDS):
            train, test = ([pairs[n] for n in np.flatnonzero(x)] for x in (folds != fold, folds == fold))
            reward.fit(train, bradley_terry, preference=1.0, ensemble_size=1, seed=0)
            margins[folds == fold] = -np.diff(reward.score_replies(test).reshape(-1, 2))[:, 0]
        longer = [len(pair.replies[0]) - len(pair.replies[1]) for pair in pairs]
        rule, side = ("longer", 1) if np.sign(longer).sum() > 0 else ("shorter", -1)  # the better one
        wins = pd.DataFrame({"reward": np.sign(margins), rule: side * np.sign(longer)}) / 2 + 0.5
        sums = wins.assign(lead=wins["reward"] - wins[rule], n=1).groupby(prompts).sum()
        drawn = sums.to_numpy()[rng.integers(len(sums), size=(2000, len(sums)))].sum(axis=1)
        print(f"{path.name}: {len(pairs):,} pairs of {len(sums):,} prompts, with 95% intervals over prompts")
        for column, name in enumerate(sums.columns[:-1]):
            low, high = np.quantile(drawn[:, column] / drawn[:, -1], [0.025, 0.975])
            print(f"  {name} {sums[name].sum() / len(pairs):.3f} ({low:.3f} to {high:.3f})")


if __name__ == "__main__":
    typer.run(main)
