"""The words of the language actors' prompts, from a file that users can replace."""

from importlib.resources import files
from pathlib import Path
from typing import Self

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from preflab.errors import InputError
from preflab.files import StrPath, check_version

VERSION = 1


class Example(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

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


class Wording(BaseModel):
    model_config = ConfigDict(extra="forbid")

    version: int
    rules: str
    goal: str
    cue: str
    direct: str
    reasoned: str
    reminder: str
    examples: list[Example]

    @classmethod
    def read(cls, path: StrPath | None = None) -> Self:
        """Ours, with the keys of the user's file in place of their own."""
        content = yaml.safe_load((files("preflab.actors") / "prompts/menu_actors.yaml").read_bytes())
        try:
            changes = yaml.safe_load(Path(path).expanduser().read_bytes()) if path else {}
        except (OSError, yaml.YAMLError) as error:
            raise InputError(f"prompts {path} cannot be read as YAML: {error}") from error
        if not isinstance(changes, dict):
            raise InputError(f"prompts {path} must hold some of the keys {', '.join(content)}.")
        check_version(changes.get("version", VERSION), VERSION, path)
        try:
            return cls.model_validate(content | changes)
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"]))
            raise InputError(f"prompts {path}, at {place}: {first['msg']}.") from error
