version: 1
description: Uni-RLHF's grid beside its published scores. It needs their data, and 576 runs of a million updates.

# It reads D4RL's files as data/TASK.hdf5, and the two label folders of pickxiguapi/Clean-Offline-RLHF in data/.
# To run a part: -p task hopper-medium-v2 -p algorithm iql -p seeds "[0]"

parameters:
  seeds: [0, 1, 2]
  n_updates: 1000000
  # Gymnasium has no equal of D4RL's mazes. To score them, give module:name, which is called with task=TASK,
  # and 100 episodes.
  maze_env: null
  maze_episodes: 0

stages:
  scripted_reward:
    stage: reward_learning
    grid:
      seed: $seeds
      task:
        walker2d-medium-v2:
          dataset: data/walker2d-medium-v2.hdf5
          labels: data/generated_fake_labels/walker2d-medium-v2_fake_labels
          n_epochs: 50
        walker2d-medium-replay-v2:
          dataset: data/walker2d-medium-replay-v2.hdf5
          labels: data/generated_fake_labels/walker2d-medium-replay-v2_fake_labels
          n_epochs: 50
        walker2d-medium-expert-v2:
          dataset: data/walker2d-medium-expert-v2.hdf5
          labels: data/generated_fake_labels/walker2d-medium-expert-v2_fake_labels
          n_epochs: 50
        hopper-medium-v2:
          dataset: data/hopper-medium-v2.hdf5
          labels: data/generated_fake_labels/hopper-medium-v2_fake_labels
          n_epochs: 50
        hopper-medium-replay-v2:
          dataset: data/hopper-medium-replay-v2.hdf5
          labels: data/generated_fake_labels/hopper-medium-replay-v2_fake_labels
          n_epochs: 50
        hopper-medium-expert-v2:
          dataset: data/hopper-medium-expert-v2.hdf5
          labels: data/generated_fake_labels/hopper-medium-expert-v2_fake_labels
          n_epochs: 50
        halfcheetah-medium-v2:
          dataset: data/halfcheetah-medium-v2.hdf5
          labels: data/generated_fake_labels/halfcheetah-medium-v2_fake_labels
          n_epochs: 50
        halfcheetah-medium-replay-v2:
          dataset: data/halfcheetah-medium-replay-v2.hdf5
          labels: data/generated_fake_labels/halfcheetah-medium-replay-v2_fake_labels
          n_epochs: 50
        halfcheetah-medium-expert-v2:
          dataset: data/halfcheetah-medium-expert-v2.hdf5
          labels: data/generated_fake_labels/halfcheetah-medium-expert-v2_fake_labels
          n_epochs: 50
        antmaze-umaze-v2:
          dataset: data/antmaze-umaze-v2.hdf5
          labels: data/generated_fake_labels/antmaze-umaze-v2_fake_labels
          n_epochs: 300
        antmaze-umaze-diverse-v2:
          dataset: data/antmaze-umaze-diverse-v2.hdf5
          labels: data/generated_fake_labels/antmaze-umaze-diverse-v2_fake_labels
          n_epochs: 300
        antmaze-medium-play-v2:
          dataset: data/antmaze-medium-play-v2.hdf5
          labels: data/generated_fake_labels/antmaze-medium-play-v2_fake_labels
          n_epochs: 300
        antmaze-medium-diverse-v2:
          dataset: data/antmaze-medium-diverse-v2.hdf5
          labels: data/generated_fake_labels/antmaze-medium-diverse-v2_fake_labels
          n_epochs: 300
        antmaze-large-play-v2:
          dataset: data/antmaze-large-play-v2.hdf5
          labels: data/generated_fake_labels/antmaze-large-play-v2_fake_labels
          n_epochs: 300
        antmaze-large-diverse-v2:
          dataset: data/antmaze-large-diverse-v2.hdf5
          labels: data/generated_fake_labels/antmaze-large-diverse-v2_fake_labels
          n_epochs: 300
        door-human-v1:
          dataset: data/door-human-v1.hdf5
          labels: data/generated_fake_labels/door-human-v1_fake_labels
          n_epochs: 100
    parameters: &network
      hidden_sizes: [256, 256, 256]
      use_next_observation: false
      bounded: true
      batch_size: 64
      learning_rate: 0.0003
      allow_variable_horizon: true

  crowd_reward:
    stage: reward_learning
    grid: &crowd
      seed: $seeds
      task:
        walker2d-medium-v2:
          dataset: data/walker2d-medium-v2.hdf5
          labels: data/crowdsource_human_labels/walker2d-medium-v2_human_labels
          n_epochs: 50
        walker2d-medium-replay-v2:
          dataset: data/walker2d-medium-replay-v2.hdf5
          labels: data/crowdsource_human_labels/walker2d-medium-replay-v2_human_labels
          n_epochs: 50
        walker2d-medium-expert-v2:
          dataset: data/walker2d-medium-expert-v2.hdf5
          labels: data/crowdsource_human_labels/walker2d-medium-expert-v2_human_labels
          n_epochs: 50
        hopper-medium-v2:
          dataset: data/hopper-medium-v2.hdf5
          labels: data/crowdsource_human_labels/hopper-medium-v2_human_labels
          n_epochs: 50
        hopper-medium-replay-v2:
          dataset: data/hopper-medium-replay-v2.hdf5
          labels: data/crowdsource_human_labels/hopper-medium-replay-v2_human_labels
          n_epochs: 50
        hopper-medium-expert-v2:
          dataset: data/hopper-medium-expert-v2.hdf5
          labels: data/crowdsource_human_labels/hopper-medium-expert-v2_human_labels
          n_epochs: 50
        halfcheetah-medium-v2:
          dataset: data/halfcheetah-medium-v2.hdf5
          labels: data/crowdsource_human_labels/halfcheetah-medium-v2_human_labels
          n_epochs: 50
        halfcheetah-medium-replay-v2:
          dataset: data/halfcheetah-medium-replay-v2.hdf5
          labels: data/crowdsource_human_labels/halfcheetah-medium-replay-v2_human_labels
          n_epochs: 50
        halfcheetah-medium-expert-v2:
          dataset: data/halfcheetah-medium-expert-v2.hdf5
          labels: data/crowdsource_human_labels/halfcheetah-medium-expert-v2_human_labels
          n_epochs: 50
        antmaze-umaze-v2:
          dataset: data/antmaze-umaze-v2.hdf5
          labels: data/crowdsource_human_labels/antmaze-umaze-v2_human_labels
          n_epochs: 300
        antmaze-umaze-diverse-v2:
          dataset: data/antmaze-umaze-diverse-v2.hdf5
          labels: data/crowdsource_human_labels/antmaze-umaze-diverse-v2_human_labels
          n_epochs: 300
        antmaze-medium-play-v2:
          dataset: data/antmaze-medium-play-v2.hdf5
          labels: data/crowdsource_human_labels/antmaze-medium-play-v2_human_labels
          n_epochs: 300
        antmaze-medium-diverse-v2:
          dataset: data/antmaze-medium-diverse-v2.hdf5
          labels: data/crowdsource_human_labels/antmaze-medium-diverse-v2_human_labels
          n_epochs: 300
        antmaze-large-play-v2:
          dataset: data/antmaze-large-play-v2.hdf5
          labels: data/crowdsource_human_labels/antmaze-large-play-v2_human_labels
          n_epochs: 300
        antmaze-large-diverse-v2:
          dataset: data/antmaze-large-diverse-v2.hdf5
          labels: data/crowdsource_human_labels/antmaze-large-diverse-v2_human_labels
          n_epochs: 300
        door-human-v1:
          dataset: data/door-human-v1.hdf5
          labels: data/crowdsource_human_labels/door-human-v1_human_labels
          n_epochs: 100
    parameters: *network

  crowd_transformer_reward:
    stage: reward_learning
    grid: *crowd
    parameters: {<<: *network, structure: transformer, chunk_length: 200, dropout: 0.1, learning_rate: 0.00005}

  oracle:
    stage: offline_rl
    grid: &policies
      seed: $seeds
      algorithm: [iql, cql, td3bc]
      task:
        walker2d-medium-v2:
          dataset: data/walker2d-medium-v2.hdf5
          env: walker2d-medium-v2
          preset: mujoco
          n_episodes: 10
        walker2d-medium-replay-v2:
          dataset: data/walker2d-medium-replay-v2.hdf5
          env: walker2d-medium-replay-v2
          preset: mujoco
          n_episodes: 10
        walker2d-medium-expert-v2:
          dataset: data/walker2d-medium-expert-v2.hdf5
          env: walker2d-medium-expert-v2
          preset: mujoco
          n_episodes: 10
        hopper-medium-v2:
          dataset: data/hopper-medium-v2.hdf5
          env: hopper-medium-v2
          preset: hopper
          n_episodes: 10
        hopper-medium-replay-v2:
          dataset: data/hopper-medium-replay-v2.hdf5
          env: hopper-medium-replay-v2
          preset: hopper
          n_episodes: 10
        hopper-medium-expert-v2:
          dataset: data/hopper-medium-expert-v2.hdf5
          env: hopper-medium-expert-v2
          preset: hopper-medium-expert
          n_episodes: 10
        halfcheetah-medium-v2:
          dataset: data/halfcheetah-medium-v2.hdf5
          env: halfcheetah-medium-v2
          preset: mujoco
          n_episodes: 10
        halfcheetah-medium-replay-v2:
          dataset: data/halfcheetah-medium-replay-v2.hdf5
          env: halfcheetah-medium-replay-v2
          preset: mujoco
          n_episodes: 10
        halfcheetah-medium-expert-v2:
          dataset: data/halfcheetah-medium-expert-v2.hdf5
          env: halfcheetah-medium-expert-v2
          preset: mujoco
          n_episodes: 10
        antmaze-umaze-v2:
          <<: &maze {preset: antmaze, env: $maze_env, n_episodes: $maze_episodes, reference_returns: [0, 1]}
          dataset: data/antmaze-umaze-v2.hdf5
          env_kwargs: {task: antmaze-umaze-v2}
        antmaze-umaze-diverse-v2:
          <<: *maze
          dataset: data/antmaze-umaze-diverse-v2.hdf5
          env_kwargs: {task: antmaze-umaze-diverse-v2}
        antmaze-medium-play-v2:
          <<: *maze
          dataset: data/antmaze-medium-play-v2.hdf5
          env_kwargs: {task: antmaze-medium-play-v2}
        antmaze-medium-diverse-v2:
          <<: *maze
          dataset: data/antmaze-medium-diverse-v2.hdf5
          env_kwargs: {task: antmaze-medium-diverse-v2}
        antmaze-large-play-v2:
          <<: *maze
          dataset: data/antmaze-large-play-v2.hdf5
          env_kwargs: {task: antmaze-large-play-v2}
        antmaze-large-diverse-v2:
          <<: *maze
          dataset: data/antmaze-large-diverse-v2.hdf5
          env_kwargs: {task: antmaze-large-diverse-v2}
        door-human-v1:
          dataset: data/door-human-v1.hdf5
          env: door-human-v1
          preset: adroit
          n_episodes: 10
    parameters:
      <<: &training {n_updates: $n_updates, n_evaluations: 200, n_curve_episodes: 10, allow_variable_horizon: true}
      reward: "true"

  scripted_mlp:
    stage: offline_rl
    inputs: {reward_model_path: scripted_reward}
    grid: *policies
    parameters: *training

  crowd_mlp:
    stage: offline_rl
    inputs: {reward_model_path: crowd_reward}
    grid: *policies
    parameters: *training

  crowd_transformer:
    stage: offline_rl
    inputs: {reward_model_path: crowd_transformer_reward}
    grid: *policies
    parameters: *training

  report:
    stage: plots
    collect: {results: [oracle, scripted_mlp, crowd_mlp, crowd_transformer]}
    parameters:
      title: Uni-RLHF's grid
      metrics: [normalized_score]
      group_by: [method, algorithm]
      clips: []
      about: >
        The published scores are from the website of Uni-RLHF (Yuan et al., 2024), which gives no intervals. Its
        TD3+BC oracles for walker2d repeat those of IQL, and are probably a copying error. D4RL's data was
        recorded with an older MuJoCo than the one that scores these policies.
      published:
        oracle, algorithm=iql: {
          walker2d-medium-v2: 80.91, walker2d-medium-replay-v2: 82.15, walker2d-medium-expert-v2: 111.72,
          hopper-medium-v2: 67.53, hopper-medium-replay-v2: 97.43, hopper-medium-expert-v2: 107.42,
          halfcheetah-medium-v2: 48.31, halfcheetah-medium-replay-v2: 44.46,
          halfcheetah-medium-expert-v2: 94.74, antmaze-umaze-v2: 77.00, antmaze-umaze-diverse-v2: 54.25,
          antmaze-medium-play-v2: 65.75, antmaze-medium-diverse-v2: 73.75, antmaze-large-play-v2: 42.00,
          antmaze-large-diverse-v2: 30.25, door-human-v1: 3.26}
        scripted_mlp, algorithm=iql: {
          walker2d-medium-v2: 73.7, walker2d-medium-replay-v2: 68.6, walker2d-medium-expert-v2: 109.8,
          hopper-medium-v2: 51.8, hopper-medium-replay-v2: 70.1, hopper-medium-expert-v2: 107.7,
          halfcheetah-medium-v2: 47.0, halfcheetah-medium-replay-v2: 43.0, halfcheetah-medium-expert-v2: 92.2,
          antmaze-umaze-v2: 71.59, antmaze-umaze-diverse-v2: 51.66, antmaze-medium-play-v2: 74.24,
          antmaze-medium-diverse-v2: 65.74, antmaze-large-play-v2: 40.79, antmaze-large-diverse-v2: 49.24,
          door-human-v1: 3.46}
        crowd_mlp, algorithm=iql: {
          walker2d-medium-v2: 78.4, walker2d-medium-replay-v2: 67.3, walker2d-medium-expert-v2: 109.4,
          hopper-medium-v2: 50.8, hopper-medium-replay-v2: 87.1, hopper-medium-expert-v2: 94.3,
          halfcheetah-medium-v2: 43.3, halfcheetah-medium-replay-v2: 38.0, halfcheetah-medium-expert-v2: 91.0,
          antmaze-umaze-v2: 74.22, antmaze-umaze-diverse-v2: 54.60, antmaze-medium-play-v2: 72.31,
          antmaze-medium-diverse-v2: 62.69, antmaze-large-play-v2: 49.86, antmaze-large-diverse-v2: 21.97,
          door-human-v1: 5.05}
        crowd_transformer, algorithm=iql: {
          walker2d-medium-v2: 79.36, walker2d-medium-replay-v2: 56.52, walker2d-medium-expert-v2: 109.12,
          hopper-medium-v2: 67.81, hopper-medium-replay-v2: 22.65, hopper-medium-expert-v2: 111.43,
          halfcheetah-medium-v2: 43.24, halfcheetah-medium-replay-v2: 39.49,
          halfcheetah-medium-expert-v2: 92.20, antmaze-umaze-v2: 68.44, antmaze-umaze-diverse-v2: 63.82,
          antmaze-medium-play-v2: 65.25, antmaze-medium-diverse-v2: 64.91, antmaze-large-play-v2: 44.63,
          antmaze-large-diverse-v2: 29.67, door-human-v1: 3.22}
        oracle, algorithm=cql: {
          walker2d-medium-v2: 80.75, walker2d-medium-replay-v2: 73.09, walker2d-medium-expert-v2: 109.56,
          hopper-medium-v2: 59.08, hopper-medium-replay-v2: 95.11, hopper-medium-expert-v2: 99.26,
          halfcheetah-medium-v2: 47.04, halfcheetah-medium-replay-v2: 45.04,
          halfcheetah-medium-expert-v2: 95.63, antmaze-umaze-v2: 92.75, antmaze-umaze-diverse-v2: 37.25,
          antmaze-medium-play-v2: 65.75, antmaze-medium-diverse-v2: 67.25, antmaze-large-play-v2: 20.75,
          antmaze-large-diverse-v2: 20.50, door-human-v1: 5.53}
        scripted_mlp, algorithm=cql: {
          walker2d-medium-v2: 76.9, walker2d-medium-replay-v2: -0.3, walker2d-medium-expert-v2: 108.9,
          hopper-medium-v2: 57.1, hopper-medium-replay-v2: 2.1, hopper-medium-expert-v2: 57.5,
          halfcheetah-medium-v2: 43.9, halfcheetah-medium-replay-v2: 42.8, halfcheetah-medium-expert-v2: 69.0,
          antmaze-umaze-v2: 93.71, antmaze-umaze-diverse-v2: 34.05, antmaze-medium-play-v2: 7.98,
          antmaze-medium-diverse-v2: 17.50, antmaze-large-play-v2: 1.70, antmaze-large-diverse-v2: 20.88,
          door-human-v1: 4.68}
        crowd_mlp, algorithm=cql: {
          walker2d-medium-v2: 76.0, walker2d-medium-replay-v2: 20.6, walker2d-medium-expert-v2: 92.8,
          hopper-medium-v2: 54.7, hopper-medium-replay-v2: 1.8, hopper-medium-expert-v2: 57.4,
          halfcheetah-medium-v2: 43.4, halfcheetah-medium-replay-v2: 41.9, halfcheetah-medium-expert-v2: 62.7,
          antmaze-umaze-v2: 63.95, antmaze-umaze-diverse-v2: 6.77, antmaze-medium-play-v2: 60.26,
          antmaze-medium-diverse-v2: 46.95, antmaze-large-play-v2: 44.45, antmaze-large-diverse-v2: 0,
          door-human-v1: 10.31}
        crowd_transformer, algorithm=cql: {
          walker2d-medium-v2: 77.22, walker2d-medium-replay-v2: 1.82, walker2d-medium-expert-v2: 98.96,
          hopper-medium-v2: 63.47, hopper-medium-replay-v2: 52.97, hopper-medium-expert-v2: 57.05,
          halfcheetah-medium-v2: 43.5, halfcheetah-medium-replay-v2: 40.97,
          halfcheetah-medium-expert-v2: 64.86, antmaze-umaze-v2: 91.34, antmaze-umaze-diverse-v2: 22.75,
          antmaze-medium-play-v2: 64.67, antmaze-medium-diverse-v2: 69.74, antmaze-large-play-v2: 19.33,
          antmaze-large-diverse-v2: 33.00, door-human-v1: 8.81}
        oracle, algorithm=td3bc: {
          walker2d-medium-v2: 80.91, walker2d-medium-replay-v2: 82.15, walker2d-medium-expert-v2: 111.72,
          hopper-medium-v2: 60.37, hopper-medium-replay-v2: 64.42, hopper-medium-expert-v2: 101.17,
          halfcheetah-medium-v2: 48.10, halfcheetah-medium-replay-v2: 44.84,
          halfcheetah-medium-expert-v2: 90.78, antmaze-umaze-v2: 70.75, antmaze-umaze-diverse-v2: 44.75,
          antmaze-medium-play-v2: 0.25, antmaze-medium-diverse-v2: 0.25, antmaze-large-play-v2: 0,
          antmaze-large-diverse-v2: 0, door-human-v1: -0.13}
        scripted_mlp, algorithm=td3bc: {
          walker2d-medium-v2: 86.0, walker2d-medium-replay-v2: 82.8, walker2d-medium-expert-v2: 110.4,
          hopper-medium-v2: 58.6, hopper-medium-replay-v2: 44.4, hopper-medium-expert-v2: 103.7,
          halfcheetah-medium-v2: 50.3, halfcheetah-medium-replay-v2: 44.2, halfcheetah-medium-expert-v2: 94.1,
          antmaze-umaze-v2: 93.51, antmaze-umaze-diverse-v2: 73.19, antmaze-medium-play-v2: 0.21,
          antmaze-medium-diverse-v2: 3.33, antmaze-large-play-v2: 0.07, antmaze-large-diverse-v2: 0,
          door-human-v1: -0.32}
        crowd_mlp, algorithm=td3bc: {
          walker2d-medium-v2: 26.3, walker2d-medium-replay-v2: 47.2, walker2d-medium-expert-v2: 74.5,
          hopper-medium-v2: 48.0, hopper-medium-replay-v2: 25.8, hopper-medium-expert-v2: 97.4,
          halfcheetah-medium-v2: 34.8, halfcheetah-medium-replay-v2: 38.9, halfcheetah-medium-expert-v2: 73.8,
          antmaze-umaze-v2: 90.25, antmaze-umaze-diverse-v2: 51.88, antmaze-medium-play-v2: 0.25,
          antmaze-medium-diverse-v2: 0.10, antmaze-large-play-v2: 0, antmaze-large-diverse-v2: 0,
          door-human-v1: -0.33}
        crowd_transformer, algorithm=td3bc: {
          walker2d-medium-v2: 84.11, walker2d-medium-replay-v2: 61.94, walker2d-medium-expert-v2: 110.75,
          hopper-medium-v2: 99.42, hopper-medium-replay-v2: 41.44, hopper-medium-expert-v2: 91.18,
          halfcheetah-medium-v2: 46.62, halfcheetah-medium-replay-v2: 29.58,
          halfcheetah-medium-expert-v2: 80.83, antmaze-umaze-v2: 92.30, antmaze-umaze-diverse-v2: 59.58,
          antmaze-medium-play-v2: 0.39, antmaze-medium-diverse-v2: 0.32, antmaze-large-play-v2: 0,
          antmaze-large-diverse-v2: 0, door-human-v1: -0.32}

report: report
