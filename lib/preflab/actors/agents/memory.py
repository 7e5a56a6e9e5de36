"""What an agent carries from one episode to the next, and the model calls that write it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from preflab.actors.agents.agent_prompts import AgentWording
from preflab.actors.agents.call_chains import Routine, side_by_side
from preflab.envs.games.text_game import Summarizer, TextStep
from preflab.lm.backend import said
from preflab.protocols import Prompt

CHUNK_SHARE = 0.3  # of the prompt budget
CHARACTERS_PER_TOKEN = 3  # on the low side, as states are full of numbers


@dataclass(frozen=True)
class Experience:
    steps: Sequence[TextStep]
    ending: str  # a key of the templates
    last_state: str = ""  # example files have none


@dataclass
class Memory:
    unread: list[Experience] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    insight: str = ""  # EXE: all its notes, merged
    advice: str = ""  # EXE: for the episode at hand


@dataclass(frozen=True)
class Learner:
    wording: AgentWording
    kind: str  # summary, reflection or exploration
    summarize: Summarizer
    n_memories: int
    prompt_budget: int
    max_new_tokens: int

    def prepare(self, memory: Memory, game: str, n_episodes_left: int) -> Routine[None]:
        """Before an episode: condense those not yet read and, for EXE, plan the next."""
        new = yield from side_by_side([self._condense(one, memory, game) for one in memory.unread])
        memory.notes, memory.unread = memory.notes + new, []
        if self.kind != "exploration":
            return
        if new:
            memory.insight = yield from self._ask(game, "merge", notes=_listed(memory.notes))
        insight = memory.insight or self.wording.say("nothing")
        memory.advice = yield from self._ask(game, "advise", insight=insight, n_left=n_episodes_left)

    def recall(self, memory: Memory) -> str:
        say = self.wording.say
        if self.kind == "exploration":
            return say("insight", insight=memory.insight or say("nothing"), advice=memory.advice)
        return say("notes", notes=_listed(memory.notes[-self.n_memories :])) if memory.notes else ""

    def _condense(self, experience: Experience, memory: Memory, game: str) -> Routine[str]:
        """A long episode is read in chunks, each with the note on those before it."""
        say, steps, note = self.wording.say, experience.steps, ""
        total = f"{sum(step.reward for step in steps):.4g}"
        ending = say(experience.ending, state=experience.last_state)
        outcome = say("outcome", n_steps=len(steps), total=total, ending=ending)
        for chunk in self._chunks(steps):
            episode = say("episode", steps=self.summarize(chunk), outcome=outcome)
            earlier = say("earlier", note=note) if note else ""
            advice = memory.advice or say("nothing")
            note = yield from self._ask(game, self.kind, episode=episode, earlier=earlier, advice=advice)
        return note

    def _chunks(self, steps: Sequence[TextStep]) -> list[list[TextStep]]:
        room, used = self.prompt_budget * CHUNK_SHARE * CHARACTERS_PER_TOKEN, 0
        chunks: list[list[TextStep]] = [[]]
        for step in steps:
            size = len(self.summarize([step]))
            if chunks[-1] and used + size > room:
                chunks, used = [*chunks, []], 0
            chunks[-1].append(step)
            used += size
        return chunks

    def _ask(self, game: str, template: str, **values: object) -> Routine[str]:
        request = self.wording.say(template, **values)
        messages = said(system=game, user=request)
        (reply,) = yield [Prompt(messages=messages, max_new_tokens=self.max_new_tokens)]
        return reply.text.strip()


def _listed(notes: Sequence[str]) -> str:
    return "\n".join(f"- {note}" for note in notes)
