version: 1
description: The settings of kolbytn/nethack-llm on all 24 tasks. It needs a GPU, and pays for a server.

parameters:
  tasks: minihack
  n_episodes: 10
  seq2seq_model: google/flan-t5-xl
  chat_model: {name: gpt-3.5-turbo, api_key_env: OPENAI_API_KEY}

stages:
  random:
    stage: rollouts
    parameters: &games {env: $tasks, n_episodes: $n_episodes}

  logit:
    stage: rollouts
    parameters: {<<: *games, actor: logit, model: $seq2seq_model, score: logit, action_temp: 1.0}

  chat:
    stage: rollouts
    parameters: &chat
      <<: *games
      actor: chat
      model: $chat_model
      fewshot: 4
      action_temp: 0.7
      max_new_tokens: 200

  chat_cot:
    stage: rollouts
    parameters: {<<: *chat, cot: true}

  report:
    stage: plots
    collect: {results: [random, logit, chat, chat_cot]}
    parameters:
      title: Language models play MiniHack
      metrics: [success, return, death, invalid_action_rate]
      focus: random
      clips: []

report: report
