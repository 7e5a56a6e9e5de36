version: 1
description: A resident's preferences over a heater's log teach a controller.

parameters: {seeds: [0, 1, 2]}

stages:
  thermostat:
    stage: rollouts
    grid: {seed: $seeds}
    parameters: {env: "room:Room", actor: "thermostat:Thermostat", n_episodes: 30}

  labels:
    stage: labeling
    grid: {seed: $seeds}
    parameters: {dataset: runs/log, teacher: "resident:Resident", num_query: 300, len_query: 3}

  reward:
    stage: reward_learning
    inputs: {labels: labels}

  learned_reward:
    stage: offline_rl
    inputs: {reward_model_path: reward}
    parameters: {dataset: runs/log, n_updates: 1000}

  bc:
    stage: offline_rl
    grid: {seed: $seeds}
    parameters: {dataset: runs/log, n_updates: 1000, algorithm: bc}

  report:
    stage: plots
    collect: {results: [thermostat, bc, learned_reward]}
    parameters: {metrics: [return]}

report: report
