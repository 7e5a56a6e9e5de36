"""The folder that people label into: its queries, gold questions and worked examples."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from preflab.data import Dialogue, Episodes, Labels, LabelWriter, Query, Segment, load_labels
from preflab.data.labels.locator import Locator
from preflab.errors import InputError, check_range, counted, warn
from preflab.feedback.annotation import Example, LabelingTask
from preflab.feedback.annotation.scope import QueryScope, content_id
from preflab.feedback.collecting import QueryChooser
from preflab.feedback.samplers import shortest_segment
from preflab.feedback.teachers.scripted import ScriptedTeacher
from preflab.files import StrPath
from preflab.paths import locate, project_root

CANDIDATES_PER_GOLD = 5


def holds_dialogues(folder: StrPath) -> bool:
    """Whether `folder` has queries that need no dataset."""
    queries = load_labels(folder).queries.values() if locate(folder).is_dir() else []
    return any(isinstance(query.items[0], Dialogue) for query in queries)


def label_folder(
    labels: StrPath | None, episodes: Episodes | None, queries: Sequence[Query] | None = None
) -> Path:
    """Make the folder `labels`, or by default one under labels/ that is named after the data."""
    if labels is not None:
        folder = locate(labels)
    else:
        folder = QueryScope(episodes, queries).default_folder(project_root() / "labels")
    for place in (folder.resolve(), *folder.resolve().parents):
        if (place / "run.json").is_file():
            raise InputError(f"labels: {folder} is in a run folder, which a rerun replaces. Choose another.")
    is_new = not folder.exists() or (folder.is_dir() and not any(folder.glob("[!.]*")))
    if not is_new and not any(folder.glob("*.jsonl")):
        raise InputError(f"labels: people need a new folder or a label store, and {folder} is neither.")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def fill_queue(
    folder: Path,
    task: LabelingTask,
    num_query: int,
    *,
    chooser: QueryChooser | None = None,
    queries: Iterable[Query] | None = None,
    gold: str = "gold",
) -> Labels:
    """Add `queries`, or else choose enough to make `num_query`, gold aside. Returns the whole store."""
    check_range(1, num_query=num_query)
    stored, new = load_labels(folder), []
    suited = [query for query in stored.queries.values() if task.suits(query)]
    scope = QueryScope(chooser.episodes if chooser else None)
    clips = {query: query.items[0].length for query in suited if isinstance(query.items[0], Segment)}
    lengths = {query.id: length for query, length in clips.items() if query in scope}
    if chooser and clips:  # refuses a folder that has nothing about this dataset
        first = next(query for query in clips if query.id in lengths or not lengths)
        Locator(chooser.episodes, f"The labels in {folder}").rows(first)
    if queries is not None:
        new = [query for query in queries if task.suits(query)]
        for query in new:
            if content_id(stored.queries.get(query.id, query)) != content_id(query):
                raise InputError(
                    f"labels: {folder} has another query with the id {query.id}. Choose another."
                )
        _warn_of_others(folder, len(lengths.keys() - {query.id for query in new}), "besides those given")
    elif chooser:
        alike = {query.id for query in clips if query.id in lengths and _is_like(query, chooser)}
        _warn_of_others(folder, len(lengths) - len(alike), "made with another len_query")
        missing = num_query - len(alike - {label.query_id for label in stored if label.annotator == gold})
        new = chooser.choose(missing, stored) if missing > 0 else []
    if not (new or suited):
        raise InputError(f"There are no queries for {task.feedback_type} feedback. Give dataset or queries.")
    with LabelWriter(folder) as writer:
        writer.add(queries=[query for query in new if stored.queries.get(query.id) != query])
    return Labels(stored, [*stored.queries.values(), *new], name=stored.name, notes=stored.notes)


def _warn_of_others(folder: Path, count: int, which: str) -> None:
    if count:
        warn(f"{folder} also has {counted(count, 'query', 'queries')} {which}. All are asked and exported.")


def add_gold(
    folder: Path, task: LabelingTask, chooser: QueryChooser | None, n_gold: int, gold: str = "gold"
) -> None:
    """Bring the gold questions up to `n_gold`, with pairs whose true returns are far apart."""
    check_range(0, n_gold=n_gold)
    stored = load_labels(folder) if n_gold else Labels()
    own = [label for label in stored if label.annotator == gold and label.question in task.asked]
    if len(own) >= n_gold:
        return
    if (
        chooser is None
        or task.feedback_type != "comparative"
        or (rewards := chooser.episodes.rewards) is None
    ):
        raise InputError(
            "n_gold needs comparisons, on a dataset with true rewards. Or label as annotator 'gold'."
        )
    if any(label.source != "script" for label in own):
        raise InputError(f"n_gold would add a script's answers to those that {gold!r} gave. Set it to 0.")
    episodes, locator, missing = chooser.episodes, Locator(chooser.episodes), n_gold - len(own)

    def gap(query: Query) -> float:
        left, right = locator.rows(query)
        return abs(rewards[left].sum() - rewards[right].sum())

    candidates = replace(chooser, sampler="random").choose(missing * CANDIDATES_PER_GOLD, stored)
    clearest = sorted(candidates, key=gap)[-missing:]
    answers = ScriptedTeacher(episodes=episodes, annotator=gold).label(clearest)
    with LabelWriter(folder) as writer:
        writer.add(queries=clearest, labels=[replace(label, question=task.asked[0]) for label in answers])


def with_known_answers(
    task: LabelingTask, labels: Labels, annotator: str, *, gold: str = "gold", examples: str = "examples"
) -> LabelingTask:
    """`task` with the answers of the annotators `gold` and `examples`. A note explains an example."""
    if annotator in (gold, examples):
        return task
    shown = _answers(task, labels, examples)
    worked = [Example(labels.queries[query_id], value, note) for query_id, (value, note) in shown.items()]
    hidden = {key: value for key, (value, _) in _answers(task, labels, gold).items() if key not in shown}
    return replace(task, examples=[*task.examples, *worked], gold={**task.gold, **hidden})


def _answers(task: LabelingTask, labels: Labels, annotator: str) -> dict[str, tuple[Any, str]]:
    """The value and note of each query that `annotator` answered in full."""
    values: dict[str, dict[str, Any]] = {}
    notes = {}
    for label in labels:
        is_asked = label.feedback_type == task.feedback_type and label.question in task.asked
        is_asked = is_asked and task.is_on_scale(label)
        if label.annotator == annotator and is_asked and label.value != "skip" and not label.revealed:
            values.setdefault(label.query_id, {})[label.question] = label.value
            notes[label.query_id] = label.note
    return {
        query_id: (given if task.feedback_type == "attribute" else given[task.asked[0]], notes[query_id])
        for query_id, given in values.items()
        if len(given) == len(task.asked) and query_id in labels.queries
    }


def _is_like(query: Query, chooser: QueryChooser) -> bool:
    """Whether its segments are as long as those that `chooser` would choose."""
    segment: Any = query.items[0]
    if chooser.len_query != "episode":
        return (
            shortest_segment(chooser.len_query, chooser.include_ends) <= segment.length <= chooser.len_query
        )
    index = Locator(chooser.episodes).find(segment)
    return index is not None and segment.length == chooser.episodes.lengths[index]
