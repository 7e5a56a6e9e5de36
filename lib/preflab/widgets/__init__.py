"""Labeling, watching episodes and comparing runs in the notebook."""

from preflab.feedback.session import Example, LabelingTask
from preflab.widgets.customer import CustomerWidget
from preflab.widgets.explorer import RunExplorer
from preflab.widgets.labeling import LabelingWidget
from preflab.widgets.static import preview
from preflab.widgets.still import episode_step
from preflab.widgets.viewer import EpisodeViewer

__all__ = [
    "CustomerWidget",
    "EpisodeViewer",
    "Example",
    "LabelingTask",
    "LabelingWidget",
    "RunExplorer",
    "episode_step",
    "preview",
]
