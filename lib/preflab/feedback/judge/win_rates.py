"""How often one run's replies beat another's, to the same prompts."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from preflab.data import Chats, Dialogue, Labels, Message, Query
from preflab.errors import InputError, counted, warn
from preflab.feedback.judge.calibration import logistic_weights, prompt_of
from preflab.feedback.judge.judge_quality import WINS, as_metrics, share_rows
from preflab.feedback.judge.judge_teacher import JudgeTeacher
from preflab.files import StrPath

N_RESAMPLES = 400
PRIOR_VARIANCE = 25.0  # of the regression's logits: weak, but finite where one side always wins


def pair_replies(replies: StrPath, baseline: StrPath) -> Labels:
    """Queries with a reply on the left and the baseline's on the right. Each reply is in one."""
    ours, theirs = _by_prompt(replies), _by_prompt(baseline)
    if not ours.keys() & theirs.keys():
        raise InputError(f"{replies} and {baseline} have no prompt in common. Give both the same split.")
    if n_alone := len(ours.keys() ^ theirs.keys()):
        warn(f"Only one of replies and baseline answers {counted(n_alone, 'prompt')}, which are left out.")
    if n_spare := sum(abs(len(ours[x]) - len(theirs[x])) for x in ours.keys() & theirs.keys()):
        warn(
            f"One run has more replies to a prompt than the other. Left out for want of a rival: {n_spare:,}."
        )
    queries = []
    for prompt, texts in ours.items():
        for number, both in enumerate(zip(texts, theirs.get(prompt, ()), strict=False)):
            query = Query.of(*(Dialogue((*prompt, Message("assistant", text))) for text in both))
            queries.append(replace(query, id=f"{query.id}-{number}"))  # two samples may be alike
    return Labels([], queries, name=str(replies))


def _by_prompt(path: StrPath) -> dict[tuple[Message, ...], list[str]]:
    found = defaultdict(list)
    for chat in Chats.read(path):
        if not chat.replies:
            raise InputError(f"{path} has a prompt without a reply. Give it to the stage replies first.")
        found[chat.prompt].append(chat.replies[0])
    return found


@dataclass(frozen=True)
class WinRate:
    by_prompt: np.ndarray  # each prompt's share of wins. A tie is half a win
    table: pd.DataFrame  # as that of JudgeQuality, with `chance`. `n` counts prompts
    counts: dict[str, int]  # of pairs, by the judge's answer

    @property
    def metrics(self) -> dict[str, float]:
        return {name: value for name, value in as_metrics(self.table).items() if name != "win_rate"}

    def describe(self) -> str:
        rates = ["{value:.0%} ({low:.0%} to {high:.0%})".format_map(x) for _, x in self.table.iterrows()]
        text = (
            f"Against the baseline, the win rate is {rates[0]} on {counted(len(self.by_prompt), 'prompt')}."
        )
        text += f" At equal lengths it would be {rates[1]}."
        outcomes = " The replies won {left:,} pairs and lost {right:,}. Ties, which count half: {tie:,}."
        return text + (outcomes + " Pairs left out for want of a verdict: {skip:,}.").format_map(self.counts)


def win_rate(judge: JudgeTeacher, labels: Labels) -> WinRate:
    """Of the left items, from the judge's own `labels`. A prompt counts once, however many pairs it has."""
    counts = {value: sum(label.value == value for label in labels) for value in (*WINS, "skip")}
    numbers: dict[object, int] = {}
    rows = [
        (
            numbers.setdefault(prompt_of(labels.queries[label.query_id]), len(numbers)),
            WINS[str(label.value)],
            np.subtract(*judge.verdicts[label.query_id, ""].lengths),
        )
        for label in labels
        if label.value != "skip"
    ]
    if not rows:
        raise InputError(
            f"There is no win rate: {judge.name} gave no verdict on any of {len(labels):,} pairs."
        )
    prompts, wins, gaps = np.array(rows).T
    groups = [own.to_numpy() for own in pd.Series(prompts).groupby(prompts).groups.values()]
    by_prompt = np.array([wins[own].mean() for own in groups])
    (plain,) = share_rows("win_rate", "win rate", by_prompt)

    # As in length-controlled AlpacaEval (Dubois et al., 2024), without its term for a prompt's difficulty.
    inputs = np.c_[np.ones(len(gaps)), np.tanh(gaps / (gaps.std() or 1))]

    def at_equal_length(drawn: np.ndarray) -> float:
        own = np.concatenate([groups[index] for index in drawn])
        return 1 / (1 + np.exp(-logistic_weights(inputs[own], wins[own], PRIOR_VARIANCE)[0]))

    draws = np.random.default_rng(0).integers(len(groups), size=(N_RESAMPLES, len(groups)))
    value, ends = (
        at_equal_length(np.arange(len(groups))),
        np.quantile([*map(at_equal_length, draws)], [0.025, 0.975]),
    )
    # A bootstrap of few or unanimous prompts is too sure, so Wilson's interval is the least width.
    ((*_, low, high),) = share_rows("", "", np.full(len(groups), value))
    controlled = (
        "length_controlled_win_rate",
        "length-controlled",
        len(groups),
        value,
        min(low, ends[0]),
        max(high, ends[1]),
    )
    table = pd.DataFrame([plain, controlled], columns=["metric", "meaning", "n", "value", "low", "high"])
    return WinRate(by_prompt, table.set_index("metric").assign(chance=0.5), counts)
