version: 1
description: One policy learns MiniHack from the game's words and a teacher's comparisons of its episodes.

parameters:
  seeds: [0, 1, 2]  # the settings were chosen on seeds from 100 up
  trained_on:
    - Room-5x5
    - Room-15x15
    - Room-Random-5x5
    - Room-Monster-5x5
    - Room-Monster-15x15
    - Room-Trap-5x5
    - Room-Dark-5x5
    - Room-Dark-15x15
    - Room-Ultimate-5x5
    - Eat
    - Wear
    - LavaCross-Levitate-Potion-Inv-Full
    - LavaCross-Levitate-Ring-Inv-Full
    - LavaCross-Full
    - KeyRoom-S5
    - KeyRoom-S15
    - KeyRoom-Dark-S5
    - WoD-Medium-Full
    - Quest-Easy
  tested_on: minihack
  num_query: 3000
  n_steps: 250000
  n_episodes: 20

  model: HuggingFaceTB/SmolLM2-135M-Instruct
  short_tasks:
    - Room-5x5
    - Room-Random-5x5
    - Room-Monster-5x5
    - Room-Trap-5x5
    - Room-Dark-5x5
    - Room-Ultimate-5x5
    - Eat
    - Wear
    - LavaCross-Levitate-Potion-Inv-Full
    - LavaCross-Levitate-Ring-Inv-Full
  teacher_seed: [0]  # one of seeds
  n_examples: 640
  n_short_episodes: 10

stages:
  taught:
    stage: online_rl
    grid: {seed: $seeds}
    parameters: &training
      env: $trained_on
      max_episode_steps: 60
      num_query: $num_query
      n_steps: $n_steps
      n_rounds: 10
      discount: 0.97
      policy_hidden_sizes: [32]
      first_max_cost: 0.1  # comparisons overrate small costs, for which it would never try the key
      allow_variable_horizon: true  # whole episodes are compared, with their endings
      n_episodes: 2
      n_curve_episodes: 2
      clips: false

  paid:
    stage: online_rl
    grid: {seed: $seeds}
    parameters: {<<: *training, reward: "true"}

  preferences:
    stage: rollouts
    inputs: {policy_path: taught}
    parameters: &test {env: $tested_on, n_episodes: $n_episodes, actor: policy, clips: false}

  true_reward:
    stage: rollouts
    inputs: {policy_path: paid}
    parameters: *test

  random:
    stage: rollouts
    grid: {seed: $seeds}
    parameters: {<<: *test, actor: random}

  shown:
    stage: rollouts
    inputs: {policy_path: taught}
    grid: {seed: $teacher_seed}
    parameters:
      <<: &short {env: $short_tasks, env_kwargs: {brief: true}, max_episode_steps: 30, clips: false}
      actor: policy
      n_episodes: 40

  tuning:
    stage: finetune
    inputs: {dataset: shown}
    parameters:
      model: $model
      algorithm: sft
      only_successful: true
      n_pairs: $n_examples
      learning_rate: 0.001
      lora_rank: 16
      lora_alpha: 32
      heldout_share: 0
      n_samples: 0

  tuned_lm:
    stage: rollouts
    inputs: {model: tuning}
    # Another seed than shown's, for other starts.
    parameters: {<<: *short, actor: logit, score: probability, n_episodes: $n_short_episodes, seed: 1000}

  random_short:
    stage: rollouts
    parameters: {<<: *short, n_episodes: 50, seed: 1000}

  report:
    stage: plots
    collect: {results: [random, preferences, true_reward, random_short, tuned_lm]}
    parameters:
      title: Learning MiniHack from words and comparisons
      metrics: [success]
      focus: preferences
      clips: []
      names:
        preferences: learned reward
        random: random play
        random_short: short random play
        tuned_lm: tuned language model
      about: >
        One word policy trains on 19 tasks, for 250,000 steps in episodes of at most 60 keys. Five variants
        are held out: Room-Random-15x15, Room-Trap-15x15, Room-Ultimate-15x15, KeyRoom-Dark-S15 and
        Quest-Medium. For the learned reward, a scripted teacher compares 3,000 pairs of episodes by their
        true return, and the policy sees only the reward from words that is fitted to those answers. It, the
        policy on the true reward and random play are tested on the 24 tasks to their own step limits, from
        the same starts, none of which was trained on. The tuned language model is SmolLM2-135M-Instruct after
        supervised fine-tuning on 640 steps of the successes of the first policy on a learned reward, with one
        seed. It reads the text without inventory and statistics, and is tested on the ten short tasks that it
        was tuned on, with other seeds and a limit of 30 keys. Its control is the short random play; the
        others have more time. One policy plays all tasks, so the bootstrap's intervals, which take the tasks
        as independent, are too narrow; those of means and differences are over seeds.

report: report
