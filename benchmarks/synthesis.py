"""Useful programs with seven examples each, per second, and the time of one step of the curriculum."""

import statistics
import time

import numpy as np
import torch

from preflab import synthesis
from preflab.runs.provenance import hardware

N_PROGRAMS, N_REPEATS = 5000, 3


def median_seconds(function, repeats=N_REPEATS):
    seconds = []
    for seed in range(repeats):
        started = time.perf_counter()
        function(seed)
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds)


def main():
    torch.set_num_threads(1)
    print(hardware(), "one core")
    for name in ("deepcoder", "lambda2", "lambda2cfg"):
        seconds = median_seconds(lambda seed, x=name: synthesis.sample_programs(x, N_PROGRAMS, seed=seed))
        print(f"{name}: {N_PROGRAMS / seconds:,.0f} programs a second, under uniform weights")

    language = synthesis.load_language("deepcoder", max_input_length=6, max_input_item=9)
    student = synthesis.Student(language, synthesis.StudentConfig(device="cpu"))
    trainer = synthesis.StudentTrainer(student, synthesis.make_task_sets(language, "pipelines", 64, 1))
    synthesis.train_student(trainer, None, 8000, n_rounds=1)
    env = synthesis.CurriculumEnv(trainer)
    seconds = median_seconds(lambda seed: (env.reset(seed=seed), env.step(np.zeros(len(language.rules)))), 9)
    print(f"a step of 256 programs, and 16 attempts at 64 tasks: {seconds:.2f} s")


if __name__ == "__main__":
    main()
