"""What each method did with the same cases, side by side: its clip, or its replies."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

import pandas as pd

from preflab.data.tables import read_table
from preflab.errors import InputError, first_few, suggest
from preflab.files import StrPath, read_json
from preflab.paths import locate
from preflab.plots.clips import side_by_side
from preflab.plots.style import group_label, name_of
from preflab.runs import Run
from preflab.runs.folder import SIDECAR
from preflab.runs.results import varied_columns

MAX_CASES = 6
MAX_TILES = 8
_CLIP, _SAMPLES = "figures/clip.gif", "samples.csv"
_EPISODES = {  # the one that each stage makes its clip of
    "experts": "The first test episode",
    "offline_rl": "The first test episode",
    "online_rl": "The first test episode",
    "few_shot": "The first episode",
    "rollouts": "The middle episode by return",
}


def show_run_clips(
    run: Run, results: Sequence[StrPath], methods: Sequence[str] | bool | None = None
) -> list[Path]:
    """Show the clip of each method's first run among those run or study folders, and return those runs."""
    found = _first_runs(results, _CLIP)
    names = list(found) if methods is None or methods is True else methods or []
    for name in names:
        if found and name not in found:
            raise InputError(f"clips: there is no clip of {name!r}. {suggest(name, found)}")
    chosen = {name: found[name] for name in names[:MAX_TILES] if name in found}
    if chosen:
        gif = side_by_side({label: (chosen[x] / _CLIP).read_bytes() for x, label in _labels(chosen).items()})
        rest = f" Left out: {first_few([name_of(x) for x in names[MAX_TILES:]])}." * (len(names) > MAX_TILES)
        run.show(gif, "clips", _caption(chosen) + rest)
    return list(chosen.values())


def show_run_samples(run: Run, results: Sequence[StrPath]) -> list[Path]:
    """Show the `samples.csv` of the first run of each method and setting, and return those runs."""
    if found := _first_runs(results, _SAMPLES, by_setting=True):
        tables = {name: read_table(found[name] / _SAMPLES, ["case", "reply", "outcome"]) for name in found}
        run.heading("Samples")
        rows = pd.concat(tables, names=["method"]).reset_index("method")
        rows["method"] = rows["method"].map(_labels(found))
        if "assistant" in rows:  # of a run that had several
            rows["method"] += ("/" + rows["assistant"]).fillna("").to_numpy()
        for index, (case, own) in enumerate(list(rows.groupby("case", sort=False))[:MAX_CASES]):
            run.say(f"Case {index + 1}:\n\n" + "\n\n".join(str(case).splitlines()))
            run.show(own.set_index("method")[["reply", "outcome"]], f"sample_{index}")
    return list(found.values())


def _labels(groups: Collection[str]) -> dict[str, str]:
    """Display names, unless two groups would share one."""
    labels = {name: group_label(name) for name in groups}
    return labels if len(set(labels.values())) == len(groups) else {name: name for name in groups}


def _first_runs(results: Sequence[StrPath], artifact: str, by_setting: bool = False) -> dict[str, Path]:
    """By method, the first finished run that made `artifact`."""
    found: dict[str, Path] = {}
    for folder in map(locate, results):
        for path in [*folder.glob("run.json"), *sorted(folder.glob("[!.]*/run.json"))]:
            if (path.parent / artifact).is_file() and (record := read_json(path))["status"] == "finished":
                labels = record["parameters"]["method"], _settings(path.parent) if by_setting else ""
                found.setdefault(", ".join(filter(None, labels)), path.parent)
    return found


def _settings(folder: Path) -> str:
    varied = varied_columns(read_json(folder / SIDECAR)["varied"]) if (folder / SIDECAR).is_file() else {}
    return ", ".join(f"{axis}={value}" for axis, value in varied.items())


def _caption(runs: dict[str, Path]) -> str:
    """Which episode of which run each clip is."""
    methods = defaultdict(list)
    for name, folder in runs.items():
        record = read_json(folder / "run.json")
        settings = _settings(folder)
        which = f"{_EPISODES.get(record['stage'], 'One episode')}, with seed {record['parameters']['seed']}"
        methods[which].append(f"{name_of(name)} ({name_of(settings)})" if settings else name_of(name))
    return " ".join(f"{which}: {', '.join(names)}." for which, names in methods.items())
