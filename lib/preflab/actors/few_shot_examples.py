"""Few-shot examples: writing them from episodes, and finding those that a language agent learns from."""

from collections.abc import Sequence
from pathlib import Path

from gymnasium import spaces

from preflab.actors.recorder import all_actions
from preflab.actors.rollout import roll_out
from preflab.data import EnvRecipe, Episodes
from preflab.data.text import few_shot
from preflab.data.text.few_shot import Step
from preflab.envs import make_env
from preflab.envs.games.built_in import GAMES, game_name
from preflab.envs.games.text_game import TextStep, name_action
from preflab.errors import InputError, warn
from preflab.files import StrPath

N_EXAMPLES = 5
EXAMPLE_STEP_LIMIT = 200


def game_words(env: EnvRecipe) -> dict:
    """The first `info` of a game in words."""
    with make_env(env) as example:
        info = example.reset(seed=0)[1]
        if "action_help" not in info:
            raise InputError(
                f"env {env.name!r} with env_kwargs {env.kwargs} is no game in words. Choose from "
                f"{', '.join(GAMES)}, or give module:name of your own TextGame."
            )
        return info | {"action_space": example.action_space}


def example_name(env: EnvRecipe, level: int) -> str:
    """The file name by which an agent finds a game's examples, such as `taxi_l4.json`."""
    return few_shot.file_name(game_name(env.name), level)


def save_few_shot(path: StrPath, episodes: Episodes, env: EnvRecipe, level: int) -> None:
    """Write JSON in the layout of Text-Gym-Agents, with the game's rules and actions in words."""
    few_shot.write_few_shot(Path(path).expanduser(), _in_layout(episodes, env), level)


def _in_layout(episodes: Episodes, env: EnvRecipe) -> list[list[Step]]:
    words = game_words(env)
    return few_shot.as_few_shot(episodes, words["rules"], words["action_help"])


def example_episodes(
    env: EnvRecipe, level: int, sources: Sequence[StrPath], *, realign: bool = False, seed: int = 0
) -> list[list[TextStep]]:
    """The game's file of that level among `sources`. Without sources, new random or expert episodes.

    Folders are searched for its `example_name`. A single file may have any name.
    """
    words, name = game_words(env), example_name(env, level)
    if not sources:
        limit = env.max_episode_steps or EXAMPLE_STEP_LIMIT
        recipe, actor = EnvRecipe(env.name, env.kwargs, limit), "random" if level == 2 else "expert"
        made = _in_layout(roll_out(recipe, actor, N_EXAMPLES, seed=seed, purpose="examples"), env)
        return [[_as_text(step, words, name) for step in steps] for steps in made]
    files = [file for source in sources for file in few_shot.example_files(source)]
    has_own_name = len(files) == 1 and not files[0].match(few_shot.PATTERN)
    path = files[0] if has_own_name else _find(name, files)
    episodes = few_shot.load_few_shot(path, realign=realign)
    if level == 2 and not realign and episodes[0][0]["answer"].startswith("The final answer"):
        warn(f"{path} is worded like the original's, whose level 2 files may need realign=true.")
    return [[_as_text(step, words, path) for step in steps] for steps in episodes]


def _find(name: str, files: Sequence[Path]) -> Path:
    found = list(dict.fromkeys(file for file in files if file.name.lower() == name.lower()))
    if len(found) != 1:
        among = ", ".join([str(file) for file in found] or [file.name for file in files[:18]]) or "none"
        raise InputError(f"few_shot must hold one file named {name}, and holds {len(found)}. Found: {among}.")
    return found[0]


def _as_text(step: Step, words: dict, where: object) -> TextStep:
    action, space, label = step["action"], words["action_space"], None
    if isinstance(space, spaces.Discrete):
        is_valid = isinstance(action, int) and action <= len(all_actions(space))
        label = words["action_labels"][action - 1] if is_valid else None
    else:
        action = action if isinstance(action, list) else [action]
        is_valid = (len(action),) == space.shape and all((space.low <= action) & (action <= space.high))
    if not is_valid:
        raise InputError(f"{where} has the action {action}, which is out of range. {words['action_help']}")
    header, _, rest = step["observation"].partition("\n")
    state = rest if rest and header.strip().endswith(":") else step["observation"]
    return TextStep(state=state.strip(), action=name_action(action, label), reward=step["reward"])
