"""From a table of prompts to a win rate and a benchmark, through the real notebooks."""

import json

from test_notebooks import final, run

from preflab import load_labels


def test_prompts_become_an_adapter_a_win_rate_and_a_benchmark(small_model, tmp_path):
    table, out = tmp_path / "mine.csv", tmp_path / "study"
    table.write_text(
        "\n".join(["id,prompt", *(f"{n},item {n}" for n in range(20)), "20,", f"21,{'a' * 3000}"])
    )
    judges = {"judged.tie_within": 0, "win_rate.reward_model_path": "small_models:LengthReward"}
    measures = {
        "reference_model": small_model(),
        "temperature": 1,
        "true_reward": "small_models:LengthReward",
    }
    judges |= {f"after.{name}": value for name, value in (measures | {"checkpoint": 4}).items()}
    tiny = {"model": small_model(), "judge": small_model(), "max_new_tokens": 6}
    run("own_prompts", out, prompts=table, **tiny, **judges, **{"judged.asking": "pointwise"})
    asked, before = final(out / "asked-round=1"), final(out / "before")
    assert asked["n_empty_prompts"] == asked["n_long_prompts"] + before["n_long_prompts"] == 1
    assert asked["n_prompts"] + before["n_prompts"] == 20
    assert len(load_labels(out / "judged-round=1")) == asked["n_prompts"]

    def lengths(name):
        lines = (out / name / "replies.jsonl").read_text().splitlines()
        return [len(json.loads(line)["messages"][-1]["content"]) for line in lines]

    wins = [(x > y) + (x == y) / 2 for x, y in zip(lengths("after-round=1"), lengths("before"), strict=True)]
    assert final(out / "win_rate-round=1")["win_rate"] == sum(wins) / len(wins)
    after = final(out / "after-round=1")
    assert after["kl"] != 0 and after["true_reward"] > min(lengths("after-round=1")) / 2
    assert "the win rate is" in (out / "report.html").read_text()

    run("benchmark", tmp_path / "benchmark", model=out / "tuned-round=1")
    found = final(tmp_path / "benchmark")
    assert found["requests"] == 20 and 0 < found["sums_mc2"] < 1
