"""The agents' prompts and worked examples, from files whose keys users can replace."""

import json
from typing import Literal

from pydantic import Field

from preflab.actors.prompt_files import PromptPart
from preflab.errors import InputError
from preflab.lm.backend import fill_template


class Worked(PromptPart):
    """One decision, in parts that each agent words in its own way."""

    state: str
    thoughts: dict[str, str]  # questions and their answers
    code: str
    action: int | float | list[float]


class FormatExample(Worked):
    goal: str
    action_help: str


class Style(PromptPart):
    """All that sets one agent apart."""

    instruction: str
    thought: str = ""  # the wording of one question and answer
    reply: str  # the wording of a worked example
    n_samples: int = Field(1, ge=1, le=100)
    temperature: float = Field(0, ge=0)
    n_lines_read: int = Field(0, ge=0)  # from the end of a reply; 0 is all
    memory: Literal["summary", "reflection", "exploration"] = "summary"

    @property
    def reasons(self) -> bool:
        return "$thoughts" in self.reply or "$code" in self.reply

    def word(self, example: Worked) -> str:
        pairs = example.thoughts.items()
        parts = [fill_template(self.thought, question=q, answer=a).strip() for q, a in pairs]
        values = {"code": example.code.strip(), "action": json.dumps(example.action)}
        return fill_template(self.reply, thoughts="\n".join(parts), **values).strip()


class AgentWording(PromptPart):
    agents: dict[str, Style]
    templates: dict[str, str]
    format_examples: list[FormatExample]
    game_examples: dict[str, list[Worked]]

    def say(self, template: str, **values: object) -> str:
        return fill_template(self.templates[template], **values).strip()

    def examples_of(self, game: str) -> list[Worked]:
        if not self.game_examples.get(game):
            raise InputError(f"Level 5 needs examples of {game}. Add them to a prompts file's game_examples.")
        return self.game_examples[game]
