version: 1
description: Small language models play MiniHack, beside random play.

parameters:
  all_tasks: minihack
  n_random: 50
  # Those that random play can solve in a few steps, so that a short episode shows something.
  short_tasks:
    - Room-5x5
    - Room-Random-5x5
    - Room-Monster-5x5
    - Room-Trap-5x5
    - Room-Dark-5x5
    - Room-Ultimate-5x5
    - Eat
    - Wear
    - LavaCross-Levitate-Potion-Inv-Full
    - LavaCross-Levitate-Ring-Inv-Full
  short_limit: 30
  n_short: 8
  seq2seq_model: google/flan-t5-base
  chat_model: HuggingFaceTB/SmolLM2-135M-Instruct

stages:
  flan_t5_logit:
    stage: rollouts
    parameters:
      <<: &short {env: $short_tasks, max_episode_steps: $short_limit, n_episodes: $n_short}
      actor: logit
      model: $seq2seq_model
      action_temp: 0.1

  smollm2_chat:
    stage: rollouts
    parameters: {<<: *short, actor: chat, model: $chat_model, max_new_tokens: 12, n_retries: 1, final_answer: free}

  random:
    stage: rollouts
    parameters: {<<: *short, n_episodes: $n_random}

  random_full_length:
    stage: rollouts
    parameters: {env: $all_tasks, n_episodes: $n_random}

  report:
    stage: plots
    collect: {results: [random_full_length, random, flan_t5_logit, smollm2_chat]}
    parameters:
      title: Small language models play MiniHack
      metrics: [success, death, invalid_action_rate]
      focus: smollm2_chat
      clips: []
      names:
        random: random play
        random_full_length: random play at full length
        flan_t5_logit: Flan-T5 by logits
        smollm2_chat: SmolLM2 by chat
      about: >
        Random play at full length takes all 24 tasks to their own step limits, choosing among the admissible
        actions. The references are success rates over 50 episodes from an earlier, separate measurement of
        random play, among about the same actions and among raw keys. The other methods get the same short
        limit and the same first starts, on the tasks that fit on two cores, so the short random play is the
        models' control. The models' settings were fixed before any ran. Intervals are over the episodes of
        one seed.
      reference:
        reference, random actions:
          MiniHack-Room-5x5-v0: 0.5
          MiniHack-Room-15x15-v0: 0.16
          MiniHack-Room-Random-5x5-v0: 0.86
          MiniHack-Room-Random-15x15-v0: 0.54
          MiniHack-Room-Monster-5x5-v0: 0.84
          MiniHack-Room-Monster-15x15-v0: 0.28
          MiniHack-Room-Trap-5x5-v0: 0.94
          MiniHack-Room-Trap-15x15-v0: 0.66
          MiniHack-Room-Dark-5x5-v0: 0.86
          MiniHack-Room-Dark-15x15-v0: 0.54
          MiniHack-Room-Ultimate-5x5-v0: 0.84
          MiniHack-Room-Ultimate-15x15-v0: 0.42
          MiniHack-Eat-v0: 0.46
          MiniHack-Wear-v0: 0.48
          MiniHack-LavaCross-Levitate-Potion-Inv-Full-v0: 0.76
          MiniHack-LavaCross-Levitate-Ring-Inv-Full-v0: 0.86
          MiniHack-LavaCross-Full-v0: 0.02
          MiniHack-KeyRoom-S5-v0: 0.1
          MiniHack-KeyRoom-S15-v0: 0.02
          MiniHack-KeyRoom-Dark-S5-v0: 0.1
          MiniHack-KeyRoom-Dark-S15-v0: 0.02
          MiniHack-WoD-Medium-Full-v0: 0
          MiniHack-Quest-Easy-v0: 0
          MiniHack-Quest-Medium-v0: 0
        reference, random keys:
          MiniHack-Room-5x5-v0: 0.64
          MiniHack-Room-15x15-v0: 0.12
          MiniHack-Room-Random-5x5-v0: 0.84
          MiniHack-Room-Random-15x15-v0: 0.46
          MiniHack-Room-Monster-5x5-v0: 0.78
          MiniHack-Room-Monster-15x15-v0: 0.18
          MiniHack-Room-Trap-5x5-v0: 0.86
          MiniHack-Room-Trap-15x15-v0: 0.56
          MiniHack-Room-Dark-5x5-v0: 0.84
          MiniHack-Room-Dark-15x15-v0: 0.46
          MiniHack-Room-Ultimate-5x5-v0: 0.7
          MiniHack-Room-Ultimate-15x15-v0: 0.26
          MiniHack-Eat-v0: 0.02
          MiniHack-Wear-v0: 0
          MiniHack-LavaCross-Levitate-Potion-Inv-Full-v0: 0.04
          MiniHack-LavaCross-Levitate-Ring-Inv-Full-v0: 0.02
          MiniHack-LavaCross-Full-v0: 0
          MiniHack-KeyRoom-S5-v0: 0.08
          MiniHack-KeyRoom-S15-v0: 0
          MiniHack-KeyRoom-Dark-S5-v0: 0.08
          MiniHack-KeyRoom-Dark-S15-v0: 0
          MiniHack-WoD-Medium-Full-v0: 0
          MiniHack-Quest-Easy-v0: 0
          MiniHack-Quest-Medium-v0: 0

report: report
