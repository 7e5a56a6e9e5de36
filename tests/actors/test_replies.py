import pytest
from small_tuning import count_vowels

from preflab import InputError
from preflab.actors import write_replies
from preflab.data import Chats, Message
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
