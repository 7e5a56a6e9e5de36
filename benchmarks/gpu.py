"""Five runs at Uni-RLHF's sizes as one batch, against five in plain torch, one after another, on one GPU."""

import typer
from updates_torch import turns

from preflab.nn.devices import pick_device
from preflab.runs.provenance import hardware


def main(n_updates: int = 1000, device: str = "auto"):
    print(hardware())
    sizes = {"n_states": 17, "n_actions": 6, "width": 256, "device": str(pick_device(device))}
    for algorithm in ("iql", "td3bc", "cql"):
        plain = sum(turns(n_updates, 5, side="plain", algorithm=algorithm, **sizes))
        ours = [
            sum(turns(n_updates, 1, side=x, algorithm=algorithm, n_runs=5, **sizes)) for x in ("fp32", "bf16")
        ]
        ratios = " and ".join(f"{plain / own:.1f}x" for own in ours)
        print(f"{algorithm} on {sizes['device']}: plain {plain:.1f} s; fp32 and bf16 {ratios}", flush=True)


if __name__ == "__main__":
    typer.run(main)
