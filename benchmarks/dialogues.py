"""Dialogues per second with the rule-based customer: batched, against one reply at a time.

Both sides use the same model, scenarios, seeds and precision, and neither has a cache.
"""

import time

import torch
import typer

from preflab.hindsight import ScenarioMaker, Simulation, load_catalogue
from preflab.lm import ModelPool
from preflab.runs.provenance import hardware


def main(model: str = "HuggingFaceTB/SmolLM2-135M-Instruct", n_scenarios: int = 32, precision: str = "auto"):
    maker = ScenarioMaker(catalogue=load_catalogue("marketplace"), n_other_features=1)
    warm_up, *scenarios = maker.make("test", n_scenarios + 1)
    print(hardware(), f"{torch.get_num_threads()} threads; {n_scenarios} scenarios, two replies each")

    rates, texts = [], []
    for name, settings, groups in [
        ("one at a time", {"batch_size": 1}, [[scenario] for scenario in scenarios]),
        ("batched", {}, [scenarios]),
    ]:
        assistant = ModelPool(device="cpu", precision=precision).open({"name": model, **settings})
        simulation = Simulation()
        simulation.run(assistant, [warm_up])  # loads the weights
        started = time.perf_counter()
        done = [one for group in groups for one in simulation.run(assistant, group)]
        rates.append(n_scenarios * simulation.n_replies / (time.perf_counter() - started))
        texts.append([[reply.text for reply in one.replies] for one in done])
        print(f"{name}: {rates[-1]:.2f} dialogues/s")
    same = sum(first == second for first, second in zip(*texts, strict=True))
    print(f"{rates[1] / rates[0]:.1f}x; {same} of {n_scenarios} scenarios got the same replies")


if __name__ == "__main__":
    typer.run(main)
