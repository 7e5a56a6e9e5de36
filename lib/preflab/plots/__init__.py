"""Figures, clips and tables, in one colour-blind-safe style."""

from preflab.plots.clips import clip, show_clip, show_run_clips, side_by_side
from preflab.plots.contrasts import contrast_scores, describe_contrasts
from preflab.plots.episodes import plot_returns, plot_segments
from preflab.plots.labels import plot_annotators, plot_judge, plot_label_counts
from preflab.plots.results import plot_curves, plot_scores
from preflab.plots.rewards import plot_heldout, plot_learned_against_true
from preflab.plots.statistics import describe_scores, final_scores, score_table, select_metrics
from preflab.plots.tuning import plot_tuning

__all__ = [
    "clip",
    "contrast_scores",
    "describe_contrasts",
    "describe_scores",
    "final_scores",
    "plot_annotators",
    "plot_curves",
    "plot_heldout",
    "plot_judge",
    "plot_label_counts",
    "plot_learned_against_true",
    "plot_returns",
    "plot_scores",
    "plot_segments",
    "plot_tuning",
    "score_table",
    "select_metrics",
    "show_clip",
    "show_run_clips",
    "side_by_side",
]
