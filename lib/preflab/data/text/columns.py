"""Which field of a record holds the prompt, the replies and the verdict: as mapped, or by the usual names."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from typing import Any

from preflab.errors import InputError, suggest

Columns = Mapping[str, str | Sequence[str] | None]
Names = tuple[str, ...]

CHATS = ("messages", "conversations", "conversation", "dialog", "dialogue", "chat")
NUMBERED_ANNOTATOR = re.compile(r"annotator\d+")
_STEMS = (
    *("response", "reply", "output", "answer", "completion", "candidate", "generation"),
    *("summary", "option", "text", "conversation"),
)
_LISTS = (*(f"{stem}s" for stem in _STEMS), "replies", "summaries", "items")
_SIDES = ("abcdefghijklmnopqrstuvwxyz", [str(n) for n in range(65)], [str(n) for n in range(1, 65)])
_RANKED = (
    ("chosen", "rejected"),
    ("chosen", "reject"),
    ("chosenresponse", "rejectedresponse"),
    ("preferredoutput", "nonpreferredoutput"),
)
_USUAL = {
    "system": ("system", "systemprompt", "systemmessage"),
    "history": ("history",),
    "tools": ("tools", "input.tools"),
    "prompt": (
        "prompt",
        "instruction",
        "question",
        "query",
        "userquery",
        *CHATS,
        "input.messages",
        "input",
        "context",
    ),
    "annotator": ("annotator", "annotatorid", "worker", "workerid", "judge", "rater", "labeler", "userid"),
}
_CHOICES = ("label", "choice", "winner", "preference", "preferred", "better", "vote", "ranking", "ktotag")
VERDICTS = ("choice", "order", "ranks", "scores")
_ALIASES = {"label": "choice", "reply": "replies", "left": "replies", "right": "replies"}


@dataclass(frozen=True)
class Layout:
    """For each part, its fields as the record spells them."""

    prompt: Names = ()  # joined
    system: Names = ()
    history: Names = ()  # earlier exchanges, as pairs of texts
    tools: Names = ()
    replies: Names = ()  # a field for each, or one that lists them
    chosen: Names = ()
    rejected: Names = ()
    choice: Names = ()  # several: one for each annotator
    order: Names = ()  # the replies' numbers or names, the best first
    ranks: Names = ()  # for each reply; lower is better
    scores: Names = ()  # likewise; higher is better
    annotator: Names = ()
    query_id: Names = ()

    @property
    def used(self) -> list[str]:
        return [name for names in vars(self).values() for name in names]

    @property
    def is_usable(self) -> bool:
        return bool(self.replies or self.chosen or self.prompt)


@lru_cache(maxsize=4096)
def bare(name: object) -> str:
    return re.sub(r"[\s_-]", "", str(name).lower())


def holds_list(name: str) -> bool:
    return bare(name) in (*_LISTS, "scores", "ratings", "ranks", "ranking", "order", "history")


def check_columns(columns: Any) -> dict[str, Names]:
    """The user's mapping, by the parts of a Layout."""
    parts = [part.name for part in fields(Layout)]
    if not isinstance(columns, Mapping | None):
        raise InputError(
            f"columns must be like {{'prompt': 'question', 'replies': ['a', 'b']}}, not {columns!r}."
        )
    mapped: dict[str, Names] = {}
    for key, given in sorted((columns or {}).items(), key=lambda item: str(item[0])):  # left before right
        if (part := _ALIASES.get(key, key)) not in parts:
            raise InputError(
                f"columns has the key {key!r}, but maps each part to its field. " + suggest(str(key), parts)
            )
        names = () if given is None else given if isinstance(given, list | tuple) else [given]
        mapped[part] = (*mapped.get(part, ()), *map(str, names))
    if bool(mapped.get("chosen")) != bool(mapped.get("rejected")):
        raise InputError("columns must name both chosen and rejected, or neither.")
    return mapped


def find_layout(names: Iterable[str], mapped: Mapping[str, Names], questions: Names = ()) -> Layout:
    """`questions` are the fields that hold the answers given in a labeling tool."""
    spelled = {bare(name): name for name in names}
    for part, given in mapped.items():
        if missing := [name for name in given if bare(name) not in spelled]:
            raise InputError(
                f"columns gives {missing[0]!r} for {part}, which is no field. "
                + suggest(missing[0], spelled.values())
            )
    found = {part: tuple(spelled[bare(name)] for name in given) for part, given in mapped.items()}
    free = {key: name for key, name in spelled.items() if not any(name in own for own in found.values())}

    def take(*keys: str) -> Names:
        return next(((free.pop(key),) for key in keys if key in free), ())

    if "replies" not in found and "chosen" not in found:
        found |= _find_replies(free)
    for part, usual in _USUAL.items():
        if part not in found:
            found[part] = take(*usual)
            if [bare(name) for name in found[part]] == ["instruction"]:  # Alpaca's prompts have two parts
                found[part] += take("input")
    layout = Layout(**found)
    if layout.chosen and (questions or mapped.keys() & set(VERDICTS)):  # someone has judged them anew
        layout = replace(layout, replies=layout.chosen + layout.rejected, chosen=(), rejected=())
    if layout.chosen or not layout.replies or any(part in mapped for part in VERDICTS):
        return layout
    return replace(layout, **_find_verdict(free, layout.replies, questions))


def _find_replies(free: dict[str, str]) -> dict[str, Names]:
    """Takes what it finds out of `free`."""
    for keys in _RANKED:
        if set(keys) <= free.keys():
            return {"chosen": (free.pop(keys[0]),), "rejected": (free.pop(keys[1]),)}
    series = [[stem + side for side in sides] for stem in _STEMS for sides in (*_SIDES, ("left", "right"))]
    for own in [*series, ["left", "right"], list(_SIDES[0])]:
        count = next((index for index, key in enumerate(own) if key not in free), len(own))
        if count > 1:
            return {"replies": tuple(map(free.pop, own[:count]))}
    if free.keys() & {"chosen", "rejected"}:
        raise InputError(
            f"chosen and rejected must both be there. The fields are: {', '.join(free.values())[:200]}."
        )
    inside = [f"{name}.{key}" for name in _LISTS for key in (*_STEMS, "content", "body")]
    single = [*_LISTS, *inside, *_STEMS[:5], *CHATS]
    return next(({"replies": (free.pop(key),)} for key in single if key in free), {})


def _find_verdict(free: Mapping[str, str], replies: Names, questions: Names) -> dict[str, Names]:
    if several := tuple(name for key, name in free.items() if NUMBERED_ANNOTATOR.fullmatch(key)):
        return {"choice": several}
    asked = [name for name in questions if name in free.values()]
    usual = [free[key] for key in _CHOICES if key in free]
    if candidates := [name for name in usual if name in asked] or asked or usual[:1]:
        if len(candidates) > 1:
            raise InputError(
                f"the verdict may be in {' or '.join(candidates)}. Say which, as "
                f"columns={{'choice': {candidates[0]!r}}}."
            )
        return {"choice": tuple(candidates)}
    parent = bare(replies[0]).rpartition(".")[0]
    sides = [re.sub(f"^({'|'.join(_STEMS)})", "", bare(name)) for name in replies]
    for part, word in [
        ("ranks", "rank"),
        ("scores", "score"),
        ("scores", "rating"),
        ("scores", "overallscore"),
        ("scores", "winnermodel"),
    ]:
        for keys in ([f"{word}s"], [f"{parent}.{word}"], [word + side for side in sides if side]):
            if keys and set(keys) <= free.keys():
                return {part: tuple(free[key] for key in keys)}
    return {}
