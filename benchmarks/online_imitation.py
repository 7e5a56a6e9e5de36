"""imitation's side of online.py, which runs it in an environment of its own. Prints seconds and return."""

import sys
import tempfile
import time

import numpy as np
import torch
from imitation.algorithms import preference_comparisons as pc
from imitation.policies.base import FeedForward32Policy, NormalizeFeaturesExtractor
from imitation.rewards.reward_nets import BasicRewardNet
from imitation.util import logger
from imitation.util.networks import RunningNorm
from imitation.util.util import make_vec_env
from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy

seed, n_comparisons, n_steps = map(int, sys.argv[1:])
torch.set_num_threads(1)
torch.manual_seed(seed)
started, rng = time.perf_counter(), np.random.default_rng(seed)
quiet = {"custom_logger": logger.configure(tempfile.mkdtemp(), [])}
envs = make_vec_env("Pendulum-v1", rng=rng)
reward = BasicRewardNet(envs.observation_space, envs.action_space, normalize_input_layer=RunningNorm)
agent = PPO(
    FeedForward32Policy,
    envs,
    policy_kwargs={
        "features_extractor_class": NormalizeFeaturesExtractor,
        "features_extractor_kwargs": {"normalize_class": RunningNorm},
    },
    n_steps=2048 // envs.num_envs,
    batch_size=64,
    ent_coef=0.01,
    learning_rate=2e-3,
    clip_range=0.1,
    gamma=0.97,
    seed=seed,
)
pc.PreferenceComparisons(
    pc.AgentTrainer(agent, reward, envs, rng, exploration_frac=0.05, **quiet),
    reward,
    num_iterations=60,
    fragmenter=pc.RandomFragmenter(rng, warning_threshold=0, **quiet),
    preference_gatherer=pc.SyntheticGatherer(rng=rng, **quiet),
    reward_trainer=pc.BasicRewardTrainer(
        pc.PreferenceModel(reward), pc.CrossEntropyRewardLoss(), rng, epochs=3, **quiet
    ),
    fragment_length=100,
    initial_comparison_frac=0.1,
    initial_epoch_multiplier=4,
    **quiet,
).train(n_steps, n_comparisons)
seconds = time.perf_counter() - started
print(seconds, evaluate_policy(agent.policy, make_vec_env("Pendulum-v1", rng=rng), 30)[0])
