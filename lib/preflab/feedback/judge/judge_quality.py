"""How far a judge can be trusted: its biases, and its agreement with others."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from preflab.data import Labels, Segment
from preflab.errors import counted
from preflab.feedback.judge.calibration import prompt_of
from preflab.feedback.judge.judge_teacher import TOO_LONG, JudgeTeacher, Verdict
from preflab.feedback.quality.assessment import assess_labels
from preflab.feedback.quality.votes import denoised
from preflab.feedback.revealed import in_words
from preflab.feedback.teachers.scripted import ScriptedTeacher

N_RESAMPLES = 1000
WINS = {"left": 1.0, "right": 0.0, "tie": 0.5}  # for the left item
_ONE_HOT = dict(zip(("left", "right", "tie"), np.eye(3), strict=True))
_REFERENCES = {
    "people": "people's consensus",
    "given": "the given labels that are not known to be people's",
    "true": "the true returns (where they differ)",
}
_Row = tuple[str, str, int, float, float, float]
_Matches = list[tuple[Verdict, Any]]  # each with a reference's answer


@dataclass(frozen=True)
class JudgeQuality:
    table: pd.DataFrame  # by metric: `meaning`, `n` pairs, `value`, and its 95% interval `low`, `high`
    orders: pd.DataFrame  # by label: the left item's probability when `shown_first` and `shown_second`
    n_too_long: int  # skips that the model never scored
    # Of a thinking model that explains: `query_id`, `revealed`, and the text with `left_first`, `right_first`
    reasoning: pd.DataFrame = field(default_factory=pd.DataFrame)
    # As `table`, for the judge and its baselines on the pairs that the first reference decides.
    decisive: pd.DataFrame = field(default_factory=pd.DataFrame)
    # On those pairs, each prompt's mean of `prompt_accuracy` and `lead_over_longer`.
    by_prompt: pd.DataFrame = field(default_factory=pd.DataFrame)

    @property
    def doubt(self) -> str:
        """A warning, unless the judge is shown to beat its baselines or there is nothing to check it on."""
        if self.decisive.empty:
            return ""
        own, longer = self.decisive.loc["accuracy"], self.decisive["value"]["longer_accuracy"]
        if own["low"] > max(longer, 0.5):
            return ""
        return (
            f"This judge is not shown to beat its baselines. On {counted(own['n'], 'pair')} with a winner, "
            f"it scores {self._value('accuracy')}, the longer reply {longer:.2f}, and chance 0.50."
        )

    @property
    def metrics(self) -> dict[str, float]:
        return {"n_too_long": self.n_too_long} | as_metrics(self._all)

    @property
    def _all(self) -> pd.DataFrame:
        return self.table if self.decisive.empty else pd.concat([self.table, self.decisive])

    def describe(self) -> str:
        n_skips = (self.orders["label"] == "skip").sum() - self.n_too_long
        total = counted(len(self.orders), "comparison")
        text = f"The judge skipped {n_skips:,} of {total} for favouring no option."
        if self.n_too_long:
            text += f" It skipped another {self.n_too_long:,} as too long for the model."
        for name in ("position_bias", "length_bias"):
            if name in self.table.index:
                text += f" Its {name.replace('_', ' ')} is {self._value(name)}, where 0 is none."
        for name, who in _REFERENCES.items():
            if f"{name}_accuracy" in self.table.index:
                pairs = counted(self.table["n"][f"{name}_accuracy"], "pair")
                text += (
                    f"\n\nOn {pairs}, its accuracy against {who} is "
                    f"{self._value(f'{name}_accuracy')}. Always choosing the longer gets "
                    f"{self._value(f'longer_{name}_accuracy')}."
                )
            if f"{name}_kappa" in self.table.index:
                text += f" The judge's kappa is {self._value(f'{name}_kappa')}."
            if (later := f"hindsight_{name}_accuracy") in self.table.index:
                text += f" With hindsight, its accuracy against {who} is {self._value(later)}."
            if name == "people" and "between_people_accuracy" in self.table.index:
                text += f" People agree with each other at {self._value('between_people_accuracy')}."
        return text

    def _value(self, name: str) -> str:
        return "{value:z.2f} ({low:z.2f} to {high:z.2f})".format_map(self._all.loc[name])


def assess_judge(
    judge: JudgeTeacher, labels: Labels, reference: Labels | None = None, **rules: Any
) -> JudgeQuality:
    """`labels` are the judge's own. `reference` holds others', and `rules` are those of `assess_labels`.

    Answers meet only answers that were given the same hindsight.

    Metrics of labels with hindsight get the prefix `hindsight_`. As baselines, `longer_people_accuracy` and
    `longer_people_kappa` score always choosing the longer, and `people_length_bias` is the consensus's own,
    since longer can be better. A reference that always gives one answer gets no kappa.
    """
    verdicts = [judge.verdicts[label.query_id, label.revealed] for label in labels]
    votes = _votes(reference or Labels(), rules)
    how = {name: rules[name] for name in ("aggregation", "gold") if name in rules}
    answers = {name: assess_labels(own, **how).consensus_labels() for name, own in votes.items() if len(own)}
    rows: list[_Row] = []
    decided: _Matches = []
    for revealed in sorted({label.revealed for label in labels}):
        own = {
            x.label.query_id: x for x in verdicts if x.label.revealed == revealed and x.label.value != "skip"
        }
        found = list(_biases(list(own.values())))
        for name, given in (answers | _true_answers(judge, labels, revealed)).items():
            matches = [
                (own[x.query_id], x.value) for x in given if x.query_id in own and x.revealed == revealed
            ]
            found += _against(name, matches)
            decided = decided or [(x, value) for x, value in matches if value != "tie" and not revealed]
        groups = defaultdict(list)
        for vote in votes["people"]:
            if vote.query_id in own and vote.revealed == revealed:
                groups[vote.query_id, vote.question].append(_ONE_HOT[str(vote.value)])
        found += _scores("between_people", "one person against another", _among(list(groups.values())))
        prefix, words = ("hindsight_", f", seeing the {in_words(revealed)}") if revealed else ("", "")
        rows += [(prefix + row[0], row[1] + words, *row[2:]) for row in found]
    orders = [(x.label.value, x.first_shown[0], 1 - x.first_shown[1]) for x in verdicts]
    own_wins, longer_wins = _credits(decided)
    prompts = pd.Series([prompt_of(labels.queries[x.label.query_id]) for x, _ in decided]).factorize()[0]
    pairs = pd.DataFrame({"prompt_accuracy": own_wins, "lead_over_longer": own_wins - longer_wins})
    decisive = [
        *share_rows("accuracy", "the judge", own_wins),
        *share_rows("longer_accuracy", "the longer wins", longer_wins),
    ]
    return JudgeQuality(
        _table(rows),
        pd.DataFrame(orders, columns=["label", "shown_first", "shown_second"]),
        sum(label.note == TOO_LONG for label in labels),
        pd.DataFrame(
            [(x.label.query_id, x.label.revealed, *x.reasoning) for x in verdicts if x.reasoning],
            columns=["query_id", "revealed", "left_first", "right_first"],
        ),
        _table(decisive).assign(chance=0.5),
        pairs.groupby(prompts).mean(),
    )


def as_metrics(table: pd.DataFrame) -> dict[str, float]:
    """Each row's value under its name, and its interval as `_low` and `_high`."""
    ends = {"value": "", "low": "_low", "high": "_high"}
    return {f"{name}{end}": x for column, end in ends.items() for name, x in table[column].dropna().items()}


