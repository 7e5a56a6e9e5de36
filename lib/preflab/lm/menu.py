"""Scoring options with what a server gives: the likeliest first tokens, or only a reply."""

import math
import re
import string
from collections.abc import Sequence

import numpy as np

from preflab.errors import InputError
from preflab.lm.backend import Messages, said

LETTERS = string.ascii_uppercase + string.ascii_lowercase
NOT_CHOSEN = -20.0  # the score of the options that a parsed reply passes over


class Menu:
    """Options under labels of one character: the options themselves if all are so short, or else letters."""

    def __init__(self, options: Sequence[str]) -> None:
        self._options = [option.strip() for option in options]
        distinct = list(dict.fromkeys(self._options))
        self.is_lettered = any(len(option) > 1 for option in distinct)
        if self.is_lettered and len(distinct) > len(LETTERS):
            raise InputError(
                f"A server can score at most {len(LETTERS)} options, not {len(distinct)}. Use a local model."
            )
        self._labels = dict(zip(distinct, LETTERS if self.is_lettered else distinct, strict=False))

    def put(self, messages: Messages) -> Messages:
        """The chat, ending with a request for one label."""
        if self.is_lettered:
            lines = "\n".join(f"{label}. {option}" for option, label in self._labels.items())
            request = f"Choose your reply from this menu.\n{lines}\nWrite only its letter."
        else:
            request = f"Write only one of these: {' '.join(self._labels)}"
        *earlier, last = messages
        if last["role"] != "user":
            return [*messages, *said(user=request)]
        return [*earlier, *said(user=f"{last['content']}\n\n{request}")]

    def score_tokens(self, top: Sequence[tuple[str, float]]) -> list[float] | None:
        """From the likeliest first tokens and their log-probabilities. None where no label is among them."""
        found = [
            [value for token, value in top if token.strip() == self._labels[option]]
            for option in self._options
        ]
        if not any(found):
            return None
        # All that is known of an unlisted label is that it is less likely than the last listed token.
        floor = min(value for _, value in top) - math.log(2)
        if len(top) == 1:  # the others share what it leaves
            rest = -math.expm1(min(top[0][1], 0)) / max(len(self._labels) - 1, 1)
            floor = min(floor, math.log(max(rest, math.exp(NOT_CHOSEN))))
        return [float(np.logaddexp.reduce(values)) if values else floor for values in found]

    def is_led_by_label(self, top: Sequence[tuple[str, float]]) -> bool:
        return max(top, key=lambda pair: pair[1])[0].strip() in self._labels.values()

    def score_reply(self, reply: str) -> list[float] | None:
        """From a reply that is an option, or that opens with a label. None for any other."""
        labels = "|".join(map(re.escape, self._labels.values()))
        # A label must end its line or meet punctuation, since "A" and "I" also open sentences.
        pattern = rf"\W*?(?i:(?:the )?(?:answer|option)(?: is)?\W+?)?({labels})(?= *$|[^\w\s](?!\w))"
        match = re.match(pattern, reply, re.MULTILINE)
        chosen = self._labels.get(reply.strip()) or (match and match[1])
        if not chosen:
            return None
        return [0.0 if self._labels[option] == chosen else NOT_CHOSEN for option in self._options]

    def equal_scores(self) -> list[float]:
        return [-math.log(len(self._labels))] * len(self._options)
