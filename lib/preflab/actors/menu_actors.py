"""The two actors of kolbytn/nethack-llm, which choose from a menu of admissible actions.

`logit` scores each action's label as the model's reply, less its score without the observation.
`chat` is shown a lettered menu, and its reply names its choice.
"""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Literal, get_args

import numpy as np

from preflab.actors.basic import draw
from preflab.actors.menus import CHOICE_MARKER, letter, menu_of, read_choice, write_menu
from preflab.actors.prompt_files import Wording
from preflab.errors import InputError, check_choice, check_range
from preflab.files import StrPath
from preflab.lm.backend import said, transcript
from preflab.lm.reasoning import replies_of
from preflab.protocols import Actor, Completion, Decision, LanguageModel, Prompt, Turn

Score = Literal["logit", "log_likelihood"]
Exchange = list[dict[str, str]]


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


@dataclass
class ChatActor(Actor):
    model: LanguageModel
    wording: Wording
    fewshot: int
    cot: bool
    history: int
    action_temp: float
    max_new_tokens: int
    n_retries: int
    _recent: dict[int, deque[Exchange]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_range(0, len(self.wording.examples), fewshot=self.fewshot)
        check_range(0, history=self.history, action_temp=self.action_temp, n_retries=self.n_retries)
        check_range(1, max_new_tokens=self.max_new_tokens)

    def start(self, turn: Turn) -> None:
        self._recent[turn.episode] = deque(maxlen=self.history)

    def end(self, turn: Turn, terminated: bool) -> None:
        del self._recent[turn.episode]

    def act(self, turns: Sequence[Turn]) -> list[Decision]:
        menus = [menu_of(turn) for turn in turns]
        questions = [
            _question(turn.goal or self.wording.goal, turn.text or "", list(menu))
            for turn, menu in zip(turns, menus, strict=True)
        ]
        choices: dict[int, int] = {}
        last: dict[int, tuple[Prompt, Completion]] = {}
        for attempt in range(1 + self.n_retries):
            reminder = f"\n{self.wording.reminder}" if attempt else ""
            prompts = {
                index: self._prompt(turn, questions[index] + reminder)
                for index, turn in enumerate(turns)
                if index not in choices
            }
            replies = replies_of(self.model, list(prompts.values())) if prompts else []
            for index, reply in zip(prompts, replies, strict=True):
                last[index] = prompts[index], reply
                if (choice := read_choice(reply.text, list(menus[index]), reply.is_cut_off)) is not None:
                    choices[index] = choice
        decisions = []
        for index, (turn, menu) in enumerate(zip(turns, menus, strict=True)):
            (prompt, reply), is_invalid = last[index], index not in choices
            choice = draw(turn.action_weights or [1] * len(menu), turn.rng) if is_invalid else choices[index]
            # History holds what was played, so that a reply in the wrong form sets no example.
            answer = reply.text if self.cot and not is_invalid else _answer(list(menu), choice)
            self._recent[turn.episode].append(said(user=questions[index], assistant=answer))
            action, shown = list(menu.values())[choice], transcript(prompt.messages)
            decisions.append(
                Decision(
                    action=action,
                    prompt=shown,
                    reply=reply.text,
                    is_invalid=is_invalid,
                    reasoning=reply.reasoning,
                )
            )
        return decisions

    def _prompt(self, turn: Turn, question: str) -> Prompt:
        form = self.wording.reasoned if self.cot else self.wording.direct
        messages = said(system=form)
        for example in self.wording.examples[: self.fewshot]:
            answer = _answer(example.actions, example.actions.index(example.choice))
            answer = f"{example.reason}\n{answer}" if self.cot else answer
            messages += said(user=_question(example.goal, example.text, example.actions), assistant=answer)
        for exchange in self._recent[turn.episode]:
            messages += exchange
        # The rules differ between episodes, so they follow the examples, which a model then reads only once.
        question = f"{turn.rules or self.wording.rules}\n{question}"
        return Prompt(
            messages=messages + said(user=question),
            max_new_tokens=self.max_new_tokens,
            temperature=self.action_temp,
            seed=int(turn.rng.integers(2**31)),
        )


def _question(goal: str, text: str, labels: Sequence[str]) -> str:
    return f"Task: {goal}\n{text}\nActions:\n{write_menu(labels)}"


def _answer(labels: Sequence[str], choice: int) -> str:
    return f"{CHOICE_MARKER} {letter(choice)}) {labels[choice]}"


def language_actors(
    open_model: Callable[[], LanguageModel],
    *,
    action_temp: float | None = None,
    score: Score = "logit",
    fewshot: int = 4,
    cot: bool = False,
    history: int | None = None,
    max_new_tokens: int = 200,
    n_retries: int = 2,
    prompts: StrPath | None = None,
) -> dict[str, Callable[[], Actor]]:
    """For `make_mixture`'s `named`. Each actor is made once, so that all tasks share its batches."""

    @cache
    def logit() -> Actor:
        wording = Wording.read(prompts)
        return LogitActor(open_model(), wording, score, 1.0 if action_temp is None else action_temp)

    @cache
    def chat() -> Actor:
        wording, temperature = Wording.read(prompts), 0.7 if action_temp is None else action_temp
        recent = history or 0
        return ChatActor(open_model(), wording, fewshot, cot, recent, temperature, max_new_tokens, n_retries)

    return {"logit": logit, "chat": chat}
