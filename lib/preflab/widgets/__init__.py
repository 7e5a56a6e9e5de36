"""Labeling, watching episodes and comparing runs in the notebook."""

from preflab import compat
from preflab.feedback.annotation import Example, LabelingTask
from preflab.widgets.explorer import RunExplorer
from preflab.widgets.labeling import LabelingWidget
from preflab.widgets.shop import CustomerWidget
from preflab.widgets.stills import episode_step, preview
from preflab.widgets.teaching import TeachingWidget
from preflab.widgets.viewer import EpisodeViewer

__all__ = compat.exports(globals())
