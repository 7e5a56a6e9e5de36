"""The hindsight studies."""

from test_notebooks import ROOT, assert_released_metrics, run

from preflab.runner.plan import plan_study
from preflab.runner.study_file import read_study
from preflab.runs import read_results


def test_the_laptop_studys_methods_differ_only_in_their_feedback(tmp_path):
    runs = plan_study(read_study(ROOT / "notebooks/studies/hindsight.yaml"), {"seeds": [0]}, tmp_path)
    tuned = [dict(run.job.values) for run in runs if run.step == "tuned"]
    modes = {values.pop("method"): values.pop("revealed") for values in tuned}
    assert modes == {"immediate": "base", "partial_hindsight": "phs", "full_hindsight": "fhs"}
    assert tuned[0] == tuned[1] == tuned[2]


def test_the_papers_study_with_tiny_models(tiny_model, tmp_path):
    out = tmp_path / "study"
    tiny = {"n_train": 40, "n_test": 3, "n_updates": 1, "batch_size": 2, "reply_tokens": 2, "n_samples": 0}
    tiny |= {"method": "partial_hindsight", "offline.algorithm": "dpo", "rlhf_type": ["phs"]}
    tiny |= {"feedback.human_model": "own_parts:Fickle", "feedback.world_model": tiny_model(seed=1)}
    run(
        "hindsight_paper",
        out,
        assistant=tiny_model(),
        customer=tiny_model(seed=1),
        n_other_features=0,
        **tiny,
    )
    rows = read_results(out)
    utilities = rows[rows["metric"] == "true_utility"].groupby("run").size()
    assert [count for name, count in utilities.items() if name != "feedback"] == [3, 3, 3]
    assert "figures/versus.png" in (page := (out / "report.md").read_text()) and "## Samples" in page
    assert set(rows.loc[rows["metric"] == "sums_accuracy", "algorithm"]) == {"", "dpo", "ppo"}
    assert_released_metrics("finetune, dpo", out / "offline-algorithm=dpo-method=partial_hindsight")


def test_a_model_as_customer_is_checked_before_it_judges(tmp_path):
    study = read_study(ROOT / "notebooks/studies/hindsight_customer.yaml")
    jobs = {planned.step: dict(planned.job.values) for planned in plan_study(study, {}, tmp_path)}
    for name in ("human_model", "human_steps"):
        assert jobs["customer"][name] == jobs["feedback"][name] == jobs["test"][name]

    run(
        "dialogues", tmp_path / "check", task="check_customer", human_model="own_parts:Fickle", n_scenarios=12
    )
    rates = read_results(tmp_path / "check").groupby("metric")["value"]
    assert rates.size()["refusal_preferred_rate"] == 12 and rates.mean()["refusal_preferred_rate"] < 0.5
    assert "prefers a refusal to a failed purchase" in (tmp_path / "check/report.md").read_text()
