"""A turn's actions as a menu in words, and reading a choice from a reply."""

import re
from collections.abc import Sequence
from string import ascii_uppercase
from typing import Any

from gymnasium import spaces

from preflab.actors.recorder import all_actions
from preflab.errors import InputError
from preflab.protocols import Turn

CHOICE_MARKER = "Action:"
# The looser ones count only in a reply that has none of the first.
_MARKERS = [
    re.compile(r"(?i)\baction\W{0,3}:"),
    re.compile(r"(?i)\b(?:action|answer|choice)\W{0,3}(?::| is\b)|\bI (?:choose|pick|select)\b"),
]
_LETTER = re.compile(r"\W*(?:(?i:option|action) )?\(?([A-Z]{1,2}|[a-z](?=\)|\W*$))(?:[).:,*]|\s*$|\s-)")


def menu_of(turn: Turn) -> dict[str, Any]:
    """Actions by label. Where the environment gives no labels, an action is its own."""
    if turn.text is None:
        raise InputError(
            "Language actors need an environment in words, with Text observations or info['text']."
        )
    actions = turn.admissible
    if actions is None and isinstance(turn.action_space, spaces.Discrete):
        actions = all_actions(turn.action_space)
    if actions is None or not len(actions):
        raise InputError(
            "To choose from a menu, an actor needs Discrete actions, or a list in info['admissible']. "
            "chat and the agents also write Text actions."
        )
    return dict(zip(turn.action_labels or map(str, actions), actions, strict=True))


def takes_any_text(turn: Turn) -> bool:
    """Whether the player types a command, with no list to choose from."""
    return isinstance(turn.action_space, spaces.Text) and turn.admissible is None and turn.text is not None


def as_command(text: str, space: Any) -> str | None:
    """Without the full stop and the quotes that a writer adds. None if the Text `space` lacks it."""
    bare = re.sub(r"""^(\*+|[`"'])(.*)\1$""", r"\2", text.strip().rstrip(".!")).rstrip(".!")
    return next((form for form in (bare, bare.lower()) if form and space.contains(form)), None)


def read_command(reply: str, space: Any, is_cut_off: bool = False) -> str | None:
    """The line after a reply's last marker, or a reply of one line."""
    *before, rest = _MARKERS[0].split(reply.strip())
    line, *more = rest.lstrip(":* \n").split("\n")
    return None if (more and not before) or (is_cut_off and not more) else as_command(line, space)


def letter(index: int) -> str:
    """A to Z, then AA and onward."""
    return (letter(index // 26 - 1) if index >= 26 else "") + ascii_uppercase[index % 26]


def write_menu(labels: Sequence[str]) -> str:
    return "\n".join(f"{letter(index)}) {label}" for index, label in enumerate(labels))


def read_choice(reply: str, labels: Sequence[str], is_cut_off: bool = False) -> int | None:
    """The entry that a reply names after its last marker, or else in its whole text. None if unclear.

    It may give a letter, one label in whole words, or both where they agree. A reply that was cut off may
    only have been weighing an action, so it must open with its choice or have the first kind of marker.
    """
    chosen = reply.strip()
    markers = _MARKERS[:1] if is_cut_off else _MARKERS
    if marker := next((marker for marker in markers if marker.search(reply)), None):
        chosen = marker.split(reply)[-1].lstrip(":* \n").partition("\n")[0]
    letters, match = [letter(index) for index in range(len(labels))], _LETTER.match(chosen)
    if not match or match[1].upper() not in letters:
        named = _labels_in(chosen, labels)
        if is_cut_off and not marker:
            named = [index for index in named if _words(labels[index]) == _words(chosen.partition("\n")[0])]
        return named[0] if len(named) == 1 else None
    index, named = letters.index(match[1].upper()), _labels_in(chosen[match.end() :], labels)
    copies_menu = len(re.findall(r"(?m)^[A-Z]\) ", chosen)) > 1
    return None if copies_menu or (named and index not in named) else index


def _labels_in(text: str, labels: Sequence[str]) -> list[int]:
    text, found = _words(text), []
    # Longer labels first, so that "attack newt north" does not also count as "north".
    for index in sorted(range(len(labels)), key=lambda index: -len(labels[index])):
        if (words := _words(labels[index])).strip() and words in text:
            found.append(index)
            text = text.replace(words, " | ")
    return found


def _words(text: str) -> str:
    text = re.sub(r"(north|south)[ -](east|west)", r"\1\2", text.lower())
    words = [word for word in re.findall(r"(?<!\w)-\d+|\w+", text) if word not in ("a", "an", "the")]
    return f" {' '.join(words)} "
