"""An actor that remembers something in each episode."""


class Thermostat:
    """Each day someone sets it to another temperature, and it heats whenever the room is colder."""

    def __init__(self):
        self.settings = {}

    def start(self, turn):
        # Draw from turn.rng, and the same seed gives the same episodes.
        self.settings[turn.episode] = turn.rng.uniform(12, 26)

    def act(self, turns):
        return [turn.observation[0] < self.settings[turn.episode] for turn in turns]
