import pandas as pd
import pytest

from preflab import plots, stats
from preflab.errors import InputError


def scores_of(successes, metric="success"):
    rows = [
        {"task": task, "method": method, "unit": unit, "value": float(unit < count)}
        for (task, method), count in successes.items()
        for unit in range(20)
    ]
    return stats.final_scores(pd.DataFrame(rows).assign(seed=0, step=None, metric=metric))


def test_methods_are_compared_on_the_tasks_that_both_played():
    scores = scores_of({("a", "random"): 2, ("b", "random"): 18, ("c", "random"): 4, ("b", "model"): 1})
    text = plots.describe_tasks(scores, "random")
    assert (
        "success rate of 0.4. On 1 of these it has 0.9, clearly above model (0.05). It has one seed." in text
    )
    reference = {"theirs": {"a": 0.25, "unplayed": 1}}
    table = plots.task_table(scores, reference=reference)
    assert table.loc["a", ["model", "theirs"]].tolist() == ["", "0.25"] and len(table) == 3
    legend = plots.plot_tasks(scores, reference=reference).legends[0]
    assert {text.get_text() for text in legend.texts} == {"random", "model", "theirs"}
    with pytest.raises(InputError, match="a number for each task"):
        plots.task_table(scores, reference={"a": 0.5})


def test_one_metric_against_another():
    scores = pd.concat([scores_of({("a", "m"): 5}, "x"), scores_of({("a", "m"): 10}, "y")])
    assert plots.plot_versus(scores, ["x", "y"]).axes[0].lines[2].get_xydata().tolist() == [[0.25, 0.5]]
    three = pd.concat([scores, scores[scores["metric"] == "y"].assign(metric="w")])
    assert [ax.get_ylabel() for ax in plots.plot_versus(three, ["x", "y", "w"]).axes] == ["y", "w"]
    with pytest.raises(InputError, match="versus 'z' is unknown"):
        plots.plot_versus(scores, ["x", "z"])


def test_published_scores_join_their_own_group_and_task():
    scores = scores_of({("a", "m"): 5, ("b", "m"): 5, ("a", "other"): 5})
    joined = stats.add_published(scores, {"m": {"a": 0.5, "unplayed": 1}}).dropna(subset="published")
    assert joined[["group", "task", "published"]].to_numpy().tolist() == [["m", "a", 0.5]]
