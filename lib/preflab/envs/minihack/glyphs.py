"""What each glyph on NetHack's map is called, and how it is seen."""

import numpy as np
from nle import nethack

_NOUNS = {
    nethack.AMULET_CLASS: "amulet",
    nethack.GEM_CLASS: "stone",
    nethack.POTION_CLASS: "potion",
    nethack.RING_CLASS: "ring",
    nethack.SPBOOK_CLASS: "spellbook",
    nethack.WAND_CLASS: "wand",
}
_TERRAIN_NAMES = {
    "floor of a room": "",
    "dark part of a room": "",
    "air": "",
    "lit corridor": "corridor",
    "molten lava": "lava",
}
# Terrain that comes in stretches is reported only along the eight rays.
_SOLID = {"wall", "dark area", "iron bars", "tree"}
_STRETCHES = _SOLID | {"corridor", "lava", "water", "ice", "cloud", "poison cloud"}
_BLOCKERS = _SOLID | {"closed door", "raised drawbridge", "boulder"}


def _object_name(index: int) -> str:
    """By its looks, so that the text tells no more than the game does."""
    kind, entry = ord(nethack.objclass(index).oc_class), nethack.objdescr.from_idx(index)
    if kind == nethack.SCROLL_CLASS:
        return "scroll"
    if entry.oc_descr and kind in _NOUNS and "Amulet" not in entry.oc_descr:
        return f"{entry.oc_descr} {_NOUNS[kind]}"
    return entry.oc_descr or entry.oc_name or "object"


def _names() -> list[str]:
    monsters = [nethack.permonst(index).mname for index in range(nethack.NUMMONS)]
    terrain = [nethack.symdef.from_idx(index).explanation for index in range(nethack.MAXPCHARS)]
    terrain[0] = "dark area"  # solid rock, or not yet seen: the map draws them alike
    names = [""] * (nethack.MAX_GLYPH + 1)
    for start, group in {
        nethack.GLYPH_MON_OFF: monsters,
        nethack.GLYPH_PET_OFF: [f"tame {monster}" for monster in monsters],
        nethack.GLYPH_INVIS_OFF: ["unseen monster"],
        nethack.GLYPH_DETECT_OFF: monsters,
        nethack.GLYPH_BODY_OFF: [f"{monster} corpse" for monster in monsters],
        nethack.GLYPH_RIDDEN_OFF: [f"ridden {monster}" for monster in monsters],
        nethack.GLYPH_OBJ_OFF: [_object_name(index) for index in range(nethack.NUM_OBJECTS)],
        nethack.GLYPH_CMAP_OFF: [_TERRAIN_NAMES.get(name, name) for name in terrain],
        nethack.GLYPH_SWALLOW_OFF: [f"engulfing {monster}" for monster in monsters for _ in range(8)],
        nethack.GLYPH_WARNING_OFF: ["unseen monster"] * nethack.WARNCOUNT,
        nethack.GLYPH_STATUE_OFF: [f"{monster} statue" for monster in monsters],
    }.items():
        names[start : start + len(group)] = group
    return names


NAMES = _names()  # empty for what is not worth a word
IS_NOTABLE = np.array([bool(name) and name not in _STRETCHES for name in NAMES])
STRETCHES = frozenset(glyph for glyph, name in enumerate(NAMES) if name in _STRETCHES)
BLOCKERS = frozenset(glyph for glyph, name in enumerate(NAMES) if name in _BLOCKERS)
FOES = frozenset(
    [
        *range(nethack.GLYPH_MON_OFF, nethack.GLYPH_PET_OFF),
        *range(nethack.GLYPH_INVIS_OFF, nethack.GLYPH_BODY_OFF),
        *range(nethack.GLYPH_SWALLOW_OFF, nethack.GLYPH_STATUE_OFF),
    ]
)


def window(grid: np.ndarray, position: tuple[int, int], shape: tuple[int, int], fill: int) -> np.ndarray:
    """A copy of the cells around `position`, with `fill` beyond the map's edge."""
    top, left = position[1] - shape[0] // 2, position[0] - shape[1] // 2
    part = grid[max(top, 0) : top + shape[0], max(left, 0) : left + shape[1]]
    row, column = max(-top, 0), max(-left, 0)
    cells = np.full(shape, fill, grid.dtype)
    cells[row : row + part.shape[0], column : column + part.shape[1]] = part
    return cells