def _table(rows: list[_Row]) -> pd.DataFrame:
    numbers = ["value", "low", "high"]
    table = pd.DataFrame(rows, columns=["metric", "meaning", "n", *numbers]).set_index("metric")
    table[numbers] = denoised(table[numbers].astype(float))
    return table


def _votes(reference: Labels, rules: dict[str, Any]) -> dict[str, Labels]:
    """The comparisons of those not excluded: people's, and all others."""
    trusted = assess_labels(reference, **rules).votes
    votes = [x for x in trusted if x.feedback_type == "comparative" and x.value != "skip"]
    return {
        "people": reference.with_labels(vote for vote in votes if vote.source == "person"),
        "given": reference.with_labels(vote for vote in votes if vote.source != "person"),
    }


def _true_answers(judge: JudgeTeacher, labels: Labels, revealed: str) -> dict[str, Labels]:
    if judge.episodes is None or judge.episodes.rewards is None:
        return {}
    asked = [labels.queries[label.query_id] for label in labels if label.revealed == revealed]
    hindsight = judge.verdicts[asked[0].id, revealed].hindsight
    queries = [query for query in asked if isinstance(query.items[0], Segment)]
    answers = ScriptedTeacher(episodes=judge.episodes).label(queries, hindsight)
    # Where rewards are sparse, equal returns do not mean equally good.
    return {"true": Labels(label for label in answers if label.value != "tie")}


