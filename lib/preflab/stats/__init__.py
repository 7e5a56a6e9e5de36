"""Scores, intervals and comparisons from results. Nothing here draws."""

from preflab import compat
from preflab.stats.aggregates import aggregate_scores, normalized_scores, profile_scores
from preflab.stats.estimators import (
    interquartile_mean,
    performance_profile,
    probability_of_improvement,
    stratified_bootstrap,
)
from preflab.stats.grouping import default_groups, select_metrics
from preflab.stats.improvement import compare_groups
from preflab.stats.mean_scores import add_published, contrast_scores, final_scores, warn_of_few_seeds
from preflab.stats.sources import Sources, add_missing, find_missing, read_sources

__all__ = compat.exports(globals())
