"""Short GIFs of episodes, alone or side by side."""

import io
from collections.abc import Mapping

import numpy as np
from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFont, ImageSequence

from preflab.data import Episodes
from preflab.envs import replay_frames
from preflab.errors import InputError
from preflab.runs import Run

WIDTH = 240
STEPS_PER_FRAME = 4
MAX_FRAMES = 150
FRAME_MILLISECONDS = 80
LAST_FRAME_MILLISECONDS = 1500
_CAPTION_HEIGHT, _GAP = 24, 4


def clip(episodes: Episodes, index: int = 0) -> bytes:
    """An episode as a GIF. Of all but short ones it shows every fourth step, up to step 600."""
    length = int(episodes.lengths[index])
    every = STEPS_PER_FRAME if length > 40 else 1
    stop = min(length, every * MAX_FRAMES)
    frames = replay_frames(episodes, index, stop % every, stop, width=WIDTH, every=every)
    return _gif([Image.fromarray(frame) for frame in frames])


def show_clip(run: Run, episodes: Episodes, index: int, caption: str) -> None:
    """Put a clip in the report, or else the reason why there is none."""
    try:
        run.show(clip(episodes, index), "clip", caption)
    except InputError as error:
        run.say(f"There is no clip. {error}")


def side_by_side(clips: Mapping[str, bytes]) -> bytes:
    """Named GIFs as one, four to a row and in step. Each rests on its last frame."""
    tiles = {name: _frames(content) for name, content in clips.items()}
    width = max(frames[0].width for frames in tiles.values()) + _GAP
    height = max(frames[0].height for frames in tiles.values()) + _CAPTION_HEIGHT
    corners = [(index % 4 * width, index // 4 * height) for index in range(len(tiles))]
    page = Image.new("RGB", (min(len(tiles), 4) * width - _GAP, corners[-1][1] + height), "white")
    font = ImageFont.truetype(font_manager.findfont("DejaVu Sans"), 14)
    for name, (x, y) in zip(tiles, corners, strict=True):
        ImageDraw.Draw(page).text((x + 2, y + 3), name[:30], fill="black", font=font)
    pages = []
    for index in range(max(map(len, tiles.values()))):
        for frames, (x, y) in zip(tiles.values(), corners, strict=True):
            page.paste(frames[min(index, len(frames) - 1)], (x, y + _CAPTION_HEIGHT))
        pages.append(page.copy())
    return _gif(pages)


def _frames(content: bytes) -> list[Image.Image]:
    frames = []
    for frame in ImageSequence.Iterator(Image.open(io.BytesIO(content))):
        # Pillow stores a run of equal frames as one longer frame.
        n_merged = max(1, round(frame.info.get("duration", 0) / FRAME_MILLISECONDS))
        frames += [frame.convert("RGB")] * n_merged
    return frames[: len(frames) - round(LAST_FRAME_MILLISECONDS / FRAME_MILLISECONDS) + 1] or frames


def _gif(frames: list[Image.Image]) -> bytes:
    # One palette for all frames keeps still parts the same, so that only what moves is stored.
    sample = np.concatenate([np.asarray(frame.convert("RGB")) for frame in frames[:: -(-len(frames) // 8)]])
    palette = Image.fromarray(sample).quantize(64)
    first, *rest = [
        frame.convert("RGB").quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames
    ]
    durations = [FRAME_MILLISECONDS] * len(rest) + [LAST_FRAME_MILLISECONDS]
    buffer = io.BytesIO()
    first.save(buffer, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)
    return buffer.getvalue()
