"""Language actors in the real notebook and studies."""

import json

import pytest
from lm_servers import completion, mock_server, refusal
from test_notebooks import assert_released_metrics, final, run

import preflab
from preflab.errors import InputError
from preflab.runner.catalog import find, known_studies
from preflab.runner.plan import plan_study
from preflab.runner.study_file import read_study
from preflab.runs import read_results

KEY = "sk-test-4f9a7c1e5b"


def test_the_minihack_study(tiny_model, tmp_path):
    pytest.importorskip("minihack")
    tasks, out = ["Room-5x5", "Eat"], tmp_path / "study"
    tiny = {"all_tasks": tasks, "short_tasks": tasks, "n_random": 2, "n_short": 1, "short_limit": 2}
    run("minihack", out, seq2seq_model=tiny_model("t5"), chat_model=tiny_model(), **tiny)
    rows = read_results(out)
    per_episode = rows[(rows["method"] == "smollm2_chat") & (rows["unit"] != "")]
    assert set(per_episode["metric"]) == {"return", "length", "success", "death", "invalid_action_rate"}
    assert "No action could be read in 4 of 4 steps" in (out / "smollm2_chat/report.md").read_text()
    assert "Reference, random keys" in (out / "report.md").read_text()
    summary = json.loads((out / "random/summary.json").read_text())
    assert {task: set(row) for task, row in summary.items()} == {
        f"MiniHack-{task}-v0": {"reward", "success", "death"} for task in tasks
    }
    with pytest.raises(InputError, match="a dataset for each of 2 tasks"):
        preflab.load_episodes(out / "random")
    episode = preflab.load_episodes(out / "flan_t5_logit/datasets/MiniHack-Eat-v0")[0]
    assert sum(json.loads(episode.infos["probabilities"][0]).values()) == pytest.approx(1, abs=1e-3)
    assert_released_metrics("rollouts, minihack", out / "random")


def test_the_papers_study_can_be_planned(tmp_path):
    runs = plan_study(read_study(find("minihack_paper", known_studies(), "study")), {}, tmp_path)
    assert [run.name for run in runs] == ["random", "logit", "chat", "chat_cot", "report"]


def test_a_failing_server_and_a_spent_budget_lose_nothing_and_leak_no_key(tmp_path, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    out, is_refusing = tmp_path / "run", True

    def assert_no_key(output):
        files = [path for path in out.rglob("*") if path.is_file()]
        assert KEY not in output and not [path for path in files if KEY.encode() in path.read_bytes()]

    def respond(_):
        return refusal(f"Bad key {KEY}", 401) if is_refusing and len(server.bodies) > 6 else completion("A")

    with mock_server(respond) as server:
        options = {"env": "own_parts:Doors", "actor": "chat", "n_episodes": 6, "max_episode_steps": 3}
        options["model"] = {"name": "m", "base_url": server.url, "api_key_env": KEY}
        assert_no_key(run("rollouts", out, False, **options))
        options["model"]["api_key_env"] = "MY_KEY"
        assert_no_key(output := run("rollouts", out, False, **options))
        assert "MY_KEY" in output and len(output.splitlines()) <= 25
        n_finished, is_refusing = len(list(out.glob(".scratch/*/episode-*"))), False
        assert 0 < n_finished < 6
        options["model"] |= {"max_concurrency": 2}
        assert "token_budget is spent" in run("rollouts", out, False, token_budget=70, **options)
        assert_no_key(run("rollouts", out, token_budget=1000, **options))
    metrics = final(out)
    assert metrics["success"] == pytest.approx(n_finished / 6)
    assert metrics["requests"] == 6 + 2 * (6 - n_finished)
    assert len(server.bodies) <= metrics["requests"] + 6 - n_finished
    assert_released_metrics("rollouts, a language model", out)
