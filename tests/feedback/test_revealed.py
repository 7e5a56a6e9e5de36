from dataclasses import replace

import numpy as np
import pytest
from test_notebooks import assert_released_metrics, final, run

from preflab import InputError, load_labels, save_episodes
from preflab.data import Episodes, Label, Locator, Query, Segment
from preflab.errors import InputWarning
from preflab.feedback import ScriptedTeacher, ask, assess_labels, sample_queries, split_revealed
from preflab.feedback.judge.judge_demo import demo_garden
from preflab.feedback.revealed import labels_to_fit


@pytest.fixture
def delayed(make_episodes):
    """The first episode pays at once and then loses; the second is the other way round."""
    base = make_episodes(3, 4)
    rewards = np.array([[1, 0, 0, -5], [-1, 0, 0, 5], [100, 0, 0, 0]], dtype=float)
    own = [replace(episode, rewards=row) for episode, row in zip(base, rewards, strict=True)]
    return Episodes(own, base.observation_space, base.action_space)


def opening(episodes, first, second):
    items = (
        Segment(episode=i, fingerprint=episodes[i].fingerprint, start=0, length=2) for i in (first, second)
    )
    return Query.of(*items)


def test_following_steps_stop_at_the_episodes_end(delayed):
    imported = Query(id="x", items=(Segment(start=3, length=2), Segment(start=2, length=2)), indexing="raw")
    assert [rows.tolist() for rows in Locator(delayed).following(imported, 9)] == [[5, 6, 7], []]
    assert [rows.tolist() for rows in Locator(delayed).following(opening(delayed, 0, 2), 1)] == [[2], [10]]


@pytest.mark.parametrize(("n_steps", "after"), [(1, "left"), (2, "right"), (50, "right")])
def test_hindsight_flips_an_answer_once_it_reaches_the_delayed_reward(delayed, n_steps, after):
    queries = [opening(delayed, 0, 1), opening(delayed, 2, 1)]
    quality = assess_labels(ask(ScriptedTeacher(episodes=delayed), queries, n_steps))
    kinds = split_revealed(quality.consensus_labels())
    values = {kind: [label.value for label in own] for kind, own in kinds.items()}
    assert values == {"": ["left", "left"], f"next {n_steps} steps": [after, "left"]}
    assert quality.metrics["hindsight_change_rate"] == (after == "right") / 2
    assert f"changed {int(after == 'right')} of 2" in quality.describe()


def test_a_refit_says_which_labels_it_uses(delayed):
    both = ask(ScriptedTeacher(episodes=delayed), [opening(delayed, 0, 1), opening(delayed, 2, 1)], 2)
    kinds = split_revealed(both)
    used, words = labels_to_fit(both, 2)
    assert (list(used), words) == (list(kinds["next 2 steps"]), "2 labels with hindsight (next 2 steps)")
    assert labels_to_fit(kinds[""], 0)[1] == "2 labels"
    with pytest.warns(InputWarning, match="fitted to 2 labels without hindsight"):
        assert list(labels_to_fit(kinds[""], 2)[0]) == list(kinds[""])


def test_luck_alone_changes_no_answer(make_episodes):
    episodes = make_episodes(40, 5)
    labels = ask(ScriptedTeacher(episodes=episodes, mistake=0.4), sample_queries(episodes, 30, 5), 3)
    assert assess_labels(labels).metrics["hindsight_change_rate"] == 0


def test_an_own_teacher_takes_part_if_it_can(delayed):
    class Able:
        def label(self, queries, hindsight=0):
            value = "right" if hindsight else "left"
            return [Label(query_id=x.id, annotator="own", value=value, source="script") for x in queries]

    class Unable:
        def label(self, queries):
            pytest.fail("it was asked")

    labels = ask(Able(), [opening(delayed, 0, 1)], 2)
    assert [(label.revealed, label.value) for label in labels] == [("", "left"), ("next 2 steps", "right")]
    with pytest.raises(InputError, match="unlike Unable"):
        ask(Unable(), [opening(delayed, 0, 1)], 2)


def test_the_notebook_keeps_both_answers_apart(tmp_path):
    dataset, out = save_episodes(tmp_path / "garden", demo_garden()), tmp_path / "run"
    run("labeling", out, dataset=dataset, len_query=2, num_query=30, hindsight=4, export=["trl", "table"])
    assert 0 < final(out)["hindsight_change_rate"] < 1
    for name in ("labels", "consensus.csv", "votes.csv"):
        kinds = split_revealed(load_labels(out / name))
        assert {kind: len(own) for kind, own in kinds.items()} == {"": 30, "next 4 steps": 30}
    for own, name in zip(kinds.values(), ["trl.jsonl", "next-4-steps-trl.jsonl"], strict=True):
        assert len((out / name).read_text().splitlines()) == sum(label.value != "tie" for label in own)
    assert_released_metrics("labeling, hindsight", out)
