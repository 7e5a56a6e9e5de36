version: 1
description: The curriculum study, in the language lambda2.

parameters:
  # The settings were chosen on seed 100.
  seeds: [0, 1, 2]
  n_reward_tasks: 128
  n_test_tasks: 128
  n_warmup_programs: 64000
  n_programs: 32000
  num_iter: 2048
  num_gen_per_iter: 64
  steps_per_collection: 16

stages:
  warm_start:
    stage: curriculum
    grid: {seed: $seeds}
    parameters:
      <<: &setting
        language: lambda2
        evalname: higher_order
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
        bootstrap: {weights: bootstrap, n_bootstrap_attempts: 250}
        ppo:
          <<: &search
            num_iter: $num_iter
            num_gen_per_iter: $num_gen_per_iter
            steps_per_collection: $steps_per_collection
            max_episode_steps: 1
            reward: found_programs
            n_bootstrap_attempts: 1000  # as many as bootstrap makes in its four rounds
            exploration: 0.2
          weights: ppo
          policy_learning_rate: 0.011
        random_search: {<<: *search, weights: random_search}
    parameters: {<<: *setting, n_programs: $n_programs}

  report:
    stage: plots
    collect: {results: [final]}
    parameters:
      title: A curriculum for lambda2
      metrics: [solved, fits_prompt, found_rate, search_reward, train_solved, search_attempts, search_seconds]
      group_by: [method]
      focus: ppo
      baseline: uniform
      oracle: oracle
      units: tasks
      ranges: {search_reward: [null, 0]}
      clips: []
      names: {uniform: uniform weights, oracle: oracle weights, search_attempts: attempts to find programs}
      about: >
        A task is a lambda2 function of integers and lists, made of maps, filters, folds and arithmetic.
        For each seed, a small GPT first learns the language under uniform weights. Every method's final model
        starts from there, and trains on the same number of programs. The oracle fits its weights to the
        programs behind the reward's tasks, which no other method sees. Bootstrap fits them, before each of
        four rounds, to the shortest of the model's own attempts that give such a task's examples. PPO and
        random search make as many attempts, all at the start, and then take the same number of steps, each
        rewarded by how alike its programs' rules are to those found. So PPO has to learn what bootstrap computes,
        and the row for bootstrap under "Head to head" shows what it adds. No program that does what a
        reward's task or a test task asks is ever trained on. A test task is solved if the best of 25 attempts
        is right on three shown and four hidden examples; the original's measure asks only that it fit the
        prompt. Times are on one core, beside other work.

report: report
