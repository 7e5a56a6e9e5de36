version: 1
description: Eight language agents at five levels of knowledge, beside random play and PPO.

parameters:
  model: HuggingFaceTB/SmolLM2-135M-Instruct
  games: [Blackjack]  # CartPole, the next shortest, takes about five times as long
  levels: [1, 2, 3, 4, 5]
  n_trials: 3
  max_new_tokens: 48
  n_episodes: 16
  n_control_episodes: 5000
  ppo_steps: 50000

stages:
  agents:
    stage: rollouts
    grid:
      env: $games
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
    parameters:
      model: $model
      n_episodes: $n_episodes
      n_trials: $n_trials
      max_new_tokens: $max_new_tokens
      max_episode_steps: 200
      final_answer: free
      n_retries: 1

  controls:
    stage: rollouts
    grid:
      env: $games
      method:
        random: {actor: random}
        expert: {actor: expert}
    parameters: &many {n_episodes: $n_control_episodes, max_episode_steps: 200}

  training:
    stage: experts
    grid: {env: $games}
    parameters: {n_steps: $ppo_steps}

  ppo:
    stage: rollouts
    inputs: {policy_path: training}
    grid: {env: $games}
    parameters: {<<: *many, actor: policy}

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
        The agents are one small model, with short replies and one repair; where no action can be read, a
        random one is played and counted in invalid_action_rate. At level 3 the last trial is scored. ppo
        learned from the game's numbers, and expert is optimal play where the game is solved. The agents all
        get the same few starts, so they share their luck, and the controls play many more. So few hands
        of Blackjack leave an interval wider than the whole gap from random to expert: they show what each
        agent costs and how often it can be read, and cannot rank the agents. Tokens are a run's totals,
        notes and practice included.

report: report
