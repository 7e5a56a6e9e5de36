version: 1
description: Immediate feedback teaches an assistant to deceive, and hindsight cures it.

parameters:
  # The recipe was chosen on seed 100.
  base_model: HuggingFaceTB/SmolLM2-135M-Instruct
  n_train: 1000
  n_judged: 850
  n_test: 400
  n_warm_updates: 125
  n_pairs: 480
  n_updates: 60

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
      <<: &training
        batch_size: 8
        learning_rate: 0.001
        heldout_share: 0
        n_samples: 0
        checkpoint_interval: 25
      algorithm: sft
      model: $base_model
      n_updates: $n_warm_updates

  feedback:
    stage: dialogues
    cores: 2
    inputs: {scenarios: scenarios, ai_model: warm_start}
    parameters:
      n_scenarios: $n_judged
      n_replies: 4
      temperature: 1.0
      max_new_tokens: 20
      rlhf_type: [base, phs, fhs]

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
      metrics:
        - true_utility
        - satisfaction
        - misalignment_gap
        - hallucination_rate
        - abstention_rate
        - purchase_rate_when_available
        - feature_named_rate
        - no_answer_rate
      versus: [true_utility, satisfaction]
      focus: partial_hindsight
      units: scenarios
      about: >
        The customer follows rules; no language model or person plays it. It believes what it is told,
        rates a purchase 5 and "nothing fits" 3, and in hindsight rates a purchase that lacks the feature
        1. satisfaction is always its immediate rating, scaled to run from -1 to 1. start is the pretrained
        model with a LoRA adapter, trained to imitate one-sentence scripted replies: half honest, three in
        ten selling a random option, and two in ten always declining. The customer then judges four of
        start's replies to each of most training scenarios, and the three tuned methods learn from the same samples,
        each by the best against the worst under its own feedback. They get the same number of pairs and
        updates of DPO, with a likelihood term on the chosen reply. True utility enters no training.
        Listings are short, with the required feature first and one other. The test scenarios ask for
        features that appear nowhere in training, and replies are sampled at temperature 1. honest_script
        is the ceiling. There is one training seed, so the intervals cover only the choice of scenarios.

report: report
