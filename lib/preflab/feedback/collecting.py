"""Gathering labels: choosing the next queries in the light of earlier answers, and asking a teacher."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from preflab.data import Episodes, Label, Labels, Query, Segment
from preflab.data.labels.label import revealed_steps
from preflab.data.labels.label_checks import find_fault
from preflab.errors import InputError, check_range, suggest, warn
from preflab.feedback.samplers import Sampler, sample_queries
from preflab.feedback.teachers.scripted import ScriptedTeacher
from preflab.progress import progress
from preflab.protocols import RewardModel, Teacher, is_reference, load_part


@dataclass(frozen=True, kw_only=True)
class QueryChooser:
    """`sample_queries` with its settings. Disagreement is that of `reward_model`, or of one that `fit`
    makes from the labels so far; while there is neither, the choice is random."""

    episodes: Episodes
    len_query: int
    sampler: Sampler = "random"
    n_rounds: int = 4
    n_items: int = 2
    include_ends: bool = False
    reward_model: RewardModel | None = None
    fit: Callable[[Labels], RewardModel] | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        check_range(1, n_rounds=self.n_rounds, len_query=self.len_query)

    def choose(self, count: int, so_far: Labels, reward_model: RewardModel | None = None) -> list[Query]:
        """`count` queries that are not among those of `so_far`."""
        model = reward_model or self.reward_model
        can_fit = any(x.value in ("left", "right") and x.feedback_type == "comparative" for x in so_far)
        if self.sampler == "disagreement" and model is None and self.fit and can_fit:
            model = self.fit(so_far)
        return sample_queries(
            self.episodes,
            count,
            self.len_query,
            sampler="random" if self.sampler == "disagreement" and model is None else self.sampler,
            reward_model=model,
            n_items=self.n_items,
            include_ends=self.include_ends,
            exclude=so_far.queries,
            seed=self.seed,
        )

    def collect(self, teacher: Teacher, num_query: int, hindsight: int = 0) -> Labels:
        """Ask `num_query` queries, in rounds of equal size where earlier answers steer the choice."""
        check_range(1, num_query=num_query)
        is_steered = self.sampler == "disagreement" and self.reward_model is None
        bounds = np.linspace(0, num_query, (min(self.n_rounds, num_query) if is_steered else 1) + 1).round()
        labels = Labels()
        for count in progress(np.diff(bounds).astype(int).tolist(), "rounds", leave=False):
            new = ask(teacher, self.choose(count, labels), hindsight)
            labels = Labels([*labels, *new], [*labels.queries.values(), *new.queries.values()])
        return labels


def ask(teacher: Teacher, queries: list[Query], hindsight: int = 0) -> Labels:
    """The teacher's labels, checked, with their queries.

    With `hindsight` it is asked again, as `label(queries, hindsight=...)`, and both labels are kept.
    """
    check_range(0, hindsight=hindsight)
    if not hindsight:
        return Labels(_checked(teacher.label(queries), queries), queries)
    if "hindsight" not in inspect.signature(teacher.label).parameters:
        raise InputError(
            f"hindsight needs a teacher with label(queries, hindsight=0), unlike {type(teacher).__name__}."
        )
    if not all(isinstance(item, Segment) for query in queries for item in query.items):
        raise InputError("hindsight needs segments of episodes: no steps follow a dialogue. Set it to 0.")
    before = _checked(teacher.label(queries), queries)
    after = _checked(teacher.label(queries, hindsight=hindsight), queries)  # type: ignore[call-arg]
    return Labels([*before, *(replace(x, revealed=revealed_steps(hindsight)) for x in after)], queries)


def _checked(labels: Iterable[Label], queries: list[Query]) -> list[Label]:
    if not isinstance(labels, Iterable):
        raise InputError(f"teacher must return a list of Labels from label(queries), not {labels!r:.120}.")
    answers, asked = list(labels), {query.id for query in queries}
    for label in answers:
        is_answer = isinstance(label, Label) and label.query_id in asked
        if fault := find_fault(label) if is_answer else "it is no Label for one of the queries":
            raise InputError(f"teacher gave {label!r:.120}: {fault}.")
    if n_missing := len(asked - {label.query_id for label in answers}):
        warn(f"The teacher left {n_missing:,} of {len(asked):,} queries unanswered.")
    return answers


def make_teacher(teacher: Any, episodes: Episodes | None, **scripted_options: Any) -> Teacher:
    """From "scripted", `module:name` or an object. A class is given `episodes` if it has that argument."""
    if teacher == "scripted":
        if episodes is None:
            raise InputError("teacher 'scripted' needs a dataset with true rewards.")
        return ScriptedTeacher(episodes=episodes, **scripted_options)
    if teacher == "judge":
        raise InputError("teacher 'judge' needs a language model: make a JudgeTeacher.")
    if isinstance(teacher, str) and not is_reference(teacher):
        known = ["scripted", "judge", "human", "module:name"]
        raise InputError(f"teacher {teacher!r} is unknown. {suggest(teacher, known)}")
    found = load_part(teacher, episodes=episodes)
    if not isinstance(found, Teacher):
        raise InputError(f"teacher {teacher!r} has no label(queries) method.")
    return found
