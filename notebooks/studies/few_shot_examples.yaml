version: 1
description: Random and expert examples for all nine text games, beside the original's returns.

parameters:
  games:
    - CartPole-v0  # the paper's version, which ends at 200 steps
    - Acrobot
    - MountainCar
    - MountainCarContinuous
    - LunarLander
    - Blackjack
    - Taxi
    - CliffWalking
    - FrozenLake

stages:
  examples:
    stage: few_shot
    grid:
      env: $games
      method:
        random: {actor: random}
        expert: {actor: expert}

  report:
    stage: plots
    collect: {results: [examples]}
    parameters:
      title: Few-shot examples for nine games
      metrics: [return, expert_return, length]
      group_by: [method]
      focus: expert
      ranges:
        length: [1, 200]
        return: {CartPole-v0: [0, 200], Blackjack-v1: [-1, 1], FrozenLake-v1: [0, 1], CliffWalking-v1: [null, -13]}
      clips: []
      about: >
        Each of the 18 files holds the first five episodes that were played, cut at 200 steps as in the paper,
        so a return says little of its actor. The expert return is the test that each expert passed first: 100
        other episodes, to the game's own limit. Blackjack, Taxi, CliffWalking and FrozenLake are solved
        exactly, and the other games have a controller. The references are the mean returns in the files of
        Text-Gym-Agents (Sheng et al., 2023), whose Taxi expert only drives west.
      reference:
        original, random:
          CartPole-v0: 19.8
          Acrobot-v1: -200
          MountainCar-v0: -200
          MountainCarContinuous-v0: -0.1
          LunarLander-v3: -227
          Blackjack-v1: -0.6
          Taxi-v3: -772
          CliffWalking-v1: -1665
          FrozenLake-v1: 0
        original, expert:
          CartPole-v0: 200
          Acrobot-v1: -80.2
          MountainCar-v0: -100.4
          MountainCarContinuous-v0: 91.6
          LunarLander-v3: 128
          Blackjack-v1: -0.4
          Taxi-v3: -200
          CliffWalking-v1: -13
          FrozenLake-v1: 0.8

report: report
