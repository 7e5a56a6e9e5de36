"""The plans of the studies on chat models: what keeps their comparisons fair."""

from test_notebooks import ROOT

from preflab.runner.plan import plan_study
from preflab.runner.study_file import read_study


def planned(name, folder, **overrides):
    runs = plan_study(read_study(ROOT / f"notebooks/studies/{name}.yaml"), overrides, folder)
    return lambda *steps: [run.job.parameters for run in runs if run.step in steps]


def test_text_rlhf_gives_each_method_as_many_labels_and_none_the_true_reward(tmp_path):
    of = planned("text_rlhf", tmp_path, seeds="[0]")
    (asked,), again = of("asked"), of("asked_again")
    assert len(again) == 3 and sum(x["n_prompts"] for x in again) == asked["n_prompts"]
    assert {(x["split"], x["n_replies"]) for x in (asked, *again)} == {("train", 2)}
    assert [x["model"] for x in again[1:]] == [x["output_dir"] for x in of("iterated")[:2]]
    learned = of("reward")[0]["output_dir"]
    assert {x["reward_model_path"] for x in of("online", "best_of_n")} == {learned}
    tested = of("start", "best_of_n", "dpo", "iterated_dpo", "sampled", "sampled_early")
    assert {(x["split"], x["n_prompts"], x["temperature"]) for x in tested} == {("heldout", 100, 1)}


def test_judges_are_tested_on_the_labels_that_the_rewards_held_out(tmp_path):
    of = planned("judges", tmp_path)
    judged = of("asked", "calibrated", "classifier", "frozen_reward")
    assert len(judged) == 15
    assert {x["labels"] for x in judged} == {x["output_dir"] for x in of("fitted")}
    assert all(x["labels"] == x["reward_model_path"] for x in of("frozen_reward", "tuned_reward"))
