"""What the learned rewards for replies have in common."""

from collections.abc import Sequence

import numpy as np

from preflab.data import Episode, Message
from preflab.data.episodes.episode import observations_in_words
from preflab.data.text.chats import Chat
from preflab.errors import InputError
from preflab.lm.backend import Messages, said


class ReplyReward:
    def score_replies(self, chats: Sequence[Chat]) -> np.ndarray:
        """Of shape (replies, members), with the chats' replies end to end."""
        raise NotImplementedError

    def score(self, chats: Sequence[Messages]) -> np.ndarray:
        """A reward for the last message of each chat of `{role, content}` messages."""
        return self.score_members(chats).mean(axis=1)

    def score_members(self, chats: Sequence[Messages]) -> np.ndarray:
        """The same of shape (chats, members). Their spread is the reward's uncertainty."""
        if any(len(chat) < 2 or chat[-1]["role"] != "assistant" for chat in chats):
            raise InputError("A chat to score must be a prompt and then an assistant's reply.")
        prompts = (tuple(Message(x["role"], x["content"]) for x in chat[:-1]) for chat in chats)
        return self.score_replies([Chat(x, (y[-1]["content"],)) for x, y in zip(prompts, chats, strict=True)])

    def predict(self, episodes: Sequence[Episode]) -> np.ndarray:
        """Rewards of shape (steps, members). The user says each observation, and each action is a reply."""
        chats = []
        for episode in episodes:
            texts = observations_in_words(episode)
            if texts is None or not all(isinstance(action, str) for action in episode.actions):
                raise InputError(
                    "A text reward model needs episodes whose observations and actions are text."
                )
            history: list[dict[str, str]] = []
            for text, action in zip(texts, episode.actions, strict=False):
                history = history + said(user=text, assistant=action)
                chats.append(history)
        return self.score_members(chats)
