"""Records, file formats and their readers."""

from preflab.data.episodes.episode import EnvRecipe, Episode, Episodes
from preflab.data.episodes.episode_store import load_episodes, save_episodes
from preflab.data.labels.label import Box, Dialogue, Label, Labels, Message, Query, Segment
from preflab.data.labels.label_export import export_labels
from preflab.data.labels.label_readers import load_labels
from preflab.data.labels.label_store import LabelReader, LabelWriter, save_labels
from preflab.data.labels.locator import Locator
from preflab.data.text.chats import Chats, are_dialogues
from preflab.data.text.demo_replies import demo_reply_labels
from preflab.data.text.few_shot import load_few_shot

__all__ = [
    "Box",
    "Chats",
    "Dialogue",
    "EnvRecipe",
    "Episode",
    "Episodes",
    "Label",
    "LabelReader",
    "LabelWriter",
    "Labels",
    "Locator",
    "Message",
    "Query",
    "Segment",
    "are_dialogues",
    "demo_reply_labels",
    "export_labels",
    "load_episodes",
    "load_few_shot",
    "load_labels",
    "save_episodes",
    "save_labels",
]
