# What the eight agents are told. Copy any part into a file, under the same keys, and give it as `prompts`.
# $name is filled in. A new key under `agents` is a new actor.

agents:
  naive:
    instruction: Give no reasons.
    reply: '{"action": $action}'
  cot: &reasoning
    instruction: First think it through, step by step.
    thought: $answer
    reply: |-
      $thoughts
      {"action": $action}
  self_ask:
    <<: *reasoning
    instruction: First ask yourself the questions that the choice depends on, and answer each.
    thought: |-
      Question: $question
      Answer: $answer
  self_consistency: {<<: *reasoning, n_samples: 5, temperature: 0.7}
  spp:
    instruction: First invent the people whose knowledge the choice needs, and let them confer.
    thought: |-
      Captain: $question
      Analyst: $answer
    reply: |-
      Taking part: a captain, who decides, and an analyst, who knows the rules.
      $thoughts
      Captain: Then we agree.
      {"action": $action}
  pal:
    instruction: First write a short Python program that makes the choice, and work out its result yourself.
    reply: |-
      ```python
      $code
      ```
      It gives $action.
      {"action": $action}
    n_lines_read: 2
  reflexion: {<<: *reasoning, memory: reflection}
  exe: {<<: *reasoning, memory: exploration}

templates:
  # To act.
  game: "$rules\nYour goal: $goal"
  no_rules: You are playing a game.
  no_goal: Get as much reward as you can.
  system: "$game\nEach turn you choose one action. $instruction End with it as JSON: {\"action\": $kind}"
  question: "$state\n$outlook$action_help"
  other_game: "From another game, to show the form. $goal $state\n$action_help"
  recent: "Your last steps in this episode:\n$steps"
  outlook: "If you played at random from here, it might go like this:\n$steps"
  notes: "Your notes on earlier episodes:\n$notes"
  insight: "What you have learned: $insight\nAdvice for this episode: $advice"
  noted: Noted.
  repair: "That names no valid action. $action_help Reply with nothing but JSON: {\"action\": $kind}"

  # To learn from an episode.
  episode: "Steps of an episode:\n$steps\n$outcome"
  outcome: The whole episode had $n_steps steps and earned $total. $ending
  ended: "It ended by the game's rules, in this state: $state"
  timed_out: "It was stopped when time ran out, in this state: $state"
  ending_unknown: ""
  earlier: "Your note on its earlier steps, to build on: $note"
  nothing: nothing yet.
  summary: |-
    $episode
    $earlier
    Write a short note for a later player: the strategy that was used, and what it shows about the game.
  reflection: |-
    $episode
    $earlier
    Write a short note: the strategy that was used, what it shows about the game, whether it met the goal and
    if not why, and your plan for the next episode.
  exploration: |-
    $episode
    $earlier
    The player's advice was: $advice
    Write a short review: how far the advice was followed, what it brought, and what was learned of the game.
  merge: |-
    Reviews of earlier episodes:
    $notes
    Merge them into one short account of how the game works and how to play it well.
  advise: |-
    What is known so far: $insight
    Episodes left, the coming one included: $n_left. Only the last is scored.
    Advise the player briefly: what is still to be learned, how to explore for it, how to exploit what is
    known, and how to balance the two in the coming episode.

# At levels 1 to 4, these show the agents that reason how to reply. They say nothing of the game.
format_examples:
  - goal: Keep the bath at 38 degrees.
    state: The water is at 41.
    action_help: Choose 1 to add hot water; 2 to add cold water.
    thoughts:
      Is the water too hot or too cold?: 41 is above 38, so it is too hot.
      What cools it?: Cold water cools it.
    code: action = 2 if 41 > 38 else 1
    action: 2
  - goal: Bring the lift to floor 6.
    state: It is at floor 2.
    action_help: Choose 1 to go up; 2 to go down.
    thoughts:
      Where is floor 6?: Floor 6 is above floor 2, so the lift must rise.
    code: action = 1 if 6 > 2 else 2
    action: 1
