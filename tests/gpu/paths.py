"""Every trainer and sampler on the accelerator, with tiny models that are made on the spot.

`make gpu` runs this on a real one, and test_pretend_device.py on a pretend one.
"""

import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from gymnasium import spaces

from preflab import load_policy, load_reward
from preflab.actors import roll_out
from preflab.data import Chats, EnvRecipe, Episodes, Message
from preflab.data.text.chats import Chat
from preflab.feedback import ScriptedTeacher, ask, sample_queries
from preflab.lm import ModelPool
from preflab.nn.devices import pick_device
from preflab.policies import PolicyConfig, train_policy
from preflab.policies.offline.policy_training import Trainee, train
from preflab.protocols import Prompt, Turn
from preflab.rewards import Comparisons, RewardConfig, fit_reward

DEVICE = pick_device()
ON_DEVICE = {"device": DEVICE.type}
POLICY = PolicyConfig(n_updates=20, batch_size=16, hidden_sizes=(8,), precision="fp32", **ON_DEVICE)
PAIRS = Chats([Chat((Message("user", f"q{n}"),), (f"{n} kind", f"{n} rude")) for n in range(8)])
on_the_pretend_one = pytest.mark.skipif(
    "pretend_device" not in sys.modules, reason="only the pretend device counts waits"
)


def test_there_is_an_accelerator():
    assert DEVICE.type != "cpu", f"torch {torch.__version__} finds no GPU."


@on_the_pretend_one
def test_it_refuses_what_a_gpu_would_and_counts_waits():
    here = torch.ones(2, device=DEVICE)
    for work in (
        lambda: here + torch.ones(2),
        lambda: torch.zeros(()).add_(here[0]),
        here.numpy,
        here.double,
    ):
        with pytest.raises((RuntimeError, TypeError)):
            work()
    waiting = (here.cpu, here.nonzero, here[0].item, lambda: here[here > 0], lambda: torch.ones(2).to(DEVICE))
    assert [waits_of(work) for work in (*waiting, here.exp)] == [1, 1, 1, 1, 1, 0]


def compared(episodes):
    return Comparisons.of(episodes, ask(ScriptedTeacher(episodes=episodes), sample_queries(episodes, 20, 3)))


def waits_of(work):
    waits = sys.modules["pretend_device"].WAITS
    before = waits.total()
    work()
    return waits.total() - before


def is_on_device(network):
    return {x.device.type for x in network.parameters()} == {DEVICE.type}


@pytest.fixture(scope="module")
def episodes(make_episodes):
    return make_episodes(6, 8)


@pytest.fixture(scope="module")
def pictured(episodes):
    rng, space = np.random.default_rng(0), spaces.Box(0, 255, (84, 84), np.uint8)
    shown = [replace(x, observations=rng.integers(256, size=(9, 84, 84), dtype=np.uint8)) for x in episodes]
    return Episodes(shown, space, episodes.action_space)


def with_choices(episodes):
    chosen = [replace(x, actions=(x.actions[:, 0] > 0).astype(int)) for x in episodes]
    return Episodes(chosen, episodes.observation_space, spaces.Discrete(2))


@pytest.mark.parametrize("algorithm", ["iql", "bc", "discrete_iql", "discrete_cql"])
def test_offline_rl_without_noise_gives_the_cpus_policy(episodes, algorithm):
    episodes = with_choices(episodes) if "discrete" in algorithm else episodes
    ours, on_cpu = (
        train_policy(episodes, episodes.rewards, replace(POLICY, algorithm=algorithm, device=device)).policy
        for device in (DEVICE.type, "cpu")
    )
    assert is_on_device(ours)
    torch.testing.assert_close(ours.cpu().state_dict(), on_cpu.state_dict(), atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    "options",
    [
        {"algorithm": "td3bc"},
        {"algorithm": "cql", "lagrange_gap": 0.8},
        {"algorithm": "cpl"},
        {"actor_dropout": 0.1, "precision": "bf16"},
        {"modality": "pixels", "n_updates": 2},
    ],
    ids=str,
)
def test_offline_rl_repeats_resumes_and_acts_on_the_cpu(episodes, pictured, tmp_path, options):
    episodes, config = pictured if "modality" in options else episodes, replace(POLICY, **options)
    given = {"comparisons": compared(episodes) if config.algorithm == "cpl" else None}
    first, resumed, again = (
        train_policy(episodes, episodes.rewards, config, checkpoint=tmp_path / name, **given).policy
        for name in "aab"
    )
    first.save(tmp_path / "policy")
    turns = [Turn(episode=0, step=0, observation=episodes[0].observations[0], rng=None)]
    for other in (resumed, again, load_policy(tmp_path / "policy")):
        np.testing.assert_allclose(other.act(turns), first.act(turns), atol=5e-3)


