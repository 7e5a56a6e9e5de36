"""The numbered faults are those of the original loop, as docs/papers.md lists them."""

import copy
import subprocess

import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env as gymnasium_check
from stable_baselines3.common.env_checker import check_env

from preflab.errors import InputError
from preflab.synthesis import (
    CurriculumConfig,
    CurriculumEnv,
    SearchConfig,
    Student,
    StudentConfig,
    StudentTrainer,
    load_curriculum,
    load_language,
    make_task_sets,
    search_curriculum,
    train_student,
)
from preflab.synthesis.decoding import sample_attempts
from preflab.synthesis.holdout import gives
from preflab.synthesis.language import KINDS

CHAIN = load_language("own_language:Chain")
TINY = {"hidden_size": 32, "n_layers": 1, "precision": "fp32", "device": "cpu"}
ORIGINAL = {"observation": "original", "action": "original", "reward": "original"}


@pytest.fixture(scope="module")
def first_student():
    return Student(CHAIN, StudentConfig(**TINY))


@pytest.fixture
def make_env(first_student):
    def make(**options):
        tasks = make_task_sets(CHAIN, None, 4, 4)
        trainer = StudentTrainer(copy.deepcopy(first_student), tasks, num_attempts=4)
        config = {"num_gen_per_iter": 32, "max_episode_steps": 2, "learning_rate": 0.01} | options
        return CurriculumEnv(trainer, CurriculumConfig(**config))

    return make


def weights_of(student):
    return torch.nn.utils.parameters_to_vector(student.network.parameters()).detach()


@pytest.mark.parametrize(("options", "shape"), [({}, (10,)), (ORIGINAL, (12, 8))])
@pytest.mark.filterwarnings("ignore:.*unconventional shape")
def test_faults_1_and_10_the_checkers_pass_and_reset_has_the_shape_of_a_step(make_env, options, shape):
    env = make_env(**options)
    check_env(env)
    gymnasium_check(env, skip_render_check=True)
    assert env.reset()[0].shape == env.step(np.zeros(4))[0].shape == shape


def test_the_action_reaches_the_sampler(make_env, monkeypatch):
    env, taught = make_env(num_gen_per_iter=100), []
    monkeypatch.setattr(env.trainer.student, "train", lambda pairs, *_: taught.append(pairs))
    env.step([0, -1, 1, -1])
    env.step([0, 1, -1, -1])
    counts = [[sum(x.count(rule) for _, x in pairs) for rule in ("inc", "double")] for pairs in taught]
    assert counts[0][0] > 20 * counts[0][1] and counts[1][1] > 20 * counts[1][0]


def test_fault_2_weights_are_pretrained_or_random_and_a_real_model_learns(tiny_model):
    def student(**options):
        return Student(CHAIN, StudentConfig(model=tiny_model("gpt2"), device="cpu", seed=1, **options))

    pretrained = student()
    saved = type(pretrained.network).from_pretrained(tiny_model("gpt2"))
    assert torch.equal(weights_of(pretrained), torch.nn.utils.parameters_to_vector(saved.parameters()))
    assert not torch.equal(weights_of(pretrained), weights_of(student(randomize_weights=True)))
    pretrained.train([("1 -> 2\n", "inc")] * 2, lambda _: 0.05, 0)
    losses = [pretrained.train([("1 -> 2\n", "inc")] * 2, lambda _: 0.05, seed) for seed in range(40)]
    assert losses[-1] < losses[0] / 5
    assert pretrained.attempt(["1 -> 2\n"], 2, 0) == [["inc", "inc"]]
    with pytest.raises(InputError, match="needs a causal one"):
        Student(CHAIN, StudentConfig(model=tiny_model("t5")))


def test_faults_3_and_9_a_reset_restores_the_model_and_a_seed_repeats_the_episode(make_env, monkeypatch):
    monkeypatch.setattr(subprocess, "Popen", None)
    env = make_env()
    first = weights_of(env.trainer.student)

    def play(seed):
        env.reset(seed=seed)
        assert torch.equal(weights_of(env.trainer.student), first)
        assert [env.step(np.zeros(4))[2] for _ in range(2)] == [False, True]
        return weights_of(env.trainer.student)

    assert torch.equal(play(0), play(0)) and not torch.equal(play(0), play(1))


def test_fault_4_rewards_are_improvements_unless_the_original_is_asked_for(make_env):
    env, original = make_env(num_gen_per_iter=256), make_env(num_gen_per_iter=256, reward="original")
    start, _ = env.reset(seed=0)[1], original.reset(seed=0)
    steps = [env.step(np.zeros(4)) for _ in range(2)]
    assert sum(step[1] for step in steps) == pytest.approx(steps[-1][4]["score"] - start["score"])
    assert steps[0][1] > 0
    assert original.step(np.zeros(4))[1] == pytest.approx(steps[0][4]["score"] * 4 * 130)


def test_fault_5_the_test_is_apart_and_no_task_is_taught(make_env):
    trainer = make_env().trainer
    tasks = trainer.tasks.reward + trainer.tasks.test

    def table(source):
        return tuple(CHAIN.compile(CHAIN.parse(source))([x]) for x in range(-3, 4))

    held_out = {table(task.program) for task in tasks}
    assert len(held_out) == 8 and all(gives(CHAIN.compile(CHAIN.parse(x.program)), x.examples) for x in tasks)
    assert held_out.isdisjoint(table(program) for _, program in trainer.lesson(np.ones(4), 500, 0))


