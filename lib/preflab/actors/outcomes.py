"""How episodes went, as a table, and in a run's folder."""

from collections.abc import Sequence

import pandas as pd

from preflab.data import Episode, Episodes, save_episodes
from preflab.files import write_json
from preflab.runs import Run
from preflab.runs.folder import safe_name

METRICS = ("return", "length", "success", "death", "invalid_action_rate", "held_rate")


def outcomes(datasets: Sequence[Episodes]) -> pd.DataFrame:
    """A row for each episode. Success, death and invalid actions have a column only where they apply."""
    rows = [
        {"task": episodes.task, "unit": index, "actor": episode.actor} | _outcome(episode)
        for episodes in datasets
        for index, episode in enumerate(episodes)
    ]
    return pd.DataFrame(rows).fillna({"held_rate": 0.0})


def invalid_replies(datasets: Sequence[Episodes]) -> pd.DataFrame:
    """Each reply from which no action could be read, even after retries."""
    rows = [
        (episodes.task, index, step, episode.infos["replies"][step])
        for episodes in datasets
        for index, episode in enumerate(episodes)
        for step, is_invalid in enumerate(episode.infos.get("invalid", ()))
        if is_invalid
    ]
    return pd.DataFrame(rows, columns=["task", "episode", "step", "reply"])


def record_outcomes(
    run: Run, datasets: Sequence[Episodes], method: str, seed: int, metrics: Sequence[str] = METRICS
) -> pd.DataFrame:
    """Those of `metrics` that apply, by task and episode. Returns `outcomes`."""
    table = outcomes(datasets)
    rows = table.melt(["task", "unit"], [name for name in metrics if name in table], var_name="metric")
    run.record_frame(rows.dropna().assign(method=method, seed=seed, step=None), fresh=True)
    return table


def save_rollouts(run: Run, datasets: Sequence[Episodes], method: str, seed: int) -> pd.DataFrame:
    """Write the datasets and the summary, and record the metrics. Returns `outcomes`."""
    for episodes in datasets:
        name = "dataset" if len(datasets) == 1 else f"datasets/{safe_name(episodes.task)}"
        save_episodes(run.path(name, fresh=True), episodes)
    table = record_outcomes(run, datasets, method, seed)
    means = table.rename(columns={"return": "reward"}).filter(["task", "reward", "success", "death"])
    by_task = means.groupby("task", sort=False).mean().iterrows()
    write_json(run.path("summary.json"), {task: row.dropna().to_dict() for task, row in by_task})
    return table


def save_practice(run: Run, trials: Sequence[Sequence[Episodes]], method: str, seed: int) -> pd.DataFrame:
    """After `save_rollouts`: write all trials but the last, and record every trial's returns as a curve."""
    for number, datasets in enumerate(trials[:-1], 1):
        for episodes in datasets:
            save_episodes(run.path(f"practice/{number}/{safe_name(episodes.task)}", fresh=True), episodes)
    table = pd.concat([outcomes(datasets).assign(step=number) for number, datasets in enumerate(trials, 1)])
    rows = table.melt(["task", "step", "unit"], ["return"], var_name="metric")
    run.record_frame(rows := rows.assign(method=method, seed=seed))
    return rows


def _outcome(episode: Episode) -> dict[str, float]:
    row = {"length": len(episode), "terminated": episode.terminations[-1]}
    if episode.rewards is not None:
        row["return"] = episode.rewards.sum()
    row |= {name: float(episode.infos[name]) for name in ("success", "death") if name in episode.infos}
    if "invalid" in episode.infos or episode.texts is not None:
        row["invalid_action_rate"] = sum(episode.infos.get("invalid", ())) / len(episode)
    if "held" in episode.infos:
        row["held_rate"] = sum(episode.infos["held"]) / len(episode)
    return row
