"""Examples as the text that a model reads before it writes a program."""

import json
from collections.abc import Sequence
from typing import Any, Literal

from preflab.synthesis.language import Language
from preflab.synthesis.tasks import Example

PromptFormat = Literal["compact", "original"]


def write_prompt(language: Language, examples: Sequence[Example], prompt_format: PromptFormat) -> str:
    if prompt_format == "compact":
        lines = (f"{' ;'.join(map(_words, inputs))} ->{_words(output)}\n" for inputs, output in examples)
        return "".join(lines)
    pairs = (f"Inputs: \n{language.write_inputs(x)}\nOutput: \n{json.dumps(y)}\n" for x, y in examples)
    return f"<|splitter|>\nExamples:\n{''.join(pairs)}\nProgram: \n"


def write_pair(
    language: Language, program: Any, examples: Sequence[Example], prompt_format: PromptFormat
) -> tuple[str, str]:
    """A prompt, and the text that the model should write after it."""
    text = language.training_text(program, [inputs for inputs, _ in examples])
    return write_prompt(language, examples, prompt_format), text


def _words(value: Any) -> str:
    """Each word follows a space, so that a number is the same token wherever it stands."""
    if type(value) is list:
        return f" [{''.join(map(_words, value))} ]"
    return f" {value}".lower()
