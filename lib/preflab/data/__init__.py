"""Records, file formats and their readers."""

from preflab import compat
from preflab.data.episodes.episode import EnvRecipe, Episode, Episodes
from preflab.data.episodes.episode_store import load_episodes, save_episodes
from preflab.data.labels.label import Box, Dialogue, Label, Labels, Message, Query, Segment
from preflab.data.labels.label_export import export_labels
from preflab.data.labels.label_readers import load_labels
from preflab.data.labels.label_store import LabelReader, LabelWriter, save_labels
from preflab.data.labels.locator import Locator
from preflab.data.text.chats import Chats, are_dialogues, are_segments
from preflab.data.text.demo_replies import demo_reply_labels
from preflab.data.text.few_shot import load_few_shot
from preflab.data.text.prompts import choose_prompts, read_prompts
from preflab.data.text.thumbs import rated_chats

__all__ = compat.exports(globals())
