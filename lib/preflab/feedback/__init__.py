"""Choosing queries, teachers, and the quality of their labels."""

from preflab.feedback.sampling import sample_queries
from preflab.feedback.scripted import ScriptedTeacher

__all__ = ["ScriptedTeacher", "sample_queries"]
