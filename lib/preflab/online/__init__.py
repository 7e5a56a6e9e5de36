"""The live loop: play, ask, refit the reward, relabel, and learn on."""

from preflab.online.live_loop import LiveLoop
from preflab.online.online_config import OnlineConfig
from preflab.online.word_loop import WordLoop, needs_words

__all__ = ["LiveLoop", "OnlineConfig", "WordLoop", "needs_words"]
