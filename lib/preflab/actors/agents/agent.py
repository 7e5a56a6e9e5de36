"""One actor for all eight agents: a style of reply, a kind of memory, and a level of knowledge."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial

from gymnasium import spaces

from preflab.actors.agents.agent_prompts import AgentWording, Style
from preflab.actors.agents.call_chains import Routine, complete, side_by_side
from preflab.actors.agents.choices import Choices
from preflab.actors.agents.memory import Experience, Learner, Memory
from preflab.actors.basic import RandomActor
from preflab.actors.few_shot_examples import example_episodes
from preflab.actors.holding import FinalAnswer, Undecided, is_held, settle
from preflab.actors.menus import takes_any_text
from preflab.data import EnvRecipe
from preflab.envs.games.built_in import game_name
from preflab.envs.games.text_game import OF_STEPS, TextStep, find_summarizer
from preflab.errors import InputError, check_range, warn
from preflab.files import StrPath, one_or_many
from preflab.lm.backend import Messages, said, transcript
from preflab.protocols import Actor, Decision, LanguageModel, Prompt, Turn

REPAIR_TOKENS = 24


@dataclass
class Agent(Actor):
    model: LanguageModel
    wording: AgentWording
    style: Style
    learner: Learner
    level: int
    examples: Mapping[str, Sequence[Sequence[TextStep]]]  # levels 2 and 4: episodes, by task
    history: int
    max_new_tokens: int
    n_retries: int
    holds: bool = False
    # By episode number, which the trials of one series share.
    _memories: dict[int, Memory] = field(default_factory=dict)
    _steps: dict[int, list[TextStep]] = field(default_factory=dict)
    _asked: dict[int, tuple[str, Choices]] = field(default_factory=dict)  # the last turn's state and choices

    def start(self, turn: Turn) -> None:
        self._steps[turn.episode] = []
        if turn.trial == 0 or turn.episode not in self._memories:
            shown = self.examples[turn.task] if self.level in (2, 4) else ()
            self._memories[turn.episode] = Memory([Experience(steps, "ending_unknown") for steps in shown])

    def end(self, turn: Turn, terminated: bool) -> None:
        self._note_outcome(turn)
        steps, memory = self._steps.pop(turn.episode), self._memories.pop(turn.episode)
        if self.level == 3 and turn.trial + 1 < turn.n_trials:
            memory.unread.append(Experience(steps, "ended" if terminated else "timed_out", turn.text or ""))
            self._memories[turn.episode] = memory

    def act(self, turns: Sequence[Turn]) -> list[Decision]:
        return settle(self.model, complete(side_by_side([self._decide(turn) for turn in turns]), self.model))

    def _note_outcome(self, turn: Turn) -> None:
        if turn.step:
            state, choices = self._asked.pop(turn.episode)
            action, reward = choices.name(turn.last_action), turn.last_reward or 0.0
            step = TextStep(state=state, action=action, reward=reward, attempt=turn.last_attempt or "")
            self._steps[turn.episode].append(step)

    def _decide(self, turn: Turn) -> Routine[Decision | Undecided]:
        choices, memory, say = Choices(turn), self._memories[turn.episode], self.wording.say
        game = say("game", rules=turn.rules or say("no_rules"), goal=turn.goal or say("no_goal"))
        self._note_outcome(turn)
        if turn.step == 0:
            yield from self.learner.prepare(memory, game, turn.n_trials - turn.trial)
        chat = self._chat(turn, game, choices, memory)
        self._asked[turn.episode] = turn.text or "", choices
        options = choices.options() if self.holds else []
        must_write = not options or self.style.reasons or getattr(self.model, "thinks", False)
        prompts = [self._prompt(chat, turn) for _ in range(self.style.n_samples)]
        replies = (yield prompts) if must_write or isinstance(turn.action_space, spaces.Box) else []
        endings = ["\n".join(x.text.strip().splitlines()[-self.style.n_lines_read :]) for x in replies]
        read = [choices.read(ending) for ending in endings]
        votes = Counter(filter(None, read))
        probabilities = {choices.name(choices.action(c)): n / votes.total() for c, n in votes.items()}

        repair, request = chat, say("repair", action_help=choices.help, kind=choices.kind)
        for attempt in range(0 if votes or options else self.n_retries):
            repair = repair + said(assistant=replies[-1 if attempt else 0].text, user=request)
            (reply,) = yield [replace(self._prompt(repair, turn), max_new_tokens=REPAIR_TOKENS)]
            replies, read = [*replies, reply], [*read, choices.read(reply.text)]
            if read[-1]:
                votes[read[-1]] = 1
                break

        decision = Decision(
            action=None,
            prompt=transcript(chat),
            reply="\n---\n".join(reply.text for reply in replies),
            reasoning="\n---\n".join(reply.reasoning for reply in replies if reply.reasoning),
            probabilities=probabilities if self.style.n_samples > 1 else None,
        )
        for winner, _ in votes.most_common(1):
            answer = said(assistant=replies[read.index(winner)].text)
            return replace(decision, action=choices.action(winner), messages=chat + answer)
        if options:
            return Undecided(
                decision=decision,
                chat=chat,
                options=options,
                attempt=replies[0] if replies else None,
                request=request,
                temperature=self.style.temperature,
                rng=turn.rng,
            )
        assert turn.action_space is not None
        return replace(decision, action=RandomActor(turn.action_space).sample(turn), is_invalid=True)

    def _chat(self, turn: Turn, game: str, choices: Choices, memory: Memory) -> list[dict[str, str]]:
        """Examples, notes and recent steps are exchanges, so that a long prompt loses them in that order."""
        say, style = self.wording.say, self.style
        chat = said(system=say("system", game=game, instruction=style.instruction, kind=choices.kind))
        if self.level == 5:
            for example in self.wording.examples_of(game_name(turn.task)):
                question = say("question", state=example.state, outlook="", action_help=choices.help)
                chat += said(user=question, assistant=style.word(example))
        elif style.reasons and not takes_any_text(turn):  # they answer with numbers
            for other in self.wording.format_examples:
                question = say("other_game", **other.model_dump(include={"goal", "state", "action_help"}))
                chat += said(user=question, assistant=style.word(other))
        recent = self._steps[turn.episode][-self.history :] if self.history else []
        for briefing in (
            self.learner.recall(memory),
            recent and say("recent", steps=self.learner.summarize(recent)),
        ):
            if briefing:
                chat += said(user=briefing, assistant=say("noted"))
        outlook = say("outlook", steps=turn.outlook) + "\n" if turn.outlook else ""
        return chat + said(user=say("question", state=turn.text, outlook=outlook, action_help=choices.help))

    def _prompt(self, chat: Messages, turn: Turn) -> Prompt:
        seed = int(turn.rng.integers(2**31))
        return Prompt(
            messages=chat, max_new_tokens=self.max_new_tokens, temperature=self.style.temperature, seed=seed
        )


def language_agents(
    open_model: Callable[[], LanguageModel],
    envs: Sequence[EnvRecipe],
    *,
    level: int = 1,
    few_shot: StrPath | Sequence[StrPath] | None = None,
    realign: bool = False,
    history: int | None = None,
    n_memories: int = 5,
    curr_summarizer: str = "full",
    action_temp: float | None = None,
    prompt_budget: int = 5000,
    max_new_tokens: int = 200,
    n_retries: int = 2,
    final_answer: FinalAnswer = "auto",
    prompts: StrPath | None = None,
    seed: int = 0,
) -> dict[str, Callable[[], Actor]]:
    """For `make_mixture`'s `named`, to play `envs`. Level 3 learns over the trials of `roll_out_each`."""
    history = 10 if history is None else history
    check_range(1, 5, level=level)
    check_range(0, history=history, n_retries=n_retries, action_temp=action_temp)
    check_range(1, n_memories=n_memories, prompt_budget=prompt_budget, max_new_tokens=max_new_tokens)
    sources = one_or_many(few_shot or [])
    if sources and level not in (2, 4):
        raise InputError(f"few_shot is for levels 2 and 4, and level is {level}.")
    if realign and not (sources and level == 2):
        raise InputError("realign is for the original's level 2 files. Give them as few_shot, with level 2.")
    summarize = find_summarizer("curr_summarizer", curr_summarizer, OF_STEPS)
    wording = AgentWording.read(prompts)

    @cache
    def make(name: str) -> Actor:
        style = wording.agents[name]
        if action_temp is not None:
            style = style.model_copy(update={"temperature": action_temp})
        examples = {}
        for env in envs:
            if level in (2, 4):
                examples[env.name] = example_episodes(env, level, sources, realign=realign, seed=seed)
            elif level == 5:
                wording.examples_of(game_name(env.name))  # so that a lack shows before the model loads
                if env.kwargs and not prompts:
                    warn(f"The examples of level 5 are of the plain {env.name}, without your env_kwargs.")
        learner = Learner(wording, style.memory, summarize, n_memories, prompt_budget, max_new_tokens)
        options = wording, style, learner, level, examples, history, max_new_tokens, n_retries
        return Agent(model := open_model(), *options, is_held(final_answer, model))

    return {name: partial(make, name) for name in wording.agents}
