version: 1
description: Two reward models and three algorithms on a MuJoCo dataset made here, beside three controls.

parameters:
  env: HalfCheetah-v5
  seeds: [0, 1, 2]  # the recipe was tuned on seed 100
  ppo_steps: 600000
  n_demonstrations: 100
  num_query: 2000
  len_query: 25
  n_epochs: 10
  n_updates: 10000
  n_episodes: 10

stages:
  expert:
    stage: experts
    parameters:
      env: $env
      n_steps: $ppo_steps
      steps_per_collection: 4000
      n_passes: 8
      learning_rate: 0.001
      entropy_weight: 0
      n_evaluations: 30
      n_curve_episodes: 2
      n_episodes: 10

  data:
    stage: rollouts
    inputs: {policy_path: expert}
    grid: {seed: $seeds}
    parameters: {env: $env, recipe: medium-replay, n_episodes: $n_demonstrations}

  labels:
    stage: labeling
    inputs: {dataset: data}
    parameters: {teacher: scripted, num_query: $num_query, len_query: $len_query}

  mlp:
    stage: reward_learning
    inputs: &labelled {dataset: data, labels: labels}
    parameters: {structure: mlp, n_epochs: $n_epochs}

  transformer:
    stage: reward_learning
    inputs: *labelled
    parameters: {structure: transformer, hidden_sizes: [32], n_epochs: 6, learning_rate: 0.01, weight_decay: 1}

  controls:
    stage: offline_rl
    inputs: {dataset: data}
    grid:
      method:
        bc: {algorithm: bc}
        iql_zero: {reward: zero}
        iql_true: {reward: "true"}
    parameters: &training {n_updates: $n_updates, n_episodes: $n_episodes, n_evaluations: 2, n_curve_episodes: 2}

  on_mlp:
    stage: offline_rl
    inputs: {dataset: data, reward_model_path: mlp}
    grid:
      method:
        iql_mlp: {algorithm: iql}
        cql_mlp: {algorithm: cql, n_action_samples: 2}
        td3bc_mlp: {algorithm: td3bc}
    parameters: *training

  iql_transformer:
    stage: offline_rl
    inputs: {dataset: data, reward_model_path: transformer}
    parameters: *training

  report:
    stage: plots
    collect: {results: [data, controls, on_mlp, iql_transformer, mlp, transformer]}
    parameters:
      title: Offline RL from comparisons
      metrics: [normalized_score, return, heldout_accuracy, reward_correlation]
      focus: iql_mlp
      baseline: bc
      oracle: iql_true
      clips: []  # the moving floor makes them over a megabyte. Each policy's own report has one
      names:
        iql_zero: IQL on zero reward
        iql_true: IQL on the true reward
        iql_mlp: IQL on the MLP reward
        cql_mlp: CQL on the MLP reward
        td3bc_mlp: TD3+BC on the MLP reward
        iql_transformer: IQL on the transformer reward
      about: >
        The dataset is preflab's own medium-replay, and not D4RL's: PPO's early policies play it in equal
        shares. In the normalised score, random play is 0 and PPO's last policy is 100, so the scores do not
        compare with D4RL's. One PPO run serves all seeds; each seed has its own episodes, labels, rewards and
        policies. A scripted teacher compares segments by the true reward, without noise. The networks are
        small and the training is short, about a hundredth of Uni-RLHF's, and CQL samples 2 actions where the
        paper has 10.

report: report
