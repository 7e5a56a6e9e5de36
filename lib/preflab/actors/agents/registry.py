"""The agents by name, made only if they play."""

from collections.abc import Callable, Sequence
from functools import cache, partial

from preflab.actors.agents.agent import Agent
from preflab.actors.agents.agent_prompts import AgentWording
from preflab.actors.agents.memory import Learner
from preflab.actors.few_shot_examples import example_episodes
from preflab.data import EnvRecipe
from preflab.envs.games.built_in import game_name
from preflab.envs.games.summarizers import OF_STEPS, find_summarizer
from preflab.errors import InputError, check_range, warn
from preflab.files import StrPath, one_or_many
from preflab.protocols import Actor, LanguageModel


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
        return Agent(
            open_model(), wording, style, learner, level, examples, history, max_new_tokens, n_retries
        )

    return {name: partial(make, name) for name in wording.agents}
