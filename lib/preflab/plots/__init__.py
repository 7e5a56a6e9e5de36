"""Figures, clips and tables, in one colour-blind-safe style."""

from preflab.plots.clips import clip, show_clip, show_run_clips, side_by_side
from preflab.plots.consult import plot_satisfaction, plot_utilities
from preflab.plots.contrasts import contrast_scores, describe_contrasts
from preflab.plots.episodes import plot_returns, plot_segments
from preflab.plots.labels import plot_annotators, plot_judge, plot_label_counts
from preflab.plots.matrix import matrix_table, plot_matrix
from preflab.plots.results import plot_curves, plot_learning, plot_scores
from preflab.plots.rewards import plot_heldout, plot_learned_against_true, plot_saliency, plot_text_reward
from preflab.plots.samples import show_run_samples
from preflab.plots.statistics import describe_scores, final_scores, score_table, select_metrics
from preflab.plots.tasks import add_published, describe_tasks, plot_tasks, task_table
from preflab.plots.tuning import plot_tuning
from preflab.plots.versus import plot_versus

__all__ = [
    "add_published",
    "clip",
    "contrast_scores",
    "describe_contrasts",
    "describe_scores",
    "describe_tasks",
    "final_scores",
    "matrix_table",
    "plot_annotators",
    "plot_curves",
    "plot_heldout",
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
    "score_table",
    "select_metrics",
    "show_clip",
    "show_run_clips",
    "show_run_samples",
    "side_by_side",
    "task_table",
]
