"""Gathering labels: choosing the next queries in the light of earlier answers, and asking a teacher."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from preflab.data import Episodes, Label, Labels, Query, Segment, load_labels, save_labels
from preflab.data.labels.label import find_fault, revealed_steps
from preflab.errors import InputError, check_range, counted, suggest, warn
from preflab.feedback.samplers import (
    LazyReward,
    Length,
    NoRewardYet,
    check_length,
    pick_sampler,
    sample_queries,
)
from preflab.feedback.teachers.scripted import ScriptedTeacher
from preflab.lm.answer_cache import has_failed_reply
from preflab.progress import progress
from preflab.protocols import Part, RewardModel, Teacher, check_call, is_reference, load_part, name_of


@dataclass(frozen=True, kw_only=True)
class QueryChooser:
    """`sample_queries` with its settings. The sampler gets `reward_model`, or one that `fit` makes from the
    labels so far. While there is neither, random queries stand in for a sampler that needs one."""

    episodes: Episodes
    len_query: Length
    sampler: Part = "random"
    n_rounds: int = 4
    n_items: int = 2
    include_ends: bool = False
    only_in_view: bool = False
    reward_model: RewardModel | None = None
    fit: Callable[[Labels], RewardModel] | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        check_range(1, n_rounds=self.n_rounds)
        check_length(self.len_query)
        pick_sampler(self.sampler)

    def choose(self, count: int, so_far: Labels, reward_model: RewardModel | None = None) -> list[Query]:
        """`count` queries that are not among those of `so_far`."""
        try:
            return self._sample(self.sampler, count, so_far, reward_model)
        except NoRewardYet:
            return self._sample("random", count, so_far)

    def collect(
        self, teacher: Teacher, num_query: int, hindsight: int = 0, *, checkpoints: Path | None = None
    ) -> Labels:
        """Ask `num_query` queries, in rounds of equal size where earlier answers steer the choice.

        The folder `checkpoints` keeps each round's queries. The teacher is asked again, as it may have state.
        """
        labels = Labels()
        try:
            queries = self._sample(self.sampler, num_query, labels)
        except NoRewardYet:
            bounds = np.linspace(0, num_query, min(self.n_rounds, num_query) + 1).round().astype(int)
        else:
            return ask(teacher, queries, hindsight)
        for start, stop in progress(list(pairwise(bounds.tolist())), "rounds", leave=False):
            saved = checkpoints and checkpoints / f"queries-{stop}"
            if saved and saved.exists():
                queries = list(load_labels(saved).queries.values())
            else:
                queries = self.choose(stop - start, labels)
                if saved and not has_failed_reply(saved.parent):
                    save_labels(saved, Labels([], queries))
            new = ask(teacher, queries, hindsight)
            labels = Labels([*labels, *new], [*labels.queries.values(), *new.queries.values()])
        return labels

    def _sample(
        self, sampler: Part, count: int, so_far: Labels, reward_model: RewardModel | None = None
    ) -> list[Query]:
        def fit() -> RewardModel | None:
            can_fit = any(x.value in ("left", "right") and x.feedback_type == "comparative" for x in so_far)
            return self.fit(so_far) if self.fit and can_fit else None

        names = ("len_query", "n_items", "include_ends", "only_in_view", "seed")
        own = {name: getattr(self, name) for name in names}
        own["reward_model"] = reward_model or self.reward_model or LazyReward(fit)
        return sample_queries(self.episodes, count, sampler=sampler, exclude=so_far.queries, **own)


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
        warn(f"The teacher left {n_missing:,} of {counted(len(asked), 'query', 'queries')} unanswered.")
    return answers


def make_teacher(teacher: Any, episodes: Episodes | None, **scripted_options: Any) -> Teacher:
    """From "scripted", `module:name` or an object. A class gets `episodes` and `seed` if it asks for them."""
    if teacher == "scripted":
        if episodes is None:
            raise InputError("teacher 'scripted' needs a dataset with true rewards.")
        return ScriptedTeacher(episodes=episodes, **scripted_options)
    if teacher == "judge":
        raise InputError("teacher 'judge' needs a language model: make a JudgeTeacher.")
    if isinstance(teacher, str) and not is_reference(teacher):
        known = ["scripted", "judge", "human", "module:name"]
        raise InputError(f"teacher {teacher!r} is unknown. {suggest(teacher, known)}")
    found = load_part(teacher, episodes=episodes, seed=scripted_options.get("seed", 0))
    if not isinstance(found, Teacher):
        raise InputError(f"teacher {teacher!r} has no label(queries) method.")
    check_call(f"The label method of teacher {name_of(teacher)}", found.label, "queries")
    return found
