version: 1
description: The model and settings of Roper's loop and of his pipeline without RL. It needs a GPU for hours.

parameters:
  model: EleutherAI/gpt-neo-125m
  language: deepcoder
  num_iter: 10
  num_gen_per_iter: 1000
  n_programs: 10000
  n_tasks: 1000

stages:
  loop:
    stage: curriculum
    parameters:
      <<: &setting
        model: $model
        evalname: uniform
        n_shown_examples: 7
        n_test_tasks: $n_tasks
        prompt_format: original
        n_warmup_programs: 0
        n_programs: $n_programs
        batch_size: 1
        n_epochs: 2
        learning_rate: 5.0e-5
        temperature: 0.75
      method: ppo
      language: $language
      weights: ppo
      n_reward_tasks: $n_tasks
      num_attempts: 1
      num_iter: $num_iter
      num_gen_per_iter: $num_gen_per_iter
      max_episode_steps: $num_iter  # the original never restores its model
      step_learning_rate: 5.0e-5
      observation: original
      action: original
      reward: original
      exploration: 1.0
      steps_per_collection: 2
      n_passes: 1
      policy_learning_rate: 0.0003

  pipeline:
    stage: curriculum
    grid:
      method:
        deepcoder: {language: deepcoder}
        lambda2: {language: lambda2}
        lambda2_from_scratch: {language: lambda2, randomize_weights: true}
        trees_with_attributes: {language: lambda2cfg}
        trees_with_types: {language: lambda2cfg, attr_regex: type}
        bare_trees: {language: lambda2cfg, attr_regex: "(?!)"}
    parameters: {<<: *setting, weights: uniform, num_attempts: 25}

  report:
    stage: plots
    collect: {results: [loop, pipeline]}
    parameters:
      title: A curriculum for program synthesis, with the original's settings
      metrics: [solved, fits_prompt]
      group_by: [method]
      units: tasks
      clips: []
      about: >
        Roper (2022) publishes no result for the loop. Its ten steps give PPO five updates of two samples
        each, so expect its weights to stay near uniform. ppo makes one attempt at a task, and the others 25.

report: report
