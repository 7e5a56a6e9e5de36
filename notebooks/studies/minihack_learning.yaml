version: 1
description: One policy learns MiniHack from the game's words and a teacher's comparisons of its episodes.

parameters:
  seeds: [0, 1, 2]  # the settings were chosen on seeds from 100 up
  trained_on:
    - Room-5x5
    - Room-15x15
    - Room-Random-5x5
    - Room-Monster-5x5
    - Room-Monster-15x15
    - Room-Trap-5x5
    - Room-Dark-5x5
    - Room-Dark-15x15
    - Room-Ultimate-5x5
    - Eat
    - Wear
    - LavaCross-Levitate-Potion-Inv-Full
    - LavaCross-Levitate-Ring-Inv-Full
    - LavaCross-Full
    - KeyRoom-S5
    - KeyRoom-S15
    - KeyRoom-Dark-S5
    - WoD-Medium-Full
    - Quest-Easy
  tested_on: minihack
  num_query: 2000
  n_steps: 200000
  n_episodes: 20

stages:
  taught:
    stage: online_rl
    grid: {seed: $seeds}
    parameters: &training
      env: $trained_on
      max_episode_steps: 60
      num_query: $num_query
      n_steps: $n_steps
      n_rounds: 10
      discount: 0.97
      policy_hidden_sizes: [32]
      allow_variable_horizon: true  # whole episodes are compared, with their endings
      n_episodes: 2
      n_curve_episodes: 2
      clips: false

  paid:
    stage: online_rl
    grid: {seed: $seeds}
    parameters: {<<: *training, reward: "true"}

  preferences:
    stage: rollouts
    inputs: {policy_path: taught}
    parameters: &test {env: $tested_on, n_episodes: $n_episodes, actor: policy, clips: false}

  true_reward:
    stage: rollouts
    inputs: {policy_path: paid}
    parameters: *test

  random:
    stage: rollouts
    grid: {seed: $seeds}
    parameters: {<<: *test, actor: random}

  report:
    stage: plots
    collect: {results: [random, preferences, true_reward]}
    parameters:
      title: Learning MiniHack from words and comparisons
      metrics: [success]
      focus: preferences
      clips: []
      about: >
        One word policy trains on 19 tasks, for 200,000 steps in episodes of at most 60 keys. Five variants
        are held out: Room-Random-15x15, Room-Trap-15x15, Room-Ultimate-15x15, KeyRoom-Dark-S15 and
        Quest-Medium. For preferences, a scripted teacher compares 2,000 pairs of episodes by their true
        return, and the policy sees only the reward from words that is fitted to those answers. All methods
        are tested on the 24 tasks to their own step limits, from the same starts, none of which was
        trained on.

report: report