@pytest.mark.skipif(DEVICE.type != "cuda", reason="only an NVIDIA GPU has graphs")
@pytest.mark.parametrize("algorithm", ["iql", "td3bc", "cql"])
def test_a_cuda_graph_gives_the_plain_steps_policy(episodes, monkeypatch, algorithm):
    config = replace(POLICY, algorithm=algorithm, n_updates=300)
    graphed = train_policy(episodes, episodes.rewards, config).policy
    monkeypatch.setattr(config.algorithm_class(episodes.action_space), "period", None)
    plain = train_policy(episodes, episodes.rewards, config).policy
    torch.testing.assert_close(graphed.state_dict(), plain.state_dict(), atol=1e-3, rtol=0)


@on_the_pretend_one
@pytest.mark.parametrize("algorithm", ["iql", "td3bc", "cql", "bc"])
def test_an_offline_update_never_waits(episodes, algorithm):
    def waits(count):
        config = replace(POLICY, algorithm=algorithm, n_updates=count)
        return waits_of(lambda: train_policy(episodes, episodes.rewards, config, n_evaluations=0))

    assert waits(2) == waits(8) > 0


@on_the_pretend_one
def test_a_rewards_update_never_waits(episodes):
    def waits(size):
        config = RewardConfig(structure="mlp", hidden_sizes=(8,), n_epochs=1, batch_size=size, **ON_DEVICE)
        return waits_of(lambda: fit_reward(compared(episodes), config))

    assert waits(10) == waits(2) > 0


