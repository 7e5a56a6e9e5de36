import numpy as np
import pandas as pd
import pytest
from crowdkit.aggregation import DawidSkene

from preflab.feedback.quality.dawid_skene import dawid_skene


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("seed", range(8))
def test_it_gives_crowd_kits_numbers(seed):
    rng = np.random.default_rng(seed)
    options = np.array([["right", "left"], ["tie", "left", "right"], [5, 1, 2, 4]][seed % 3])
    skills, rows = rng.uniform(0.3, 0.95, 9), []
    for task in rng.permutation(500)[:60]:
        truth = rng.choice(options)
        for who in rng.choice(9, rng.integers(1, 5), replace=False):
            rows.append((task, f"w{who}", truth if rng.random() < skills[who] else rng.choice(options)))
    votes = pd.DataFrame(rows, columns=["task", "worker", "label"])
    theirs = DawidSkene().fit_predict_proba(votes).sort_index().sort_index(axis=1)
    np.testing.assert_allclose(dawid_skene(votes), theirs, atol=1e-6)
