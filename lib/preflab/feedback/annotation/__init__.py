"""One annotator's way through a folder of queries that several people may share."""

from preflab.feedback.annotation.session import Session, Showing
from preflab.feedback.annotation.task import Example, LabelingTask

__all__ = ["Example", "LabelingTask", "Session", "Showing"]
