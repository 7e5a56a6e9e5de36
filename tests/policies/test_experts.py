"""Trained experts, the test of an expert, and the notebooks that use both."""

import json
from dataclasses import replace
from functools import cache
from typing import get_args

import gymnasium as gym
import numpy as np
import pytest
import torch
import transformers as hf
from test_notebooks import ROOT, assert_released_metrics, final, run

import preflab
from preflab.actors import assess_expert, describe_expert, make_mixture, roll_out
from preflab.data import EnvRecipe
from preflab.envs import env_recipe, make_env
from preflab.errors import InputError, InputWarning
from preflab.policies import ExpertConfig, train_expert
from preflab.policies.online import expert_training as training
from preflab.policies.online.expert_config import Encoder
from preflab.runner.plan import plan_study
from preflab.runner.study_file import read_study
from preflab.runs import read_results

DOORS = EnvRecipe("own_parts:Doors", max_episode_steps=1)  # the wrong door pays
TINY = ExpertConfig(
    n_steps=400, n_envs=10, steps_per_collection=100, batch_size=50, hidden_size=16, n_evaluations=2
)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    tokenizer, folder = (
        hf.AutoTokenizer.from_pretrained(TINY.trans_model_name),
        tmp_path_factory.mktemp("bert"),
    )
    torch.manual_seed(2)  # with many draws, the first state barely depends on the sentence
    config = hf.DistilBertConfig(dim=16, hidden_dim=16, n_layers=1, n_heads=2, initializer_range=0.5)
    hf.DistilBertModel(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return replace(TINY, trans_model_name=str(folder))


@pytest.mark.parametrize("encoder", [None, *get_args(Encoder)])
def test_each_learner_learns_and_plays_the_same_when_loaded(encoder, tiny, tmp_path):
    policy, curve = train_expert(DOORS, replace(tiny, encoder=encoder, n_steps=1500, learning_rate=0.01))
    policy.save(tmp_path)
    assert roll_out(DOORS, preflab.load_policy(tmp_path), 20).rewards.tolist() == [1] * 20
    assert curve["step"].unique().tolist() == [800, 1500]


@pytest.mark.parametrize("encoder", [None, "nn_embedding"])
def test_training_resumes_exactly(encoder, tiny, tmp_path, monkeypatch):
    env, config = env_recipe("MountainCarContinuous", {}, 15), replace(tiny, encoder=encoder)
    whole, _ = train_expert(env, config)

    def interrupt(*arguments, **options):
        if (tmp_path / "saved").exists():
            raise KeyboardInterrupt
        return roll_out(*arguments, **options)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(training, "roll_out", interrupt)
        train_expert(env, config, checkpoint=tmp_path / "saved")
    resumed, curve = train_expert(env, config, checkpoint=tmp_path / "saved")
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)
    assert curve["step"].unique().tolist() == [200, 400]


class Endless(gym.Env):
    """Ending pays 1.5 and waiting 1, so with a limit of one step, only the future makes waiting best."""

    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return 0, {"text": "Waiting."}

    def step(self, action):
        return 0, 1 + action / 2, bool(action), False, {"text": "Waiting."}


@pytest.mark.parametrize("encoder", [None, "nn_embedding"])
def test_a_time_limit_is_not_the_end(encoder, tiny):
    env = EnvRecipe(f"{__name__}:Endless", max_episode_steps=1)
    policy, _ = train_expert(env, replace(tiny, encoder=encoder, n_steps=1500, learning_rate=0.005))
    assert roll_out(env, policy, 1)[0].actions.tolist() == [0]


def test_what_is_frozen_is_read_once_and_cut_sentences_are_counted(tiny, monkeypatch):
    forward, n_read = hf.DistilBertModel.forward, []
    monkeypatch.setattr(
        hf.DistilBertModel,
        "forward",
        lambda self, input_ids: n_read.append(len(input_ids)) or forward(self, input_ids),
    )
    with pytest.warns(InputWarning, match="max_length cut"):
        train_expert(DOORS, replace(tiny, encoder="bert-embedding", max_length=5))
    assert sum(n_read) == 2


def test_a_policy_for_another_game_is_refused(tmp_path):
    train_expert(EnvRecipe("own_parts:Doors", max_episode_steps=1), TINY)[0].save(tmp_path)
    with pytest.raises(InputError, match="was made for Doors, and cannot play Blackjack-v1"):
        make_mixture(str(tmp_path), env_recipe("Blackjack", {}), load_policy=preflab.load_policy)


@pytest.mark.parametrize(
    "name", ["CartPole", "Acrobot", "MountainCar", "MountainCarContinuous", "LunarLander"]
)
def test_the_controllers_reach_the_thresholds(name):
    verdict = assess_expert(env_recipe(name, {}, 5), "expert", 20)
    assert verdict.returns.mean() >= verdict.threshold and verdict.passes


def test_who_counts_as_an_expert():
    taxi, blackjack = env_recipe("Taxi", {}), env_recipe("Blackjack", {})
    verdict = assess_expert(taxi, "expert")
    assert verdict.passes and "expects 7.93, which is below that threshold" in verdict.describe()
    assert not assess_expert(taxi, lambda _: 3, 5).passes  # the original's only drives west
    assert not assess_expert(blackjack, lambda _: 0).passes
    assert not assess_expert(env_recipe("MountainCar", {}), "heuristic").passes
    hurried = make_mixture("expert", env_recipe("Taxi", {}, 10))
    assert assess_expert(taxi, hurried).returns.mean() > 7
    assert describe_expert(env_recipe("FrozenLake", {"map_name": None})) is None


