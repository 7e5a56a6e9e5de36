version: 1
description: The full grid of Sheng et al. It pays for a server, and its PPO needs days.

parameters:
  model: {name: gpt-3.5-turbo, api_key_env: OPENAI_API_KEY}  # for another server, add base_url
  games: [CartPole-v0, Acrobot, MountainCar, MountainCarContinuous, LunarLander, Blackjack, Taxi, CliffWalking, FrozenLake]
  n_episodes: 20  # they play 20 in Blackjack, and one elsewhere
  ppo_steps: 20000000

stages:
  examples:
    stage: few_shot
    grid: {env: $games, actor: [random, expert]}

  # Apart from the other levels, which take no examples.
  agents_with_examples:
    stage: rollouts
    collect: {few_shot: [examples]}
    grid:
      env: $games
      method: &agents
        naive: {actor: naive}
        cot: {actor: cot}
        self_ask: {actor: self_ask}
        self_consistency: {actor: self_consistency}
        spp: {actor: spp}
        pal: {actor: pal}
        reflexion: {actor: reflexion}
        exe: {actor: exe}
      level: [2, 4]
    parameters: &playing
      model: $model
      n_episodes: $n_episodes
      max_episode_steps: 200
      max_new_tokens: 2000
      n_retries: 4
      seed: 100

  agents:
    stage: rollouts
    grid: {env: $games, method: *agents, level: [1, 3, 5]}
    parameters: *playing

  training:
    stage: experts
    grid: {env: $games}
    parameters:
      encoder: nn_embedding
      hidden_size: 128
      n_steps: $ppo_steps
      max_episode_steps: 200
      batch_size: 256
      learning_rate: 3.0e-4
      n_evaluations: 400

  ppo:
    stage: rollouts
    inputs: {policy_path: training}
    grid: {env: $games}
    parameters: {actor: policy, n_episodes: 1000, max_episode_steps: 200, seed: 100}

  controls:
    stage: rollouts
    grid:
      env: $games
      method:
        random: {actor: random}
        expert: {actor: expert}
    parameters: {n_episodes: 1000, max_episode_steps: 200, seed: 100}

  report:
    stage: plots
    collect: {results: [agents, agents_with_examples, controls, ppo]}
    parameters:
      title: Language agents beside PPO, at the paper's scale
      metrics: [return, invalid_action_rate, prompt_tokens, reply_tokens]
      group_by: [method, level]
      matrix: [method, level]
      baseline: random
      oracle: expert
      focus: ppo
      clips: []

report: report
