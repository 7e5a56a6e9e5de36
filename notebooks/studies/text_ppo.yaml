version: 1
description: PPO learns three games from their text alone.

parameters:
  seeds: [0, 1, 2]
  encoder: nn_embedding

stages:
  text_ppo:
    stage: experts
    grid:
      seed: $seeds
      # The settings were chosen on seeds 100 and 101.
      game:
        CliffWalking:
          <<: &grid_world {n_steps: 600000, n_envs: 40, steps_per_collection: 4000, batch_size: 1000}
          env: CliffWalking
          max_episode_steps: 200
          entropy_weight: 0.2  # with less, fear of the cliff keeps it from ever finding the goal
        FrozenLake: {<<: *grid_world, env: FrozenLake, entropy_weight: 0.05, n_episodes: 2000}
        CartPole: {env: CartPole-v0, n_steps: 40000}
    parameters: {encoder: $encoder}

  report:
    stage: plots
    collect: {results: [text_ppo]}
    parameters:
      title: PPO from text alone
      metrics: [return]
      group_by: [method]
      names: {text_ppo: PPO on text}
      ranges: {return: {CartPole-v0: [0, 200], FrozenLake-v1: [0, 1], CliffWalking-v1: [null, -13]}}
      clips: []
      about: >
        The policy reads only the state's sentence. The last one plays its likeliest action, from new starts.
        Optimal play returns -13 in CliffWalking and 0.744 in FrozenLake, whose threshold is 0.7. CartPole's
        threshold is 195.

report: report
