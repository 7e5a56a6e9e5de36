"""Figures, clips and tables, in one colour-blind-safe style."""

from preflab.plots.aggregates import (
    aggregate_scores,
    aggregate_table,
    main_scores,
    plot_aggregates,
    profile_scores,
)
from preflab.plots.by_task import add_published, describe_tasks, plot_tasks, task_table
from preflab.plots.clips import clip, show_clip, show_run_clips, side_by_side
from preflab.plots.contrasts import contrast_scores, describe_contrasts
from preflab.plots.episodes import plot_returns, plot_segments
from preflab.plots.estimators import (
    interquartile_mean,
    performance_profile,
    probability_of_improvement,
    stratified_bootstrap,
)
from preflab.plots.exhibits import Exhibits
from preflab.plots.export import export_figure, export_table
from preflab.plots.hindsight import plot_satisfaction, plot_utilities
from preflab.plots.improvement import compare_groups, comparison_table, plot_improvement
from preflab.plots.label_quality import plot_annotators, plot_judge, plot_label_counts
from preflab.plots.matrix import matrix_table, plot_matrix
from preflab.plots.missing import add_missing, find_missing, missing_table
from preflab.plots.rewards import plot_heldout, plot_learned_against_true, plot_saliency, plot_text_reward
from preflab.plots.samples import show_run_samples
from preflab.plots.scores import plot_curves, plot_learning, plot_scores
from preflab.plots.sources import Sources, read_sources
from preflab.plots.statistics import (
    default_groups,
    describe_scores,
    final_scores,
    score_table,
    select_metrics,
    warn_of_few_seeds,
)
from preflab.plots.tuning import plot_tuning
from preflab.plots.versus import plot_versus

__all__ = [
    "Exhibits",
    "Sources",
    "add_missing",
    "add_published",
    "aggregate_scores",
    "aggregate_table",
    "clip",
    "compare_groups",
    "comparison_table",
    "contrast_scores",
    "default_groups",
    "describe_contrasts",
    "describe_scores",
    "describe_tasks",
    "export_figure",
    "export_table",
    "final_scores",
    "find_missing",
    "interquartile_mean",
    "main_scores",
    "matrix_table",
    "missing_table",
    "performance_profile",
    "plot_aggregates",
    "plot_annotators",
    "plot_curves",
    "plot_heldout",
    "plot_improvement",
    "plot_judge",
    "plot_label_counts",
    "plot_learned_against_true",
    "plot_learning",
    "plot_matrix",
    "plot_returns",
    "plot_saliency",
    "plot_satisfaction",
    "plot_scores",
    "plot_segments",
    "plot_tasks",
    "plot_text_reward",
    "plot_tuning",
    "plot_utilities",
    "plot_versus",
    "probability_of_improvement",
    "profile_scores",
    "read_sources",
    "score_table",
    "select_metrics",
    "show_clip",
    "show_run_clips",
    "show_run_samples",
    "side_by_side",
    "stratified_bootstrap",
    "task_table",
    "warn_of_few_seeds",
]
