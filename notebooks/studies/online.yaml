version: 1
description: A pendulum is taught live with 30 comparisons, beside the true reward and none.

parameters:
  seeds: [5, 6, 7, 8, 9]  # the defaults were chosen on seeds below 5 and from 100 up
  num_query: 30
  n_steps: 10000
  n_episodes: 30

stages:
  learned_reward:
    stage: online_rl
    grid: &seeds {seed: $seeds}
    parameters: &pendulum {env: Pendulum-v1, num_query: $num_query, n_steps: $n_steps, n_episodes: $n_episodes}

  true_reward:
    stage: online_rl
    grid: *seeds
    parameters: {<<: *pendulum, reward: "true"}

  zero_reward:
    stage: online_rl
    grid: *seeds
    parameters: {<<: *pendulum, reward: zero}

  report:
    stage: plots
    collect: {results: [zero_reward, learned_reward, true_reward]}
    parameters:
      title: Teaching a pendulum live
      metrics: [return]
      focus: learned_reward
      baseline: zero_reward
      oracle: true_reward
      clips: [zero_reward, learned_reward, true_reward]
      about: >
        Each method is SAC at the defaults of online_rl, with the same steps and test starts. For
        learned_reward, a scripted teacher compares segments of 10 steps from the agent's latest play by
        their true return, and the agent sees only the reward that is fitted to those answers.

report: report
