version: 1
description: A pendulum and a lander are taught live, with 30 and 300 comparisons, beside the true reward and none.

parameters:
  seeds: [5, 6, 7, 8, 9]  # the defaults were chosen on seeds below 5 and from 100 up
  lander_seeds: [8, 9, 10]  # the lander's also on 5 to 7
  num_query: 30
  lander_num_query: 300
  n_episodes: 30

stages:
  learned_reward:
    stage: online_rl
    grid: &seeds {seed: $seeds}
    parameters: &pendulum {env: Pendulum-v1, num_query: $num_query, n_episodes: $n_episodes}

  true_reward:
    stage: online_rl
    grid: *seeds
    parameters: {<<: *pendulum, reward: "true"}

  zero_reward:
    stage: online_rl
    grid: *seeds
    parameters: {<<: *pendulum, reward: zero}

  lander:
    stage: online_rl
    grid:
      method:
        learned_reward: {method: learned_reward}
        true_reward: {method: true_reward, reward: "true"}
        zero_reward: {method: zero_reward, reward: zero}
      seed: $lander_seeds
    parameters:
      env: LunarLander-v3
      env_kwargs: {continuous: true}
      num_query: $lander_num_query
      n_episodes: $n_episodes
      allow_variable_horizon: true  # the queries include endings, and zero_reward is the control

  report:
    stage: plots
    collect: {results: [zero_reward, learned_reward, true_reward, lander]}
    parameters:
      title: Teaching a pendulum and a lander live
      metrics: [return]
      focus: learned_reward
      baseline: zero_reward
      oracle: true_reward
      clips: [zero_reward, learned_reward, true_reward]
      ranges: {return: {Pendulum-v1: [null, 0]}}
      about: >
        Each method is SAC at the defaults of the online_rl stage, with the same steps and test starts: 30,000
        steps on Pendulum and 300,000 on continuous LunarLander. For the learned reward, a scripted teacher
        compares 30 pairs of 25 steps, or 300 of 50, from all the agent's play by their true return. The
        agent sees only the linear reward that is fitted to those answers. The form of that reward and the
        learner's settings were chosen on these two tasks, with other seeds.

report: report