def test_faults_7_and_8_no_weight_is_pinned_and_the_steps_are_exact(make_env):
    _, steps = search_curriculum(make_env(), SearchConfig(num_iter=8, steps_per_collection=4))
    assert steps["step"].tolist() == list(range(1, 9))
    assert np.array(steps["weights"].tolist()).min() > 1e-4
    assert (steps[list(KINDS)].sum(axis=1) == 12).all()
    long_episodes = make_env(max_episode_steps=6, num_gen_per_iter=2, **ORIGINAL)
    assert len(search_curriculum(long_episodes, SearchConfig(num_iter=6, steps_per_collection=2))[1]) == 6
    with pytest.raises(InputError, match=r"num_iter \(9\) must be a multiple"):
        search_curriculum(make_env(), SearchConfig(num_iter=9, steps_per_collection=4))


def test_the_loss_falls_on_the_program_alone(first_student):
    rows = [([5, 6, 7], [8, 9]), ([10], [11, 12, 13, 14, 0])]
    each = [
        -first_student.network(torch.tensor([x + y])).logits[0].log_softmax(1)[len(x) - 1 + place, token]
        for x, y in rows
        for place, token in enumerate(y)
    ]
    assert first_student.loss(rows).item() == pytest.approx(torch.stack(each).mean().item(), rel=1e-5)


def test_cold_attempts_are_those_of_generate():
    student = Student(CHAIN, StudentConfig(temperature=0.001, **TINY))
    prompts = [" 1 -> 2\n", " 3 -> 9\n 2 -> 4\n"]
    for prompt, attempts in zip(prompts, student.attempt(prompts, 2, 0), strict=True):
        tokens = student.tokenizer(prompt, return_tensors="pt")["input_ids"]
        written = student.network.generate(tokens, max_new_tokens=6, do_sample=False)[0, tokens.shape[1] :]
        assert attempts == [student.tokenizer.decode(written, skip_special_tokens=True)] * 2


def test_attempts_that_share_rows_are_those_written_alone(make_env):
    trainer = make_env().trainer
    trainer.teach(np.ones(len(CHAIN.rules)), 320, lambda _: 0.01, 0)
    network, tokenizer = trainer.student.network.eval(), trainer.student.tokenizer
    prompts = tokenizer([" 1 -> 2\n", " 3 -> 9\n 2 -> 4\n"])["input_ids"]
    uniforms = torch.rand(2, 12, 6, generator=torch.Generator().manual_seed(0))
    alone = [
        sample_attempts(network, [prompt], luck[None, None], tokenizer.eos_token_id, 1)[0]
        for prompt, own in zip(prompts, uniforms, strict=True)
        for luck in own
    ]
    assert len(set(map(len, alone))) > 1
    assert sample_attempts(network, prompts, uniforms, tokenizer.eos_token_id, 1) == alone


class Bandit(CurriculumEnv):
    """Pays for the weight of `inc`, and trains nothing."""

    def step(self, action):
        weights = self.weights(action)
        return self.reset()[0], float(weights[2]), True, False, {"weights": weights}


@pytest.mark.parametrize("search", ["ppo", "random_search"])
def test_a_search_finds_the_rule_that_pays_and_its_policy_is_saved(make_env, tmp_path, search):
    env = Bandit(make_env().trainer)
    policy, _ = search_curriculum(env, SearchConfig(search=search, num_iter=160))
    policy.save(tmp_path / "policy")
    found = load_curriculum(tmp_path / "policy", env).weights(env, env.first_grade, 0)
    assert found[2] > 0.8 and found == pytest.approx(policy.weights(env, env.first_grade, 0))
    with pytest.raises(InputError, match="another language, observation or action"):
        load_curriculum(tmp_path / "policy", make_env(**ORIGINAL))


def stop_at(last):
    def record(metric, value, step):
        if step == last:
            raise KeyboardInterrupt

    return record


@pytest.mark.parametrize("search", ["ppo", "random_search"])
def test_a_search_resumes_exactly(make_env, tmp_path, search):
    config, path = SearchConfig(search=search, num_iter=8, steps_per_collection=4), tmp_path / "search.pt"
    policy, steps = search_curriculum(make_env(), config)
    with pytest.raises(KeyboardInterrupt):
        search_curriculum(make_env(), config, checkpoint=path, record=stop_at(6))
    resumed, resumed_steps = search_curriculum(make_env(), config, checkpoint=path)
    assert resumed_steps.drop(columns="seconds").equals(steps.drop(columns="seconds"))
    assert torch.equal(resumed.layer.bias, policy.layer.bias)


def test_a_course_teaches_and_resumes_exactly(make_env, tmp_path):
    def teach(**options):
        trainer = make_env().trainer
        return train_student(trainer, None, 1200, n_rounds=3, learning_rate=0.01, **options), trainer.student

    rounds, student = teach()
    assert rounds["step"].tolist() == [0, 400, 800, 1200]
    assert rounds["PARSEERROR"].iloc[[0, -1]].tolist() == [12, 0]
    with pytest.raises(KeyboardInterrupt):
        teach(checkpoint=tmp_path / "course.pt", record=stop_at(800))
    assert torch.equal(weights_of(teach(checkpoint=tmp_path / "course.pt")[1]), weights_of(student))
    student.save(tmp_path / "model")
    student.save(tmp_path / "model")
    with pytest.raises(InputError, match="holds other files"):
        student.save(tmp_path)
    loaded = Student(CHAIN, StudentConfig(model=str(tmp_path / "model"), device="cpu"))
    assert torch.equal(weights_of(loaded), weights_of(student))
