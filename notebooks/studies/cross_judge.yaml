version: 1
description: A script and a language model judge the same Blackjack moves, with and without hindsight.

parameters:
  seeds: [0, 1, 2]
  model: HuggingFaceTB/SmolLM2-135M-Instruct
  n_hands: 1000
  num_query: 100
  n_updates: 1000
  n_episodes: 2000

stages:
  random:
    stage: rollouts
    grid: {seed: $seeds}
    parameters: {env: Blackjack, actor: random, n_episodes: $n_hands}

  # With one seed, both teachers get the same pairs. Each answers them twice.
  labels:
    stage: labeling
    inputs: {dataset: random}
    grid:
      teacher:
        scripted: {teacher: scripted}
        judge:
          teacher: judge
          model: $model
          rubric: The better attempt is the one more likely to win this hand of blackjack. A sum above 21 loses.
          tie_within: 0  # a small model's leanings are slight, and each of them counts
          precision: fp32
    parameters: {num_query: $num_query, len_query: 1, hindsight: 5}

  reward:
    stage: reward_learning
    inputs: {dataset: random, labels: labels}
    grid:
      labelled: {at_once: {revealed: base}, in_hindsight: {revealed: next 5 steps}}
    parameters:
      method: learned
      precision: fp32
      allow_variable_horizon: true

  policy:
    stage: offline_rl
    inputs: {dataset: random, reward_model_path: reward}
    parameters: &training
      method: learned
      n_updates: $n_updates
      n_episodes: $n_episodes
      n_evaluations: 0
      allow_variable_horizon: true  # zero_reward is the control
      precision: fp32

  true_reward:
    stage: offline_rl
    inputs: {dataset: random}
    parameters: {<<: *training, method: true_reward, reward: "true"}

  zero_reward:
    stage: offline_rl
    inputs: {dataset: random}
    parameters: {<<: *training, method: zero_reward, reward: zero}

  bc:
    stage: offline_rl
    inputs: {dataset: random}
    parameters: {<<: *training, method: bc, algorithm: bc}

  report:
    stage: plots
    collect: {results: [random, bc, zero_reward, policy, true_reward, reward, labels]}
    parameters:
      title: Two teachers, with and without hindsight
      metrics:
        [return, reward_correlation, true_accuracy, hindsight_true_accuracy, length_bias, hindsight_change_rate]
      contrast: [teacher]  # hindsight may move the two teachers in opposite ways, so it is not averaged
      clips: []
      ranges: {return: [-1, 1.5]}
      names:
        learned: learned reward
        teacher: the teacher
        teacher=scripted: scripted
        teacher=judge: judge
        labelled=at_once: at once
        labelled=in_hindsight: in hindsight
        random: random play
        true_accuracy: accuracy
        hindsight_true_accuracy: accuracy in hindsight
        hindsight_change_rate: share of answers changed
      about: >
        Each seed plays its own hands of Blackjack at random, and draws pairs of single moves from them. Both
        teachers compare the same pairs twice: at once, and in hindsight, with the rest of each hand. The
        scripted teacher compares true rewards. The judge's labels are model-labelled, by a language model (by
        default SmolLM2-135M-Instruct) that reads the moves in words. It sees the player's sum and the
        dealer's open card but never who won, so even a perfect reader could not always match the true reward.
        Its accuracy is how often it does, where the two rewards differ; guessing gives 0.5. Length bias is
        the share of its choices that went to the longer text, less 0.5. Each of the four sets of labels
        trains a reward, and each reward an IQL policy. Random play is the data, and the controls clone it, or
        train IQL on the zero or the true reward. Pairs of equal length leave a reward's level open, and a
        higher level favours taking another card.

report: report
