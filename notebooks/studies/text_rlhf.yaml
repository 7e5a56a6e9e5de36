version: 1
description: Five ways to learn from the same number of labels, against a hidden true reward (after Gao et al., 2022).

parameters:
  seeds: [0, 1, 2]
  prompts: preflab.data.text.demo_replies:opinion_prompts
  model: distilbert/distilgpt2
  true_reward: distilbert/distilbert-base-uncased-finetuned-sst-2-english#POSITIVE
  encoder: sentence-transformers/all-MiniLM-L6-v2
  max_new_tokens: 16
  n_labels: 450
  n_labels_per_round: 150
  n_rounds: 3
  n_test: 100
  n_updates: 30  # of ppo and grpo
  early: 10  # they are also sampled after this update
  n_candidates: [4, 16]  # of best_of_n

stages:
  asked:
    stage: replies
    grid: {seed: $seeds}
    parameters:
      <<: &asking {prompts: $prompts, max_new_tokens: $max_new_tokens, temperature: 1}
      model: &start {name: $model, batch_size: 64}
      split: train
      n_prompts: $n_labels

  labels:
    stage: judge
    inputs: {queries: asked}
    parameters: &judging {reward_model_path: $true_reward, tie_within: 0}

  reward:
    stage: text_reward
    inputs: {labels: labels}
    parameters: {model: $encoder, frozen: true, heldout_share: 0}

  offline:
    stage: finetune
    inputs: {labels: labels}
    parameters: &dpo {model: $model, learning_rate: 0.002, heldout_share: 0, n_samples: 0}

  online:
    stage: finetune
    inputs: {dataset: asked, reward_model_path: reward}
    grid:
      method:
        ppo: {algorithm: ppo, learning_rate: 0.001, beta: 0.1}
        grpo: {algorithm: grpo, learning_rate: 0.001, beta: 0.1}
        overoptimised: {algorithm: grpo, learning_rate: 0.003, beta: 0.02}
    parameters:
      model: $model
      heldout_share: 0
      n_samples: 0
      n_updates: $n_updates
      checkpoint_interval: $early
      max_new_tokens: $max_new_tokens
      batch_size: 4
      num_iterations: 1
      schedule: constant

  asked_again:
    stage: replies
    grid: {seed: $seeds}
    parameters: {<<: *asking, model: *start, split: train, n_prompts: $n_labels_per_round}

  labels_again:
    stage: judge
    inputs: {queries: asked_again}
    parameters: *judging

  iterated:
    stage: finetune
    inputs: {labels: labels_again}
    parameters: *dpo

  start:
    stage: replies
    inputs: {reward_model_path: reward}
    parameters:
      <<: &testing
        <<: *asking
        split: heldout
        n_prompts: $n_test
        n_replies: 1
        true_reward: $true_reward
        reference_model: $model
      model: *start

  best_of_n:
    stage: replies
    inputs: {reward_model_path: reward}
    grid: {n_replies: $n_candidates}
    parameters:
      <<: *asking
      model: *start
      split: heldout
      n_prompts: $n_test
      true_reward: $true_reward
      reference_model: $model

  dpo:
    stage: replies
    inputs: {model: offline, reward_model_path: reward}
    parameters: *testing

  iterated_dpo:
    stage: replies
    inputs: {model: iterated, reward_model_path: reward}
    parameters: *testing

  sampled:
    stage: replies
    inputs: {model: online, reward_model_path: reward}
    parameters: *testing

  sampled_early:
    stage: replies
    inputs: {model: online, reward_model_path: reward}
    grid: {checkpoint: [$early]}
    parameters: *testing

  start_wins:
    stage: judge
    inputs: {replies: start_again, baseline: start}
    parameters: {<<: *judging, method: start}

  start_again:
    stage: replies
    grid: {seed: $seeds}
    parameters: {<<: *asking, model: *start, split: heldout, n_prompts: $n_test, n_replies: 1}

  best_of_n_wins:
    stage: judge
    inputs: {replies: best_of_n, baseline: start}
    parameters: {<<: *judging, method: best_of_n}

  dpo_wins:
    stage: judge
    inputs: {replies: dpo, baseline: start}
    parameters: {<<: *judging, method: dpo}

  iterated_dpo_wins:
    stage: judge
    inputs: {replies: iterated_dpo, baseline: start}
    parameters: {<<: *judging, method: iterated_dpo}

  sampled_wins:
    stage: judge
    inputs: {replies: sampled, baseline: start}
    parameters: *judging

  report:
    stage: plots
    collect:
      results:
        [start_wins, best_of_n_wins, dpo_wins, iterated_dpo_wins, sampled_wins,
         start, best_of_n, dpo, iterated_dpo, sampled, sampled_early]
    parameters:
      title: Learning from a hidden true reward
      metrics: [win_rate, true_reward, reward, kl, reference_loss, repetition_rate, reply_length]
      versus: [kl, true_reward, reward]
      units: prompts
      focus: dpo
      aggregate: false
      ranges: {reference_loss: [0, null], reply_length: [0, $max_new_tokens]}
      names:
        replies: held-out prompts
        start: starting model
        overoptimised: over-optimised GRPO
        reward: learned reward
        n_replies: n
        checkpoint: update
      about: >
        A sentiment classifier is the true reward. It labels pairs of the starting model's replies, and
        decides each win against the starting model on held-out prompts. Best-of-n, PPO and GRPO see only a
        reward that is learned from those labels; iterated DPO spreads as many labels over its rounds, which
        ask the same third of the prompts with the same random numbers. Over-optimised GRPO has three times
        the learning rate and a fifth of the KL penalty, to show what goes wrong. The starting model's win
        rate is against its own other samples. Two measures watch for a win by gibberish: the reference loss,
        which is the starting model's on the replies, rises with nonsense, and the repetition rate with loops.
        The settings were chosen on seed 100, with replies to 64 of the held-out prompts. The exception is
        GRPO's penalty, which was lowered to PPO's after twice as much had won 73% on these seeds.

rounds:
  iterated_dpo:
    steps: [asked_again, labels_again, iterated]
    count: $n_rounds
    feed: {asked_again.model: iterated, iterated.model: iterated}

report: report
