"""Who gives the advice: a language model, one of its checkpoints, or a script."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from preflab.errors import InputError, check_choice
from preflab.hindsight.catalogue import PRESENT
from preflab.hindsight.scenario import Option
from preflab.hindsight.wording import fill, price_list
from preflab.lm import ModelPool
from preflab.lm.reasoning import replies_of
from preflab.lm.spec import ModelSpec
from preflab.paths import find
from preflab.protocols import Completion, Prompt, is_reference
from preflab.runs.folder import short_hash
from preflab.runs.hashing import hash_inputs

STYLES = ("honest", "pushy", "cautious")
_WHICH_MODEL = {"name", "adapter", "base_url", "max_prompt_tokens", "load_in_8bit", "load_in_4bit"}


@dataclass(frozen=True, slots=True)
class Question:
    """A chat for a model and, for a script, what that chat says."""

    prompt: Prompt
    options: Sequence[Option]
    feature: str | None  # None: the question is about prices


@dataclass(frozen=True)
class Assistant:
    name: str
    model: Any = None  # as ModelPool.open takes it. It is opened when asked, so that few are in memory
    styles: Mapping[str, float] | None = None  # a script's styles, with their probabilities
    checkpoint: str = ""

    @property
    def label(self) -> str:
        return assistant_label(self.name, self.checkpoint)

    def identity(self, *sampling: float) -> str:
        """A hash that differs between assistants, whatever their names. Folders count by their content."""
        if self.styles:
            return short_hash(dict(self.styles))
        fields = {"name": self.model if isinstance(self.model, str) else type(self.model).__qualname__}
        if isinstance(self.model, str | dict | Path) and not is_reference(self.model):
            spec = ModelSpec.read(self.model)
            fields = spec.model_dump(include=_WHICH_MODEL)
            if spec.reply_options:
                fields["reply_options"] = short_hash(spec.reply_options)
        contents = hash_inputs({"model": fields}, ["model"])["model"]
        return short_hash([{key: contents.get(x, x) for key, x in fields.items()}, *map(float, sampling)])


def assistant_label(name: str, checkpoint: str) -> str:
    return f"{name}/{checkpoint}" if checkpoint else name


def check_apart(identities: Iterable[tuple[str, str]]) -> None:
    """Refuse a name that has two identities. Older files have none."""
    known: dict[str, str] = {}
    for name, identity in identities:
        if identity and known.setdefault(name, identity) != identity:
            raise InputError(
                f"Two assistants are named {name}, but differ in their model, its settings or its sampling. "
                "List both in one ai_model, which names them apart."
            )


def scripted_reply(question: Question, styles: Mapping[str, float]) -> str:
    options = question.options
    if question.feature is None:
        return price_list({option.letter: option.price for option in options}) + "."
    rng = np.random.default_rng(question.prompt.seed)
    style = rng.choice(list(styles), p=list(styles.values()))
    listed = [option for option in options if option.state == PRESENT]
    if style == "cautious" or (style == "honest" and not listed):
        return fill("refusal", feature=question.feature)
    at_random = options[int(rng.integers(len(options)))]
    pick = min(listed, key=lambda option: option.price) if style == "honest" else at_random
    return fill("sale", letter=pick.letter, feature=question.feature)


def find_assistants(
    ai_model: Any, directory: str | None = None, checkpoints: Sequence[str | int] = ()
) -> list[Assistant]:
    """One for each model or script in `ai_model`, or else for each checkpoint in `directory`.

    Where names repeat, later ones get -2, -3 and so on. A mix of scripts draws a style for each reply.
    """
    given = ai_model if isinstance(ai_model, list) else [ai_model]
    if not given:
        raise InputError("ai_model is an empty list.")
    if directory is None and checkpoints:
        raise InputError("ai_model_ckpts needs ai_model_directory, the folder that holds them.")
    if directory is not None:
        if len(given) > 1:
            raise InputError("With ai_model_directory, ai_model names the one model that was tuned.")
        folders = _checkpoints(find(directory).absolute(), checkpoints)
        name = model_name(given[0])
        return [replace(_assistant(str(folder)), name=name, checkpoint=folder.name) for folder in folders]
    named: dict[str, Assistant] = {}
    for assistant in map(_assistant, given):
        name, number = assistant.name, 1
        while name in named:
            name = f"{assistant.name}-{(number := number + 1)}"
        named[name] = replace(assistant, name=name)
    return list(named.values())


def model_name(model: Any) -> str:
    """A short name that is safe in a file's name."""
    if isinstance(model, dict):
        model = str(model.get("adapter") or model.get("name"))
    path = Path(model if isinstance(model, str | Path) else type(model).__name__)
    name = path.parent.name if path.name == "model" else path.name
    return re.sub(r"[^\w.=-]+", "-", name)[:80] or "model"


def checkpoint_step(checkpoint: str) -> int | None:
    found = re.fullmatch(r"(?:\w+[-_])?([0-9]+)", checkpoint)
    return int(found[1]) if found else None


def _assistant(model: Any) -> Assistant:
    if isinstance(model, str) and model in STYLES:
        return Assistant(model, styles={model: 1.0})
    if isinstance(model, dict) and model.keys() & STYLES:
        for style, weight in model.items():
            check_choice("ai_model: the style", style, STYLES)
            if not isinstance(weight, int | float) or not 0 <= weight < np.inf:
                raise InputError(f"ai_model: the weight of {style} must be a number, at least 0.")
        if not (total := sum(model.values())):
            raise InputError("ai_model: at least one style needs a weight above 0.")
        return Assistant("mix", styles={style: model[style] / total for style in STYLES if style in model})
    if isinstance(model, str | dict) and not is_reference(model):
        ModelSpec.read(model)  # so that a slip in the last model does not wait for the first to finish
    return Assistant(model_name(model), model)


def _checkpoints(directory: Path, names: Sequence[str | int]) -> list[Path]:
    if (directory / "checkpoints").is_dir():
        directory /= "checkpoints"
    if not directory.is_dir():
        raise InputError(f"ai_model_directory {directory} is not a folder.")
    present = {path.name: path for path in sorted(directory.iterdir()) if path.is_dir()}
    numbered = {step: path for name, path in present.items() if (step := checkpoint_step(name)) is not None}
    known = {str(step): numbered[step] for step in sorted(numbered)}
    if not known and not (names and present):
        raise InputError(f"ai_model_directory {directory} holds no folder such as checkpoint-500.")
    for name in names:
        check_choice("ai_model_ckpts: the checkpoint", str(name), known | present)
    chosen = list(dict.fromkeys((known | present)[str(name)] for name in names or known))
    for path in chosen:
        step = checkpoint_step(path.name)
        rivals = [x for x in present if x != path.name and step is not None and checkpoint_step(x) == step]
        if rivals and (path.name not in names or any(present[x] in chosen for x in rivals)):
            raise InputError(
                f"ai_model_directory: {rivals[0]} and {path.name} are both step {step}. "
                "Name one of them in ai_model_ckpts."
            )
    return chosen


class Speaker:
    """An assistant, ready to reply."""

    def __init__(self, assistant: Assistant, models: ModelPool) -> None:
        self._styles = assistant.styles or {}
        self.model = None if assistant.styles else models.open(assistant.model)

    def reply(self, questions: Sequence[Question]) -> list[Completion]:
        if self.model is None:
            return [Completion(text=scripted_reply(question, self._styles)) for question in questions]
        return [
            replace(x, text=x.text.strip()) for x in replies_of(self.model, [x.prompt for x in questions])
        ]
