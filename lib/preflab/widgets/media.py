"""Deciding how each item of a query is shown, and making that. It holds nothing that tells who acted."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces
from PIL import Image

from preflab.data import Dialogue, Episode, Episodes, Query, load_episodes
from preflab.data.labels.locator import Locator
from preflab.envs import NotRenderable, replay_frames
from preflab.errors import InputError, counted
from preflab.feedback.annotation.posted import posted_episodes
from preflab.files import StrPath
from preflab.widgets import infos
from preflab.widgets.traces import traces
from preflab.widgets.video import Video

MAX_STEPS = 1000
MAX_FRAME_SIZE = (640, 480)
# Small frames are enlarged in the page, where JPEG's blur would show.
LOSSLESS_WIDTH = 200
FRAMES_AT_ONCE = 256  # bounds the memory that a long clip takes before it is compressed
STEPS_PER_SECOND = 30.0
TEXT_STEPS_PER_SECOND = 1.0
TURNS_PER_SECOND = 2.0


@dataclass
class Clip:
    """A segment of L steps has L + 1 moments. Each list is empty, or has an entry for every moment."""

    n_moments: int
    steps_per_second: float = STEPS_PER_SECOND
    frames: list[bytes] = field(default_factory=list)  # image files
    texts: list[str] = field(default_factory=list)
    actions: list[str] = field(default_factory=list)  # beside the texts; none follows the last moment
    traces: dict[str, np.ndarray] = field(default_factory=dict)
    remark: str = ""
    goal: str = ""
    # With hindsight: `start` is the segment's last moment, and `isLast` says that the episode's end is shown.
    sequel: dict[str, int | bool] | None = None

    def frame_layout(self) -> dict[str, Any]:
        """What a page needs to cut apart and place the frames, which it is sent end to end."""
        size = Image.open(io.BytesIO(self.frames[0])).size if self.frames else None
        return {"frameBytes": [len(frame) for frame in self.frames], "size": size}


@dataclass(frozen=True)
class Stretch:
    """Steps [start, stop) of one episode, and observations [start, end)."""

    episode: int
    start: int
    stop: int
    end: int


class Media:
    """`posts` is a folder of labels whose queries come with their episodes."""

    def __init__(self, dataset: Episodes | StrPath | None, posts: Path | None = None) -> None:
        self._posts = posts
        self._locator = None if dataset is None else Locator(load_episodes(dataset, lazy=True))

    def items(self, query: Query, hindsight: int = 0) -> list[Clip | Dialogue]:
        """Segments go on for up to `hindsight` more steps. Raises InputError if the query cannot be shown."""
        dialogues: list[Clip | Dialogue] = [item for item in query.items if isinstance(item, Dialogue)]
        if len(dialogues) == len(query.items):
            return dialogues
        locator = self._locator
        if locator is None and self._posts:
            locator = Locator(posted_episodes(self._posts, query))
        if locator is None:
            raise InputError("It is about steps of a dataset, and no dataset was given.")
        parts = zip(locator.rows(query), locator.following(query, hindsight), strict=True)
        return [_clip(locator, rows, following if hindsight else None) for rows, following in parts]

    def blind(self, message: str, query: Query) -> str:
        """A message without the names and numbers by which an annotator could know an item."""
        if self._locator:
            name = re.escape(self._locator.episodes.name)
            message = re.sub(rf"(?<!\S){name}(?![\w/])", "the dataset", message)
        message = message.replace(f"query {query.id}", "this query")
        message = re.sub(r"\bepisode \d+(,\d{3})*", "the episode", message, flags=re.IGNORECASE)
        return message[:1].upper() + message[1:]


def _clip(locator: Locator, rows: np.ndarray, following: np.ndarray | None) -> Clip:
    if len(rows) > MAX_STEPS:
        raise InputError(f"It has {len(rows):,} steps, and a clip may have {MAX_STEPS:,}.")
    episodes = locator.episodes
    stretches = _stretches(locator, rows if following is None else np.concatenate([rows, following]))
    episode, last = episodes[stretches[0].episode], stretches[-1]
    clip = Clip(n_moments=sum(stretch.end - stretch.start for stretch in stretches), goal=infos.goal(episode))
    if following is not None:
        is_last = bool(last.stop == episodes.lengths[last.episode])
        clip.sequel = {"start": clip.n_moments - 1 - len(following), "isLast": is_last}
    remarks = ["This clip runs on into the next episode."] if len(stretches) > 1 else []
    add_texts(clip, episodes, stretches)
    try:
        add_frames(clip, episodes, stretches)
    except NotRenderable as reason:
        if not clip.texts:
            remarks.append(f"Traces are shown: {reason}")
            if n_hidden := _add_traces(clip, episodes, stretches):
                remarks.append(f"{counted(n_hidden, 'more trace is', 'more traces are')} not drawn.")
    clip.remark = " ".join(remarks)
    clip.steps_per_second = pace(clip, episode)
    return clip


def _stretches(locator: Locator, rows: np.ndarray) -> list[Stretch]:
    """An imported segment may cross from one episode into the next."""
    last = locator.episode_of(rows[-1])
    return [
        Stretch(index, steps[0], steps[-1] + 1, steps[-1] + 1 + int(index == last))
        for index, steps in locator.by_episode(rows)
    ]


def pace(clip: Clip, episode: Episode) -> float:
    """Steps a second. Where there are words to read, they set it."""
    if clip.texts and not clip.frames:
        return TEXT_STEPS_PER_SECOND
    is_in_turns = len(infos.per_step(episode, "action_labels")) > 0 and episode.video is None
    is_motion = isinstance(episode.observations, np.ndarray) and episode.observations.dtype.kind == "f"
    return TURNS_PER_SECOND if is_in_turns and not is_motion else clip.steps_per_second


def add_frames(clip: Clip, episodes: Episodes, stretches: list[Stretch]) -> None:
    clip.frames = [_compress(frame) for stretch in stretches for frame in _frames(clip, episodes, stretch)]


def _frames(clip: Clip, episodes: Episodes, stretch: Stretch) -> Iterator[np.ndarray]:
    episode = episodes[stretch.episode]
    if episode.video is not None:
        video = Video(episode.video, len(episode))
        clip.steps_per_second = video.steps_per_second
        yield from video.frames(stretch.start, stretch.end - 1)
        return
    try:
        for start in range(stretch.start, stretch.end, FRAMES_AT_ONCE):
            last = min(start + FRAMES_AT_ONCE, stretch.end) - 1
            yield from replay_frames(episodes, stretch.episode, start, last, width=MAX_FRAME_SIZE[0])
    except NotRenderable:
        if not _is_image(episodes.observation_space):
            raise
        yield from episode.observations[stretch.start : stretch.end]


def _is_image(space: spaces.Space) -> bool:
    shape = space.shape or ()
    return space.dtype == np.uint8 and len(shape) >= 2 and shape[2:] in ((), (3,))


def _compress(frame: np.ndarray) -> bytes:
    image, file = Image.fromarray(frame), io.BytesIO()
    image.thumbnail(MAX_FRAME_SIZE)
    if image.width <= LOSSLESS_WIDTH:
        image.save(file, "PNG", compress_level=1)
    else:
        image.save(file, "JPEG", quality=85)
    return file.getvalue()


def add_texts(clip: Clip, episodes: Episodes, stretches: list[Stretch]) -> None:
    is_text = isinstance(episodes.observation_space, spaces.Text)
    if not is_text and any(episodes[stretch.episode].texts is None for stretch in stretches):
        return
    for stretch in stretches:
        episode = episodes[stretch.episode]
        texts = episode.observations if episode.texts is None else episode.texts
        clip.texts += map(str, texts[stretch.start : stretch.end])
        clip.actions += [infos.action_at(episode, step) for step in range(stretch.start, stretch.stop)]


def _add_traces(clip: Clip, episodes: Episodes, stretches: list[Stretch]) -> int:
    """Returns how many were left out."""
    parts = []
    for stretch in stretches:
        episode = episodes[stretch.episode]
        observations, more_observations = traces(episode.observations, "obs", stretch.start, stretch.end)
        actions, more_actions = traces(episode.actions, "action", stretch.start, stretch.stop)
        parts.append(observations | actions)
    clip.traces = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return more_observations + more_actions