@pytest.mark.parametrize("algorithm", ["iql", "td3bc", "cql"][: 3 if DEVICE.type == "cuda" else 1])
def test_a_run_in_a_batch_gets_the_policy_that_it_would_alone(episodes, algorithm):
    configs = [replace(POLICY, algorithm=algorithm, n_updates=60, seed=seed) for seed in range(3)]
    train(runs := [Trainee(episodes, episodes.rewards, config) for config in configs])
    alone = train_policy(episodes, episodes.rewards, configs[1]).policy
    torch.testing.assert_close(runs[1].policy.state_dict(), alone.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize(
    "options",
    [
        {"structure": "mlp", "bootstrap": True},
        {"structure": "linear"},
        {"structure": "transformer1"},
        {"structure": "transformer2", "chunk_length": 3},
        {"structure": "cnn", "ensemble_size": 1},
    ],
    ids=str,
)
def test_a_reward_for_steps_is_the_cpus(episodes, pictured, tmp_path, options):
    episodes = pictured if options["structure"] == "cnn" else episodes
    config = RewardConfig(hidden_sizes=(8,), n_epochs=2, precision="fp32", **options)
    ours, on_cpu = (
        fit_reward(compared(episodes), replace(config, device=x))[0] for x in (DEVICE.type, "cpu")
    )
    ours.save(tmp_path / "reward")
    for model in (ours, load_reward(tmp_path / "reward", **ON_DEVICE)):
        assert is_on_device(model)
        np.testing.assert_allclose(model.predict(episodes), on_cpu.predict(episodes), atol=0.05)


@pytest.mark.parametrize("options", [{"frozen": True}, {"learning_rate": 0.01}], ids=str)
def test_a_reward_for_replies_learns(small_model, tmp_path, options):
    from preflab.rewards import TextRewardConfig, TextRewardFitter

    config = TextRewardConfig(n_epochs=3, heldout_share=0, precision="fp32", **ON_DEVICE | options)
    (fitter := TextRewardFitter(small_model(), PAIRS, config)).fit()
    fitter.reward_model.save(tmp_path / "reward")
    scores = fitter.reward_model.score_replies(PAIRS.items)
    assert (scores[::2] - scores[1::2]).mean() > 0
    on_cpu = load_reward(tmp_path / "reward", device="cpu", precision="fp32")
    np.testing.assert_allclose(on_cpu.score_replies(PAIRS.items), scores, atol=1e-2)


@pytest.mark.parametrize("kind", ["llama", "gpt2"])
def test_a_language_model_scores_as_on_the_cpu_and_samples_by_its_seed(small_model, kind):
    ours, on_cpu = (
        ModelPool(device=x, precision="fp32").open(small_model(kind)) for x in (DEVICE.type, "cpu")
    )
    asked = [Prompt(messages=x.messages, max_new_tokens=5, temperature=0) for x in PAIRS.items[:3]]
    options = [["yes", "no way"]] * 3
    np.testing.assert_allclose(ours.score(asked, options), on_cpu.score(asked, options), atol=1e-3)
    assert [x.text for x in ours.generate(asked)] == [x.text for x in on_cpu.generate(asked)]
    sampled = [replace(asked[0], temperature=1, top_p=0.9, seed=seed) for seed in range(4)]
    texts = [x.text for x in ours.generate(sampled)]
    anew = ModelPool(precision="fp32", **ON_DEVICE).open(small_model(kind))
    assert len(set(texts)) > 1 and anew.generate(sampled[2:3])[0].text == texts[2]


@on_the_pretend_one
def test_sampling_waits_as_often_for_many_replies_as_for_two(small_model):
    def waits(count):
        model = ModelPool(**ON_DEVICE).open(small_model())
        same = {"messages": PAIRS.items[0].messages, "max_new_tokens": 1, "temperature": 1}
        model.generate([Prompt(seed=99, **same)])
        return waits_of(lambda: model.generate([Prompt(seed=seed, **same) for seed in range(count)]))

    assert waits(2) == waits(8)


@pytest.mark.parametrize("algorithm", ["sft", "dpo", "simpo", "kto", "rloo", "grpo", "ppo"])
def test_fine_tuning_moves_the_model(small_model, tmp_path, algorithm):
    pytest.importorskip("trl")
    from small_tuning import count_vowels, logps, tune

    chats = PAIRS
    if algorithm == "kto":
        chats = Chats([Chat(x.prompt, (y,), is_good=y == x.replies[0]) for x in PAIRS for y in x.replies])
    options = {"algorithm": algorithm, "n_updates": 2, "batch_size": 2, "warmup_share": 0, **ON_DEVICE}
    tune(tmp_path, small_model(), chats, count_vowels, **options)
    assert (logps(tmp_path / "model") != logps(small_model())).all()


@pytest.mark.parametrize("algorithm", ["sac", "dqn", "ppo", "words"])
def test_the_live_loop_teaches_a_policy_that_plays(algorithm):
    pytest.importorskip("stable_baselines3")
    from preflab.online import LiveLoop, OnlineConfig, WordLoop

    sizes = {"n_steps": 40, "n_exploration_steps": 20, "num_query": 3, "n_rounds": 1, "n_curve_episodes": 1}
    own = {"ppo": {"n_steps": 10, "batch_size": 10, "n_epochs": 1}}.get(algorithm, {})
    config = OnlineConfig(
        algorithm=algorithm, algorithm_kwargs=own, policy_hidden_sizes=(8,), **sizes | ON_DEVICE
    )
    if algorithm == "words":
        env = EnvRecipe("own_live_parts:Signposts", {"places": ("north", "south", "up")})
        kind, given, reward = WordLoop, [env], RewardConfig(structure="words", **ON_DEVICE)
    else:
        given = env = EnvRecipe("own_live_parts:Slider", {"is_discrete": algorithm == "dqn", "pay": 1.0}, 5)
        kind, reward = LiveLoop, RewardConfig(hidden_sizes=(8,), n_epochs=2, **ON_DEVICE)
    taught = kind(given, config, reward, lambda episodes: ScriptedTeacher(episodes=episodes)).run()
    assert len(taught.labels) == 3 and len(roll_out(env, taught.policy, 2)) == 2


@pytest.mark.parametrize("encoder", [None, "nn_embedding"])
def test_an_expert_trains_and_plays(encoder):
    pytest.importorskip("tianshou" if encoder else "stable_baselines3")
    from preflab.envs import env_recipe
    from preflab.policies import ExpertConfig, train_expert

    sizes = {"n_steps": 16, "steps_per_collection": 16, "n_envs": 2, "batch_size": 8, "n_passes": 1}
    config = ExpertConfig(encoder=encoder, hidden_size=8, **sizes | ON_DEVICE)
    policy, _ = train_expert(env := env_recipe("CartPole", {}, 3), config)
    assert roll_out(env, policy, 2).n_steps == 6


def test_the_student_learns_and_attempts_as_on_the_cpu():
    pytest.importorskip("lark")
    from preflab.synthesis import Student, StudentConfig, load_language

    def taught(device):
        config = StudentConfig(hidden_size=32, n_layers=1, precision="fp32", device=device)
        student = Student(load_language("own_language:Chain"), config)
        return student.train([("1", "2")], lambda _: 0.01, seed=0), len(student.attempt(["1"], 3, seed=0)[0])

    assert taught(DEVICE.type) == pytest.approx(taught("cpu"), abs=1e-3)
