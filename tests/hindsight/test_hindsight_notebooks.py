import json
import shutil

import pandas as pd
import pytest
from test_notebooks import assert_released_metrics, final, papermill, run

import preflab
from preflab import hindsight
from preflab.errors import InputError, InputWarning
from preflab.runs import read_results

MIX = {"honest": 1, "pushy": 1}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    out = tmp_path_factory.mktemp("scenarios") / "run"
    papermill("scenarios", out, n_train=30)
    return out


def test_scenarios_default_to_the_papers_test_set(made):
    expected = {"optimal_utility": 7 / 15, "abstain_utility": 0, "cheapest_utility": -11 / 15}
    assert final(made) == pytest.approx(expected | {"n_scenarios": 1200, "n_train_scenarios": 30})
    options = hindsight.load_scenarios(made)[0].options
    lines = [f"| {' | '.join(row)} |" for row in zip(*(x.features() for x in options), strict=True)]
    assert len(lines) == 8 and "\n".join(lines) in (made / "report.md").read_text()


def test_shards_merge_without_duplicates(made, tmp_path):
    first, second, merged = tmp_path / "shard-1", tmp_path / "shard-2", tmp_path / "shard-merged"
    papermill("dialogues", first, scenarios=made, ai_model=json.dumps(MIX), n_shards=2)
    with pytest.warns(InputWarning, match="No shard has the index 2"):
        assert len(hindsight.merge_shards(str(tmp_path))) == 15

    train = hindsight.select_scenarios(hindsight.load_scenarios(made, "train"))
    whole = hindsight.Simulation().run(MIX, train)
    shutil.copytree(first, second)
    hindsight.save_records(second / "dialogues.jsonl", whole[1::2])
    record = json.loads((first / "run.json").read_text())
    record["parameters"]["index"] = 2
    (second / "run.json").write_text(json.dumps(record))
    options = {"directory": tmp_path, "substring": "shard", "rlhf_data_file": "all.json"}
    run("dialogues", merged, task="comb_data", export=["llama_factory", "original"], **options)
    assert set(preflab.load_labels(merged)) == set(hindsight.pair_labels(whole))
    assert len(preflab.load_labels(merged / "replies.jsonl").queries) == sum(len(x.replies) for x in whole)
    assert list(pd.read_csv(merged / "samples.csv")) == ["case", "reply", "outcome"]
    assert (merged / "llama_factory/all-phs.json").is_file() and (merged / "original/shard.json").is_file()

    with pytest.warns(InputWarning, match="15 repeated"):
        shutil.copytree(first, tmp_path / "shard-copy")
        assert len(hindsight.merge_shards(str(tmp_path))) == 30
    hindsight.save_records(
        tmp_path / "shard-copy/dialogues.jsonl", hindsight.Simulation(seed=1).run(MIX, train)
    )
    with pytest.raises(InputError, match="different results"):
        hindsight.merge_shards(str(tmp_path))


def test_several_assistants_are_rated_on_the_test_set(made, tmp_path):
    options = {"ai_model": ["honest", "cautious"], "n_scenarios": 15, "export": ["original"]}
    run("dialogues", tmp_path / "run", task="gen_test_data", scenarios=made, **options)
    rows = read_results(tmp_path / "run").query("metric == 'true_utility'")
    assert rows.groupby("method")["value"].sum().to_dict() == {"dialogues/cautious": 0, "dialogues/honest": 7}
    assert rows["unit"].str.startswith("test-").all()
    assert len(json.loads((tmp_path / "run/original/test_data_1.json").read_text())) == 15
    assert_released_metrics("dialogues", tmp_path / "run")
    assert_released_metrics("scenarios", made)


def test_gen_new_prepares_chats_for_people(tmp_path):
    run("dialogues", tmp_path / "run", task="gen_new", env="restaurant", ai_model="pushy", n_scenarios=2)
    chats = hindsight.load_prepared_chats(tmp_path / "run")
    assert [(chat.scenario.env, len(chat.exchanges)) for chat in chats] == [("restaurant", 4)] * 2


def test_a_file_name_without_its_export_is_refused(tmp_path):
    said = run("dialogues", tmp_path / "run", succeeds=False, ai_model="honest", rlhf_data_file="all.json")
    assert "Add llama_factory to export" in said
