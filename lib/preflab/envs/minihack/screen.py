"""A scene as a picture: the tiles around the player, above the latest message."""

import textwrap
from functools import cache

import numpy as np
from minihack.tiles import GlyphMapper, glyph2tile
from nle import nethack
from PIL import Image, ImageDraw, ImageFont

from preflab.envs.minihack.glyphs import window
from preflab.envs.minihack.nethack import Scene

ROWS, COLUMNS, TILE_SIZE = 15, 21, 24
CAPTION_HEIGHT = 40
FONT = ImageFont.load_default(14)


def draw(scene: Scene, ending: str) -> np.ndarray:
    glyphs = window(scene.glyphs, scene.position, (ROWS, COLUMNS), nethack.GLYPH_CMAP_OFF)
    tiles = np.array([[_tile(glyph) for glyph in row] for row in glyphs.tolist()])
    picture = tiles.swapaxes(1, 2).reshape(ROWS * TILE_SIZE, COLUMNS * TILE_SIZE, 3)
    hp, max_hp = scene.stats[nethack.NLE_BL_HP], scene.stats[nethack.NLE_BL_HPMAX]
    status = f"HP {hp}/{max_hp}   Time {scene.stats[nethack.NLE_BL_TIME]}   {ending}"
    caption = Image.new("RGB", (picture.shape[1], CAPTION_HEIGHT), (40, 40, 40))
    message = textwrap.shorten(scene.message, 72, placeholder=" ...")
    ImageDraw.Draw(caption).text((6, 2), f"{status}\n{message}", fill="white", font=FONT)
    return np.vstack([picture, np.asarray(caption)])


@cache
def _tile(glyph: int) -> np.ndarray:
    if glyph == nethack.GLYPH_CMAP_OFF:  # unexplored
        return np.zeros((TILE_SIZE, TILE_SIZE, 3), np.uint8)
    tile = Image.fromarray(_tileset()[glyph2tile[glyph]])
    return np.asarray(tile.resize((TILE_SIZE, TILE_SIZE), Image.Resampling.HAMMING))


@cache
def _tileset() -> dict[int, np.ndarray]:
    return GlyphMapper().tiles
