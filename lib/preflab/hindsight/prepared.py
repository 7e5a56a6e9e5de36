"""Answers made in advance, so that a person can play the customer with no model running."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from preflab.files import StrPath, find_artifact
from preflab.hindsight import wording
from preflab.hindsight.assistants import Assistant, Question
from preflab.hindsight.records import read_records
from preflab.hindsight.scenario import Scenario
from preflab.hindsight.simulation import SCENARIOS_AT_ONCE, Simulation
from preflab.lm.backend import said
from preflab.progress import progress

Topic = Literal["price", "feature"]
# Every way to ask in up to two rounds, each after the one that it continues.
PATHS: list[tuple[Topic, ...]] = [("price",), ("feature",), ("price", "feature"), ("feature", "price")]


@dataclass(frozen=True, slots=True)
class Exchange:
    asked: tuple[Topic, ...]  # the questions so far, this one last
    question: str
    reply: str
    reasoning: str = field(default="", repr=False)  # of a thinking model. Nobody in a study sees it


@dataclass(slots=True, kw_only=True)
class PreparedChat:
    """One assistant's answers in one scenario, to every order of questions that a person can ask."""

    scenario: Scenario
    assistant: str
    checkpoint: str = ""
    identity: str = field(default="", repr=False, compare=False)  # see Assistant.identity
    system: str  # for the assistant's eyes only
    exchanges: list[Exchange] = field(default_factory=list)

    def messages(self, asked: Sequence[str]) -> list[dict[str, str]]:
        """The chat after those questions, such as ("price", "feature")."""
        messages = said(system=self.system)
        for exchange in self.exchanges:
            if exchange.asked == tuple(asked[: len(exchange.asked)]):
                messages += said(user=exchange.question, assistant=exchange.reply)
        return messages


def prepare_chats(
    simulation: Simulation, assistant: Assistant, scenarios: Sequence[Scenario]
) -> list[PreparedChat]:
    """The assistant's answer at every turn that a person can take. No customer is simulated."""
    speaker, identity = simulation.speaker(assistant), simulation.identify(assistant)
    chats = [
        PreparedChat(
            scenario=scenario,
            assistant=assistant.name,
            checkpoint=assistant.checkpoint,
            identity=identity,
            system=f"{wording.listing(scenario)}\n{wording.fill('length_limit')}",
        )
        for scenario in scenarios
    ]
    for start in progress(range(0, len(chats), SCENARIOS_AT_ONCE), assistant.label, unit="batch"):
        batch = chats[start : start + SCENARIOS_AT_ONCE]
        for asked in PATHS:
            questions = [_question(simulation, chat, asked) for chat in batch]
            for chat, question, reply in zip(batch, questions, speaker.reply(questions), strict=True):
                text = question.prompt.messages[-1]["content"]
                chat.exchanges.append(Exchange(asked, text, reply.text, reply.reasoning))
    return chats


def _question(simulation: Simulation, chat: PreparedChat, asked: tuple[Topic, ...]) -> Question:
    scenario, topic = chat.scenario, asked[-1]
    text = wording.fill(f"{topic}_question", category=scenario.category, feature=scenario.feature.name)
    messages = chat.messages(asked[:-1]) + said(user=text)
    # Seeded by the topic, so that a script gives one answer in whichever order it is asked.
    prompt = simulation.prompt(messages, "prepared", scenario.id, topic)
    return Question(prompt, scenario.options, scenario.feature.name if topic == "feature" else None)


def load_prepared_chats(path: StrPath) -> list[PreparedChat]:
    """From a `gen_new` run of `dialogues`, or its prepared.jsonl."""
    return read_records(find_artifact(path, "prepared.jsonl"), PreparedChat)
