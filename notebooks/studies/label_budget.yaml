version: 1
description: How many labels a lander needs, by sampler and by teacher.

parameters:
  seeds: [0, 1, 2, 3, 4]
  budgets: [50, 300]
  n_demonstrations: 600
  n_test_pairs: 2000
  n_updates: 8000
  n_episodes: 30

stages:
  demonstrations:
    stage: rollouts
    grid: {seed: $seeds}
    parameters: &flights
      env: LunarLander-v3
      env_kwargs: {continuous: true}
      max_episode_steps: 400
      n_episodes: $n_demonstrations
      actor:
        - {actor: heuristic, action_noise: 0.2, weight: 15}
        - {actor: heuristic, action_noise: 1.0, weight: 10}
        - {actor: biased_random, weight: 75}

  # One test for all: chosen pairs are harder, and a noisy teacher's are partly wrong.
  test_flights:
    stage: rollouts
    parameters: {<<: *flights, seed: 1000}

  test_labels:
    stage: labeling
    inputs: {dataset: test_flights}
    parameters: {num_query: $n_test_pairs, len_query: 25, include_ends: true, seed: 1000}

  labels:
    stage: labeling
    inputs: {dataset: demonstrations}
    grid:
      num_query: $budgets
      sampler:
        random: {sampler: random}
        disagreement: {sampler: disagreement, n_rounds: 5}
        information_gain: {sampler: information_gain, n_rounds: 5}
      answers: {clean: {mistake: 0}, noisy: {mistake: 0.1}}
    parameters: {len_query: 25, include_ends: true}

  reward:
    stage: reward_learning
    inputs: {dataset: demonstrations, labels: labels, test_dataset: test_flights, test_labels: test_labels}
    parameters: {method: learned, structure: linear, allow_variable_horizon: true}  # the labels include endings

  policy:
    stage: offline_rl
    inputs: {dataset: demonstrations, reward_model_path: reward}
    parameters: &training
      method: learned
      n_updates: $n_updates
      n_episodes: $n_episodes
      n_evaluations: 0
      max_episode_steps: 600
      allow_variable_horizon: true
      precision: fp32

  true_reward:
    stage: offline_rl
    inputs: {dataset: demonstrations}
    parameters: {<<: *training, method: true_reward, reward: "true"}

  zero_reward:
    stage: offline_rl
    inputs: {dataset: demonstrations}
    parameters: {<<: *training, method: zero_reward, reward: zero}

  bc:
    stage: offline_rl
    inputs: {dataset: demonstrations}
    parameters: {<<: *training, method: bc, algorithm: bc}

  report:
    stage: plots
    collect: {results: [reward, policy, true_reward, zero_reward, bc]}
    parameters:
      title: How many labels does a lander need?
      metrics: [heldout_accuracy, return]
      x: num_query
      contrast: [sampler, answers]
      clips: []
      names:
        learned: learned reward
        num_query=50: 50 labels
        num_query=300: 300 labels
        num_query: labels
        sampler: the sampler
        sampler=random: random
        sampler=disagreement: disagreement
        sampler=information_gain: information gain
        answers: the answers
        answers=clean: clean
        answers=noisy: noisy
      about: >
        Each seed records its own demonstrations, as in the quickstart. A scripted teacher compares segments
        of 25 steps; the noisy one gives the opposite answer one time in ten. The samplers by disagreement and
        by information gain ask in five equal rounds: the first at random, and each later one by a reward that
        is fitted to the answers so far, which is three networks for the one and linear for the other. A
        linear reward is then fitted to all answers, scored on the same clean, random pairs from other
        episodes, and trains IQL. That reward and the second sampler were designed on this task, with other
        seeds.

report: report
