"""A network file system at its worst, as one process sees it, over a local folder."""

import errno
import fcntl
import os
import random
import stat
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

LISTING_SECONDS = 0.05  # how long a folder's listing is reused
PIECE_BYTES = 64
PAUSE_SECONDS = 0.001


@contextmanager
def mounted(folder, seed):
    """Appends are a seek and then a write, which may be short. The size grows first; the data comes later,
    even after fsync, in pieces and in any order. Listings are stale, locks fail, folders cannot be synced.

    On leaving, all that was written has arrived.
    """
    rng, listings = random.Random(seed), {}
    write, fsync, iterdir, glob = os.write, os.fsync, Path.iterdir, Path.glob

    def deliver(descriptor, pieces):
        for place, piece in pieces:
            time.sleep(PAUSE_SECONDS)
            os.pwrite(descriptor, piece, place)
        os.close(descriptor)

    def late_write(descriptor, content):
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            return write(descriptor, content)
        fcntl.fcntl(descriptor, fcntl.F_SETFL, fcntl.fcntl(descriptor, fcntl.F_GETFL) & ~os.O_APPEND)
        content, end = bytes(content[: rng.randint(1, 4 * len(content))]), status.st_size
        time.sleep(PAUSE_SECONDS)  # in which another process may find the same end
        os.pwrite(descriptor, b"\0", end + len(content) - 1)
        pieces = [(end + at, content[at : at + PIECE_BYTES]) for at in range(0, len(content), PIECE_BYTES)]
        rng.shuffle(pieces)
        network.submit(deliver, os.dup(descriptor), pieces)
        return len(content)

    def sync_files_only(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(errno.EINVAL, "Invalid argument")
        fsync(descriptor)

    def stale(list_now):
        def listing(path, *pattern):
            key = path, pattern
            if key not in listings or time.monotonic() > listings[key][0] or not path.is_relative_to(folder):
                listings[key] = time.monotonic() + LISTING_SECONDS, list(list_now(path, *pattern))
            return iter(listings[key][1])

        return listing

    no_locks = mock.Mock(side_effect=OSError(errno.ENOLCK, "No locks available"))
    with (
        ThreadPoolExecutor(2) as network,
        mock.patch.multiple(os, write=late_write, fsync=sync_files_only),
        mock.patch.multiple(fcntl, flock=no_locks, lockf=no_locks),
        mock.patch.multiple(Path, iterdir=stale(iterdir), glob=stale(glob)),
    ):
        yield
