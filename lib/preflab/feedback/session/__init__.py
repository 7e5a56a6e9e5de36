"""One annotator's way through a folder of queries that several people may share."""

from preflab.feedback.session.session import Session, Showing
from preflab.feedback.session.task import Example, LabelingTask

__all__ = ["Example", "LabelingTask", "Session", "Showing"]