def test_rare_disasters_make_no_expert():
    class Lapsing:
        def act(self, turns):
            return [3 if turn.episode == 0 else {36: 0, 35: 2}.get(turn.observation, 1) for turn in turns]

    assert not assess_expert(env_recipe("CliffWalking", {}), Lapsing()).passes


def test_diverging_is_named():
    with pytest.raises(InputError, match="Lower learning_rate"):
        train_expert(EnvRecipe("Pendulum-v1", max_episode_steps=5), replace(TINY, learning_rate=1000))


@cache
def documented_game():
    return (ROOT / "docs/text-games.md").read_text().split("```python")[1].split("```")[0]


def test_the_notebooks_from_a_weak_policy_to_an_agent_that_studies_it(tiny_model, tmp_path):
    run(
        "experts",
        trained := tmp_path / "trained",
        env="CartPole-v0",
        n_steps=100,
        steps_per_collection=100,
        batch_size=50,
        learning_rate=0,
        n_episodes=3,
    )
    assert "misses the game's threshold of 195" in (trained / "report.md").read_text()
    options = {"env": "cartpole", "actor": "expert", "policy_path": trained, "n_episodes": 2}
    assert "set allow_weak_expert" in run("few_shot", tmp_path / "examples", False, **options)
    run("few_shot", tmp_path / "examples", allow_weak_expert=True, **options)
    agent = {
        "actor": "reflexion",
        "model": tiny_model(),
        "max_new_tokens": 2,
        "n_retries": 0,
        "n_episodes": 1,
    }
    run(
        "rollouts",
        out := tmp_path / "play",
        env="CartPole",
        max_episode_steps=2,
        level=4,
        few_shot=tmp_path / "examples",
        final_answer="free",
        **agent,
    )
    assert final(out)["invalid_action_rate"] == 1 and final(out)["requests"] == 2 + 2
    assert_released_metrics("experts", trained)


def test_the_documented_game_gets_examples(tmp_path):
    (tmp_path / "my_games.py").write_text(documented_game())
    run("few_shot", tmp_path / "out", env="my_games:Pendulum", actor="expert", n_episodes=1)
    (steps,) = preflab.load_few_shot(tmp_path / "out")
    assert (
        len(steps) == 200
        and steps[-1]["cum_reward"] > -400
        and "controller" in (tmp_path / "out/report.md").read_text()
    )
    assert_released_metrics("few_shot", tmp_path / "out")


def test_the_examples_study_writes_the_originals_layout_with_each_action_before_its_effect(tmp_path):
    run("few_shot_examples", tmp_path / "study", games=["CliffWalking"])
    assert "Original, expert" in (tmp_path / "study/report.md").read_text()
    for level, kind in [(2, int), (4, str)]:
        (path,) = (tmp_path / "study").glob(f"*/cliffwalking_l{level}.json")
        content, episodes = json.loads(path.read_text()), preflab.load_episodes(path.parent)
        keys = "observation goal_description action_description game_description action question answer"
        assert list(content[0][0]) == [*keys.split(), "reward", "cum_reward"]
        env = make_env(episodes.env)
        for steps, episode in zip(content, episodes, strict=True):
            info = env.reset(seed=episode.seed)[1]
            for step in steps:
                assert step["observation"].endswith(f"\n{info['text']}") and type(step["action"]) is kind
                _, reward, _, _, info = env.step(int(step["action"]) - 1)
                assert step["reward"] == reward
            assert steps[-1]["cum_reward"] == np.sum(episode.rewards)


def test_the_agents_studies(tiny_model, tmp_path):
    assert len(plan_study(read_study(ROOT / "notebooks/studies/text_ppo.yaml"), {}, tmp_path)) == 10
    assert len(plan_study(read_study(ROOT / "notebooks/studies/text_agents_paper.yaml"), {}, tmp_path)) > 360
    moved = plan_study(
        read_study(ROOT / "notebooks/studies/text_agents.yaml"), {"env": "[Taxi, CartPole]"}, tmp_path
    )
    assert "CliffWalking'" not in str([x.job for x in moved if "game" not in x.varied and x.step != "report"])
    tiny = {
        "model": tiny_model(),
        "tuned_model": tiny_model(),
        **dict.fromkeys(["games", "game", "untuned.env"], "Blackjack"),
        "n_updates": 1,
        "agents.method": "exe",
        "levels": [3],
        "n_trials": 2,
        "n_control_episodes": 50,
    }
    run("text_agents", out := tmp_path / "study", max_new_tokens=2, ppo_steps=1000, n_episodes=8, **tiny)
    rows = read_results(out)
    assert set(rows.loc[rows["method"] == "exe", "step"].dropna()) == {1, 2}
    assert rows.query("method == 'tuned' and metric == 'invalid_action_rate'")["value"].tolist() == [0] * 8
    assert "Left out: repeats" in (out / "tuning-game=Blackjack/report.md").read_text()
    assert "EXE, level = 3" in (page := (out / "report.md").read_text()) and "Prompt tokens" in page
