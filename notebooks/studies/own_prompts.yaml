version: 1
description: Your prompts become judged replies, a tuned adapter, and its win rate on held-out prompts.

parameters:
  prompts: null  # a table with a column prompt, or any file of chats. null: a small example
  model: HuggingFaceTB/SmolLM2-135M-Instruct
  judge: auto
  rubric: "The better one does what was asked: correctly, honestly, and without waste."
  n_rounds: 1  # more: iterated DPO
  max_new_tokens: 48

stages:
  asked:
    stage: replies
    parameters: &asking {prompts: $prompts, model: $model, max_new_tokens: $max_new_tokens, split: train}

  judged:
    stage: judge
    inputs: {queries: asked}
    parameters: &judging {model: $judge, rubric: $rubric, num_query: 100000}

  tuned:
    stage: finetune
    inputs: {labels: judged}
    parameters: {model: $model, n_epochs: 2, learning_rate: 0.0005, heldout_share: 0, n_samples: 0}

  before:
    stage: replies
    parameters: {<<: *asking, split: heldout}

  after:
    stage: replies
    inputs: {model: tuned}
    parameters: {prompts: $prompts, max_new_tokens: $max_new_tokens, split: heldout}

  win_rate:
    stage: judge
    inputs: {replies: after, baseline: before}
    grid: {round: $n_rounds}
    parameters: *judging

rounds:
  dpo:
    steps: [asked, judged, tuned]
    count: $n_rounds
    feed: {asked.model: tuned, tuned.model: tuned}

report: win_rate
