import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from preflab import InputError, load_labels
from preflab.data import Chats, Message, choose_prompts, rated_chats, read_prompts
from preflab.data.text.chats import Chat

ASKED = [{"role": "user", "content": "Why?"}]
SAID = [*ASKED, {"role": "assistant", "content": "So."}]


def write(folder, records):
    (folder / "records.jsonl").write_text("\n".join(map(json.dumps, records)))
    return folder / "records.jsonl"


@pytest.mark.parametrize(
    "record",
    [
        {"prompt": "Why?"},
        {"prompt": ASKED},
        {"messages": ASKED},
        {"messages": SAID},
        {"question": "Why?", "answer": None},
        {"prompt": "Why?", "response_a": "So.", "response_b": None},
        {"prompt": "Why?", "chosen": SAID, "rejected": SAID},
        {"chosen": "\n\nHuman: Why?\n\nAssistant: So.", "rejected": "\n\nHuman: Why?\n\nAssistant: No."},
    ],
)
def test_every_shape_gives_its_prompt(tmp_path, record):
    assert read_prompts(write(tmp_path, [record])).items == [Chat((Message("user", "Why?"),), ())]


@pytest.mark.filterwarnings("ignore:.*Not read")
def test_empty_and_repeated_prompts_are_counted(tmp_path):
    (tmp_path / "mine.csv").write_text('My prompts\nID;Prompt\n1;Why?\n2;\n3;" "\n\n4;Why?\n5;"How; so?"\n')
    prompts = read_prompts(tmp_path / "mine.csv")
    assert [chat.prompt[0].content for chat in prompts] == ["Why?", "How; so?"]
    assert prompts.left_out == {"empty prompts": 2, "repeated prompts": 1}
    with pytest.raises(InputError, match=r"empty prompts \(1\)"):
        read_prompts(write(tmp_path, [{"prompt": ""}]))


@given(st.permutations(range(10)))
def test_the_split_does_not_depend_on_the_order_of_the_file(order):
    def chosen(numbers, *how):
        prompts = Chats([Chat((Message("user", str(number)),), ()) for number in numbers])
        return {int(chat.prompt[0].content) for chat in choose_prompts(prompts, *how)}

    heldout = chosen(range(10), "heldout")
    assert len(heldout) == 2 and chosen(order, "heldout") == heldout
    assert chosen(order, "train") == set(order) - heldout > chosen(order, "train", 0.2, 3)


def test_thumbs_and_comparisons_mark_replies_good_or_bad(tmp_path):
    rated = [{"prompt": "Why?", "completion": str(stars), "label": stars} for stars in (1, 3, 4, 5)]
    stars = load_labels(write(tmp_path, rated), choices={n: n for n in range(1, 6)})
    thumbs = load_labels(write(tmp_path, [{"prompt": "Why?", "completion": "up", "label": True}]))
    pair = load_labels(write(tmp_path, [{"prompt": "Why?", "chosen": "won", "rejected": "lost"}]))
    chats = rated_chats([stars, thumbs, pair])
    assert {chat.replies[0] for chat in chats if chat.is_good} == {"4", "5", "up", "won"}
    assert {chat.replies[0] for chat in chats if not chat.is_good} == {"1", "lost"}
    assert chats.left_out == {"ratings in the middle of their scale": 1}
