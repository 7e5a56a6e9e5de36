version: 1
description: A lunar lander learns to land from 300 comparisons, beside three controls.

parameters:
  seeds: [0, 1, 2]  # the recipe was tuned on seeds from 100 up
  n_demonstrations: 800
  num_query: 300
  n_updates: 10000
  n_episodes: 50

stages:
  demonstrations:
    stage: rollouts
    grid: {seed: $seeds}
    parameters:
      env: LunarLander-v3
      env_kwargs: {continuous: true}
      max_episode_steps: 400
      n_episodes: $n_demonstrations
      actor:
        - {actor: heuristic, action_noise: 0.2, weight: 15}
        - {actor: heuristic, action_noise: 1.0, weight: 10}  # these show how to recover
        - {actor: biased_random, weight: 75}

  labels:
    stage: labeling
    inputs: {dataset: demonstrations}
    parameters:
      teacher: scripted
      num_query: $num_query
      len_query: 25
      include_ends: true
      sampler: information_gain
      n_rounds: 5

  reward:
    stage: reward_learning
    inputs: {dataset: demonstrations, labels: labels}
    parameters:
      method: learned_reward
      structure: linear
      allow_variable_horizon: true  # the labels include endings, and zero_reward is the control

  learned_reward:
    stage: offline_rl
    inputs: {dataset: demonstrations, reward_model_path: reward}
    parameters: &training
      n_updates: $n_updates
      n_episodes: $n_episodes
      max_episode_steps: 600
      allow_variable_horizon: true
      precision: fp32

  true_reward:
    stage: offline_rl
    inputs: {dataset: demonstrations}
    parameters: {<<: *training, reward: "true"}

  zero_reward:
    stage: offline_rl
    inputs: {dataset: demonstrations}
    parameters: {<<: *training, reward: zero}

  bc:
    stage: offline_rl
    inputs: {dataset: demonstrations}
    parameters: {<<: *training, algorithm: bc}

  report:
    stage: plots
    collect: {results: [demonstrations, bc, zero_reward, learned_reward, true_reward, reward]}
    parameters:
      title: Landing from preferences alone
      metrics: [return, solved, heldout_accuracy]
      focus: learned_reward
      baseline: bc
      oracle: true_reward
      clips: [bc, zero_reward, learned_reward, true_reward]
      about: >
        Each seed records its own demonstrations on continuous LunarLander: 15% by a controller with a
        little noise, 10% by the same with much noise, and 75% by random play. A scripted teacher compares
        short segments by their true return, in five rounds, each chosen by information gain after the first.
        A linear reward is fitted to its answers. All four methods then get the same data, network, updates
        and test starts. Behaviour cloning imitates the data; the others are IQL on the zero, learned and true reward. An
        episode is solved at a return of 200. Held-out accuracy is on the chosen pairs, which are hard ones.

report: report
