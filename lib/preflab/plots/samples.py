"""What several methods said to the same cases."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from preflab.data.tables import read_table
from preflab.files import StrPath, read_json
from preflab.runs import Run

MAX_CASES = 6


def show_run_samples(run: Run, results: Sequence[StrPath]) -> list[Path]:
    """Set side by side the `samples.csv` of each method's first run among those run or study folders.

    Returns the runs that it showed.
    """
    found: dict[str, Path] = {}
    for folder in map(Path, results):
        for record in [*folder.glob("run.json"), *sorted(folder.glob("[!.]*/run.json"))]:
            path, content = record.with_name("samples.csv"), read_json(record)
            if path.is_file() and content["status"] == "finished":
                found.setdefault(content["parameters"]["method"], path)
    if not found:
        return []
    tables = {method: read_table(path, ["case", "reply", "outcome"]) for method, path in found.items()}
    run.heading("Samples")
    rows = pd.concat(tables, names=["method"]).reset_index("method")
    for index, (case, own) in enumerate(list(rows.groupby("case", sort=False))[:MAX_CASES]):
        run.say(f"Case {index + 1}:\n\n" + "\n\n".join(str(case).splitlines()))
        run.show(own.set_index("method")[["reply", "outcome"]], f"sample_{index}")
    return [path.parent for path in found.values()]
