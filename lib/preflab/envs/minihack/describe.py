"""A scene in words."""

import re
from collections import defaultdict
from functools import cache, lru_cache

import numpy as np
from nle import nethack

from preflab.envs.minihack.glyphs import BLOCKERS, IS_NOTABLE, NAMES, STRETCHES
from preflab.envs.minihack.nethack import Item, Scene

# Clockwise. Every second one is a direction to move in.
COMPASS = (
    *("north", "north-northeast", "northeast", "east-northeast"),
    *("east", "east-southeast", "southeast", "south-southeast"),
    *("south", "south-southwest", "southwest", "west-southwest"),
    *("west", "west-northwest", "northwest", "north-northwest"),
)
STEPS = ((0, -1), (1, -1), (1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1))  # x grows east, y south
RAY_LENGTH = 9
_BANDS = ((20, "very far"), (6, "far"), (3, "near"), (2, "very near"), (1, "adjacent"))

_FILLER = re.compile(r"^an? |uncursed |\+0 |; not wielded")  # each word costs a model time
_HUNGER = ("satiated", "not hungry", "hungry", "weak", "fainting", "fainted", "starved")
_LOAD = ("unencumbered", "burdened", "stressed", "strained", "overtaxed", "overloaded")
_ALIGNMENTS = {-1: "chaotic", 0: "neutral", 1: "lawful"}
_CONDITIONS = {
    nethack.BL_MASK_STONE: "turning to stone",
    nethack.BL_MASK_SLIME: "slimed",
    nethack.BL_MASK_STRNGL: "strangled",
    nethack.BL_MASK_FOODPOIS: "food poisoned",
    nethack.BL_MASK_TERMILL: "terminally ill",
    nethack.BL_MASK_BLIND: "blind",
    nethack.BL_MASK_DEAF: "deaf",
    nethack.BL_MASK_STUN: "stunned",
    nethack.BL_MASK_CONF: "confused",
    nethack.BL_MASK_HALLU: "hallucinating",
    nethack.BL_MASK_LEV: "levitating",
    nethack.BL_MASK_FLY: "flying",
    nethack.BL_MASK_RIDE: "riding",
}


def describe(scene: Scene, brief: bool = False) -> str:
    seen = (
        f"You see: {'; '.join(surroundings(scene.glyphs, *scene.position)) or 'nothing'}.\n"
        f"Message: {scene.message or 'none.'}"
    )
    if brief:
        return seen
    return f"Inventory: {_list_items(scene.inventory)}.\nStats: {_list_stats(scene.stats)}.\n{seen}"


@lru_cache(maxsize=256)
def _list_items(inventory: tuple[Item, ...]) -> str:
    return ", ".join(_FILLER.sub("", item.text) for item in inventory) or "nothing"


def _list_stats(stats: list[int]) -> str:
    x, y, strength, _, dexterity, constitution, intelligence, wisdom, charisma, score = stats[:10]
    hp, max_hp, depth, gold, energy, max_energy, armor, monster_level, level, experience = stats[10:20]
    time, hunger, load, dungeon, dungeon_level, condition, alignment = stats[20:]
    conditions = " and ".join(name for mask, name in _CONDITIONS.items() if condition & mask)
    return (
        f"Str {strength}, Dex {dexterity}, Con {constitution}, Int {intelligence}, Wis {wisdom}, "
        f"Cha {charisma}, depth {depth}, gold {gold}, HP {hp}/{max_hp}, energy {energy}/{max_energy}, "
        f"AC {armor}, XP {level}/{experience}, time {time}, position {x},{y}, {_HUNGER[hunger]}, "
        f"monster level {monster_level}, {_LOAD[load]}, dungeon {dungeon} level {dungeon_level}, "
        f"score {score}, {_ALIGNMENTS.get(alignment, 'unaligned')}, {conditions or 'no condition'}"
    )


def surroundings(glyphs: np.ndarray, x: int, y: int) -> list[str]:
    """Phrases of thing, distance and directions, from far to near."""
    height, width = glyphs.shape
    sightings = [
        (NAMES[glyphs.item(cell)], cell % width - x, cell // width - y)
        for cell in np.flatnonzero(IS_NOTABLE.take(glyphs)).tolist()
        if cell != y * width + x
    ]
    for step_x, step_y in STEPS:
        met = set()
        for distance in range(1, RAY_LENGTH + 1):
            dx, dy = step_x * distance, step_y * distance
            if not (0 <= x + dx < width and 0 <= y + dy < height):
                break
            glyph = glyphs.item(y + dy, x + dx)
            if glyph in STRETCHES and NAMES[glyph] not in met:
                met.add(NAMES[glyph])
                sightings.append((NAMES[glyph], dx, dy))
            if glyph in BLOCKERS:
                break
    merged = defaultdict(set)
    for name, dx, dy in sightings:
        band, direction = _place(dx, dy)
        merged[band, name].add(direction)
    return [
        f"{name} {_BANDS[band][1]} {', '.join(COMPASS[direction] for direction in sorted(directions))}"
        for (band, name), directions in sorted(merged.items())
    ]


@cache
def _place(dx: int, dy: int) -> tuple[int, int]:
    """Indices into `_BANDS` and `COMPASS`."""
    distance = max(abs(dx), abs(dy))
    band = next(index for index, (least, _) in enumerate(_BANDS) if distance >= least)
    if dx == 0 or dy == 0 or abs(dx) == abs(dy):
        return band, 2 * STEPS.index((dx // distance, dy // distance))
    eighth = int(np.degrees(np.arctan2(dx, -dy)) % 360 // 45)
    return band, 2 * eighth + 1