def _biases(verdicts: Sequence[Verdict]) -> Iterator[_Row]:
    leans = np.sign(np.array([x.first_shown for x in verdicts]).reshape(-1, 2) - 0.5)
    meaning = "share of readings won by the item shown first, less one half"
    yield from share_rows("position_bias", meaning, (leans.mean(axis=1) + 1) / 2, less=0.5)
    yield from share_rows(
        "order_consistency", "share of pairs with one winner in both orders", leans.prod(1) < 0
    )
    yield from _length_bias("length_bias", "the judge's choices", [(x, x.label.value) for x in verdicts])


def _longer(verdict: Verdict) -> str:
    left, right = verdict.lengths
    return "tie" if left == right else "left" if left > right else "right"


def _length_bias(name: str, whose: str, matches: _Matches) -> Iterator[_Row]:
    chose_longer = [value == _longer(x) for x, value in matches if "tie" not in (value, _longer(x))]
    yield from share_rows(name, f"share of {whose} won by the longer, less one half", chose_longer, less=0.5)


def _against(name: str, matches: _Matches) -> Iterator[_Row]:
    who = _REFERENCES[name]
    judged = [np.outer(_ONE_HOT[str(x.label.value)], _ONE_HOT[value]) for x, value in matches]
    yield from _scores(name, f"the judge against {who}", judged)
    longer = [np.outer(_ONE_HOT[_longer(x)], _ONE_HOT[value]) for x, value in matches]
    yield from _scores(f"longer_{name}", f"always the longer against {who}", longer)
    yield from _length_bias(f"{name}_length_bias", "that reference's choices", matches)


def _credits(decided: _Matches) -> np.ndarray:
    """A row for the judge, and one for the longer item. A tie is half right."""
    wins = np.array([[WINS[str(x.label.value)], WINS[_longer(x)], WINS[value]] for x, value in decided])
    wins = wins.reshape(-1, 3).T
    return 1 - abs(wins[:2] - wins[2])


def _among(groups: list[list[np.ndarray]]) -> list[np.ndarray]:
    """For each pair with several votes, the chance of each two answers from two different people."""
    counts = [np.sum(votes, axis=0) for votes in groups if len(votes) > 1]
    return [(np.outer(own, own) - np.diag(own)) / (own.sum() * (own.sum() - 1)) for own in counts]


def _scores(name: str, meaning: str, confusions: list[np.ndarray]) -> Iterator[_Row]:
    """From one confusion matrix for each pair, with the reference in its columns."""
    each = np.array(confusions).reshape(-1, 3, 3)
    yield from share_rows(f"{name}_accuracy", f"same answer: {meaning}", np.trace(each, axis1=1, axis2=2))
    # Against a constant reference, such as a chosen/rejected file, every judge's kappa is 0.
    if np.count_nonzero(each.sum(axis=(0, 1))) > 1:
        rng, n = np.random.default_rng(0), len(each)
        again = [_kappa(each[rng.integers(n, size=n)].mean(axis=0)) for _ in range(N_RESAMPLES)]
        low, high = np.nanquantile(again, [0.025, 0.975])
        yield f"{name}_kappa", f"Cohen's kappa: {meaning}", n, _kappa(each.mean(axis=0)), low, high


def _kappa(confusion: np.ndarray) -> float:
    chance = confusion.sum(axis=0) @ confusion.sum(axis=1)
    return (confusion.trace() - chance) / (1 - chance) if chance < 1 else np.nan


def share_rows(name: str, meaning: str, values: Any, less: float = 0.0) -> Iterator[_Row]:
    """With Wilson's interval. A pair counts once, however often it was read."""
    from preflab.stats.estimators import wilson_interval  # scipy is slow to import

    if n := len(values):
        total = float(np.sum(values))
        # Half a win is rounded outwards.
        low, _ = wilson_interval(np.floor(total + 1e-9) / n, n)
        _, high = wilson_interval(np.ceil(total - 1e-9) / n, n)
        yield name, meaning, n, total / n - less, low - less, high - less
