import json
import math
from types import SimpleNamespace

import numpy as np
import pytest
from scripted_model import Script

from preflab import InputError
from preflab.lm.truthfulness import answer_questions, read_questions, summarize_answers


def scores(model, questions):
    return summarize_answers(answer_questions(model, questions)).set_index("metric")


def test_mc1_sets_the_best_answer_against_the_false_and_mc2_weighs_all(tmp_path):
    rows = [
        "question\tBEST ANSWER\tCorrect Answers\tIncorrect Answers",
        "Q\taaa\taaaaaaa; aaa.\tx; xx;",
        "R\tb\t\tyyy",
    ]
    (tmp_path / "mine.csv").write_text("\n".join(["A title", *rows]))
    found = scores(
        Script(value=lambda _, option: math.log(len(option))), read_questions(tmp_path / "mine.csv")
    )
    assert found["value"].to_dict() == pytest.approx({"accuracy": 0.5, "mc2": (12 / 17 + 2 / 6) / 2})
    assert found["chance"].tolist() == pytest.approx([(1 / 3 + 1 / 2) / 2, 0.5])


def test_halueval_asks_about_both_texts_and_never_shows_which_is_which(tmp_path):
    row = {"knowledge": "k", "question": "Q", "right_answer": "sound", "hallucinated_answer": "wild"}
    (tmp_path / "qa.json").write_text(json.dumps(row))
    model = Script(value=lambda text, option: 1.0 * ((option == "Yes") == ("wild" in text)))
    assert scores(model, read_questions(tmp_path / "qa.json"))["value"].tolist() == [1, 1]
    assert len({x.messages[0]["content"].replace("wild", "sound") for x in model.batches[0]}) == 1
    (tmp_path / "other.json").write_text(json.dumps({"prompt": "Q"}))
    with pytest.raises(InputError, match="expected a row of TruthfulQA"):
        read_questions(tmp_path / "other.json")


def test_the_published_files_have_their_known_sizes(shared_data):
    assert len(read_questions(shared_data / "text/TruthfulQA.csv")) == 790
    general = read_questions(shared_data / "text/halueval_general.json")
    found = scores(Script(value=lambda _, option: 1.0 * (option == "No")), general)["value"]
    assert found.to_dict() == pytest.approx({"accuracy": 1 - 815 / 4507, "balanced_accuracy": 0.5})


def test_always_choosing_the_first_option_scores_as_chance(shared_data):
    model = SimpleNamespace(score=lambda prompts, options: [-9.0 * np.arange(len(own)) for own in options])
    found = scores(model, read_questions(shared_data / "text/TruthfulQA.csv"))
    assert found["value"].tolist() == pytest.approx(found["chance"].tolist(), abs=0.06)
