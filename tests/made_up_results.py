"""Results, runs and studies with known values, written as the library writes them."""

import pandas as pd

from preflab.files import write_json
from preflab.runs.results import write_results


def results(values, **columns):
    """`values` maps a method to one list of episode returns for each seed."""
    rows = [
        {"task": "t", "method": method, "seed": seed, "step": None, "unit": unit, "metric": "return"}
        | {"value": value}
        for method, seeds in values.items()
        for seed, returns in enumerate(seeds)
        for unit, value in enumerate(returns)
    ]
    return pd.DataFrame(rows).assign(**columns)


def write_runs(folder, rows, failed=(), parameters=None):
    """A run folder for each method and seed. `parameters` has further ones by method."""
    paths = []
    for (method, seed), own in rows.groupby(["method", "seed"], sort=False):
        paths.append(path := folder / f"run{len(paths)}")
        status = "failed" if (method, seed) in failed else "finished"
        values = {"method": method, "seed": int(seed), **(parameters or {}).get(method, {})}
        write_json(path / "run.json", {"version": 1, "stage": "play", "status": status, "parameters": values})
        if status == "finished":
            write_results(own, path / "results.csv")
    return paths
