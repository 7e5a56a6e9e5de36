"""Figures, clips and tables, in one colour-blind-safe style. `preflab.stats` computes their numbers."""

from preflab import compat
from preflab.plots.clips import clip, show_clip, side_by_side
from preflab.plots.episodes import plot_returns, plot_segments
from preflab.plots.export import export_figure, export_table
from preflab.plots.findings import (
    aggregate_table,
    comparison_table,
    missing_table,
    score_table,
    task_table,
)
from preflab.plots.hindsight import plot_satisfaction, plot_utilities
from preflab.plots.label_quality import plot_annotators, plot_judge, plot_label_counts
from preflab.plots.learning_curves import plot_curves, plot_learning, plot_tuning
from preflab.plots.matrix import matrix_table, plot_matrix
from preflab.plots.report_writer import ReportWriter
from preflab.plots.rewards import plot_heldout, plot_learned_against_true, plot_saliency, plot_text_reward
from preflab.plots.samples import show_run_clips, show_run_samples
from preflab.plots.scores import plot_aggregates, plot_improvement, plot_scores, plot_tasks, plot_versus
from preflab.plots.sentences import describe_contrasts, describe_intervals, describe_scores, describe_tasks
from preflab.plots.style import name_of, use_style
from preflab.plots.text_figures import plot_replies, plot_shares

__all__ = compat.exports(globals())
