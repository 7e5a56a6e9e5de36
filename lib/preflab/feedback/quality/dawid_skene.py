"""Dawid and Skene's (1979) consensus, by expectation maximisation on a sparse table of votes.

It starts and stops as crowd-kit's does, and gives the same numbers. That one joins tables in every
iteration, and there may be a hundred.
"""

import numpy as np
import pandas as pd

MAX_ITERATIONS = 100
TOLERANCE = 1e-5  # of the gain in the bound, for each vote
FLOOR = 1e-10


def dawid_skene(votes: pd.DataFrame) -> np.ndarray:
    """The probability of each label for each task, as (tasks, labels), both sorted."""
    from scipy.sparse import csr_array
    from scipy.special import entr, softmax

    task, worker, label = (pd.factorize(votes[name], sort=True)[0] for name in ("task", "worker", "label"))
    n_labels, ones = label.max() + 1, np.ones(len(votes))
    answers, answer = np.unique(worker * n_labels + label, return_inverse=True)  # who said what
    given, sayers = csr_array((ones, (task, answer))), answers // n_labels
    firsts = np.unique(sayers, return_index=True)[1]  # of each annotator's answers
    n_votes, chances = np.bincount(task)[:, None], csr_array((ones, (task, label))).toarray()

    def log_likelihoods(chances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of each true label, and of each task's votes if it is the true one."""
        confusions = (given.T @ chances).clip(FLOOR)
        confusions /= np.add.reduceat(confusions, firsts)[sayers]
        return np.log(chances.mean(axis=0).clip(FLOOR)), given @ np.log(confusions)

    (prior, likelihood), bound = log_likelihoods(chances / n_votes), -np.inf
    for _ in range(MAX_ITERATIONS):
        chances = softmax(prior + likelihood, axis=1)
        prior, likelihood = log_likelihoods(chances)
        before, bound = bound, (chances * (n_votes * prior + likelihood) + entr(chances)).sum() / len(votes)
        if bound - before < TOLERANCE:
            break
    return chances
