"""An actor that asks how much the observation raises a model's score for each action.

After kolbytn/nethack-llm. The menu is not shown: each action's label is scored as the reply.
"""

from collections.abc import Sequence
from typing import Literal, get_args

import numpy as np

from preflab.actors.basic import draw
from preflab.actors.menus import menu_of
from preflab.actors.prompt_files import Wording
from preflab.errors import InputError, check_choice, check_range
from preflab.lm.backend import said, transcript
from preflab.protocols import Actor, Decision, LanguageModel, Prompt, Turn

Score = Literal["logit", "log_likelihood"]


class LogitActor(Actor):
    def __init__(self, model: LanguageModel, wording: Wording, score: Score, action_temp: float) -> None:
        check_choice("score", score, get_args(Score))
        check_range(0, action_temp=action_temp)
        self.wording, self.temperature = wording, action_temp
        self._score = model.score if score == "log_likelihood" else getattr(model, "mean_logits", None)
        # Without a full stop, a label that begins another would always be the likelier.
        self._ending = "." if score == "log_likelihood" else ""
        self._baselines: dict[tuple[str | None, ...], np.ndarray] = {}

    def act(self, turns: Sequence[Turn]) -> list[Decision]:
        if self._score is None:
            raise InputError("This model gives no raw logits. Set score to 'log_likelihood'.")
        menus = [menu_of(turn) for turn in turns]
        options = [[label + self._ending for label in menu] for menu in menus]
        keys = [(turn.rules, turn.goal, *menu) for turn, menu in zip(turns, menus, strict=True)]
        if new := {key: index for index, key in enumerate(keys) if key not in self._baselines}:
            blind = [self._prompt(turns[index], "") for index in new.values()]
            self._baselines |= zip(new, self._score(blind, [options[i] for i in new.values()]), strict=True)
        prompts = [self._prompt(turn, turn.text or "") for turn in turns]
        decisions = []
        for index, scores in enumerate(self._score(prompts, options)):
            chances = _chances(np.subtract(scores, self._baselines[keys[index]]), self.temperature)
            decisions.append(
                Decision(
                    action=list(menus[index].values())[draw(chances, turns[index].rng)],
                    prompt=transcript(prompts[index].messages),
                    probabilities=dict(zip(menus[index], chances, strict=True)),
                )
            )
        return decisions

    def _prompt(self, turn: Turn, observation: str) -> Prompt:
        lines = [f"Task: {turn.goal or self.wording.goal}", *observation.splitlines(), self.wording.cue]
        return Prompt(messages=said(system=turn.rules or self.wording.rules, user=" ".join(lines)))


def _chances(scores: np.ndarray, temperature: float) -> np.ndarray:
    """A softmax. At temperature 0, the best actions share alike."""
    weights = np.exp((scores - scores.max()) / temperature) if temperature else scores == scores.max()
    return weights / weights.sum()
