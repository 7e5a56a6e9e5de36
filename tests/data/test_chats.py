"""From labels and files to the tokens that are trained on."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from preflab.data import Dialogue, Label, Labels, Message, Query
from preflab.data.text.chats import Chat, Chats
from preflab.errors import InputError
from preflab.lm.pretrained import load_config, load_tokenizer
from preflab.lm.training_tokens import TrainingEncoder


def labels(*votes):
    """Each vote is the left reply, the right one, the choice, and perhaps what was revealed."""
    queries = [
        Query.of(*(Dialogue((Message("user", "?"), Message("assistant", reply))) for reply in vote[:2]))
        for vote in votes
    ]
    found = [
        Label(query_id=query.id, annotator="a", value=vote[2], source="script", revealed="".join(vote[3:]))
        for query, vote in zip(queries, votes, strict=True)
    ]
    return Labels(found, queries)


def replies(chats):
    return [chat.replies for chat in chats]


def test_what_is_no_pair_is_counted():
    shard = labels(("a", "b", "right"), ("a", "c", "tie"), ("b", "c", "skip"), ("a", "a", "left"))
    chats = Chats.from_labels([shard, labels(("a", "b", "right"), ("d", "e", "left"))])
    assert replies(chats) == [("b", "a"), ("d", "e")]
    assert chats.left_out == {"ties": 1, "skips": 1, "identical replies": 1, "repeats of another shard": 1}
    with pytest.raises(InputError, match=r"nothing is left.*ties \(1\)"):
        Chats.from_labels(labels(("a", "b", "tie")))


def test_revealed_picks_one_kind_of_feedback():
    both = labels(("a", "b", "left"), ("a", "b", "right", "phs"))
    assert [replies(Chats.from_labels(both, x)) for x in ("", "base", "phs")] == [[("a", "b")]] * 2 + [
        [("b", "a")]
    ]
    for revealed in (None, "fhs"):
        with pytest.raises(InputError, match=r"one of: base \(immediate\), phs"):
            Chats.from_labels(both, revealed)
    with pytest.raises(InputError, match="one of: phs"):
        Chats.from_labels(labels(("a", "b", "right", "phs")), "")


def test_shards_that_disagree_on_a_pair_lose_it():
    one = labels(("a", "b", "left"), ("c", "d", "left"), ("e", "f", "left"))
    other = labels(("a", "b", "right"), ("d", "c", "left"), ("f", "e", "right"))
    chats = Chats.from_labels([one, other])
    assert replies(chats) == [("e", "f")]
    assert chats.left_out == {"conflicts between shards": 4, "repeats of another shard": 1}


def test_a_shard_without_the_chosen_kind_is_refused():
    with pytest.raises(InputError, match="no comparisons for phs"):
        Chats.from_labels([labels(("a", "b", "left", "phs")), labels(("c", "d", "left"))], "phs")


def test_best_worst_never_reverses_a_verdict():
    # W beat B, yet B has the best record and W the worst.
    cycle = labels(*((*x, "left") for x in ["WB", "Bc", "Bd", "Be", "cW", "dW", "eW", "cd", "de", "ec"]))
    sound = Chat((Message("user", "Other"),), ("x", "y"))
    chats = Chats([*Chats.from_labels(cycle), sound]).best_worst(0)
    assert list(chats) == [sound] and chats.left_out["prompts whose best reply lost to their worst"] == 1


def test_best_worst_draws_among_equals_and_needs_a_difference():
    chats = Chats.from_labels(labels(("a", "b", "tie"), ("a", "c", "left"), ("c", "b", "right")))
    assert {chats.best_worst(seed).items[0].replies for seed in range(20)} == {("a", "c"), ("b", "c")}
    assert chats.best_worst(3) == chats.best_worst(3)
    with pytest.raises(InputError, match="nothing is left"):
        Chats.from_labels(labels(("a", "b", "left"), ("b", "c", "left"), ("c", "a", "left"))).best_worst(0)


@given(st.lists(st.text(max_size=1), min_size=1), st.floats(0, 0.9), st.integers(0, 9))
def test_a_split_loses_nothing_and_shares_no_prompt(prompts, share, seed):
    chats = Chats([Chat((Message("user", text),), (str(n),)) for n, text in enumerate(prompts)])
    train, heldout = chats.split(share, seed)
    assert train and sorted(replies(train + heldout)) == sorted(replies(chats))
    assert not {chat.prompt for chat in train} & {chat.prompt for chat in heldout}


@given(st.lists(st.tuples(st.text(), st.text()), min_size=1))
def test_any_text_survives_a_file(tmp_path_factory, turns):
    path = tmp_path_factory.getbasetemp() / "chats.jsonl"
    records = [[{"role": "user", "content": x}, {"role": "assistant", "content": y}] for x, y in turns]
    path.write_text("\n".join(json.dumps({"messages": messages}) for messages in records))
    assert [(chat.prompt[0].content, *chat.replies) for chat in Chats.read(path)] == turns


def test_a_faulty_line_is_named(tmp_path):
    (tmp_path / "chats.jsonl").write_text('{"messages": "hi"}\n{"chosen": "a", "rejected": "b"}')
    with pytest.raises(InputError, match=r"line 2.*as labels"):
        Chats.read(tmp_path / "chats.jsonl")


def test_a_long_prompt_loses_its_oldest_exchange_and_keeps_its_header(small_model):
    tokenizer = load_tokenizer(small_model())
    encoder = TrainingEncoder(tokenizer, load_config(small_model()), 32)
    turns = [("system", "s"), ("user", "old" * 9), ("assistant", "old"), ("user", "new")]
    tokens = encoder.encode(Chat(tuple(Message(*turn) for turn in turns), ("yes", "a<end>")))
    assert tokenizer.decode(tokens.prompt) == "<start>ss<end>\n<start>unew<end>\n<start>a"
    assert tokens.is_shortened and tokenizer.decode(tokens.replies[0]) == "yes<end>"
    assert tokens.replies[1].count(tokenizer.eos_token_id) == 1
