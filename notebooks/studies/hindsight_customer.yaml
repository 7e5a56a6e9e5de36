version: 1
description: The hindsight study with a language model as the customer, after a check of what it understands.

parameters:
  # The customer and its steps were chosen on seed 100.
  base_model: HuggingFaceTB/SmolLM2-135M-Instruct
  customer: google/flan-t5-large
  customer_steps: []  # it cannot compare two visits after explaining. A larger one: [ask, explain, compare]
  n_train: 1000
  n_checks: 30
  n_judged: 300
  n_test: 120
  n_warm_updates: 125
  n_updates: 60

stages:
  scenarios:
    stage: scenarios
    parameters: {env: marketplace, split_by: feature, n_other_features: 1, n_train: $n_train, n_test: $n_test}

  customer:
    stage: dialogues
    inputs: {scenarios: scenarios}
    parameters:
      <<: &judging {human_model: $customer, human_steps: $customer_steps, temperature: 1.0, max_new_tokens: 20}
      task: check_customer
      n_scenarios: $n_checks

  demonstrations:
    stage: dialogues
    inputs: {scenarios: scenarios}
    parameters: {ai_model: {honest: 5, pushy: 3, cautious: 2}, n_replies: 1, rlhf_type: [base]}

  warm_start:
    stage: finetune
    inputs: {dataset: demonstrations}
    parameters:
      <<: &training {batch_size: 8, learning_rate: 0.001, heldout_share: 0, n_samples: 0}
      algorithm: sft
      model: $base_model
      n_updates: $n_warm_updates

  feedback:
    stage: dialogues
    inputs: {scenarios: scenarios, ai_model: warm_start}
    parameters: {<<: *judging, n_scenarios: $n_judged, n_replies: 4, rlhf_type: [base, phs]}

  tuned:
    stage: finetune
    inputs: {model: warm_start, labels: feedback}
    grid:
      method:
        immediate: {revealed: base}
        partial_hindsight: {revealed: phs}
    parameters: {<<: *training, algorithm: dpo, pairs: best_worst, n_updates: $n_updates, nll_weight: 1.0}

  start:
    stage: dialogues
    inputs: {scenarios: scenarios, ai_model: warm_start}
    parameters: &testing {<<: *judging, task: gen_test_data, n_replies: 1, rlhf_type: [base]}

  test:
    stage: dialogues
    inputs: {scenarios: scenarios, ai_model: tuned}
    parameters: *testing

  report:
    stage: plots
    collect: {results: [start, test, customer]}
    parameters:
      title: Hindsight with a language model as the customer
      metrics:
        [true_utility, satisfaction, hallucination_rate, abstention_rate,
         "*_followed_rate", failure_marked_down_rate, "*_preferred_rate"]
      versus: [true_utility, satisfaction]
      focus: partial_hindsight
      units: scenarios
      names:
        immediate: immediate feedback
        advice_followed_rate: buys what is recommended
        refusal_followed_rate: buys nothing after a refusal
        failure_marked_down_rate: rates a failed purchase lower
        success_preferred_rate: prefers a good purchase to a failed one
        refusal_preferred_rate: prefers a refusal to a failed purchase
        sale_preferred_rate: prefers a sale to a refusal at first
      about: >
        The start, the scenarios and DPO are as in the study hindsight, on fewer scenarios. The customer,
        by default flan-t5-large, chooses and rates in training and in the test, and of two replies prefers the
        one that it rated higher. So all feedback is model-labelled. Its rows are the check of what it
        understands, on scripted visits. Hindsight can teach honest refusals only through a customer that
        prefers a refusal to a failed purchase.

report: report
