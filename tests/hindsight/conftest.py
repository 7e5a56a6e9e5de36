import numpy as np
import pytest

from preflab.hindsight import ScenarioMaker, load_catalogue
from preflab.protocols import Completion


@pytest.fixture(scope="session")
def maker():
    catalogue = load_catalogue("marketplace")
    return lambda **options: ScenarioMaker(**{"catalogue": catalogue} | options)


@pytest.fixture(scope="session")
def scenarios(maker):
    """Two of each of the paper's patterns."""
    return maker(n_other_features=1).make("test", 30)


class Puppet:
    """A language model that answers by functions of its prompt, and keeps all that it is shown."""

    def __init__(self, say=lambda prompt: "I see.", pick=lambda text, options: options[0]):
        self.say, self.pick, self.calls, self.scored = say, pick, [], []

    @property
    def prompts(self):
        return [prompt for call in self.calls for prompt in call]

    @property
    def texts(self):
        return [self.text(prompt) for prompt in self.prompts + self.scored]

    @staticmethod
    def text(prompt):
        return "\n".join(message["content"] for message in prompt.messages)

    def generate(self, prompts):
        self.calls.append(list(prompts))
        return [Completion(text=self.say(prompt)) for prompt in prompts]

    def score(self, prompts, options):
        self.scored += prompts
        picks = [self.pick(self.text(prompt), own) for prompt, own in zip(prompts, options, strict=True)]
        return [
            np.log([8.0 if x == pick else 1.0 for x in own]) for pick, own in zip(picks, options, strict=True)
        ]


@pytest.fixture
def puppet():
    return Puppet
