"""Choosing queries, teachers, and the quality of their labels."""

from preflab.feedback.collecting import QueryChooser, ask, make_teacher
from preflab.feedback.hindsight import split_revealed
from preflab.feedback.judge import JudgeTeacher
from preflab.feedback.judge_quality import assess_judge
from preflab.feedback.quality import assess_labels
from preflab.feedback.queue import add_gold, fill_queue, holds_dialogues, label_folder, with_known_answers
from preflab.feedback.run_files import labelled_dataset, save_assessment, training_labels
from preflab.feedback.sampling import sample_queries
from preflab.feedback.scripted import ScriptedTeacher
from preflab.feedback.session import Example, LabelingTask

__all__ = [
    "Example",
    "JudgeTeacher",
    "LabelingTask",
    "QueryChooser",
    "ScriptedTeacher",
    "add_gold",
    "ask",
    "assess_judge",
    "assess_labels",
    "fill_queue",
    "holds_dialogues",
    "label_folder",
    "labelled_dataset",
    "make_teacher",
    "sample_queries",
    "save_assessment",
    "split_revealed",
    "training_labels",
    "with_known_answers",
]
