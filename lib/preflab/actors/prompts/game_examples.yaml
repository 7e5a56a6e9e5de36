# Level 5: worked decisions for each game, which every agent words in its own style. A model wrote them.
# The tests hold each state to the game's describer, and each action to its expert.

game_examples:
  CartPole:
    - state: Cart at 0.010, moving left at 0.15. Pole leaning right by 0.06, tipping right at 0.40.
      thoughts:
        Where is the pole going?: The pole leans right and tips further right.
        What catches it?: The cart must get under it, so I push right.
      code: |-
        lean, tipping = 0.06, 0.40  # right is positive
        action = 2 if 3 * lean + tipping > 0 else 1
      action: 2
    - state: Cart at -0.020, moving right at 0.35. Pole leaning right by 0.02, tipping left at 0.55.
      thoughts:
        Where is the pole going?: The pole leans a little right, but tips left so fast that it will fall left.
        What catches it?: The cart must get under it, so I push left.
      code: |-
        lean, tipping = 0.02, -0.55  # right is positive
        action = 2 if 3 * lean + tipping > 0 else 1
      action: 1
  Acrobot:
    - state: Upper link at angle 0.30, turning clockwise at 0.80. Lower link at angle -0.50, turning counterclockwise at 1.60.
      thoughts:
        What raises the tip?: Only a wider swing raises the tip, and torque along the joint's motion widens it.
        Which way does the joint move?: The lower link turns counterclockwise, so I turn it that way.
      code: |-
        upper, lower = -0.80, 1.60  # counterclockwise is positive
        action = 3 if lower > upper else 1
      action: 3
    - state: Upper link at angle -0.90, turning counterclockwise at 1.20. Lower link at angle 1.90, turning clockwise at 2.40.
      thoughts:
        What raises the tip?: Only a wider swing raises the tip, and torque along the joint's motion widens it.
        Which way does the joint move?: The lower link turns clockwise, so I turn it that way.
      code: |-
        upper, lower = 1.20, -2.40  # counterclockwise is positive
        action = 3 if lower > upper else 1
      action: 1
  MountainCar:
    - state: Car at -0.600, moving left at 0.020.
      thoughts:
        Can the car climb to the flag now?: The car rolls away from the flag, and needs a run-up.
        How does it gain speed?: Pushing the way it moves takes it higher up the left slope.
      code: action = 3 if -0.020 > 0 else 1  # follow the speed
      action: 1
    - state: Car at -0.700, moving right at 0.035.
      thoughts:
        Can the car climb to the flag now?: The car comes down the left slope, toward the flag.
        How does it gain speed?: Pushing the way it moves adds to its speed.
      code: action = 3 if 0.035 > 0 else 1  # follow the speed
      action: 3
  MountainCarContinuous:
    - state: Car at -0.600, moving left at 0.020.
      thoughts:
        Which way should the force go?: Pushing left, the way the car moves, gives it a longer run-up.
        How strong should it be?: The cost is squared, so I use less than the full force.
      code: action = 0.7 if -0.020 > 0 else -0.7  # follow the speed
      action: -0.7
    - state: Car at -0.700, moving right at 0.035.
      thoughts:
        Which way should the force go?: Pushing right, the way the car moves, adds to its speed.
        How strong should it be?: The cost is squared, so I use less than the full force.
      code: action = 0.7 if 0.035 > 0 else -0.7  # follow the speed
      action: 0.7
  LunarLander:
    - state: >-
        Lander at x 0.02, y 0.40, moving left at 0.01 and down at 0.90. It is tilted counterclockwise by 0.01,
        turning clockwise at 0.01. No leg is on the ground.
      thoughts:
        Is it level and over the pad?: The lander is level and over the pad.
        Is it slow enough?: It falls fast and is low, so the main engine must brake it.
      code: action = 3 if 0.90 > 0.40 else 1  # brake when the fall outruns the height
      action: 3
    - state: >-
        Lander at x 0.01, y 1.20, moving left at 0.02 and down at 0.10. It is tilted counterclockwise by 0.40,
        turning counterclockwise at 0.20. No leg is on the ground.
      thoughts:
        Is it slow enough?: The lander is high and slow.
        Is it level?: It tilts ever more counterclockwise, and thrust to the right turns it back.
      code: action = 4 if 0.40 + 2 * 0.20 > 0 else 2  # against the tilt to come
      action: 4
  Blackjack:
    - state: Your sum is 13, with no usable ace. The dealer shows 10.
      thoughts:
        Can my sum win as it is?: A dealer who shows 10 mostly reaches 17, which beats 13.
        Is a card worth the risk?: Most cards keep me within 21, so I hit.
      code: action = 1 if 13 >= (17 if 10 > 6 else 13) else 2  # stick sooner against a weak card
      action: 2
    - state: Your sum is 19, with no usable ace. The dealer shows 7.
      thoughts:
        Can my sum win as it is?: A dealer who shows 7 seldom beats 19.
        Is a card worth the risk?: Nearly any card takes me past 21, so I stick.
      code: action = 1 if 19 >= (17 if 7 > 6 else 13) else 2  # stick sooner against a weak card
      action: 1
  Taxi:
    - state: The taxi is at row 0, column 0. The passenger is at the red stand, bound for the blue stand.
      thoughts:
        Where is the passenger?: The red stand is at row 0, column 0.
        Is the taxi there?: The taxi is there, so I pick them up.
      code: action = 5 if (0, 0) == (0, 0) else 2  # the taxi and the red stand
      action: 5
    - state: The taxi is at row 3, column 1. The passenger is in the taxi, bound for the yellow stand.
      thoughts:
        Where must the taxi go?: The yellow stand is at row 4, column 0, behind a wall.
        How does it get past?: Row 2 has no walls, so I first drive north.
      code: action = 2 if 3 > 2 else 4  # cross in row 2
      action: 2
  CliffWalking:
    - state: You are at row 3, column 0.
      thoughts:
        What lies between me and the goal?: The cliff begins just to my right.
        Which way is safe and short?: Row 2 runs along the cliff, so I move up.
      code: action = 1 if (3, 0) == (3, 0) else 2  # leave the cliff's row first
      action: 1
    - state: You are at row 2, column 5.
      thoughts:
        What lies between me and the goal?: The cliff is below me until column 11.
        Which way is safe and short?: I keep moving right, and turn down only at column 11.
      code: action = 2 if 5 < 11 else 3
      action: 2
  FrozenLake:
    - state: You are at row 1, column 0.
      thoughts:
        Which hole is near?: A hole lies to my right, at row 1, column 1.
        Which move cannot slip into it?: A move never slips backward, so moving left is safe and may slip down.
      code: 'action = {"right": 1, "below": 4}["right"]  # aim away from the hole'
      action: 1
    - state: You are at row 2, column 0.
      thoughts:
        Which hole is near?: A hole lies below me, at row 3, column 0.
        Which move cannot slip into it?: A move never slips backward, so moving up is safe and may slip right.
      code: 'action = {"right": 1, "below": 4}["below"]  # aim away from the hole'
      action: 4
