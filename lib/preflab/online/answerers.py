"""Who answers the live loop: a teacher, at once, or people, in their own time."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from preflab.data import Episodes, Label, Labels, LabelWriter, Query, load_labels
from preflab.feedback.annotation.posted import open_for_posts, post_queries
from preflab.feedback.collecting import ask
from preflab.feedback.teachers.scripted import ScriptedTeacher
from preflab.lm.answer_cache import has_failed_reply
from preflab.online.questioning import without_rewards
from preflab.protocols import Teacher

TeacherMaker = Callable[[Episodes], Teacher]


class AskedTeacher:
    """What the folder `checkpoints` has from an earlier attempt is not asked again."""

    def __init__(self, make_teacher: TeacherMaker, checkpoints: Path | None) -> None:
        self._make_teacher, self._store = make_teacher, checkpoints and checkpoints / "answers"
        self._labels = list(load_labels(self._store)) if self._store and self._store.exists() else []

    def post(self, episodes: Episodes, queries: Sequence[Query]) -> None:
        answered = {label.query_id for label in self._labels}
        if not (new := [query for query in queries if query.id not in answered]):
            return
        teacher = self._make_teacher(without_rewards(episodes))
        if isinstance(teacher, ScriptedTeacher):  # the only one who may see the true reward
            teacher = replace(teacher, episodes=episodes)
        answers = ask(teacher, new)
        self._labels += answers
        if self._store and not has_failed_reply(self._store.parent):
            with LabelWriter(self._store) as writer:
                writer.add(new, answers)

    def answers(self, queries: Sequence[Query]) -> Labels:
        return _about(queries, self._labels)


class People:
    """They answer in the shared `folder`, which gets each query with its episodes."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        open_for_posts(folder)

    def post(self, episodes: Episodes, queries: Sequence[Query]) -> None:
        post_queries(self.folder, without_rewards(episodes), queries)

    def answers(self, queries: Sequence[Query]) -> Labels | None:
        """As they stand now, corrections included. None until somebody has answered or skipped each."""
        labels = _about(queries, list(load_labels(self.folder)))
        return labels if len({label.query_id for label in labels}) == len(queries) else None


def _about(queries: Sequence[Query], labels: list[Label]) -> Labels:
    """In the order of the queries, so that a fit does not depend on the order of the answers."""
    places = {query.id: place for place, query in enumerate(queries)}
    own = [label for label in labels if label.query_id in places]
    return Labels(sorted(own, key=lambda label: (places[label.query_id], label.annotator)), queries)
