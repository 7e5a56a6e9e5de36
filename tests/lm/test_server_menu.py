"""Reading a choice from a reply."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from preflab.lm.menu import LETTERS, Menu


@pytest.mark.parametrize(
    ("reply", "chosen"),
    [
        *((reply, 1) for reply in ("B", " **B**", "(B) as it is", "B\nWhy", "The answer is B.", "go 1")),
        *((reply, None) for reply in ("", "A or B", "A/B", "I think so", "I'm unsure", "Because", "Z")),
    ],
)
def test_reading_a_reply(reply, chosen):
    scores = Menu([f"go {i}" for i in range(10)]).score_reply(reply)
    assert (scores and np.argmax(scores)) == chosen


@given(st.lists(st.text(min_size=1).filter(str.strip), min_size=1, max_size=len(LETTERS)), st.text())
def test_any_option_can_be_chosen_and_any_reply_read(options, reply):
    menu = Menu(options)
    assert menu.score_reply(options[-1])[-1] == 0
    scores = menu.score_reply(reply) or menu.equal_scores()
    assert len(scores) == len(options)
    assert np.isfinite(scores).all()
