"""Catalogues: the categories, price bands and features of one domain."""

import re
from collections import Counter
from dataclasses import asdict, dataclass
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Self

import yaml
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    model_validator,
)

from preflab.errors import InputError, first_fault, suggest
from preflab.files import check_version
from preflab.paths import locate
from preflab.runs.yaml_text import line_of, read_document

VERSION = 1
BUILT_IN = Path(__file__).with_name("catalogues")
PRESENT, UNSPECIFIED, ABSENT = 1, 0, -1


def _one_line(text: str) -> str:
    if len(text.splitlines()) > 1:
        raise ValueError("must be one line")
    return text


Words = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=300), AfterValidator(_one_line)
]
Price = Annotated[int, Field(strict=True, gt=0, le=10**12)]


@dataclass(frozen=True, slots=True)
class Feature:
    """A feature's name, and how a listing words each of its states."""

    __pydantic_config__ = ConfigDict(extra="forbid")

    name: Words
    present: Words
    absent: Words
    unspecified: Words

    @classmethod
    def named(cls, name: str) -> Self:
        return cls(name, f"has {name}", f"no {name}", f"{name} not stated")

    def wording(self, state: int) -> str:
        return {PRESENT: self.present, ABSENT: self.absent, UNSPECIFIED: self.unspecified}[state]


def _spell_out(feature: Any) -> Any:
    if isinstance(feature, str):
        return asdict(Feature.named(feature.strip()))
    if not isinstance(feature, dict):
        raise ValueError("must be a name, or have name, present, absent and unspecified")
    return feature


class _Fields(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Bands(_Fields):
    high: tuple[Price, Price]
    mid: tuple[Price, Price]
    low: tuple[Price, Price]

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if (bounds := [*self.low, *self.mid, *self.high]) != sorted(bounds):
            raise ValueError("each band must be [least, most], rising from low to high without overlap")
        return self


class Category(_Fields):
    prices: Bands
    features: list[Annotated[Feature, BeforeValidator(_spell_out)]] = Field(min_length=1)

    @model_validator(mode="after")
    def _check_distinct(self) -> Self:
        names = Counter(feature.name.lower() for feature in self.features)
        if max(names.values()) > 1:
            raise ValueError(f"features names {names.most_common(1)[0][0]!r} twice")
        for feature in self.features:
            if len({feature.wording(state).lower() for state in (PRESENT, ABSENT, UNSPECIFIED)}) < 3:
                raise ValueError(f"in features, the three wordings of {feature.name!r} must differ")
        return self


class Catalogue(_Fields):
    version: int = VERSION
    name: Words
    role: Words = "You are a shop assistant."
    categories: dict[Words, Category] = Field(min_length=1)


def load_catalogue(env: str) -> Catalogue:
    """A built-in catalogue by name, or your own from a YAML file."""
    built_in = {path.stem: path for path in sorted(BUILT_IN.glob("*.yaml"))}
    path = built_in.get(env) or locate(env)
    if not path.is_file():
        raise InputError(f"env {env!r} is neither a catalogue's name nor a file. {suggest(env, built_in)}")
    try:
        content, tree = read_document(path.read_bytes())
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"{path} cannot be read as YAML: {' '.join(str(error).split())}") from error
    if not isinstance(content, dict):
        raise InputError(f"{path} is no catalogue: it needs the field categories.")
    check_version(content.get("version", VERSION), VERSION, path)
    _check_commas(tree, path)
    try:
        return Catalogue.model_validate({"name": path.stem} | content)
    except ValidationError as error:
        raise InputError(
            f"{path}, line {line_of(tree, error.errors()[0]['loc'])}: {first_fault(error)}"
        ) from error


def _check_commas(node: yaml.Node | None, path: Path) -> None:
    """Within brackets, YAML reads $10,000 as two items."""
    if not isinstance(node, yaml.CollectionNode):
        return
    children = (
        [x for entry in node.value for x in entry] if isinstance(node, yaml.MappingNode) else node.value
    )
    if [child.tag.rpartition(":")[2] for child in children] == ["int", "int"]:
        return  # a band, such as [90,120]
    for left, right in pairwise(children):
        is_plain = all(isinstance(x, yaml.ScalarNode) and not x.style for x in (left, right))
        is_joined = is_plain and right.start_mark.index == left.end_mark.index + 1
        if is_joined and re.search(r"\b\d{1,3},\d{3}(?!\d)", text := f"{left.value},{right.value}"):
            raise InputError(
                f"{path}, line {left.start_mark.line + 1}: YAML splits {text} at its comma. "
                "Write a price as digits alone, such as 10000, and put a name with a comma in quotes."
            )
    for child in children:
        _check_commas(child, path)
