"""The admissible actions of a scene, and the keys that carry them out."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from functools import lru_cache
from string import ascii_letters
from typing import NamedTuple

from nle import nethack

from preflab.envs.minihack.describe import COMPASS, STEPS
from preflab.envs.minihack.glyphs import FOES, NAMES, window
from preflab.envs.minihack.nethack import Item, Scene

DIRECTION_KEYS = dict(zip(COMPASS[::2], "kulnjbhy", strict=True))


class Use(NamedTuple):
    """What can be done with one kind of item."""

    verb: str
    kind: int
    words: str  # a pattern for whole words in the item's name; empty for all of its kind
    keys: str
    is_aimed: bool = False


USES = (
    Use("zap", nethack.WAND_CLASS, "", "z{letter}", is_aimed=True),
    Use("eat", nethack.FOOD_CLASS, "(apple|pear|banana)s?", "e{letter}"),
    Use("wear", nethack.ARMOR_CLASS, "robe|shoes|boots", "W{letter}"),
    Use("drink", nethack.POTION_CLASS, "", "q{letter}"),
    Use("put on", nethack.RING_CLASS, "", "P{letter}r"),
    Use("blow", nethack.TOOL_CLASS, "horn", "a{letter}y", is_aimed=True),
)
# Each action's verb, inventory letter and direction. Datasets store the index, so never reorder these.
ACTIONS = (
    *((verb, "", direction) for verb in ("move", "attack", "unlock") for direction in DIRECTION_KEYS),
    ("pick up", "", ""),
    *(
        (use.verb, letter, direction)
        for use in USES
        for letter in ascii_letters
        for direction in (DIRECTION_KEYS if use.is_aimed else [""])
    ),
)
_INDEX = {action: index for index, action in enumerate(ACTIONS)}
_ABILITIES = {
    ",": "pick up items",
    "e": "eat fruit",
    "W": "wear clothes",
    "q": "drink potions",
    "P": "put on rings",
    "z": "zap wands",
    "a": "use tools",
}
_UNDERFOOT = re.compile(r"You (?:see|feel) here (.+?)\.(?: |$)")
_IN_USE = re.compile(r"\((being worn|on (left|right) )")
_DETAILS = re.compile(r"^(an?|the|\d+) (blessed |uncursed |cursed )?([+-]\d+ )?| \(.*| named .*")


class Option(NamedTuple):
    action: int
    label: str
    keys: str
    weight: float = 1.0


_MOVES = [Option(_INDEX["move", "", way], f"move {way}", key) for way, key in DIRECTION_KEYS.items()]


def admissible(scene: Scene, commands: Collection[str], completes_unlocking: bool) -> list[Option]:
    """`commands` are the keys that the task allows. Where it `completes_unlocking`, `a` does it all."""
    options = [*_MOVES, *_next_to_player(scene, completes_unlocking)]
    if underfoot := _UNDERFOOT.search(scene.message):
        options.append(Option(_INDEX["pick up", "", ""], f"pick up {_short(underfoot[1])}", ","))
    options += _item_options(scene.inventory)
    return [option for option in options if option.keys[0] in commands]


def abilities(commands: Collection[str]) -> str:
    *first, last = ["move", "attack monsters", *(text for key, text in _ABILITIES.items() if key in commands)]
    return f"{', '.join(first)} and {last}"


def _next_to_player(scene: Scene, completes_unlocking: bool) -> Iterator[Option]:
    around = window(scene.glyphs, scene.position, (3, 3), nethack.GLYPH_CMAP_OFF).tolist()
    for (way, key), (dx, dy) in zip(DIRECTION_KEYS.items(), STEPS, strict=True):
        glyph = around[1 + dy][1 + dx]
        if glyph in FOES:
            yield Option(_INDEX["attack", "", way], f"attack {NAMES[glyph]} {way}", key)
        elif NAMES[glyph] == "closed door":
            held = [item.letter for item in scene.inventory if _matches(item, nethack.TOOL_CLASS, "key")]
            if held:
                keys = "a" if completes_unlocking else f"a{held[0]}{key}y"
                yield Option(_INDEX["unlock", "", way], f"unlock door {way}", keys)


@lru_cache(maxsize=256)
def _item_options(inventory: tuple[Item, ...]) -> tuple[Option, ...]:
    usable = [
        (use, item.letter, _short(item.text))
        for item in inventory
        for use in USES
        if item.letter in ascii_letters
        and _matches(item, use.kind, use.words)
        and not _IN_USE.search(item.text)
    ]
    counts = Counter(name for _, _, name in usable)
    options = []
    for use, letter, name in usable:
        label = f"{use.verb} {name}" if counts[name] == 1 else f"{use.verb} {name} ({letter})"
        keys = use.keys.format(letter=letter)
        if use.is_aimed:
            for way, key in DIRECTION_KEYS.items():
                options.append(Option(_INDEX[use.verb, letter, way], f"{label} {way}", keys + key, 1 / 8))
        else:
            options.append(Option(_INDEX[use.verb, letter, ""], label, keys))
    return tuple(options)


def _matches(item: Item, kind: int, words: str) -> bool:
    # The whole text, since an artifact goes by its name alone: "the Master Key of Thievery".
    return item.kind == kind and re.search(rf"\b({words})\b", item.text, re.IGNORECASE) is not None


def _short(text: str) -> str:
    return _DETAILS.sub("", text)
