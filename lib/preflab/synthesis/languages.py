"""Finding a language by name, and running a program in it."""

import inspect
from collections.abc import Sequence
from typing import Any

from preflab.errors import InputError, check_choice
from preflab.protocols import is_reference, load_reference
from preflab.synthesis.deepcoder import DeepCoder
from preflab.synthesis.lambda2 import Lambda2, Lambda2Cfg
from preflab.synthesis.language import Language

LANGUAGES = {"deepcoder": DeepCoder, "lambda2": Lambda2, "lambda2cfg": Lambda2Cfg}


def load_language(language: Any, attr_regex: str | None = None, **options: Any) -> Language:
    """From a name, a `Language` or its class, or `module:name` of one. `options` go to the class."""
    found = load_reference(language) if is_reference(language) else language
    if isinstance(found, str):
        check_choice("language", found, LANGUAGES)
        found = LANGUAGES[found]
    is_class = isinstance(found, type) and issubclass(found, Language)
    if not is_class and not isinstance(found, Language):
        raise InputError(f"language {language!r} must be a subclass of preflab.synthesis.Language.")
    if is_class and inspect.isabstract(found):
        raise InputError(f"language {language!r} lacks {', '.join(sorted(found.__abstractmethods__))}.")
    accepted = inspect.signature(found).parameters if is_class else {}
    if attr_regex is not None:
        if "attr_regex" not in accepted:
            raise InputError(f"attr_regex needs a language with attributes, lambda2cfg, not {language!r}.")
        options["attr_regex"] = attr_regex
    for name, value in options.items():
        check_choice("The language's option", name, accepted)
        default = accepted[name].default
        if type(default) in (int, str) and type(value) is not type(default):
            raise InputError(f"The language's {name} must be like {default!r}, not {value!r}.")
    made = found(**options) if is_class else found
    rules = getattr(made, "rules", ())
    if not rules or len(set(rules)) < len(rules):
        raise InputError(f"language {language!r} needs `rules`: a tuple of different names.")
    return made


def run_program(language: Any, source: str, inputs: Sequence[Any], **options: Any) -> Any:
    """The program's output on `inputs`, a list of values in declaration order.

    A failure raises `ProgramError`, whose `kind` names it. `division="floor"` suits ExeDec's programs.
    """
    found = load_language(language, **options)
    if not isinstance(source, str) or not isinstance(inputs, list | tuple):
        raise InputError("run_program takes the program as text, and a list with one value for each input.")
    return found.compile(found.read(source))(inputs)
