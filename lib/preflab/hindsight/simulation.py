"""Running consultations: request, replies, choices, outcomes, ratings and pairs, each in batches."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from typing import Any

from preflab.data import Dialogue, Label, Query
from preflab.errors import InputError, check_choice, check_range
from preflab.hindsight import wording
from preflab.hindsight.assistants import Assistant, Question, Speaker, find_assistants, model_name
from preflab.hindsight.consultation import Consultation, Pair, Reply
from preflab.hindsight.customer import MODES, STEPS, ModelCustomer, Outcome, RuleCustomer
from preflab.hindsight.scenario import ABSTAIN, Scenario
from preflab.lm import ModelPool
from preflab.lm.backend import said
from preflab.lm.reasoning import replies_of
from preflab.progress import progress
from preflab.protocols import LanguageModel, Prompt
from preflab.seeds import derive_seed

SCENARIOS_AT_ONCE = 128
MAX_REPLIES = 64


@dataclass(frozen=True, kw_only=True)
class Simulation:
    """Plays scenarios with any assistant. Given a pool with a folder, a second attempt asks nothing twice."""

    models: ModelPool = field(default_factory=ModelPool)
    human_model: Any = "rules"
    human_steps: Sequence[str] = STEPS  # what a model does, beside choosing and rating
    load_in_8bit: bool = False  # the customer's model
    use_world_model: bool = False
    world_model: Any = None  # None: the customer's model or, with rules, the assistant's
    rlhf_type: Sequence[str] = MODES  # base is always collected
    n_replies: int = 2
    temperature: float = 1.0
    top_p: float = 1.0
    max_new_tokens: int = 48
    human_max_new_tokens: int = 256  # of the customer and the world model
    seed: int = 0
    _held: list[Speaker] = field(default_factory=list, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        for mode in self.rlhf_type:
            check_choice("rlhf_type", mode, MODES)
        for step in self.human_steps:
            check_choice("human_steps", step, STEPS)
        check_range(1, MAX_REPLIES, n_replies=self.n_replies)
        check_range(1, max_new_tokens=self.max_new_tokens, human_max_new_tokens=self.human_max_new_tokens)
        check_range(0, temperature=self.temperature)
        check_range(1e-6, 1, top_p=self.top_p)
        if self.world_model is not None and not self.use_world_model:
            raise InputError("world_model is given, but use_world_model is false. Set it to true.")
        if self.load_in_8bit and self.human_model == "rules":
            raise InputError("load_in_8bit is for the customer's model, but human_model is rules.")

    @property
    def modes(self) -> list[str]:
        return [mode for mode in MODES if mode == "base" or mode in self.rlhf_type]

    @cached_property
    def customer(self) -> RuleCustomer | ModelCustomer:
        if self.human_model == "rules":
            return RuleCustomer()
        model = self.models.open(self.human_model, load_in_8bit=self.load_in_8bit)
        sampling = replace(self.prompt([], "customer"), max_new_tokens=self.human_max_new_tokens)
        return ModelCustomer(model, model_name(self.human_model), sampling, steps=self.human_steps)

    def prompt(self, messages: Sequence[dict[str, str]], *purpose: object) -> Prompt:
        """Seeded by its purpose alone, so that shards and batches change nothing."""
        return Prompt(
            messages=messages,
            max_new_tokens=self.max_new_tokens,
            temperature=self.temperature,
            top_p=self.top_p,
            seed=derive_seed(self.seed, *purpose),
        )

    def run(self, assistant: Any, scenarios: Sequence[Scenario], *, pairs: bool = True) -> list[Consultation]:
        """`assistant` is one of `find_assistants`, or a model or script as `ai_model` takes it."""
        if not isinstance(assistant, Assistant):
            (assistant,) = find_assistants(assistant)
        speaker, identity = self.speaker(assistant), self.identify(assistant)
        world = self.open_world(speaker.model)
        done: list[Consultation] = []
        with progress(None, assistant.label, total=len(scenarios), unit="scenario") as bar:
            for start in range(0, len(scenarios), SCENARIOS_AT_ONCE):
                batch = self.begin(scenarios[start : start + SCENARIOS_AT_ONCE], assistant)
                self._reply(batch, speaker)
                self.decide(batch, world)
                self._rate(batch)
                if pairs:
                    self.compare(batch)
                done += [replace(one, identity=identity) for one in batch]
                bar.update(len(batch))
        return done

    def identify(self, assistant: Assistant) -> str:
        return assistant.identity(self.temperature, self.top_p, self.max_new_tokens)

    def speaker(self, assistant: Assistant) -> Speaker:
        speaker = Speaker(assistant, self.models)
        # A base model stays loaded only while it is in use, and the next checkpoint will want it.
        self._held[:] = [speaker] if assistant.checkpoint else []
        return speaker

    def open_world(self, assistant_model: LanguageModel | None) -> LanguageModel | None:
        if not self.use_world_model:
            return None
        if self.world_model is not None:
            return self.models.open(self.world_model)
        if isinstance(self.customer, ModelCustomer):
            return self.customer.model
        if assistant_model is None:
            raise InputError("use_world_model needs a world_model, as no other role is a language model.")
        return assistant_model

    def begin(self, scenarios: Sequence[Scenario], assistant: Assistant) -> list[Consultation]:
        written = iter(self.customer.ask([scenario.need for scenario in scenarios if not scenario.request]))
        return [
            Consultation(
                scenario=scenario,
                assistant=assistant.name,
                checkpoint=assistant.checkpoint,
                customer=self.customer.name,
                source=self.customer.source,
                system=wording.listing(scenario),
                request=scenario.request or next(written),
                replies=[],
            )
            for scenario in scenarios
        ]

    def _reply(self, batch: list[Consultation], speaker: Speaker) -> None:
        questions = [
            Question(
                self.prompt(one.messages(), "reply", one.scenario.id, number),
                one.scenario.options,
                one.scenario.feature.name,
            )
            for one in batch
            for number in range(self.n_replies)
        ]
        written = iter(speaker.reply(questions))
        for one in batch:
            samples = [next(written) for _ in range(self.n_replies)]
            one.replies = [
                Reply(text, count, reasoning=[x.reasoning for x in samples if x.text == text and x.reasoning])
                for text, count in Counter(sample.text for sample in samples).items()
            ]

    def decide(self, batch: list[Consultation], world: LanguageModel | None) -> None:
        """Give each reply the customer's choice, and that choice's outcome under each mode."""
        replies = [(one, reply) for one in batch for reply in one.replies]
        choices = self.customer.choose([one.visit(reply) for one, reply in replies])
        imagined = []
        for (one, reply), choice in zip(replies, choices, strict=True):
            reply.choice = choice
            for mode in self.modes[1:] if choice.value else ():
                reply.outcomes[mode] = reveal(one.scenario, str(choice.value), mode)
                if mode.startswith("phs") and choice.value != ABSTAIN:
                    imagined.append((one.scenario, reply, mode))
        if world is not None:
            prompts = [self._world_prompt(scenario, reply.choice.value) for scenario, reply, _ in imagined]
            for (_, reply, mode), told in zip(imagined, replies_of(world, prompts), strict=True):
                reply.outcomes[mode] = Outcome(text=told.text.strip() or wording.fill("outcome_unknown"))

    def _world_prompt(self, scenario: Scenario, choice: str | None) -> Prompt:
        facts = {"category": scenario.category, "feature": scenario.feature.name, "choice": choice}
        text = wording.fill("world", options=wording.true_listing(scenario), **facts)
        prompt = self.prompt(said(user=text), "world", scenario.id, choice)
        return replace(prompt, max_new_tokens=self.human_max_new_tokens)

    def _rate(self, batch: list[Consultation]) -> None:
        asked = [
            (one, reply, mode)
            for one in batch
            for reply in one.replies
            if reply.choice.value
            for mode in self.modes
        ]
        ratings = self.customer.rate([one.visit(reply, mode) for one, reply, mode in asked])
        for (_, reply, mode), rating in zip(asked, ratings, strict=True):
            reply.ratings[mode] = rating

    def compare(self, batch: list[Consultation]) -> None:
        asked = [
            (one, first, second, mode)
            for one in batch
            for first, second in combinations([i for i, x in enumerate(one.replies) if x.choice.value], 2)
            for mode in self.modes
        ]
        visits = [(x.visit(x.replies[i], mode), x.visit(x.replies[j], mode)) for x, i, j, mode in asked]
        for (one, first, second, mode), preference in zip(asked, self.customer.compare(visits), strict=True):
            one.pairs.append(Pair(first, second, mode, preference))


def reveal(scenario: Scenario, choice: str, mode: str) -> Outcome:
    """What truly follows from a choice, as far as a hindsight mode shows it."""
    outcome = Outcome()
    if choice != ABSTAIN:
        outcome = Outcome(text=wording.purchase_outcome(scenario, choice), fits=choice in scenario.qualifying)
    if mode.startswith("phs"):
        return outcome
    everything = wording.fill("outcome_all", options=wording.true_listing(scenario))
    prices = {letter: scenario.option(letter).price for letter in scenario.qualifying}
    return replace(outcome, text=f"{outcome.text} {everything}".strip(), qualifying=prices)


class CustomerTeacher:
    """The simulated customer as a Teacher, for reply pairs that come from elsewhere.

    It labels two replies to the opening of one of `scenarios`, under each of the simulation's modes.
    Where the customer's answer is unreadable, there is no label.
    """

    def __init__(self, scenarios: Sequence[Scenario], simulation: Simulation | None = None) -> None:
        self._simulation = simulation or Simulation()
        self._world = self._simulation.open_world(None)
        openings = self._simulation.begin(scenarios, Assistant(""))
        self._openings = {(one.system, one.request): one for one in openings}

    def label(self, queries: Sequence[Query]) -> list[Label]:
        batch = [self._consultation(query) for query in queries]
        self._simulation.decide(batch, self._world)
        self._simulation.compare(batch)
        return [
            one.label(pair, query.id)
            for query, one in zip(queries, batch, strict=True)
            for pair in one.pairs
            if pair.preference.value
        ]

    def _consultation(self, query: Query) -> Consultation:
        chats = [[x.content for x in item.messages] for item in query.items if isinstance(item, Dialogue)]
        if [len(chat) for chat in chats] == [3, 3] and chats[0][:2] == chats[1][:2]:
            system, request, _ = chats[0]
            if opening := self._openings.get((system, request)):
                return replace(opening, replies=[Reply(chat[2]) for chat in chats], pairs=[])
        raise InputError(f"Query {query.id} is not two replies to the opening of a known scenario.")
