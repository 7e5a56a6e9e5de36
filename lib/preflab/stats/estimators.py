"""The statistics of Agarwal et al. (2021), https://arxiv.org/abs/2108.13264, on arrays of runs by tasks.

NaN is a missing run, and every task weighs the same however many runs it has. Axes before the last two are
batches, so that the bootstrap can pass many resamples at once.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri, stdtrit

from preflab.errors import InputError, check_range

_CELLS_AT_ONCE = 200_000


class Estimate(NamedTuple):
    """A value and its 95% interval: numbers, or arrays where the statistic gives an array."""

    value: Any
    low: Any
    high: Any


def interquartile_mean(scores: ArrayLike) -> Any:
    """The mean of all runs but the lowest and the highest quarter, rounded down to whole runs."""
    scores = _checked(scores)
    is_run = ~np.isnan(scores)
    weights = is_run / is_run.sum(-2, keepdims=True) / scores.shape[-1]
    values, weights = (array.reshape(*scores.shape[:-2], -1) for array in (np.nan_to_num(scores), weights))
    n_runs = np.count_nonzero(weights, axis=-1, keepdims=True)
    cut, order = n_runs // 4 / n_runs, values.argsort(-1)
    reached = np.take_along_axis(weights, order, -1).cumsum(-1).clip(cut, 1 - cut)
    kept = np.diff(reached, prepend=cut).round(14)  # or a trimmed outlier could keep a trace of weight
    return (kept * np.take_along_axis(values, order, -1)).sum(-1) / kept.sum(-1)


def performance_profile(scores: ArrayLike, thresholds: ArrayLike) -> np.ndarray:
    """For each threshold, the share of runs that score above it."""
    scores = _checked(scores)
    weights = 1 / (~np.isnan(scores)).sum(-2, keepdims=True) / scores.shape[-1]
    return np.stack([((scores > level) * weights).sum((-2, -1)) for level in np.ravel(thresholds)], -1)


def probability_of_improvement(scores: ArrayLike, others: ArrayLike, *, paired: bool = False) -> Any:
    """The chance that a run of `scores` beats one of `others` on a random task. A tie counts half.

    `paired` compares each run only with the one in the same row.
    """
    scores, others = _checked(scores), _checked(others)
    _check_alike([scores, others], paired)
    if paired:
        return (np.nanmean(np.sign(scores - others), -2).mean(-1) + 1) / 2
    wins = sum(np.nansum(np.sign(scores - run[..., None, :]), -2) for run in np.moveaxis(others, -2, 0))
    n_pairs = (~np.isnan(scores)).sum(-2) * (~np.isnan(others)).sum(-2)
    return ((wins / n_pairs).mean(-1) + 1) / 2


def stratified_bootstrap(
    statistic: Callable[..., Any],
    *scores: ArrayLike,
    paired: bool = False,
    widen: bool = True,
    n_resamples: int = 5000,
    seed: int = 0,
) -> Estimate:
    """`statistic(*scores)` with a 95% interval, from drawing each task's runs again with replacement.

    `paired` draws the same rows of all arrays. The paper's percentile interval is too narrow for few runs,
    so `widen` stretches it by the factor that turns a mean's into Student's. If a task has a single run,
    nothing is known of its spread, and the interval is NaN.
    """
    check_range(1, n_resamples=n_resamples)
    arrays = list(map(_checked, scores))
    _check_alike(arrays, paired)
    arrays = [np.take_along_axis(x, np.isnan(x).argsort(0, kind="stable"), 0) for x in arrays]  # NaN last
    value, counts = statistic(*arrays), [(~np.isnan(array)).sum(0) for array in arrays]
    if min(count.min() for count in counts) < 2:
        return Estimate(value, value * np.nan, value * np.nan)
    rng, draws = np.random.default_rng(seed), []
    at_once = max(1, _CELLS_AT_ONCE // max(array.size for array in arrays))
    for start in range(0, n_resamples, at_once):
        resamples: list[np.ndarray] = []
        for array, count in zip(arrays, counts, strict=True):
            if not (paired and resamples):
                rows = rng.integers(count, size=(min(at_once, n_resamples - start), *array.shape))
            resamples.append(np.where(np.isnan(array), np.nan, array[rows, np.arange(array.shape[1])]))
        draws.append(statistic(*resamples))
    low, high = np.quantile(np.concatenate(draws), [0.025, 0.975], axis=0)
    stretch = max(map(_stretch, counts)) if widen else 1
    return Estimate(value, value + stretch * (low - value), value + stretch * (high - value))


def welch_interval(samples: Sequence[np.ndarray], freedoms: Sequence[float] = ()) -> Estimate:
    """Of the sum of the samples' means. For a single sample it is Student's.

    Each sample has a degree of freedom less than its size, unless `freedoms` says otherwise.
    """
    total, sizes = sum(sample.mean() for sample in samples), np.array(list(map(len, samples)))
    if sizes.min() < 2:
        return Estimate(total, np.nan, np.nan)
    variances = np.array([sample.var(ddof=1) for sample in samples]) / sizes
    freedom = variances.sum() ** 2 / (variances**2 / (freedoms or sizes - 1)).sum() if variances.any() else 1
    half_width = stdtrit(freedom, 0.975) * np.sqrt(variances.sum())
    return Estimate(total, total - half_width, total + half_width)


def seed_interval(*scores: ArrayLike) -> Estimate:
    """Of the sum of the arrays' means. One policy may play every task, so a row counts as one repeat.

    Only tasks that share no row are taken as independent.
    """
    from scipy.sparse.csgraph import connected_components  # slow to import

    parts = []
    for runs in map(_checked, scores):
        is_run = ~np.isnan(runs)
        n_sets, sets = connected_components(is_run.T @ is_run)
        parts += [_row_totals(runs[:, sets == index] / runs.shape[1]) for index in range(n_sets)]
    return welch_interval(*zip(*parts, strict=True))


def _row_totals(runs: np.ndarray) -> tuple[np.ndarray, float]:
    """Each row's sum over tasks. With runs missing: values with that sum's mean and clustered variance.

    Their degrees of freedom are mostly those of the tasks that vary most.
    """
    runs = runs[~np.isnan(runs).all(1)]
    means, counts, n_rows = np.nanmean(runs, 0), (~np.isnan(runs)).sum(0), len(runs)
    if counts.min() < 2:
        return means.sum(keepdims=True), 0
    offsets = np.nan_to_num(runs - means) * np.sqrt(n_rows * (n_rows - 1) / counts / (counts - 1))
    weights = (offsets**2).sum(0) if offsets.any() else None
    return means.sum() + offsets.sum(1), 1 / np.average(1 / (counts - 1), weights=weights)


def episode_difference(tasks: list[tuple[np.ndarray, np.ndarray]], paired: bool) -> Estimate:
    """The mean over tasks of the first episodes' mean less the second's.

    Two wins of two are no certainty. So differences that never vary are not paired, and rows of 0 and 1
    get the interval of Price and Bonett (2004), which for one task is Agresti and Caffo's.
    """
    if paired and any(np.ptp(x - y) for x, y in tasks):
        return welch_interval([(x - y) / len(tasks) for x, y in tasks])
    estimate = welch_interval([part / len(tasks) for x, y in tasks for part in (x, -y)])
    if np.isnan(estimate.low) or not all(np.isin(part, [0, 1]).all() for pair in tasks for part in pair):
        return estimate
    counts = np.array([[len(x), len(y)] for x, y in tasks]) + 2 / len(tasks)
    rates = (np.array([[x.sum(), y.sum()] for x, y in tasks]) + 1 / len(tasks)) / counts
    middle, spread = (rates[:, 0] - rates[:, 1]).mean(), np.sqrt((rates * (1 - rates) / counts).sum())
    return Estimate(estimate.value, *(middle + np.array([-1, 1]) * ndtri(0.975) * spread / len(tasks)))


def wilson_interval(rate: Any, count: Any) -> tuple[Any, Any]:
    """The 95% interval of a share among `count` trials. Unlike scipy's, it takes arrays and half wins."""
    z = ndtri(0.975)
    half_width = z * np.sqrt((rate * (1 - rate) + z**2 / (4 * count)) / count)
    low, high = ((rate + z**2 / (2 * count) + sign * half_width) / (1 + z**2 / count) for sign in (-1, 1))
    return abs(low.round(12)), high.round(12)


def _stretch(n_runs: np.ndarray) -> float:
    """Resampling n runs shrinks their variance by (n - 1) / n, and takes that variance for known."""
    freedom = (n_runs - 1).sum()
    return np.sqrt(n_runs.sum() / freedom) * stdtrit(freedom, 0.975) / ndtri(0.975)


def _checked(scores: ArrayLike) -> np.ndarray:
    array = np.asarray(scores, dtype=float)
    array = array[:, None] if array.ndim == 1 else array
    if array.ndim < 2 or not array.size or np.isnan(array).all(-2).any() or np.isinf(array).any():
        raise InputError("scores must be an array of runs by tasks, finite or NaN, with a run of every task.")
    return array


def _check_alike(arrays: list[np.ndarray], paired: bool) -> None:
    if len({array.shape[-1] for array in arrays}) > 1:
        raise InputError("The scores to compare must have the same tasks, one in each column.")
    if paired and not all(np.array_equal(np.isnan(arrays[0]), np.isnan(array)) for array in arrays[1:]):
        raise InputError("Paired scores must have the same runs of every task.")
