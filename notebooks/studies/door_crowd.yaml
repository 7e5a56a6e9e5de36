version: 1
description: Crowd against scripted labels on D4RL's door demonstrations, beside Uni-RLHF's scores.

parameters:
  # D4RL's file, and the two label folders of pickxiguapi/Clean-Offline-RLHF
  dataset: ../shared/data/door/door-human-v1.hdf5
  crowd_labels: ../shared/data/door/door-human-v1_human_labels
  scripted_labels: ../shared/data/door/door-human-v1_fake_labels
  seeds: [0, 1, 2]
  n_updates: 5000
  n_episodes: 30

stages:
  reward:
    stage: reward_learning
    grid:
      seed: $seeds
      method:
        scripted_mlp: {labels: $scripted_labels, structure: mlp}
        crowd_mlp: {labels: $crowd_labels, structure: mlp}
        scripted_transformer: &transformer  # the recipe of offline_rlhf
          labels: $scripted_labels
          structure: transformer
          hidden_sizes: [32]
          n_epochs: 6
          learning_rate: 0.01
          weight_decay: 1
        crowd_transformer: {<<: *transformer, labels: $crowd_labels}
    parameters: {dataset: $dataset}

  learned:
    stage: offline_rl
    inputs: {reward_model_path: reward}
    parameters: &training
      dataset: $dataset
      env: door-human-v1
      n_updates: $n_updates
      n_episodes: $n_episodes
      n_evaluations: 0

  controls:
    stage: offline_rl
    grid:
      seed: $seeds
      method:
        true_reward: {reward: "true"}
        zero_reward: {reward: zero}
        bc: {algorithm: bc}
    parameters: *training

  report:
    stage: plots
    collect: {results: [learned, controls, reward]}
    parameters:
      title: Opening a door from the crowd's comparisons
      metrics: [normalized_score, heldout_accuracy, reward_correlation]
      focus: crowd_mlp
      clips: [crowd_mlp]
      published:
        true_reward: {door-human-v1: 3.26}
        scripted_mlp: {door-human-v1: 3.46}
        crowd_mlp: {door-human-v1: 5.05}
        crowd_transformer: {door-human-v1: 3.22}
      about: >
        The data is D4RL's door-human: 25 demonstrations by people (Rajeswaran et al.). The 2,000 crowd labels
        are by Uni-RLHF's workers, and the scripted ones are its teacher's, on the same pairs. IQL trains on
        each reward and is scored in Gymnasium-Robotics' Adroit door, with D4RL's reward and its returns for 0
        and 100. The crosses are the IQL row of Uni-RLHF (Yuan et al., 2024), from larger networks, a million
        updates and an older MuJoCo. Every demonstration opens the door, so a reward has little to choose
        between: read the learned rewards against the zero reward and behaviour cloning.

report: report
