# What the logit and chat actors are told. Copy any of these keys into a file, and give it as `prompts`.
version: 1

rules: You are playing a game.  # where the environment gives none
goal: Get as much reward as you can.  # likewise

cue: What is the best action now?  # ends the logit actor's prompt

direct: 'Choose one action from the list. Reply in the form "Action: letter) action".'
reasoned: >-
  Choose one action from the list. Give your reason in a sentence, then end with a line in the form
  "Action: letter) action".
reminder: 'Your reply must end with "Action:" and the letter of one of these actions.'

# Where the player types a command, with no list to choose from.
command: 'Type one command. Reply in the form "Action: command".'
reasoned_command: 'Type one command. Give your reason in a sentence, then end with a line in the form "Action: command".'
command_reminder: 'Your reply must end with "Action:" and one short command.'

examples:
  - goal: Reach the staircase down.
    text: |-
      You see: wall near north, west; staircase down very near southeast.
    actions: [move north, move east, move southeast, move south, move west]
    reason: The staircase lies to the southeast, and nothing is in the way.
    choice: move southeast
  - goal: Pick up the apple and eat it.
    text: |-
      You see: wall very near east, south.
      Message: You see here an apple.
    actions: [move north, move east, move south, move west, pick up apple]
    reason: The apple is at my feet, and I must hold it before I can eat it.
    choice: pick up apple
  - goal: Get past any monsters and reach the staircase down.
    text: |-
      You see: staircase down far west; jackal adjacent north.
      Message: The jackal bites!
    actions: [move east, attack jackal north, move south, move west]
    reason: The staircase is far off, and the jackal would bite me all the way there.
    choice: attack jackal north
  - goal: Pick up the key, unlock the door and reach the staircase down.
    text: |-
      Inventory: short sword (weapon in hand).
      You see: closed door near east; key very near north.
    actions: [move north, move east, move south, move west]
    reason: The door is of no use without the key, which lies to the north.
    choice: move north
  - goal: Levitate over the lava and reach the staircase down.
    text: |-
      Inventory: club (weapon in hand), ruby potion.
      You see: staircase down near east; lava adjacent east.
    actions: [move north, move east, move west, drink ruby potion]
    reason: Stepping into lava would kill me, and the potion may lift me over it.
    choice: drink ruby potion
  - goal: Pick up the key, unlock the door and reach the staircase down.
    text: |-
      Inventory: short sword (weapon in hand), key.
      You see: wall near west; closed door adjacent south.
    actions: [move north, move east, move south, move west, unlock door south]
    reason: I hold the key and stand next to the door.
    choice: unlock door south
  - goal: Zap the minotaur with the wand and reach the staircase down.
    text: |-
      Inventory: club (weapon in hand), oak wand.
      You see: staircase down far west; minotaur near west.
    actions: [move east, zap oak wand west, zap oak wand east, move west]
    reason: The minotaur is in a straight line to the west, and too strong to fight.
    choice: zap oak wand west
