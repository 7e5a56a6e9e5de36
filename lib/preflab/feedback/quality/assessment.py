"""Whom to trust, and what the trusted annotators say together."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import pandas as pd

from preflab.data import Label, Labels
from preflab.errors import InputError, check_choice, check_range, suggest
from preflab.feedback.quality.votes import aggregate, agreement_with_others, cohen_kappas, krippendorff_alpha
from preflab.feedback.revealed import second_answers

Aggregation = Literal["dawid_skene", "majority"]

# No rule excludes an annotator on fewer answers than this.
MIN_EVIDENCE = 5
_KIND = ["feedback_type", "question", "revealed"]
_CONSENSUS_COLUMNS = ["query_id", "label", "confidence", "n_votes"]


@dataclass(frozen=True)
class LabelQuality:
    answers: Labels  # all labels but a script's answers to gold questions
    votes: Labels  # those of annotators who are not excluded
    annotators: pd.DataFrame  # by name; `excluded` holds the reason, or ""
    kappas: pd.DataFrame  # by pair of annotators, the excluded ones too
    alphas: dict[str, float]  # by feedback type, over all annotators; empty without overlap
    consensus: pd.DataFrame  # of `votes`: choices and ratings only

    def consensus_labels(self) -> Labels:
        """The consensus as the labels of one annotator."""
        rows = self.consensus.drop(columns=["confidence", "n_votes"]).rename(columns={"label": "value"})
        sources = {label.source for label in self.votes}
        source = sources.pop() if len(sources) == 1 else "unknown"
        return self.votes.with_labels(
            Label(annotator="consensus", source=source, time=0, **row) for row in rows.to_dict("records")
        )

    def describe(self) -> str:
        if not len(self.answers):
            return "There are no labels yet."
        n_queries = len({label.query_id for label in self.answers})
        is_model = self.annotators["source"] == "model"
        groups = {"annotator": self.annotators.index[~is_model], "model": self.annotators.index[is_model]}
        who = " and ".join(
            f"{len(names):,} {noun}s" if len(names) > 1 else f"the {noun} {names[0]}"
            for noun, names in groups.items()
            if len(names)
        )
        text = f"There are {len(self.answers):,} labels on {n_queries:,} queries, from {who}."
        if (tie_rate := self.metrics.get("tie_rate")) is not None:
            text += f" Of the choices, {tie_rate:.1%} are ties."
        for kind, alpha in self.alphas.items():
            text += f" Krippendorff's alpha for {kind} feedback is {alpha:.3f}."
        for revealed, own in second_answers(self.answers).groupby("revealed"):
            changed = own["before"] != own["after"]
            text += (
                f" Hindsight ({revealed}) changed {changed.sum():,} of {len(own):,} answers"
                f" ({changed.mean():.1%})."
            )
        for name, reason in self.annotators["excluded"].items():
            text += f" Excluded from the consensus: {name} ({reason})." if reason else ""
        return text

    @property
    def metrics(self) -> dict[str, float]:
        values = [label.value for label in self.answers]
        metrics = {"n_labels": float(len(values))}
        if n_choices := sum(value in ("left", "right", "tie") for value in values):
            metrics["tie_rate"] = values.count("tie") / n_choices
        if values:
            metrics["skip_rate"] = values.count("skip") / len(values)
        for kind, alpha in self.alphas.items():
            metrics["krippendorff_alpha" + (f"_{kind}" if len(self.alphas) > 1 else "")] = alpha
        if len(twice := second_answers(self.answers)):
            metrics["hindsight_change_rate"] = float((twice["before"] != twice["after"]).mean())
        return metrics

    @property
    def changes(self) -> pd.DataFrame:
        """How often each answer on the items alone (rows) became each answer with hindsight (columns)."""
        twice = second_answers(self.answers).astype(str)
        return pd.crosstab(twice["before"], "then " + twice["after"]).rename_axis(columns=None)


def assess_labels(
    labels: Labels,
    *,
    aggregation: Aggregation = "dawid_skene",
    gold: str = "gold",
    exclude: Collection[str] = (),
    min_gold_accuracy: float = 0.0,
    min_agreement: float = 0.0,
) -> LabelQuality:
    """The labels of the annotator named `gold` are the right answers. Excluding deletes nothing."""
    check_choice("aggregation", aggregation, get_args(Aggregation))
    check_range(0, 1, min_gold_accuracy=min_gold_accuracy, min_agreement=min_agreement)
    frame = labels.to_frame().rename(columns={"annotator": "worker"})
    frame["task"] = frame.groupby(["query_id", *_KIND], sort=False).ngroup()
    is_vote = (frame["label"] != "skip") & ~frame["feedback_type"].isin(["keypoint", "visual"])
    right_answers = frame[is_vote & (frame["worker"] == gold)].set_index("task")["label"]
    is_answer = (frame["worker"] != gold) | (frame["source"] != "script")
    answers, votes = frame[is_answer], frame[is_answer & is_vote]

    annotators = _describe_annotators(answers, votes, right_answers, gold)
    annotators["excluded"] = _exclusions(annotators, exclude, min_gold_accuracy, min_agreement)
    trusted = set(annotators.index[annotators["excluded"] == ""])
    if len(annotators) and not trusted:
        raise InputError(f"All annotators of {labels.name} are excluded. Relax the rules for excluding.")

    kappas, alphas = [], {}
    for kind, own in votes.groupby("feedback_type"):
        if own["task"].duplicated().any():
            kappas.append(cohen_kappas(own, kind == "evaluative").assign(feedback_type=kind))
            alphas[str(kind)] = krippendorff_alpha(own, kind == "evaluative")
    kept = labels.with_labels(label for label, keep in zip(labels, is_answer, strict=True) if keep)
    return LabelQuality(
        answers=kept,
        votes=kept.with_labels(label for label in kept if label.annotator in trusted),
        annotators=annotators,
        kappas=pd.concat(kappas, ignore_index=True) if kappas else pd.DataFrame(),
        alphas=alphas,
        consensus=_consensus(votes[votes["worker"].isin(trusted)], aggregation),
    )


def _describe_annotators(
    answers: pd.DataFrame, votes: pd.DataFrame, right_answers: pd.Series, gold: str
) -> pd.DataFrame:
    tested = votes[votes["task"].isin(right_answers.index) & (votes["worker"] != gold)]
    is_right = (tested["label"] == tested["task"].map(right_answers)).groupby(tested["worker"])
    agreement = agreement_with_others(votes).groupby(votes["worker"])
    decisive = votes[votes["label"].isin(["left", "right"])]
    chose_left_side = (decisive["label"] == "left") != decisive["swapped"].eq(True)
    table = pd.DataFrame(
        {
            "source": answers.groupby("worker")["source"].first(),
            "n_labels": answers.groupby("worker").size(),
            "n_gold": is_right.size(),
            "gold_accuracy": is_right.mean(),
            "n_shared": agreement.count(),
            "agreement": agreement.mean(),
            "left_share": chose_left_side.groupby(decisive["worker"]).mean(),
            "median_seconds": answers["duration"].astype(float).groupby(answers["worker"]).median(),
        }
    )
    counts = ["n_gold", "n_shared"]
    table[counts] = table[counts].astype(float).fillna(0).astype(int)
    return table.rename_axis("annotator")


def _exclusions(
    table: pd.DataFrame, exclude: Collection[str], min_gold_accuracy: float, min_agreement: float
) -> np.ndarray:
    for name in set(exclude) - set(table.index):
        raise InputError(f"exclude names {name!r}, who gave no labels. {suggest(name, table.index[:50])}")
    fails_gold = (table["n_gold"] >= MIN_EVIDENCE) & (table["gold_accuracy"] < min_gold_accuracy)
    disagrees = (table["n_shared"] >= MIN_EVIDENCE) & (table["agreement"] < min_agreement)
    reasons = ["by name", f"gold accuracy below {min_gold_accuracy:g}", f"agreement below {min_agreement:g}"]
    return np.select([table.index.isin(list(exclude)), fails_gold, disagrees], reasons, "")


def _consensus(votes: pd.DataFrame, aggregation: Aggregation) -> pd.DataFrame:
    if votes.empty:
        return pd.DataFrame(columns=_CONSENSUS_COLUMNS)
    # By question, since an annotator may be good at one and poor at another.
    parts = [aggregate(own, aggregation == "dawid_skene") for _, own in votes.groupby(_KIND)]
    table = votes.drop_duplicates("task").set_index("task")[["query_id", *_KIND]].join(pd.concat(parts))
    usual = {"feedback_type": "comparative", "question": "", "revealed": ""}
    extra = [column for column, value in usual.items() if (table[column] != value).any()]
    return table[[*_CONSENSUS_COLUMNS, *extra]].reset_index(drop=True)
