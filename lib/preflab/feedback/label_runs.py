"""What a `labeling`, `annotate` or `judge` run stores, and reading back from it the labels to train on."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Literal

from preflab.data import Episodes, Label, Labels, export_labels, load_labels, save_labels
from preflab.data.tables import read_table, write_table
from preflab.errors import InputError, warn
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
            if len(parts) > 1 and form == "trl" and not any(x.value in ("left", "right") for x in chosen):
                run.say(f"There is no TRL file for {revealed or 'the items alone'}: no label prefers a side.")
                continue
            path = run.path("-".join([*re.findall(r"\w+", revealed), name]), fresh=True)
            run.say(str(export_labels(chosen, path, form, dataset=episodes)))  # type: ignore[arg-type]


def labelled_dataset(labels: StrPath | list[str]) -> str:
    """The dataset of the run `labels`, or of the first of several."""
    folder = find(labels[0] if isinstance(labels, list) else labels)
    if folder.is_dir() and (record := read_record(folder)):
        if given := record["parameters"].get("dataset"):
            return str(next(iter(existing(given, starting_points_of(folder, record))), given))
        if (folder / "dataset").is_dir():
            return str(folder)
    raise InputError(f"dataset is needed: {labels} is no labeling run that names its episodes.")


def training_labels(
    source: StrPath | Labels | list[str], votes: Literal["consensus", "single"] = "consensus"
) -> Labels:
    """One label for each query, or every vote. A run's aggregation and exclusions hold.

    Labels from elsewhere are aggregated with the defaults of `assess_labels`, and those of a list each on
    their own. Keypoints and boxes have no consensus, so everybody's are kept.
    """
    if isinstance(source, list):
        return _pool([training_labels(each, votes) for each in source])
    folder = None if isinstance(source, Labels) else locate(source)
    if folder and folder.name == "consensus.csv" and folder.with_name("run.json").is_file():
        source = folder = folder.parent
    labels = load_labels(source)
    if not (folder and (folder / "run.json").is_file() and (folder / "consensus.csv").is_file()):
        quality = assess_labels(labels)
        if votes == "single" or not quality.alphas:
            return quality.votes
        return labels.with_labels([*quality.consensus_labels(), *_marks(quality.votes)])
    shared = read_json(folder / "run.json").get("watches")
    if shared and Path(shared).is_dir() and (changes := set(load_labels(shared)) ^ set(labels)):
        warn(
            f"{len({label.key for label in changes}):,} labels in {shared} are new or changed since "
            f"{folder}, and are not used. Run that stage again to take them in."
        )
    table = read_table(folder / "annotators.csv", ["annotator", "excluded"])
    trusted = {name for name, reason in zip(table["annotator"], table["excluded"], strict=True) if not reason}
    single = labels.with_labels(label for label in labels if label.annotator.strip() in trusted)
    if votes == "single" or all(label.value == "skip" or isinstance(label.value, tuple) for label in single):
        return single
    return labels.with_labels([*load_labels(folder / "consensus.csv"), *_marks(single)])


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
