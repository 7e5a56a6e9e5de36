"""A pair in words, as a judge reads it: never a reward, nor who acted."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from preflab.data import Dialogue, Episode, Locator, Message, Query
from preflab.data.episodes.episode import action_in_words, observations_in_words
from preflab.data.labels.label import n_shared_messages
from preflab.errors import InputError

_NUMBER = re.compile(r"-?\d+")
_CLAUSE_END = re.compile(r"[,;] ")


@dataclass(frozen=True)
class Pair:
    is_chat: bool
    shared: str  # the conversation so far, or the goal
    sides: tuple[str, str]
    chats: tuple[Sequence[Message], ...] = ()  # both, whole


def read_pair(query: Query, locator: Locator | None, hindsight: int = 0) -> Pair:
    if len(query.items) != 2:
        raise InputError(f"teacher 'judge' compares pairs, and query {query.id} is not one.")
    chats = [item.messages for item in query.items if isinstance(item, Dialogue)]
    if len(chats) == 2 and not hindsight:
        return _chat_pair(*chats)
    if chats:
        raise InputError(f"Query {query.id} has a dialogue, which no steps follow or can be compared with.")
    if locator is None:
        raise InputError(f"Query {query.id} is about steps of episodes. Give their dataset.")
    goals, sides = [], []
    for rows, later in zip(locator.rows(query), locator.following(query, hindsight), strict=True):
        goal = str(locator.episodes[int(locator.episode_of(rows[0]))].infos.get("goal", ""))
        goals.append(goal and f"Goal: {goal}")
        sides.append(_steps(locator, rows, opens=True))
        if len(later):
            sides[-1] += "\nWhat happened afterwards:\n" + _steps(locator, later, opens=False)
    if goals[0] == goals[1]:
        return Pair(False, goals[0], (sides[0], sides[1]))
    left, right = (f"{goal}\n{side}".strip() for goal, side in zip(goals, sides, strict=True))
    return Pair(False, "", (left, right))


def _chat_pair(left: Sequence[Message], right: Sequence[Message]) -> Pair:
    n_shared = n_shared_messages(left, right)
    left_rest, right_rest = left[n_shared:], right[n_shared:]
    sides = _transcript(left_rest), _transcript(right_rest)
    if len(left_rest) == len(right_rest) == 1 and left_rest[0].role == right_rest[0].role:
        sides = left_rest[0].content, right_rest[0].content
    return Pair(True, _transcript(left[:n_shared]), sides, (left, right))


def _transcript(messages: Sequence[Message]) -> str:
    return "\n".join(f"{message.role.capitalize()}: {message.content}" for message in messages)


def _steps(locator: Locator, rows: np.ndarray, opens: bool) -> str:
    parts: list[str] = []
    for index, steps in locator.by_episode(rows):
        episode = locator.episodes[index]
        if (texts := observations_in_words(episode)) is None:
            raise InputError(
                f"teacher 'judge' reads text, and episode {index} of {locator.episodes.name} has none. "
                "Roll out a text environment, or give reply pairs as queries."
            )
        if opens:
            parts.append(("A new episode starts:\n" if parts else "") + texts[steps[0]].strip())
        parts += _without_repeats([_step(episode, texts, step) for step in steps])
        if steps[-1] == len(episode) - 1:
            parts.append("The episode ended." if episode.terminations[-1] else "The episode was cut off.")
    return "\n".join(parts)


def _step(episode: Episode, texts: Sequence[str], step: int) -> tuple[str, ...]:
    """The action, then the lines that are new; or, if there are none, those that went."""
    said = action_in_words(episode, step)
    before, after = ([x for x in text.splitlines() if x.strip()] for text in texts[step : step + 2])
    new = [_news(line, before) for line in after if line not in before]
    return f"Action: {said}", *(new or [f"No longer: {line}" for line in before if line not in after])


def _news(line: str, before: Sequence[str]) -> str:
    """Of a list such as "Stats: HP 9, gold 0" in which only numbers changed, the clauses that did.

    Other lines stay whole: in "You see: rat north, east", a clause leans on its neighbours, and one
    that has gone is news too.
    """
    heading, _, rest = line.partition(": ")
    alike = [x for x in before if x.startswith(f"{heading}: ") and _NUMBER.split(x) == _NUMBER.split(line)]
    if len(alike) != 1:
        return line
    old, new = _CLAUSE_END.split(alike[0].partition(": ")[2]), _CLAUSE_END.split(rest)
    changed = [now for was, now in zip(old, new, strict=True) if now != was]
    return line if changed == new else f"{heading} (changed): {', '.join(changed)}"


def _without_repeats(steps: list[tuple[str, ...]]) -> Iterator[str]:
    for (action, *lines), alike in groupby(steps):
        count = len(list(alike))
        yield action + (f" ({count} times)" if count > 1 else "")
        yield from lines
