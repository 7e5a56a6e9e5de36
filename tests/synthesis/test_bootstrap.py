"""Curricula from the programs that the model finds, with a model whose attempts are known."""

from dataclasses import replace

import numpy as np
import pytest

from preflab import synthesis
from preflab.synthesis.holdout import TaskSets
from preflab.synthesis.rule_uses import count_uses, draw_uses

CHAIN = synthesis.load_language("own_language:Chain")
TASKS = synthesis.sample_programs(CHAIN, 12, {CHAIN.rules[2]: 30})


def make_trainer(n_known):
    """Its model solves the first tasks, and writes a wrong program for the others. No task has its own."""
    student = synthesis.Student(CHAIN, synthesis.StudentConfig(hidden_size=32, n_layers=1))
    answers = {student.prompt(task.shown(3)): task.program for task in TASKS[:n_known]}
    student.attempt = lambda prompts, count, _: [["?", answers.get(x, "?")] for x in prompts]
    bare = [replace(task, program=None) for task in TASKS]
    return synthesis.StudentTrainer(student, TaskSets(bare, []))


def test_the_weights_give_the_rules_of_the_found_programs():
    bootstrap = synthesis.Bootstrap(make_trainer(10), 2)
    drawn = draw_uses(CHAIN, bootstrap(None, 0), 1, 2000)
    assert bootstrap.found == {index: task.program for index, task in enumerate(TASKS[:10])}
    found = count_uses(CHAIN, [CHAIN.read(task.program) for task in TASKS[:10]])
    np.testing.assert_allclose(drawn, (10 * found + 2 * draw_uses(CHAIN, np.ones(4), 1)) / 12, atol=0.15)
    bootstrap(None, 0.5)
    assert bootstrap.costs["search_attempts"] == 2 * (12 + 12)


def test_the_shortest_solution_of_any_round_is_kept():
    task = synthesis.sample_programs("deepcoder", 1, {"others": 0, "operators:1": 1, "Sort": 1, "input": 1})[
        0
    ]
    short, long = "a:=[int]\nb:=Sort a", "a:=[int]\nb:=Reverse a\nc:=Sort b"
    student = synthesis.Student(synthesis.load_language("deepcoder"), synthesis.StudentConfig())
    bootstrap = synthesis.Bootstrap(synthesis.StudentTrainer(student, TaskSets([task], [])))
    for attempts, kept in [([long], long), (["a:=[int]", long, short], short), ([long], short)]:
        student.attempt = lambda *_, attempts=attempts: [attempts]
        bootstrap.find_uses()
        assert bootstrap.found == {0: kept}


def test_with_nothing_found_the_programs_are_as_under_uniform_weights():
    weights = synthesis.Bootstrap(make_trainer(0), 2)(None, 0)
    np.testing.assert_allclose(*(draw_uses(CHAIN, x, 1, 2000) for x in (weights, np.ones(4))), atol=0.15)


def test_what_was_found_survives_a_restart(tmp_path):
    for n_known in (5, 0):
        bootstrap = synthesis.Bootstrap(trainer := make_trainer(n_known), 2)
        synthesis.train_student(trainer, bootstrap, 8, n_rounds=1, checkpoint=tmp_path / "train.pt")
        assert len(bootstrap.found) == 5


@pytest.mark.parametrize("search", ["ppo", "random_search"])
def test_a_search_rewarded_by_found_programs_favours_their_rule(search):
    config = synthesis.CurriculumConfig(reward="found_programs", num_gen_per_iter=32)
    env = synthesis.CurriculumEnv(make_trainer(12), config)
    policy, steps = synthesis.search_curriculum(env, synthesis.SearchConfig(search=search, num_iter=96))
    assert policy.weights(env, env.first_grade, 0)[1:].argmax() == 1 and steps["reward"].max() <= 0
