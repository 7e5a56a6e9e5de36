"""The episode viewer: it sends the page a few steps at a time, as the page asks for them."""

from collections.abc import Mapping
from dataclasses import asdict

import traitlets

from preflab.data import Episodes, load_episodes
from preflab.errors import InputError
from preflab.files import StrPath
from preflab.widgets import infos
from preflab.widgets.base import Json, PageWidget, bundle, explain
from preflab.widgets.media import pace
from preflab.widgets.steps import check_index, read_steps

CHUNK_STEPS = 32


class EpisodeViewer(PageWidget):
    """Steps through episodes: screen, text, action, reward, and a model's prompt, reply and probabilities.

    `dataset` may map names to datasets, one for each task. `episode` is the first to show, of the first.

    The outcome is "won" or "lost" by the infos `success` and `death`, or in Gymnasium's games by the last
    reward. Otherwise it is "out of time" after a truncation, "ended", or "cut off" with neither end flag.
    """

    _esm = bundle("dom.js", "keys.js", "kernel.js", "player.js", "reels.js", "viewer/*.js")
    _css = bundle("*.css", "viewer/*.css")
    _contents = traitlets.Dict().tag(sync=True)

    def __init__(
        self, dataset: Episodes | StrPath | Mapping[str, Episodes | StrPath], episode: int = 0
    ) -> None:
        sources = dataset.values() if isinstance(dataset, Mapping) else [dataset]
        self._datasets = datasets = [load_episodes(source, lazy=True) for source in sources]
        if not datasets or not all(datasets):
            raise InputError("dataset must have at least one task, and each task at least one episode.")
        check_index("episode", episode, len(datasets[0]))
        names = list(dataset) if isinstance(dataset, Mapping) else [datasets[0].task]
        tasks = [{"name": str(name), "episodes": len(d)} for name, d in zip(names, datasets, strict=True)]
        super().__init__(_contents={"tasks": tasks, "episode": int(episode), "chunkSteps": CHUNK_STEPS})

    def __repr__(self) -> str:
        n_episodes = sum(map(len, self._datasets))
        return f"Run this notebook in JupyterLab to step through the episodes ({n_episodes:,} in all)."

    def _receive(self, message: Json) -> None:
        reply: Json = {}
        buffers: list[bytes] = []
        if message["type"] == "chunk":
            try:
                reply, buffers = _chunk(self._datasets[message["task"]], message["episode"], message["chunk"])
            except Exception as error:  # a user's environment may raise anything, and the page is waiting
                reply = {"problem": explain(error)}
        self.send(message | reply, buffers)


def _chunk(episodes: Episodes, index: int, number: int) -> tuple[Json, list[bytes]]:
    """Some steps with the facts of their episode, and their frames end to end."""
    episode, start = episodes[index], number * CHUNK_STEPS
    steps, clip = read_steps(episodes, index, start, min(start + CHUNK_STEPS, len(episode) + 1))
    summary = {
        "length": len(episode),
        "rate": pace(clip, episode),
        "goal": infos.goal(episode),
        "actor": episode.actor,
        "return": "" if episode.rewards is None else f"{round(sum(episode.rewards), 9):z.4g}",
        "outcome": infos.outcome(episode, episodes.env),
        "invalid": [step for step, is_invalid in enumerate(infos.per_step(episode, "invalid")) if is_invalid],
    }
    reply = {"summary": summary, "steps": [asdict(step) for step in steps], "remark": clip.remark}
    return reply | clip.frame_layout(), [b"".join(clip.frames)]
