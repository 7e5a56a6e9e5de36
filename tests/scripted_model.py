"""A language model for tests of the actors."""

import numpy as np

from preflab.protocols import Completion


class Script:
    """A model whose replies and scores are functions of the last message."""

    def __init__(self, reply=None, value=None):
        self.reply, self.value, self.batches = reply, value, []

    def generate(self, prompts):
        self.batches.append(prompts)
        return [Completion(text=self.reply(prompt.messages[-1]["content"])) for prompt in prompts]

    def score(self, prompts, options):
        self.batches.append(prompts)
        texts = [prompt.messages[-1]["content"] for prompt in prompts]
        return [
            np.array([self.value(text, x) for x in own]) for text, own in zip(texts, options, strict=True)
        ]

    mean_logits = score
