"""The two actors of kolbytn/nethack-llm, which choose from a menu of admissible actions.

`logit` scores each action's label as the model's reply, less its score without the observation.
`chat` is shown a lettered menu, and its reply names its choice.
"""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Literal, get_args

import numpy as np

from preflab.actors.agents.call_chains import Routine, complete, side_by_side
from preflab.actors.basic import RandomActor, draw
from preflab.actors.holding import FinalAnswer, Option, Undecided, is_held, settle, softmax
from preflab.actors.menus import (
    CHOICE_MARKER,
    letter,
    menu_of,
    read_choice,
    read_command,
    takes_any_text,
    write_menu,
)
from preflab.actors.prompt_files import Wording
from preflab.errors import InputError, check_choice, check_range
from preflab.files import StrPath
from preflab.lm.backend import said, transcript
from preflab.protocols import Actor, Completion, Decision, LanguageModel, Prompt, Turn

Score = Literal["logit", "log_likelihood", "probability"]
Exchange = list[dict[str, str]]


class LogitActor(Actor):
    def __init__(self, model: LanguageModel, wording: Wording, score: Score, action_temp: float) -> None:
        check_choice("score", score, get_args(Score))
        check_range(0, action_temp=action_temp)
        self.wording, self.temperature = wording, action_temp
        self._score = getattr(model, "mean_logits", None) if score == "logit" else model.score
        self._has_baseline = score != "probability"
        # Without a full stop, a label that begins another would always be the likelier.
        self._ending = "" if score == "logit" else "."
        self._baselines: dict[tuple[str | None, ...], np.ndarray] = {}

    def act(self, turns: Sequence[Turn]) -> list[Decision]:
        if self._score is None:
            raise InputError("This model gives no raw logits. Set score to 'log_likelihood'.")
        menus = [menu_of(turn) for turn in turns]
        options = [[label + self._ending for label in menu] for menu in menus]
        keys = [(turn.rules, turn.goal, *menu) for turn, menu in zip(turns, menus, strict=True)]
        new = {key: index for index, key in enumerate(keys) if key not in self._baselines}
        if new and self._has_baseline:
            blind = [self._prompt(turns[index], "") for index in new.values()]
            self._baselines |= zip(new, self._score(blind, [options[i] for i in new.values()]), strict=True)
        prompts = [self._prompt(turn, turn.text or "") for turn in turns]
        decisions = []
        for index, scores in enumerate(self._score(prompts, options)):
            turn, menu = turns[index], menus[index]
            chances = softmax(np.subtract(scores, self._baselines.get(keys[index], 0)), self.temperature)
            label = list(menu)[draw(chances, turn.rng)]
            decisions.append(
                Decision(
                    action=menu[label],
                    prompt=transcript(prompts[index].messages),
                    probabilities=dict(zip(menu, chances, strict=True)),
                    messages=logit_chat(self.wording, turn.rules, turn.goal, turn.text or "", label),
                )
            )
        return decisions

    def _prompt(self, turn: Turn, observation: str) -> Prompt:
        return Prompt(messages=logit_chat(self.wording, turn.rules, turn.goal, observation, "")[:-1])


def logit_chat(wording: Wording, rules: str | None, goal: str | None, text: str, label: str) -> Exchange:
    """The `logit` actor's prompt, and the answer that stands for an action."""
    lines = [f"Task: {goal or wording.goal}", *text.splitlines(), wording.cue]
    return said(system=rules or wording.rules, user=" ".join(lines), assistant=f"{label}.")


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
    holds: bool = False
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
        decisions = complete(side_by_side([self._decide(turn) for turn in turns]), self.model)
        settled = settle(self.model, decisions)
        for turn, decision in zip(turns, settled, strict=True):
            # History holds what was played, so that a reply in the wrong form sets no example.
            answer = decision.messages[-1]["content"] if decision.messages else _played(turn, decision.action)
            self._recent[turn.episode].append(said(user=self._question(turn), assistant=answer))
        return settled

    def _decide(self, turn: Turn) -> Routine[Decision | Undecided]:
        is_free = takes_any_text(turn)
        menu, holds = {} if is_free else menu_of(turn), self.holds and not is_free
        prompt = first = self._prompt(turn, self._question(turn))
        reminder = self.wording.command_reminder if is_free else self.wording.reminder
        n_attempts = int(self.cot or getattr(self.model, "thinks", False)) if holds else 1 + self.n_retries
        decision, reply = Decision(action=None, prompt=transcript(first.messages)), None
        for attempt in range(n_attempts):
            if attempt:
                prompt = self._prompt(turn, f"{self._question(turn)}\n{reminder}")
            (reply,) = yield [prompt]
            decision = Decision(
                action=_read(reply, turn, menu),
                prompt=transcript(prompt.messages),
                reply=reply.text,
                reasoning=reply.reasoning,
            )
            if decision.action is not None:
                answer = reply.text if self.cot else _played(turn, decision.action)
                return replace(decision, messages=[*first.messages, *said(assistant=answer)])
        if holds:
            options = [
                Option(label, action, f"{CHOICE_MARKER} {letter(place)}", _answer(list(menu), place))
                for place, (label, action) in enumerate(menu.items())
            ]
            asked = {"attempt": reply, "request": reminder, "temperature": self.action_temp, "rng": turn.rng}
            return Undecided(decision=decision, chat=first.messages, options=options, **asked)  # type: ignore[arg-type]
        if is_free:
            stand_in = RandomActor(turn.action_space).sample(turn)  # type: ignore[arg-type]
        else:
            stand_in = list(menu.values())[draw(turn.action_weights or [1] * len(menu), turn.rng)]
        return replace(decision, action=stand_in, is_invalid=True)

    def _question(self, turn: Turn) -> str:
        goal, text = turn.goal or self.wording.goal, turn.text or ""
        if takes_any_text(turn):
            return f"Task: {goal}\n{text}\n{turn.action_help or ''}".strip()
        return _question(goal, text, list(menu_of(turn)))

    def _prompt(self, turn: Turn, question: str) -> Prompt:
        wording, is_free = self.wording, takes_any_text(turn)
        forms = (wording.command, wording.reasoned_command) if is_free else (wording.direct, wording.reasoned)
        messages = said(system=forms[self.cot])
        for example in wording.examples[: 0 if is_free else self.fewshot]:  # they choose from menus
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


def _played(turn: Turn, action: Any) -> str:
    if takes_any_text(turn):
        return f"{CHOICE_MARKER} {action}"
    menu = menu_of(turn)
    return _answer(list(menu), list(menu.values()).index(action))


def _read(reply: Completion, turn: Turn, menu: dict[str, Any]) -> Any:
    if not menu:
        return read_command(reply.text, turn.action_space, reply.is_cut_off)
    choice = read_choice(reply.text, list(menu), reply.is_cut_off)
    return None if choice is None else list(menu.values())[choice]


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
    final_answer: FinalAnswer = "auto",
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
        options = wording, fewshot, cot, history or 0, temperature, max_new_tokens, n_retries
        return ChatActor(model := open_model(), *options, is_held(final_answer, model))

    return {"logit": logit, "chat": chat}
