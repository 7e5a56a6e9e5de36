"""Labeling in the notebook."""

from preflab.feedback.session import Example, LabelingTask
from preflab.widgets.labeling import LabelingWidget
from preflab.widgets.static import preview

__all__ = ["Example", "LabelingTask", "LabelingWidget", "preview"]
