"""Episodes in words as chats to fine-tune on: each step is a prompt and the answer that was played."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from preflab.actors.menu_actors import logit_chat
from preflab.actors.prompt_files import Wording
from preflab.data import Episode, Episodes, Labels, Locator, Message, load_episodes
from preflab.data.episodes.episode import action_in_words, observations_in_words
from preflab.data.labels.comparisons import knowing
from preflab.data.text.chats import Chat, Chats, paired_turns
from preflab.errors import InputError
from preflab.files import StrPath, find_artifact, one_or_many
from preflab.paths import locate

NO_ANSWER = "steps whose action the model did not choose"


def dataset_folders(sources: StrPath | Sequence[StrPath]) -> list[Path]:
    """The datasets of episodes among runs and folders. A run that played several tasks has one for each."""
    found = []
    for folder in map(locate, one_or_many(sources)):
        if (folder / "datasets").is_dir() and (folder / "run.json").is_file():
            found += sorted(find_artifact(folder, "datasets").iterdir())
        elif any((folder / own / "data" / "metadata.json").is_file() for own in ("dataset", "")):
            found.append(folder)
    return found


def load_play(sources: StrPath | Sequence[StrPath]) -> Episodes:
    """All their episodes. Only the words are read, so their spaces need not agree."""
    if others := [source for source in one_or_many(sources) if not dataset_folders(source)]:
        raise InputError(f"dataset {others[0]} is no run or folder with episodes. Give episodes or chats.")
    first, *rest = map(load_episodes, dataset_folders(sources))
    episodes = [episode for dataset in (first, *rest) for episode in dataset]
    return Episodes(episodes, first.observation_space, first.action_space, name=first.name)


def chats_of_play(episodes: Episodes, only_successful: bool = False) -> Chats:
    """Each step as a prompt and its answer, to imitate. Steps with a random stand-in action are left out."""
    if only_successful and not all("success" in episode.infos for episode in episodes):
        raise InputError(
            f"only_successful needs an environment that reports is_success, unlike that of {episodes.name}. "
            "To learn from the preferred episodes, give labels."
        )
    left_out, items = Counter[str](), []
    for episode in episodes:
        if only_successful and not episode.infos["success"]:
            left_out["steps of failed episodes"] += len(episode)
        else:
            items += (own := [turn for turn in _turns(episode) if turn])
            left_out[NO_ANSWER] += len(episode) - len(own)
    return Chats(items, episodes.name, +left_out)


def chats_of_comparisons(episodes: Episodes, labels: Labels, revealed: str | None, in_pairs: bool) -> Chats:
    """Steps of the winner `in_pairs` with steps of the loser, or else every step that won, once."""
    locator, turns = Locator(episodes, labels.name), [x for episode in episodes for x in _turns(episode)]
    left_out, pairs, won = Counter[str](), [], set[int]()
    for label in knowing(labels, revealed):
        if label.feedback_type != "comparative" or label.value not in ("left", "right"):
            left_out["labels that prefer no side"] += 1
            continue
        winner, loser = locator.rows(labels.queries[label.query_id])[:: 1 if label.value == "left" else -1]
        won.update(winner.tolist())
        pairs += paired_turns(*([x for row in rows if (x := turns[row])] for rows in (winner, loser)))
    winners = [turn for row in sorted(won) if (turn := turns[row])]
    left_out[NO_ANSWER] += len(won) - len(winners)
    return Chats(pairs if in_pairs else winners, labels.name, +left_out)


def _turns(episode: Episode) -> list[Chat | None]:
    """An actor that was given no prompts is taken to have been asked as `logit` is."""
    if "messages" in episode.infos:
        chats = [json.loads(text) if text else None for text in episode.infos["messages"]]
    elif (texts := observations_in_words(episode)) is None:
        raise InputError("A language model is tuned on a game in words, and these episodes have no text.")
    else:
        told = Wording.read(), episode.infos.get("rules"), episode.infos.get("goal")
        was_invalid = episode.infos.get("invalid", [False] * len(episode))
        chats = [
            None if was_invalid[step] else logit_chat(*told, texts[step], action_in_words(episode, step))
            for step in range(len(episode))
        ]
    return [
        chat
        and Chat(tuple(Message(**x) for x in chat[:-1]), (chat[-1]["content"],), group=episode.fingerprint)
        for chat in chats
    ]
