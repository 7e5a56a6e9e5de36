"""Everything that a dataset holds about a stretch of an episode, for the viewer and its still picture."""

import json
from dataclasses import dataclass, field
from numbers import Integral

from preflab.data import Episode, Episodes
from preflab.errors import InputError
from preflab.widgets import infos
from preflab.widgets.media import Clip, Stretch, add_frames, add_texts
from preflab.widgets.traces import describe


@dataclass
class Step:
    """An observation, and what was done about it. The one after the last action has only its text."""

    text: str
    action: str = ""
    reward: str = ""
    prompt: str = ""
    reasoning: str = ""
    reply: str = ""
    invalid: bool = False
    probabilities: list[tuple[str, float]] = field(default_factory=list)  # the likeliest first
    remark: str = ""


def read_steps(episodes: Episodes, index: int, start: int, end: int) -> tuple[list[Step], Clip]:
    """Observations [start, end), and a clip with their frames or the reason why there are none."""
    episode = episodes[index]
    clip, stretches = Clip(n_moments=end - start), [Stretch(index, start, min(end, len(episode)), end)]
    add_texts(clip, episodes, stretches)
    try:
        add_frames(clip, episodes, stretches)
    except InputError as reason:
        clip.remark = f"No screen is shown: {reason}"
    steps = range(start, end)
    texts = clip.texts or ["" if clip.frames else describe(episode.observations, step) for step in steps]
    return [_step(episode, step, text) for step, text in zip(steps, texts, strict=True)], clip


def check_index(name: str, value: object, count: int) -> None:
    if not isinstance(value, Integral) or not 0 <= int(value) < count:
        raise InputError(f"{name} must be a whole number from 0 to {count - 1:,}, not {value!r}.")


def _step(episode: Episode, at: int, text: str) -> Step:
    if at == len(episode):
        return Step(text)
    invalid = infos.per_step(episode, "invalid")
    step = Step(
        text,
        action=infos.action_at(episode, at),
        reward="" if episode.rewards is None else f"{round(episode.rewards[at], 9):z.4g}",
        prompt=infos.text_at(episode, "prompts", at),
        reasoning=infos.text_at(episode, "reasoning", at),
        reply=infos.text_at(episode, "replies", at),
        invalid=len(invalid) > 0 and bool(invalid[at]),
    )
    try:
        step.probabilities = _probabilities(infos.text_at(episode, "probabilities", at))
    except (ValueError, TypeError, AttributeError):
        step.remark = "This step's probabilities are not a JSON object of numbers from 0 to 1."
    return step


def _probabilities(text: str) -> list[tuple[str, float]]:
    pairs = [(label, float(value)) for label, value in json.loads(text or "{}").items()]
    if not all(0 <= value <= 1 for _, value in pairs):
        raise ValueError(text)
    return sorted(pairs, key=lambda pair: -pair[1])
