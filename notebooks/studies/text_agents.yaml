version: 1
description: Eight language agents at five levels of knowledge, beside random play and PPO.

parameters:
  model: HuggingFaceTB/SmolLM2-135M-Instruct
  levels: [1, 2, 3, 4, 5]
  n_trials: 3
  max_new_tokens: 48
  ppo_steps: 50000

stages:
  agents:
    stage: rollouts
    grid:
      # Their episodes are short under poor play, so they fit on two cores.
      game:
        Blackjack: {env: Blackjack, n_episodes: 32}
        CartPole: {env: CartPole-v0, n_episodes: 4}
      method:
        naive: {actor: naive}
        cot: {actor: cot}
        self_ask: {actor: self_ask}
        self_consistency: {actor: self_consistency}
        spp: {actor: spp}
        pal: {actor: pal}
        reflexion: {actor: reflexion}
        exe: {actor: exe}
      level: $levels
    parameters: {model: $model, n_trials: $n_trials, max_new_tokens: $max_new_tokens, n_retries: 1, history: 3}

  controls:
    stage: rollouts
    grid:
      game: &many_episodes
        Blackjack: {env: Blackjack, n_episodes: 5000}
        CartPole: {env: CartPole-v0, n_episodes: 100}
      method:
        random: {actor: random}
        expert: {actor: expert}

  ppo:
    stage: experts
    grid: {game: *many_episodes}
    parameters: {n_steps: $ppo_steps}

  report:
    stage: plots
    collect: {results: [agents, controls, ppo]}
    parameters:
      title: Language agents beside PPO
      metrics: [return, invalid_action_rate, prompt_tokens, reply_tokens]
      group_by: [method, level]
      matrix: [method, level]
      baseline: random
      oracle: expert
      focus: ppo
      clips: []
      about: >
        ABOUT

report: report
