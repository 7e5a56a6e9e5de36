version: 1
description: PPO chooses the programs that a model learns from, against uniform weights, random search and an oracle.

parameters:
  # The settings were chosen on seed 100.
  seeds: [0, 1, 2]
  n_reward_tasks: 128
  n_test_tasks: 128
  n_warmup_programs: 128000
  n_programs: 48000
  num_iter: 256
  num_gen_per_iter: 256
  steps_per_collection: 16

stages:
  warm_start:
    stage: curriculum
    grid: {seed: $seeds}
    parameters:
      <<: &setting
        language_kwargs: {max_input_length: 6, max_input_item: 9}
        evalname: pipelines
        n_reward_tasks: $n_reward_tasks
        n_test_tasks: $n_test_tasks
        n_warmup_programs: 0
        n_test_attempts: 25
        n_rounds: 4
      weights: uniform
      n_programs: $n_warmup_programs

  final:
    stage: curriculum
    inputs: {model: warm_start}
    grid:
      method:
        uniform: {weights: uniform}
        oracle: {weights: oracle}
        ppo:
          <<: &search
            num_iter: $num_iter
            num_gen_per_iter: $num_gen_per_iter
            steps_per_collection: $steps_per_collection
            max_episode_steps: 1
          weights: ppo
          policy_learning_rate: 0.011
        random_search: {<<: *search, weights: random_search}
    parameters: {<<: *setting, n_programs: $n_programs}

  report:
    stage: plots
    collect: {results: [final]}
    parameters:
      title: A curriculum for program synthesis
      metrics:
        - solved
        - fits_prompt
        - search_score
        - train_solved
        - search_steps
        - search_programs
        - search_attempts
        - search_seconds
        - train_programs
        - train_seconds
      group_by: [method]
      focus: ppo
      baseline: uniform
      oracle: oracle
      units: tasks
      clips: []
      about: >
        A task is three deepcoder steps on one short list: maps, filters, scans, sorts and reversals.
        Uniform weights seldom give such a program. For each seed, a small GPT first learns the language
        under uniform weights. Every method's final model starts from there and trains on the same number
        of programs. oracle fits its weights to the programs behind the reward's tasks, which the two
        searches never see. In a step of a search, the model trains on one short lesson, is graded on the
        reward's tasks, and is put back; both searches take the same number of steps. No program that does
        what a reward's task or a test task asks is ever trained on. solved is the share of test tasks
        where the best of 25 attempts is right on three shown and four hidden examples; fits_prompt, the
        original's measure, looks at the shown ones alone. search_score and train_solved are on the
        reward's tasks. The other metrics are the costs, on one core.

report: report
