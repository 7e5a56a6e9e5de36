"""Whom to trust, and what the trusted annotators say together."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import pandas as pd

from preflab.data import Label, Labels
from preflab.errors import InputError, check_choice, check_range, counted, suggest, there_are
from preflab.feedback.quality.votes import aggregate, agreement_with_others, cohen_kappas, krippendorff_alpha
from preflab.feedback.revealed import kind_names, second_answers

Aggregation = Literal["dawid_skene", "majority"]

# No rule excludes an annotator on fewer answers than this.
MIN_EVIDENCE = 5
_KIND = ["feedback_type", "question", "revealed", "scale"]
_CONSENSUS_COLUMNS = ["query_id", "label", "confidence", "n_votes"]


@dataclass(frozen=True)
class LabelQuality:
    answers: Labels  # all labels but a script's answers to gold questions
    votes: Labels  # those of annotators who are not excluded
    annotators: pd.DataFrame  # by name; `excluded` holds the reason, or ""
    kappas: pd.DataFrame  # by pair of annotators, the excluded ones too
    alphas: dict[
        str, float
    ]  # by feedback type, scale and hindsight, over all annotators; empty without overlap
    consensus: pd.DataFrame  # of `votes`, but for gold answers: choices and ratings only

    def consensus_labels(self) -> Labels:
        """The consensus as the labels of one annotator, or of one for each scale of ratings."""
        rows = self.consensus.drop(columns=["confidence", "n_votes"]).rename(columns={"label": "value"})
        sources = {label.source for label in self.votes}
        source = sources.pop() if len(sources) == 1 else "unknown"
        common = {"annotator": "consensus", "source": source, "time": 0}
        return self.votes.with_labels(Label(**common | row) for row in rows.to_dict("records"))

    def by_kind(self) -> dict[str, Labels]:
        """The answers by their scale and hindsight, where those differ."""
        parts: dict[str, list[Label]] = {}
        for label, kind in zip(self.answers, kind_names(self.answers), strict=True):
            parts.setdefault(kind, []).append(label)
        return {kind: self.answers.with_labels(parts[kind]) for kind in sorted(parts)}

    def describe(self) -> str:
        if not len(self.answers):
            return "There are no labels yet."
        queries = counted(len({label.query_id for label in self.answers}), "query", "queries")
        is_model = self.annotators["source"] == "model"
        groups = {"annotator": self.annotators.index[~is_model], "model": self.annotators.index[is_model]}
        who = " and ".join(
            f"{len(names):,} {noun}s" if len(names) > 1 else f"the {noun} {names[0]}"
            for noun, names in groups.items()
            if len(names)
        )
        text = f"{there_are(counted(len(self.answers), 'label'))} on {queries}, from {who}."
        if (tie_rate := self.metrics.get("tie_rate")) is not None:
            text += f" Of the choices, {tie_rate:.1%} are ties."
        for kind, alpha in self.alphas.items():
            feedback_type, _, details = kind.partition(" ")
            value = "undefined, as all answers are alike" if np.isnan(alpha) else f"{alpha:z.3f}"
            text += f" Krippendorff's alpha for {feedback_type} {f'feedback {details}'.strip()} is {value}."
        for kind, own in second_answers(self.answers).groupby("kind"):
            changed = own["before"] != own["after"]
            text += (
                f" Hindsight ({kind}) changed {changed.sum():,} of {counted(len(own), 'answer')}"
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
        has_types = len({kind.split()[0] for kind in self.alphas}) > 1
        for kind, alpha in self.alphas.items():
            metrics[_metric("krippendorff_alpha", kind if has_types else kind.partition(" ")[2])] = alpha
        kinds = second_answers(self.answers).groupby("kind")
        for details, own in kinds:
            name = _metric("hindsight_change_rate", str(details) if len(kinds) > 1 else "")
            metrics[name] = float((own["before"] != own["after"]).mean())
        return metrics

    @property
    def changes(self) -> pd.DataFrame:
        """How often each answer on the items alone (rows) became each answer with hindsight (columns)."""
        twice = second_answers(self.answers).astype(str)
        rows = [twice["kind"], twice["before"]] if twice["kind"].nunique() > 1 else twice["before"]
        return pd.crosstab(rows, "then " + twice["after"]).rename_axis(columns=None)


def _metric(name: str, details: str) -> str:
    return "_".join([name, *re.findall(r"\w+", details)])


def assess_labels(
    labels: Labels,
    *,
    aggregation: Aggregation = "dawid_skene",
    gold: str = "gold",
    exclude: Collection[str] = (),
    min_gold_accuracy: float = 0.0,
    min_agreement: float = 0.0,
) -> LabelQuality:
    """The labels of the annotator named `gold` are the right answers, and no vote overrules them.

    Excluding deletes nothing.

    A person's gold answers count as votes too. A script's are not in `n_labels`, and reach training only on
    queries that somebody answered. `tie_rate` leaves out skips. Each scale and hindsight has its own
    consensus and metrics, such as `krippendorff_alpha_1_to_5` and `hindsight_change_rate_next_20_steps`.
    """
    check_choice("aggregation", aggregation, get_args(Aggregation))
    check_range(0, 1, min_gold_accuracy=min_gold_accuracy, min_agreement=min_agreement)
    frame = labels.to_frame().rename(columns={"annotator": "worker"})
    frame["scale"] = [label.rated_out_of or 0 for label in labels]
    frame["details"] = [details and f" ({details})" for details in kind_names(labels)]
    frame["task"] = frame.groupby(["query_id", *_KIND], sort=False).ngroup()
    is_vote = (frame["label"] != "skip") & ~frame["feedback_type"].isin(["keypoint", "visual"])
    right_answers = frame[is_vote & (frame["worker"] == gold)].set_index("task")["label"]
    is_answer = (frame["worker"] != gold) | (frame["source"] != "script")
    answers, votes = frame[is_answer], frame[is_answer & is_vote]

    annotators = _describe_annotators(answers, votes, right_answers, gold)
    annotators["excluded"] = _exclusions(annotators, exclude, gold, min_gold_accuracy, min_agreement)
    trusted = set(annotators.index[annotators["excluded"] == ""])
    if len(annotators) and not trusted:
        raise InputError(f"All annotators of {labels.name} are excluded. Relax the rules for excluding.")

    kappas, alphas = [], {}
    for (feedback_type, details), own in votes.groupby(["feedback_type", "details"]):
        if own["task"].duplicated().any():
            kind, is_ordinal = f"{feedback_type}{details}", feedback_type == "evaluative"
            kappas.append(cohen_kappas(own, is_ordinal).assign(feedback_type=kind))
            alphas[kind] = krippendorff_alpha(own, is_ordinal)
    if gold in exclude:
        right_answers = right_answers.iloc[:0]
    kept = labels.with_labels(label for label, keep in zip(labels, is_answer, strict=True) if keep)
    return LabelQuality(
        answers=kept,
        votes=kept.with_labels(label for label in kept if label.annotator in trusted),
        annotators=annotators,
        kappas=pd.concat(kappas, ignore_index=True) if kappas else pd.DataFrame(),
        alphas=alphas,
        consensus=_consensus(votes[votes["worker"].isin(trusted)], right_answers, aggregation),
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
    table: pd.DataFrame, exclude: Collection[str], gold: str, min_gold_accuracy: float, min_agreement: float
) -> np.ndarray:
    for name in set(exclude) - set(table.index):
        raise InputError(f"exclude names {name!r}, who gave no labels. {suggest(name, table.index[:50])}")
    fails_gold = (table["n_gold"] >= MIN_EVIDENCE) & (table["gold_accuracy"] < min_gold_accuracy)
    disagrees = (table["n_shared"] >= MIN_EVIDENCE) & (table["agreement"] < min_agreement)
    disagrees &= table.index != gold  # then it is the others who are wrong
    reasons = ["by name", f"gold accuracy below {min_gold_accuracy:g}", f"agreement below {min_agreement:g}"]
    return np.select([table.index.isin(list(exclude)), fails_gold, disagrees], reasons, "")


def _consensus(votes: pd.DataFrame, right_answers: pd.Series, aggregation: Aggregation) -> pd.DataFrame:
    if votes.empty:
        return pd.DataFrame(columns=_CONSENSUS_COLUMNS)
    # By question, since an annotator may be good at one and poor at another.
    parts = [aggregate(own, aggregation == "dawid_skene") for _, own in votes.groupby(_KIND)]
    table = votes.drop_duplicates("task").set_index("task")[["query_id", *_KIND]].join(pd.concat(parts))
    if len(known := table.index.intersection(right_answers.index)):
        table["label"] = table["label"].astype(object)
        table.loc[known, "label"], table.loc[known, "confidence"] = right_answers[known], 1.0
    # An annotator has one label for a query, so each scale's consensus needs a name of its own.
    table["annotator"] = "consensus"
    if table.loc[table["feedback_type"] == "evaluative", "scale"].nunique() > 1:
        table["annotator"] += [f" (1 to {scale})" if scale else "" for scale in table["scale"]]
    usual = {
        "feedback_type": "comparative",
        "question": "",
        "revealed": "",
        "scale": 0,
        "annotator": "consensus",
    }
    extra = [column for column, value in usual.items() if (table[column] != value).any()]
    table["scale"] = table["scale"].astype("Int64").mask(table["scale"] == 0)
    return table[[*_CONSENSUS_COLUMNS, *extra]].reset_index(drop=True)
