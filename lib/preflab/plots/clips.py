"""Short GIFs of episodes, alone or side by side."""

import io
from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFont, ImageSequence

from preflab.data import Episodes
from preflab.envs import replay_frames
from preflab.errors import InputError
from preflab.runs import Run
from preflab.runs.markup import format_cell

WIDTH = 240
STEPS_PER_FRAME = 4
MAX_FRAMES = 150
FRAME_MILLISECONDS = 80
LAST_FRAME_MILLISECONDS = 1500
TRANSCRIPT_ROWS = 16
_CAPTION_HEIGHT, _GAP = 56, 4


def clip(episodes: Episodes, index: int = 0) -> bytes:
    """An episode as a GIF. Of all but short ones it shows every fourth step, up to step 600.

    The GIF's comment says what it shows, so that captions are read from the clip itself.
    """
    length = int(episodes.lengths[index])
    every = STEPS_PER_FRAME if length > 40 else 1
    stop = min(length, every * MAX_FRAMES)
    frames = replay_frames(episodes, index, stop % every, stop, width=WIDTH, every=every)
    steps = f"Cut at step {stop:,} of {length:,}" if stop < length else f"Whole, to step {length:,}"
    facts = f"{_describe(episodes, index)}\n{steps}" + f", at {every}x" * (every > 1)
    return _gif([Image.fromarray(frame) for frame in frames], facts)


def show_clip(run: Run, episodes: Episodes, index: int, caption: str) -> None:
    """Put a clip in the report, or else a transcript. The episode's number and return follow `caption`."""
    try:
        gif = clip(episodes, index)
    except InputError as error:
        run.say(f"There is no clip, so here is a transcript. {error}")
        table, ending = _transcript(episodes, index)
        run.show(table, "transcript", f"{caption} {_describe(episodes, index)}. {ending}")
    else:
        run.show(gif, "clip", f"{caption} {'. '.join(_facts(gif))}.")


def side_by_side(clips: Mapping[str, bytes]) -> bytes:
    """Named GIFs as one, four to a row, under their names and comments. Each rests on its last frame."""
    tiles = [_frames(content) for content in clips.values()]
    width = max(WIDTH, *(frames[0].width for frames in tiles)) + _GAP
    height = max(frames[0].height for frames in tiles) + _CAPTION_HEIGHT
    corners = [(index % 4 * width, index // 4 * height) for index in range(len(tiles))]
    page = Image.new("RGB", (min(len(tiles), 4) * width - _GAP, corners[-1][1] + height), "white")
    for (name, content), (x, y) in zip(clips.items(), corners, strict=True):
        for text, top, size in zip([name, *_facts(content)], (3, 22, 38), (14, 12, 12), strict=False):
            _write(page, text, (x + 2, y + top), size, width - 2 * _GAP)
    pages = []
    for index in range(max(map(len, tiles))):
        for frames, (x, y) in zip(tiles, corners, strict=True):
            page.paste(frames[min(index, len(frames) - 1)], (x, y + _CAPTION_HEIGHT))
        pages.append(page.copy())
    return _gif(pages, "\n".join(". ".join([name, *_facts(content)]) for name, content in clips.items()))


def _describe(episodes: Episodes, index: int) -> str:
    rewards = episodes[index].rewards
    return f"Episode {index:,}" + ("" if rewards is None else f", return {format_cell(rewards.sum())}")


def _facts(gif: bytes) -> list[str]:
    return Image.open(io.BytesIO(gif)).info.get("comment", b"").decode(errors="replace").splitlines()


def _transcript(episodes: Episodes, index: int) -> tuple[pd.DataFrame, str]:
    """The first and the last steps, and a sentence on how it ended."""
    from preflab.widgets import infos, traces  # the widgets import this package

    episode, half = episodes[index], TRANSCRIPT_ROWS // 2
    last = len(episode)
    steps = [step for step in range(last + 1) if step < half or step > last - half]
    rows = []
    for step in steps:
        seen = traces.describe(episode.observations, step) if episode.texts is None else episode.texts[step]
        reward = None if step == last or episode.rewards is None else episode.rewards[step]
        rows.append((step, seen, infos.action_at(episode, step) if step < last else "", reward))
    gap = f" Steps {half} to {last - half:,} are left out." * (len(steps) <= last)
    table = pd.DataFrame(rows, columns=["step", "observation", "action", "reward"])
    return table, f"Outcome: {infos.outcome(episode, episodes.env)}.{gap}"


def _write(page: Image.Image, text: str, corner: tuple[int, int], size: int, width: int) -> None:
    """A long text loses its middle, since names often differ only at the end."""
    font = ImageFont.truetype(font_manager.findfont("DejaVu Sans"), size)
    shown, half = text, len(text) // 2
    while font.getlength(shown) > width:
        half -= 1
        shown = f"{text[:half]}…{text[-half:]}"
    ImageDraw.Draw(page).text(corner, shown, fill="black", font=font)


def _frames(content: bytes) -> list[Image.Image]:
    frames = []
    for frame in ImageSequence.Iterator(Image.open(io.BytesIO(content))):
        # Pillow stores a run of equal frames as one longer frame.
        n_merged = max(1, round(frame.info.get("duration", 0) / FRAME_MILLISECONDS))
        frames += [frame.convert("RGB")] * n_merged
    return frames[: len(frames) - round(LAST_FRAME_MILLISECONDS / FRAME_MILLISECONDS) + 1] or frames


def _gif(frames: list[Image.Image], comment: str) -> bytes:
    # One palette for all frames keeps still parts the same, so that only what moves is stored.
    sample = np.concatenate([np.asarray(frame.convert("RGB")) for frame in frames[:: -(-len(frames) // 8)]])
    palette = Image.fromarray(sample).quantize(64)
    first, *rest = [
        frame.convert("RGB").quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames
    ]
    durations = [FRAME_MILLISECONDS] * len(rest) + [LAST_FRAME_MILLISECONDS]
    buffer = io.BytesIO()
    first.save(buffer, "GIF", save_all=True, append_images=rest, duration=durations, loop=0, comment=comment)
    return buffer.getvalue()
