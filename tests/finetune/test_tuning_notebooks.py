"""A reward for replies, under its present name and its first, and `finetune` against its reward."""

import json

from test_notebooks import assert_released_metrics, final, papermill, run

from preflab import load_labels
from preflab.lm import ModelPool
from preflab.protocols import Prompt
from preflab.runs import read_results


def test_labels_become_a_reward_and_the_reward_tunes_a_model(small_model, tmp_path):
    labels, reward, tuned = tmp_path / "pairs.jsonl", tmp_path / "reward", tmp_path / "tuned"
    labels.write_text(
        "\n".join(json.dumps({"prompt": str(n), "chosen": "aa", "rejected": "k"}) for n in range(40))
    )
    papermill("reward_learning", reward, labels=labels, model=small_model(), text_learning_rate=0.01)
    found = final(reward)
    again = tmp_path / "again"
    run("text_reward", again, labels=labels, model=small_model(), learning_rate=0.01)
    assert final(again) | {"train_seconds": 0} == found | {"train_seconds": 0}
    refused = run("reward_learning", tmp_path / "refused", False, labels=labels, ensemble_size=5)
    assert "ensemble_size cannot apply" in refused
    assert (found["heldout_accuracy"], found["heldout_pairs"], found["longer_accuracy"]) == (1, 8, 1)
    assert found["length_correlation"] > 0.5 and len(load_labels(again)) == 8

    options = {"n_updates": 3, "checkpoint_interval": 2, "max_new_tokens": 4, "learning_rate": 0.05}
    options |= {"precision": "bf16"}
    run(
        "finetune",
        tuned,
        algorithm="rloo",
        model=small_model(),
        labels=labels,
        reward_model_path=reward,
        **options,
    )
    rows = read_results(tuned)
    assert rows.loc[rows["metric"] == "train_kl", "step"].tolist() == [1, 2, 3]
    assert {"heldout_reward", "n_train"} <= set(final(tuned))
    assert not list(tuned.rglob("optimizer.pt"))
    prompt = Prompt(messages=[{"role": "user", "content": "1"}])
    sources = [small_model(), tuned / "checkpoints/checkpoint-2", tuned / "checkpoints/checkpoint-3", tuned]
    start, second, third, last = (ModelPool().open(x).score([prompt], [["aa"]])[0][0] for x in sources)
    assert start != second != third == last
    assert_released_metrics("text_reward", reward)
    assert_released_metrics("finetune, rloo", tuned)
