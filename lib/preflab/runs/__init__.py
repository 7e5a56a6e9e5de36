"""Run folders: a stage's checked parameters, artifacts, results and report."""

from preflab.runs.opening import start_run
from preflab.runs.results import RESULT_COLUMNS, read_results
from preflab.runs.run import Run

__all__ = ["RESULT_COLUMNS", "Run", "read_results", "start_run"]
