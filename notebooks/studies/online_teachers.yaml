version: 1
description: How many answers a live pendulum needs, by sampler and by the teacher's flaw.

parameters:
  seeds: [5, 6, 7]  # the defaults were chosen on seeds below 5 and from 100 up
  budgets: [10, 30, 100]
  n_steps: 10000
  n_episodes: 30

stages:
  taught:
    stage: online_rl
    grid:
      seed: $seeds
      num_query: $budgets
      method:
        perfect: {method: perfect}
        random_queries: {method: random_queries, sampler: random}
        disagreement: {method: disagreement, sampler: disagreement}
        noisy: {method: noisy, beta: 1}
        mistaken: {method: mistaken, mistake: 0.1}
        myopic: {method: myopic, gamma: 0.9}
        skipping: {method: skipping, skip_below: -150}
        tying: {method: tying, tie_margin: 15}
    parameters:
      env: Pendulum-v1
      n_steps: $n_steps
      n_recent_episodes: null  # so that the samplers choose from the same play
      n_episodes: $n_episodes
      n_curve_episodes: 1
      clips: false

  report:
    stage: plots
    collect: {results: [taught]}
    parameters:
      title: How many answers does a live pendulum need?
      metrics: [return]
      x: num_query
      focus: perfect
      clips: []
      names:
        num_query: answers
        num_query=10: 10 answers
        num_query=30: 30 answers
        num_query=100: 100 answers
        perfect: perfect teacher
        random_queries: perfect teacher on random queries
        disagreement: perfect teacher by disagreement
        noisy: noisy teacher
        mistaken: mistaken teacher
        myopic: myopic teacher
        skipping: skipping teacher
        tying: tying teacher
      ranges: {return: [null, 0]}
      about: >
        Each run is SAC at the defaults of the online_rl stage, but with 10,000 steps whatever the budget. The
        perfect teacher compares segments of 25 steps by their true return, and is asked by information gain;
        two other methods ask it by disagreement and at random, also among all play. The rest have one of B-Pref's flaws each. The
        noisy one answers by a sigmoid of the lead, the mistaken one errs one time in ten, and the myopic one
        discounts earlier steps by 0.9. The skipping one skips a pair whose better return is below -150, and
        the tying one calls a lead of up to 15 a tie. Those two thresholds are fixed, where B-Pref's follow
        the agent's return. A skip counts against the budget.

report: report
