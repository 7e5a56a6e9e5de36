"""An actor that is shown a lettered menu, and whose reply names its choice. After kolbytn/nethack-llm."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from preflab.actors.basic import draw
from preflab.actors.menus import CHOICE_MARKER, letter, menu_of, read_choice, write_menu
from preflab.actors.prompt_files import Wording
from preflab.errors import check_range
from preflab.lm.backend import said, transcript
from preflab.protocols import Actor, Decision, LanguageModel, Prompt, Turn

Exchange = list[dict[str, str]]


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
        last: dict[int, tuple[Prompt, str]] = {}
        for attempt in range(1 + self.n_retries):
            reminder = f"\n{self.wording.reminder}" if attempt else ""
            prompts = {
                index: self._prompt(turn, questions[index] + reminder)
                for index, turn in enumerate(turns)
                if index not in choices
            }
            replies = self.model.generate(list(prompts.values())) if prompts else []
            for index, reply in zip(prompts, replies, strict=True):
                last[index] = prompts[index], reply.text
                if (choice := read_choice(reply.text, list(menus[index]))) is not None:
                    choices[index] = choice
        decisions = []
        for index, (turn, menu) in enumerate(zip(turns, menus, strict=True)):
            (prompt, text), is_invalid = last[index], index not in choices
            choice = draw(turn.action_weights or [1] * len(menu), turn.rng) if is_invalid else choices[index]
            # History holds what was played, so that a reply in the wrong form sets no example.
            answer = text if self.cot and not is_invalid else _answer(list(menu), choice)
            self._recent[turn.episode].append(said(user=questions[index], assistant=answer))
            action, shown = list(menu.values())[choice], transcript(prompt.messages)
            decisions.append(Decision(action=action, prompt=shown, reply=text, is_invalid=is_invalid))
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
