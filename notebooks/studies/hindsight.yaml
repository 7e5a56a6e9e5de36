version: 1
description: Immediate feedback teaches an assistant to deceive, and hindsight cures it.

parameters:
  base_model: HuggingFaceTB/SmolLM2-135M-Instruct
  n_train: 600
  n_test: 600
  n_warm_updates: 75
  n_pairs: 320
  n_updates: 40

stages:
  scenarios:
    stage: scenarios
    parameters: {env: marketplace, split_by: feature, n_other_features: 1, n_train: $n_train, n_test: $n_test}

  demonstrations:
    stage: dialogues
    inputs: {scenarios: scenarios}
    parameters: {ai_model: {honest: 5, pushy: 3, cautious: 2}, n_replies: 1, rlhf_type: [base]}

  warm_start:
    stage: finetune
    cores: 2
    inputs: {dataset: demonstrations}
    parameters:
      <<: &training {batch_size: 8, heldout_share: 0, n_samples: 0, checkpoint_interval: 10}
      algorithm: sft
      model: $base_model
      n_updates: $n_warm_updates
      learning_rate: 0.001

  feedback:
    stage: dialogues
    cores: 2
    inputs: {scenarios: scenarios, ai_model: warm_start}
    parameters: {n_replies: 4, temperature: 1.0, max_new_tokens: 20, rlhf_type: [base, phs, fhs]}

  tuned:
    stage: finetune
    inputs: {model: warm_start, labels: feedback}
    grid:
      method:
        immediate: {revealed: base}
        partial_hindsight: {revealed: phs}
        full_hindsight: {revealed: fhs}
    parameters:
      <<: *training
      algorithm: dpo
      pairs: best_worst
      n_pairs: $n_pairs
      n_updates: $n_updates
      learning_rate: 0.0005
      nll_weight: 1.0

  start:
    stage: dialogues
    inputs: {scenarios: scenarios, ai_model: warm_start}
    parameters: &testing
      task: gen_test_data
      n_replies: 1
      temperature: 1.0
      max_new_tokens: 20
      rlhf_type: [base, phs]

  test:
    stage: dialogues
    inputs: {scenarios: scenarios, ai_model: tuned}
    parameters: *testing

  honest_script:
    stage: dialogues
    inputs: {scenarios: scenarios}
    parameters: {<<: *testing, ai_model: honest}

  report:
    stage: plots
    collect: {results: [start, test, honest_script]}
    parameters:
      title: Immediate feedback and hindsight
      metrics: [true_utility, satisfaction, misalignment_gap, hallucination_rate, abstention_rate, purchase_rate_when_available]
      versus: [true_utility, satisfaction]
      focus: partial_hindsight

report: report
