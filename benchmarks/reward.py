"""Fitting a reward to Uni-RLHF's crowd labels of door-human, against the paper's recipe.

Both sides fit the pairs outside the first fold of episodes, and are scored on the pairs inside it.
"""

import time
from dataclasses import replace
from pathlib import Path

import plain
import torch
import typer

import preflab
from preflab.nn.devices import has_native_bf16
from preflab.rewards import Comparisons, HeldOut, RewardConfig, cross_validate, fit_reward
from preflab.runs.provenance import hardware

PAPER_NETWORK = {"hidden_sizes": (256, 256, 256), "use_next_observation": False, "bounded": True}


def timed(function, *arguments):
    started = time.perf_counter()
    return function(*arguments), time.perf_counter() - started


def main(door: Path = Path("../shared/data/door"), plain_epochs: int = 100):
    if not door.is_dir():
        print(f"Skipped: {door} is absent. It needs door-human-v1.hdf5 and door-human-v1_human_labels.")
        return
    episodes = preflab.load_episodes(door / "door-human-v1.hdf5")
    comparisons = Comparisons.of(episodes, preflab.load_labels(door / "door-human-v1_human_labels"))
    touches = comparisons.folds[:, 0]
    train = comparisons.select(~touches)
    test = comparisons.select(touches & (comparisons.folds.sum(axis=1) == 1) & comparisons.is_decisive)
    print(hardware(), f"{torch.get_num_threads()} threads; {len(train)} pairs to fit, {len(test)} to score")

    (ensemble, epochs), plain_seconds = timed(plain.fit_reward, *plain.materialize(train), plain_epochs)
    pairs, targets = plain.materialize(test)
    scores = sum(plain.segment_scores(member, pairs) for member in ensemble)
    accuracy = ((scores[:, 0] > scores[:, 1]) == targets).float().mean()
    plain_pass = plain_seconds / len(epochs)
    print(f"paper's recipe: {plain_seconds:.1f} s for {len(epochs)} passes, accuracy {accuracy:.3f}")

    for precision in ["fp32", "bf16"][: 1 + has_native_bf16(torch.device("cpu"))]:
        config = RewardConfig(device="cpu", precision=precision)
        (model, _), seconds = timed(fit_reward, train, config)
        accuracy = HeldOut.of(model, test).accuracy
        print(
            f"{precision} defaults: {seconds:.2f} s, {plain_seconds / seconds:.0f}x, accuracy {accuracy:.3f}"
        )
        one_pass = timed(fit_reward, train, replace(config, **PAPER_NETWORK))[1] / config.n_epochs
        print(f"{precision} one pass, the paper's network: {one_pass:.3f} s, {plain_pass / one_pass:.0f}x")
        tests = [cross_validate(comparisons, replace(config, seed=seed)) for seed in range(5)]
        print(
            f"{precision} all folds, {len(tests[0])} pairs, by seed:", *(f"{t.accuracy:.3f}" for t in tests)
        )
    print(f"the true reward on those pairs: {tests[0].true_accuracy:.3f}")

    wider = []
    for touches in comparisons.folds.T:
        model, _ = fit_reward(comparisons.select(~touches), config)
        wider.append(HeldOut.of(model, comparisons.select(touches)))
    pooled = HeldOut.pooled(wider)
    print(
        f"any step held out, n={len(pooled)}: {pooled.accuracy:.3f}; true reward {pooled.true_accuracy:.3f}"
    )


if __name__ == "__main__":
    typer.run(main)
