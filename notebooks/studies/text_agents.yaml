version: 1
description: A small model plays three text games as eight agents and after tuning, beside random play and PPO.

parameters:
  model: HuggingFaceTB/SmolLM2-135M-Instruct
  games: [Blackjack, FrozenLake, CliffWalking]
  levels: [1]  # up to 5. Level 3 has a prompt of its own in every episode, so lower n_episodes for it
  n_trials: 3
  max_new_tokens: 48
  n_episodes: 200
  voting_games: Blackjack  # for self_consistency, which pays for five replies at every step
  n_voting_episodes: 50
  n_control_episodes: 1000
  ppo_steps: 50000
  tuned_model: HuggingFaceTB/SmolLM2-135M-Instruct  # local and causal, where model may be any

stages:
  agents:
    stage: rollouts
    grid:
      method:
        naive: {actor: naive}
        cot: {actor: cot}
        self_ask: {actor: self_ask}
        self_consistency: {actor: self_consistency, env: $voting_games, n_episodes: $n_voting_episodes}
        spp: {actor: spp}
        pal: {actor: pal}
        reflexion: {actor: reflexion}
        exe: {actor: exe}
      level: $levels
    parameters:
      <<: &few {n_episodes: $n_episodes, max_episode_steps: 200, clips: false}
      env: $games
      model: $model
      n_trials: $n_trials
      max_new_tokens: $max_new_tokens
      history: 0  # a state says all, and so each is asked about once

  untuned:
    stage: rollouts
    parameters:
      <<: &scoring {<<: *few, actor: logit, score: probability, action_temp: 0}
      env: [Blackjack, FrozenLake, CliffWalking]
      model: $tuned_model

  shown:
    stage: rollouts
    grid: &tuned_games
      game: {Blackjack: {env: Blackjack}, FrozenLake: {env: FrozenLake}, CliffWalking: {env: CliffWalking}}
    parameters: {actor: expert, n_episodes: 500, max_episode_steps: 30, clips: false, seed: 1}

  tuning:
    stage: finetune
    inputs: {dataset: shown}
    grid:
      # One batch holds all the states that it is shown.
      game: {Blackjack: {n_pairs: 48, batch_size: 48, seed: 3}, FrozenLake: {}, CliffWalking: {}}
    parameters:
      model: $tuned_model
      algorithm: sft
      deduplicate: true  # or it learns only the commonest action
      n_updates: 50
      batch_size: 16
      learning_rate: 0.001
      lora_rank: 16
      lora_alpha: 32
      heldout_share: 0
      n_samples: 0
      seed: 2  # the recipes were chosen on other seeds

  tuned:
    stage: rollouts
    inputs: {model: tuning}
    grid: *tuned_games
    parameters: *scoring

  controls:
    stage: rollouts
    grid:
      method:
        random: {actor: random}
        expert: {actor: expert}
    parameters:
      <<: &many {<<: *few, n_episodes: $n_control_episodes}
      env: $games

  training:
    stage: experts
    grid: {env: $games}
    parameters: {n_steps: $ppo_steps, max_episode_steps: 200, clips: false}

  ppo:
    stage: rollouts
    inputs: {policy_path: training}
    grid: {env: $games}
    parameters: {<<: *many, actor: policy}

  report:
    stage: plots
    collect: {results: [controls, ppo, untuned, tuned, agents]}
    parameters:
      title: Language agents, tuned and untuned
      metrics: [return, invalid_action_rate, prompt_tokens, reply_tokens]
      group_by: [method, level]
      baseline: random
      oracle: expert
      focus: tuned
      names:
        {exe: EXE, cot: chain of thought, spp: SPP, pal: PAL, reflexion: Reflexion, self_ask: self-ask,
         self_consistency: self-consistency, tuned: tuned model, untuned: untuned model}
      ranges: {return: {Blackjack-v1: [-1, 1], FrozenLake-v1: [0, 1], CliffWalking-v1: [null, -13]}}
      clips: []
      about: >
        All language actors are one small model. Untuned, it plays the action whose words it finds likeliest,
        and tuned, it does so after supervised fine-tuning on an expert's play of that game. The games have
        few states, so it is tested mostly on states that it was tuned on. The eight agents are the untuned
        model with short replies, held to the admissible actions; self-consistency plays only 50 hands of
        Blackjack. PPO learned from the game's numbers, and the expert is optimal play. Episodes end after 200
        steps. CliffWalking has no chance, so an actor that does not sample plays one episode over and over,
        and one that merely keeps off the cliff scores -200. Tokens are a run's totals. Where level 3 is run,
        its last trial is scored. In Blackjack, the default model does not learn to read its sum: once tuned,
        it sticks on nearly every hand, which happens to beat random play. Of two other recipes, on all the
        states that the expert met, one hit by the dealer's card and one always hit, and both lost to random
        play.

report: report
