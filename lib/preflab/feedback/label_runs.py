"""What a `labeling`, `annotate` or `judge` run stores, and reading back from it the labels to train on."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from preflab.data import Episodes, Label, Labels, export_labels, load_labels, save_labels
from preflab.data.tables import read_table, write_table
from preflab.errors import InputError, counted, warn
from preflab.feedback.quality.assessment import LabelQuality, assess_labels
from preflab.feedback.revealed import split_revealed
from preflab.files import StrPath, read_json
from preflab.paths import existing, find, locate
from preflab.runs import Run
from preflab.runs.folder import read_record, starting_points_of


def save_assessment(run: Run, labels: Labels, quality: LabelQuality) -> None:
    """A copy of all labels as they stand now, their consensus, and the table of annotators."""
    save_labels(run.path("labels"), labels)
    write_table(quality.consensus, run.path("consensus.csv"))
    write_table(quality.annotators.reset_index(), run.path("annotators.csv"))


def export_answers(run: Run, quality: LabelQuality, forms: list[str], episodes: Episodes | None) -> None:
    """All answers as a "table", or the consensus for "unirlhf" or "trl"."""
    for form in forms:
        name = {"table": "votes.csv", "unirlhf": "unirlhf", "trl": "trl.jsonl"}[form]
        # Only the table has a column for what was revealed. The others get a file for each.
        parts = {"": quality.answers} if form == "table" else split_revealed(quality.consensus_labels())
        for revealed, chosen in parts.items():
            file_name = "-".join([*re.findall(r"\w+", revealed), name])
            if any(label.value != "tie" or form != "trl" for label in chosen):
                path = run.path(file_name, fresh=True)
                run.say(str(export_labels(chosen, path, form, dataset=episodes)))  # type: ignore[arg-type]
                continue
            cause = "no label prefers a side" if len(quality.answers) else "nobody has answered"
            run.say(f"There is nothing to export to {file_name} yet: {cause}.")
            if (run.dir / file_name).exists():  # from answers that have since been undone
                run.path(file_name, fresh=True).touch()


def labelled_dataset(labels: StrPath | list[str]) -> str:
    """The dataset of the run `labels`, or of the first of several."""
    folder = find(labels[0] if isinstance(labels, list) else labels)
    if folder.is_dir() and (record := read_record(folder)):
        if (folder / "dataset").is_dir():  # an online_rl run's includes the one that it was given
            return str(folder)
        if given := record["parameters"].get("dataset"):
            return str(next(iter(existing(given, starting_points_of(folder, record))), given))
    raise InputError(f"dataset is needed: {labels} is no labeling run that names its episodes.")


def training_labels(
    source: StrPath | Labels | list[str], votes: Literal["consensus", "single"] = "consensus", **mapping: Any
) -> Labels:
    """One label for each query, or every vote. A run's aggregation and exclusions hold.

    Labels from elsewhere are aggregated with the defaults of `assess_labels`, and those of a list each on
    their own. Keypoints and boxes have no consensus, so everybody's are kept. A gold answer takes the place
    of the votes on its question. `mapping` is the `columns` and `choices` of `load_labels`.
    """
    if isinstance(source, list):
        return _pool([training_labels(each, votes, **mapping) for each in source])
    folder = None if isinstance(source, Labels) else locate(source)
    if folder and folder.name == "consensus.csv" and folder.with_name("run.json").is_file():
        source = folder = folder.parent
    labels = load_labels(source, **mapping)
    if not (folder and (folder / "run.json").is_file() and (folder / "consensus.csv").is_file()):
        quality = assess_labels(labels)
        if votes == "single" or not quality.alphas:
            return _with_gold(quality.votes, labels, "gold")
        return labels.with_labels([*quality.consensus_labels(), *_marks(quality.votes)])
    record = read_json(folder / "run.json")
    shared, parameters = record.get("watches"), record.get("parameters", {})
    if shared and Path(shared).is_dir():
        # A run on a file of pairs leaves out the folder's other pairs.
        is_whole = parameters.get("dataset") or not parameters.get("queries")
        now = {label for label in load_labels(shared) if is_whole or label.query_id in labels.queries}
        if n_changed := len({label.key for label in now ^ set(labels)}):
            warn(
                f"{folder} lacks {counted(n_changed, 'new or changed label')} in {shared}. "
                "Run that stage again to take in the latest."
            )
    gold = parameters.get("gold", "gold")
    gold = None if gold in (parameters.get("exclude") or ()) else gold
    table = read_table(folder / "annotators.csv", ["annotator", "excluded"])
    trusted = {name for name, reason in zip(table["annotator"], table["excluded"], strict=True) if not reason}
    single = labels.with_labels(label for label in labels if label.annotator.strip() in trusted)
    if votes == "single" or not any(map(_is_vote, single)):
        return _with_gold(single, labels, gold)
    consensus = _with_scales(load_labels(folder / "consensus.csv"), single, folder)
    return _with_gold(labels.with_labels([*consensus, *_marks(single)]), labels, gold)


def _with_gold(chosen: Labels, labels: Labels, gold: str | None) -> Labels:
    def asked(label: Label) -> tuple[object, ...]:
        return label.query_id, label.feedback_type, label.question, label.revealed, label.rated_out_of

    right = {asked(x): x for x in labels if x.annotator == gold and _is_vote(x)}
    return (
        chosen.with_labels(right.get(asked(x), x) if _is_vote(x) else x for x in chosen) if right else chosen
    )


def _is_vote(label: Label) -> bool:
    return label.value != "skip" and not isinstance(label.value, tuple)


def _with_scales(consensus: Labels, votes: Labels, folder: Path) -> list[Label]:
    """A consensus.csv may have no column for the scale of its ratings."""
    scales = {label.scale for label in votes if isinstance(label.value, int)}
    if not scales or any(label.scale for label in consensus):
        return list(consensus)
    if len(scales) > 1:
        raise InputError(f"The consensus in {folder} pools ratings on several scales. Run that stage again.")
    (scale,) = scales
    return [replace(x, scale=scale) if isinstance(x.value, int) else x for x in consensus]


def _marks(labels: Labels) -> list[Label]:
    return [label for label in labels if isinstance(label.value, tuple)]


def _pool(parts: list[Labels]) -> Labels:
    """Ids are made distinct, since two sources may use one for different things."""
    if not parts:
        raise InputError("labels is an empty list.")
    return Labels(
        [replace(label, query_id=f"{i}-{label.query_id}") for i, part in enumerate(parts) for label in part],
        [replace(q, id=f"{i}-{q.id}") for i, part in enumerate(parts) for q in part.queries.values()],
        name=", ".join(part.name for part in parts),
    )
