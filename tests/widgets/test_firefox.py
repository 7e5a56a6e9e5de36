"""The labeling widget's main tests once more, in Firefox."""

import pytest

from .jupyter_lab import open_lab
from .test_browser import (  # noqa: F401
    grays,
    test_clips_play_in_step_and_the_side_chosen_is_the_item_stored,
    test_keys_stay_in_the_widget_until_it_is_left,
    test_undo_going_back_notes_and_buttons,
)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with open_lab(tmp_path_factory.mktemp("lab"), "firefox") as lab:
        assert "Firefox" in lab.page.evaluate("navigator.userAgent")
        yield lab
