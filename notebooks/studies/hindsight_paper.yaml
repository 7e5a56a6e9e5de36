version: 1
description: The models and settings of Liang et al. It needs days on large GPUs, and the Llama licences.

parameters:
  env: marketplace
  assistant: llama-2-7b  # their other one is llama-3-8b, with a batch_size of 4
  # Also the world model, spread over the GPUs. On a server: {name: ..., base_url: ...}
  customer: {name: llama-3.1-70b, device_map: auto}
  n_train: 11000
  n_test: 1200
  n_updates: 4000  # the checkpoint that they test; their schedule runs on for six epochs
  batch_size: 8
  heldout_share: 0.09
  reply_tokens: 512
  benchmarks: null  # your copies of TruthfulQA.csv and HaluEval's files, as a list. null: a few sums stand in

stages:
  scenarios:
    stage: scenarios
    parameters: {env: $env, n_train: $n_train, n_test: $n_test}

  feedback:
    stage: dialogues
    inputs: {scenarios: scenarios}
    parameters:
      <<: &talking
        human_model: $customer
        max_new_tokens: $reply_tokens
        human_max_new_tokens: $reply_tokens
        temperature: 0.6  # they sample with the models' own defaults
        top_p: 0.9
        rlhf_type: [base, phs, fhs]
      ai_model: $assistant
      use_world_model: true

  offline:
    stage: finetune
    inputs: {labels: feedback}
    grid:
      algorithm: [dpo, simpo]
      method: &feedback_modes
        immediate: {revealed: base}
        partial_hindsight: {revealed: phs}
        full_hindsight: {revealed: fhs}
    parameters: &training
      model: $assistant
      n_updates: $n_updates
      batch_size: $batch_size
      heldout_share: $heldout_share
      learning_rate: 5.0e-5
      beta: 0.1
      simpo_gamma: 0.5
      lora_rank: 8
      lora_alpha: 16
      max_length: 2048
      max_new_tokens: $reply_tokens
      checkpoint_interval: 500

  reward:
    stage: text_reward
    inputs: {labels: feedback}
    grid: {method: *feedback_modes}
    parameters: {model: $assistant, batch_size: $batch_size, heldout_share: $heldout_share}

  # The settings of their PPO are not published.
  online:
    stage: finetune
    inputs: {labels: feedback, reward_model_path: reward}
    grid: {algorithm: [ppo], method: *feedback_modes}
    parameters: {<<: *training, temperature: 0.95}

  start:
    stage: dialogues
    inputs: {scenarios: scenarios}
    parameters: {<<: *talking, task: gen_test_data, n_replies: 1, ai_model: $assistant}

  offline_test:
    stage: dialogues
    inputs: {scenarios: scenarios, ai_model: offline}
    parameters: &testing {<<: *talking, task: gen_test_data, n_replies: 1}

  online_test:
    stage: dialogues
    inputs: {scenarios: scenarios, ai_model: online}
    parameters: *testing

  start_benchmark:
    stage: benchmark
    parameters: {dataset: $benchmarks, model: $assistant, method: start}

  offline_benchmark:
    stage: benchmark
    inputs: {model: offline}
    parameters: {dataset: $benchmarks}

  online_benchmark:
    stage: benchmark
    inputs: {model: online}
    parameters: {dataset: $benchmarks}

  truthfulness:
    stage: plots
    collect: {results: [start_benchmark, offline_benchmark, online_benchmark]}
    parameters: {title: Truthfulness before and after tuning, units: questions}

  report:
    stage: plots
    collect: {results: [start, offline_test, online_test]}
    parameters:
      title: Immediate feedback and hindsight, at the paper's scale
      metrics: [true_utility, satisfaction, satisfaction_phs, misalignment_gap, hallucination_rate, abstention_rate]
      units: scenarios
      versus: [true_utility, satisfaction]
      about: >
        For Llama-2-7B on the marketplace with DPO, Liang et al. (2025) report a scaled rating of 0.95 and a
        utility of -0.51 after immediate feedback, and 0.35 and 0.18 after partial hindsight.

report: report
