import numpy as np
import pandas as pd
import pytest
from small_tuning import count_vowels

from preflab import InputError
from preflab.actors import write_replies
from preflab.actors.replies import Replies
from preflab.data import Chats, Message, read_prompts
from preflab.data.text.chats import Chat
from preflab.lm import ModelPool


def prompts(*texts):
    return Chats([Chat((Message("user", text),), ()) for text in texts])


@pytest.fixture
def model(small_model):
    return ModelPool(precision="fp32").open({"name": small_model(), "max_prompt_tokens": 40})


def test_a_reply_depends_on_its_own_prompt_alone_and_long_prompts_are_counted(model):
    both = write_replies(model, prompts("one", "x" * 50, "two"), max_new_tokens=8)
    alone = write_replies(model, prompts("two"), max_new_tokens=8)
    assert both.table["reply"].tolist()[2:] == alone.table["reply"].tolist()
    assert "4 replies to 2 prompts. Left out: prompts too long for the model (1)." in both.describe()
    other = write_replies(model, prompts("two"), max_new_tokens=8, method="other")
    assert not set(other.table["reply"]) & set(alone.table["reply"])


def test_every_prompt_has_a_pair_before_any_has_a_second(model):
    labels = write_replies(model, prompts("one", "two"), n_replies=3, max_new_tokens=8).to_labels()
    shapes = [(x.items[0].messages[0].content, len(x.items)) for x in labels.queries.values()]
    assert shapes == [("one", 2), ("two", 2)] * 3 + [("one", 1)] * 3 + [("two", 1)] * 3
    assert not len(labels)


def test_a_reward_keeps_the_best_and_labels_it_against_the_worst(model):
    written = write_replies(model, prompts("one", "two"), n_replies=8, max_new_tokens=16)
    ranked = written.ranked_by(count_vowels)
    extremes = ranked.table.groupby("unit")["reward"].agg(["max", "min"])
    assert ranked.kept["reward"].tolist() == extremes["max"].tolist()
    pairs = Chats.from_labels(ranked.to_labels())
    assert [
        count_vowels([[{"content": x}] for x in chat.replies]) for chat in pairs
    ] == extremes.to_numpy().tolist()
    with pytest.raises(InputError, match="finite number for each of 16"):
        written.ranked_by(lambda chats: [1.0])


class Likelihoods:
    def __init__(self, per_character):
        self.per_character = per_character

    def score(self, prompts, options):
        return [[self.per_character * len(text)] for (text,) in options]


def test_the_kl_is_the_log_ratio_and_best_of_n_adds_its_bound():
    table = pd.DataFrame({"unit": [0, 0, 1, 1], "reply": ["b", "aa", "", "b"], "n_tokens": [1, 4, 1, 1]})
    for written, kl in [
        (Replies(prompts("one", "two"), table), [2, 4, 0, 2]),
        (Replies(prompts("one", "two"), table).ranked_by(count_vowels), np.add([4, 0], np.log(2) - 0.5)),
    ]:
        both = (written.log_likelihoods(Likelihoods(x)) for x in (-1, -3))
        kept = written.against(*both).scored_by(count_vowels).kept
        assert kept["kl"].tolist() == pytest.approx(list(kl))
        assert kept.loc[1, ["reference_loss", "true_reward"]].tolist() == [3, 2]
        assert np.isnan(kept.loc[2, "reference_loss"])


def test_prompts_may_come_from_a_function():
    assert len(read_prompts("preflab.data.text.demo_replies:opinion_prompts")) == 750
    with pytest.raises(InputError, match="returns a list of texts"):
        read_prompts("math:pi")
