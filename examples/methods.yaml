version: 1
description: A sampler, a loss, a network and an algorithm of your own, beside CPL and cloning.

parameters: {seeds: [0, 1, 2], n_updates: 1000}

stages:
  labels:
    stage: labeling
    grid: {seed: $seeds}
    parameters:
      dataset: runs/log
      teacher: "resident:Resident"
      sampler: "optimist:optimistic"
      num_query: 300
      len_query: 3

  reward:
    stage: reward_learning
    inputs: {labels: labels}
    parameters:
      loss: "robust_loss:generalised"
      structure: "gated_network:Gated"
      n_epochs: 100
      learning_rate: 0.03

  awr:
    stage: offline_rl
    inputs: {reward_model_path: reward}
    parameters:
      dataset: runs/log
      algorithm: "awr:AWR"
      algorithm_kwargs: {temperature: 1.0}
      discount: 0.8
      n_updates: $n_updates

  cpl:
    stage: offline_rl
    inputs: {labels: labels}
    parameters: {algorithm: cpl, n_updates: $n_updates}

  bc:
    stage: offline_rl
    grid: {seed: $seeds}
    parameters: {dataset: runs/log, algorithm: bc, n_updates: $n_updates}

  report:
    stage: plots
    collect: {results: [bc, cpl, awr]}
    parameters: {metrics: [return]}

report: report
