"""What each method did with the same cases, side by side: its clip, or its replies."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from preflab.data.tables import read_table
from preflab.errors import InputError, suggest
from preflab.files import StrPath, read_json
from preflab.paths import locate
from preflab.plots.clips import side_by_side
from preflab.runs import Run, read_results

MAX_CASES = 6
MAX_TILES = 8
_CLIP, _SAMPLES = "figures/clip.gif", "samples.csv"


def show_run_clips(run: Run, results: Sequence[StrPath], methods: Sequence[str] | None = None) -> list[Path]:
    """Show the clip of each method's first run among those run or study folders, and return those runs."""
    found = _first_runs(results, _CLIP)
    for method in methods or ():
        if found and method not in found:
            raise InputError(f"clips: there is no clip of {method!r}. {suggest(method, found)}")
    chosen = [found[name] for name in (found if methods is None else methods) if name in found][:MAX_TILES]
    if chosen:
        seeds = sorted({str(read_json(folder / "run.json")["parameters"]["seed"]) for folder in chosen})
        gif = side_by_side({_title(folder): (folder / _CLIP).read_bytes() for folder in chosen})
        caption = "A policy's clip is its first test episode, whatever the outcome."
        run.show(gif, "clips", f"Seed {' or '.join(seeds)}. {caption}")
    return chosen


def show_run_samples(run: Run, results: Sequence[StrPath]) -> list[Path]:
    """Show the `samples.csv` of each method's first run among those folders, and return those runs."""
    if found := _first_runs(results, _SAMPLES):
        tables = {name: read_table(found[name] / _SAMPLES, ["case", "reply", "outcome"]) for name in found}
        run.heading("Samples")
        rows = pd.concat(tables, names=["method"]).reset_index("method")
        for index, (case, own) in enumerate(list(rows.groupby("case", sort=False))[:MAX_CASES]):
            run.say(f"Case {index + 1}:\n\n" + "\n\n".join(str(case).splitlines()))
            run.show(own.set_index("method")[["reply", "outcome"]], f"sample_{index}")
    return list(found.values())


def _first_runs(results: Sequence[StrPath], artifact: str) -> dict[str, Path]:
    """By method, the first finished run that made `artifact`."""
    found: dict[str, Path] = {}
    for folder in map(locate, results):
        for path in [*folder.glob("run.json"), *sorted(folder.glob("[!.]*/run.json"))]:
            if (path.parent / artifact).is_file() and (record := read_json(path))["status"] == "finished":
                found.setdefault(record["parameters"]["method"], path.parent)
    return found


def _title(folder: Path) -> str:
    record = read_json(folder / "run.json")
    method = record["parameters"]["method"]
    if record["stage"] != "offline_rl":
        return method
    rows = read_results(folder)
    returns = rows.loc[(rows["metric"] == "return") & rows["step"].isna(), "value"]
    return f"{method[:16]}: return {returns.iloc[0]:,.0f}"
