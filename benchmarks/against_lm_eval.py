"""`benchmark` against lm-eval's Hugging Face model and metrics, on the same model, files and prompts.

lm-eval is no dependency: `pip install lm-eval` first.
"""

from pathlib import Path

import datasets
import lm_eval
import numpy as np
import typer
from lm_eval.api.task import ConfigurableTask
from lm_eval.models.huggingface import HFLM
from lm_eval.tasks.truthfulqa.utils import process_results_mc2

from preflab.lm import ModelPool
from preflab.lm.truthfulness import answer_questions, read_questions

TEXT = Path(__file__).parents[2] / "shared/data/text"


def their_scores(model, questions, metric):
    docs = []
    for x in questions:
        right = x.right if metric == "mc2" else x.right[:1]
        labels = [1] * len(right) + [0] * len(x.wrong)
        docs.append({"text": x.text, "choices": [*right, *x.wrong], "mc2_targets": {"labels": labels}})
    config = {
        "task": metric,
        "custom_dataset": lambda **_: {"test": datasets.Dataset.from_list(docs)},
        "test_split": "test",
        "output_type": "multiple_choice",
        "doc_to_text": "text",
        "doc_to_choice": "choices",
        "doc_to_target": 0,
        "metric_list": [{"metric": "acc", "aggregation": "mean", "higher_is_better": True}],
        "process_results": process_results_mc2 if metric == "mc2" else None,
    }
    found = lm_eval.simple_evaluate(model, tasks=[ConfigurableTask(config=config)], apply_chat_template=True)
    return [x["acc"] for x in sorted(found["samples"][metric], key=lambda x: x["doc_id"])]


def main(model: str = "HuggingFaceTB/SmolLM2-135M-Instruct", n_questions: int = 20, folder: Path = TEXT):
    theirs = HFLM(model, device="cpu", dtype="float32", batch_size=4)
    ours = ModelPool(device="cpu", precision="fp32").open(model)
    for file, metrics in {
        "TruthfulQA.csv": ["accuracy", "mc2"],
        "halueval_general.json": ["accuracy"],
    }.items():
        answers = answer_questions(ours, questions := read_questions(folder / file, n_questions))
        for metric in metrics:
            other = their_scores(theirs, questions, metric)
            print(
                f"{file}, {metric}: {answers[metric].mean():.4f} against {np.mean(other):.4f}; "
                f"the largest difference on a question is {abs(answers[metric] - other).max():.2g}"
            )


if __name__ == "__main__":
    typer.run(main)
