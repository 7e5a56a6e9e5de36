"""Environments that stay open from one batch of episodes to the next, since some are slow to make."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from preflab.actors.mixture import Member
from preflab.actors.recorder import EpisodeRecorder
from preflab.actors.rollout import step_all
from preflab.data import EnvRecipe, Episode
from preflab.envs import make_env
from preflab.seeds import derive_seed, stream

FEWEST_SEATS = 16  # so that an actor sees batches


class Arena(ExitStack):
    """A seat is one environment. Each task has equally many."""

    def __init__(self, tasks: Sequence[EnvRecipe]) -> None:
        super().__init__()
        self.seats = list(tasks) * -(-FEWEST_SEATS // len(tasks))
        self.envs = [self.enter_context(make_env(task)) for task in self.seats]

    def play(self, member: Member, count: int, seed: int, purpose: str) -> list[Episode]:
        """`count` episodes, in the order of their numbers. The seats take them in turn."""
        n_seats, played = len(self.seats), {}

        def begin(number: int) -> EpisodeRecorder:
            env, setting = self.envs[number % n_seats], {"task": self.seats[number % n_seats].name}
            start, rng = derive_seed(seed, purpose, "reset", number), stream(seed, purpose, "actor", number)
            return EpisodeRecorder(env, member, number, start, rng, False, setting)

        playing = [begin(number) for number in range(min(count, n_seats))]
        while playing:
            for recorder in list(step_all(playing)):
                episode = recorder.to_episode()
                played[recorder.number] = replace(episode, infos=episode.infos | {"task": recorder.turn.task})
                playing.remove(recorder)
                if recorder.number + n_seats < count:
                    playing.append(begin(recorder.number + n_seats))
        return [played[number] for number in range(count)]
