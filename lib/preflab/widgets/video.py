"""Cutting a segment out of a video file without reading the rest."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import imageio_ffmpeg
import numpy as np

from preflab.errors import InputError

# A file's stated length is that of its longest stream, and sound often runs a little past the picture.
SLACK_SECONDS = 0.25
UNREADABLE = (OSError, RuntimeError, IndexError)


class Video:
    """A file that shows an episode. Messages leave out its name, which may tell who acted."""

    def __init__(self, path: Path, n_steps: int) -> None:
        # Absolute, so that ffmpeg takes no name for an option or an address.
        self._path = path.absolute()
        if not self._path.is_file():
            raise InputError("Its video file is missing.")
        try:
            with closing(imageio_ffmpeg.read_frames(self._path)) as reader:
                header = next(reader)
        except UNREADABLE as error:
            raise InputError("Its video file cannot be decoded.") from error
        self._fps = header["fps"]
        n_frames = round(header["duration"] * self._fps)
        if n_frames < 2:
            raise InputError("Its video file states no length or frame rate. Convert it to MP4.")
        self._frames_per_step = (n_frames - 1) / n_steps
        self.steps_per_second = self._fps / self._frames_per_step

    def frames(self, start: int, stop: int) -> Iterator[np.ndarray]:
        """A frame for each of observations start..stop inclusive."""
        wanted = [round(step * self._frames_per_step) for step in range(start, stop + 1)]
        # Just before the frame, since seeking drops whatever lies before the time asked.
        seek = ["-ss", f"{max(wanted[0] - 0.25, 0) / self._fps:.6f}"]
        try:
            with closing(imageio_ffmpeg.read_frames(self._path, input_params=seek)) as reader:
                width, height = next(reader)["size"]
                at, pixels = wanted[0] - 1, None
                for number in wanted:
                    while at < number and (following := next(reader, None)):
                        at, pixels = at + 1, following
                    if pixels is None or number - at > SLACK_SECONDS * self._fps:
                        raise InputError("Its video file ends before the length that it states.")
                    yield np.frombuffer(pixels, np.uint8).reshape(height, width, 3)
        except UNREADABLE as error:
            raise InputError("Its video file cannot be decoded.") from error
