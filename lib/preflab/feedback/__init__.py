"""Choosing queries, teachers, and the quality of their labels."""

from preflab import compat
from preflab.feedback.annotation import Example, LabelingTask
from preflab.feedback.annotation.queue import (
    add_gold,
    fill_queue,
    holds_dialogues,
    label_folder,
    with_known_answers,
)
from preflab.feedback.annotation.scope import QueryScope
from preflab.feedback.collecting import QueryChooser, ask, make_teacher
from preflab.feedback.judge.calibration import calibrate, on_other_prompts, on_prompts
from preflab.feedback.judge.judge_demo import demo_garden, demo_replies
from preflab.feedback.judge.judge_quality import assess_judge
from preflab.feedback.judge.judge_teacher import JudgeTeacher, draw_pairs, unsure_queries
from preflab.feedback.judge.pointwise import PointwiseJudge, RewardJudge
from preflab.feedback.judge.win_rates import pair_replies, win_rate
from preflab.feedback.label_runs import export_answers, labelled_dataset, save_assessment, training_labels
from preflab.feedback.quality.assessment import assess_labels
from preflab.feedback.revealed import labels_to_fit, split_revealed
from preflab.feedback.samplers import sample_queries
from preflab.feedback.teachers.scripted import ScriptedTeacher

__all__ = compat.exports(globals())
