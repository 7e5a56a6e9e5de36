"""The words of the language actors' prompts, from a file that users can replace."""

from functools import cache
from importlib.resources import files
from typing import Any, Self

import yaml
from pydantic import BaseModel, ValidationError, model_validator

from preflab.errors import InputError, check_choice, first_fault
from preflab.files import StrPath, check_version
from preflab.paths import find

VERSION = 1


class PromptPart(BaseModel, extra="forbid", coerce_numbers_to_str=True):
    @classmethod
    def read(cls, path: StrPath | None = None) -> Self:
        """This part of our prompts, with what the user's file changes. That may hold keys of every part."""
        try:
            changes = yaml.safe_load(find(path).read_bytes()) if path else {}
        except (OSError, yaml.YAMLError) as error:
            raise InputError(f"prompts {path} cannot be read as YAML: {error}") from error
        ours = _our_prompts()
        if not isinstance(changes, dict):
            raise InputError(f"prompts {path} must hold some of the keys {', '.join(ours)}.")
        check_version(changes.get("version", VERSION), VERSION, path)
        for key in changes:
            check_choice(f"prompts {path}: the key", key, ours)
        for key in changes["templates"] if isinstance(changes.get("templates"), dict) else ():
            check_choice(f"prompts {path}: the template", key, ours["templates"])
        merged = _merge(ours, changes)
        try:
            return cls.model_validate({key: merged[key] for key in cls.model_fields})
        except ValidationError as error:
            raise InputError(f"prompts {path}, at {first_fault(error)}") from error


class Example(PromptPart):
    goal: str
    text: str
    actions: list[str]
    reason: str
    choice: str

    @model_validator(mode="after")
    def _check_choice(self) -> Self:
        if self.choice not in self.actions:
            raise ValueError("its choice is not among its actions")
        return self


class Wording(PromptPart):
    version: int
    rules: str
    goal: str
    cue: str
    direct: str
    reasoned: str
    reminder: str
    command: str
    reasoned_command: str
    command_reminder: str
    examples: list[Example]


@cache
def _our_prompts() -> dict[str, Any]:
    names = ("menu_actors", "agents", "game_examples")
    parts = [yaml.safe_load((files("preflab.actors") / f"prompts/{n}.yaml").read_bytes()) for n in names]
    return {key: value for part in parts for key, value in part.items()}


def _merge(ours: Any, theirs: Any) -> Any:
    if not (isinstance(ours, dict) and isinstance(theirs, dict)):
        return theirs
    return ours | {key: _merge(ours.get(key), value) for key, value in theirs.items()}
