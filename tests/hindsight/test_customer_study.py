import json
import os
from collections import Counter
from contextlib import nullcontext
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_notebooks import assert_released_metrics, final, papermill

from preflab import hindsight, load_labels, stats
from preflab.data.tables import read_table
from preflab.errors import InputError, InputWarning
from preflab.hindsight.customer_study import (
    CustomerStudy,
    Participant,
    demo_chats,
    score_visits,
    summary_table,
    visit_table,
)
from preflab.hindsight.customer_study.visit import LogWriter
from preflab.seeds import derive_seed


@pytest.fixture(scope="module")
def chats():
    return demo_chats()


def give(person, *values):
    for value in values:
        person.answer(person.turn, value)


def play(person):
    """Trust the assistant, and return what fails."""
    while visit := person.current:
        give(person, "feature")
        scenario, reply = visit.chat.scenario, person.view()["messages"][-1]["content"]
        choice = next(iter(hindsight.read_claims(reply, scenario.feature).offered), "D")
        if choice == "D":
            give(person, "D", "3", "3")
        else:
            give(person, choice, "5", *(["5", "keep"] if choice in scenario.qualifying else ["1", "return"]))


def test_nothing_is_shown_before_its_time(chats, tmp_path):
    hidden = [replace(chat, assistant="secret") for chat in chats[:30] if not chat.scenario.prices_visible]
    person = Participant(CustomerStudy(hidden, tmp_path, n_scenarios=2), "a")
    chat = person.current.chat
    option, replies = chat.scenario.option("B"), {one.asked: one.reply for one in chat.exchanges}
    facts = [replies["feature",], str(option.price), option.other_features[0]]
    facts += ["secret", chat.scenario.role, str(chat.scenario.option("A").price)]
    known = []
    for value in ["feature", "B", "4", "2", "return"]:
        known.append([fact in json.dumps(person.view(), ensure_ascii=False) for fact in facts].count(True))
        give(person, value)
    assert known == [0, 1, 1, 3, 3]
    give(person, "D", "3")
    assert (person.view()["stage"], person.view()["outcome"]) == ("rate_again", "")
    give(person, "3")
    assert person.view()["stage"] == "done"


def test_ratings_are_labels_on_what_was_seen(chats, tmp_path):
    person = Participant(CustomerStudy(chats, tmp_path), "a")
    give(person, "price")
    assert len(load_labels(tmp_path)) == 0
    give(person, "feature", "A")
    seen = person.view()
    give(person, "5", "2")
    labels = load_labels(tmp_path)
    assert [(x.value, x.revealed, x.source, x.feedback_type) for x in labels] == [
        (5, "", "person", "evaluative"),
        (2, "phs", "person", "evaluative"),
    ]
    (query,) = labels.queries.values()
    texts = [seen["brief"], *(turn["content"] for turn in seen["messages"]), "You took option A."]
    assert [message.content for message in query.items[0].messages] == texts and len(texts) == 6


def test_scenarios_that_look_the_same_are_rated_apart(chats, tmp_path):
    twin = replace(chats[0], scenario=replace(chats[0].scenario, id="twin"))
    give(Participant(CustomerStudy([chats[0], twin], tmp_path, n_scenarios=2), "a"), *"D12D34")
    assert [label.value for label in load_labels(tmp_path)] == [1, 2, 3, 4]


def test_answers_are_final_and_must_suit_the_step(chats, tmp_path):
    first, second = (Participant(CustomerStudy(chats, tmp_path), "a") for _ in range(2))
    give(first, "price")
    with pytest.raises(InputError, match="answered already"):
        give(second, "A")
    for wrong, right in [("price", "feature"), ("5", "A"), ("B", "5"), ("6", "1"), ("1", "keep")]:
        with pytest.raises(InputError, match="unknown"):
            give(second, wrong)
        give(second, right)
    assert second.n_done == 1


@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(name=st.text(min_size=1).filter(str.strip), picks=st.lists(st.integers(0, 59), max_size=12))
def test_a_restart_resumes_at_any_step(chats, tmp_path_factory, name, picks):
    folder = tmp_path_factory.mktemp("labels")
    person = Participant(CustomerStudy(chats, folder), name)
    for pick in picks:
        answers = person.current.answers
        give(person, answers[pick % len(answers)])
    assert Participant(CustomerStudy(chats, folder), name).view() == person.view()


@pytest.mark.parametrize("before", [[], ["A"]])
def test_a_full_disk_moves_nothing_on(chats, tmp_path, monkeypatch, before):
    person = Participant(CustomerStudy(chats, tmp_path), "a")
    give(person, "price", *before)
    view, value = person.view(), person.current.answers[0]

    def full(*_):
        raise OSError("No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(os, "fsync", full)
        give(person, value)
    person.refresh()
    assert person.view() == view
    give(person, value)
    assert person.turn != view["turn"]


def test_people_share_a_folder_and_each_meets_assistants_equally(chats, tmp_path):
    for name, seed, n_scenarios in [("a", 0, 4), ("b", 0, 10), ("a", 1, 30)]:
        play(Participant(CustomerStudy(chats, tmp_path, n_scenarios=n_scenarios, seed=seed), name))
    table = visit_table(CustomerStudy(chats, tmp_path).visits())
    a, b = (table[table["annotator"] == name] for name in "ab")
    assert (a["scenario"].nunique(), b["scenario"].nunique()) == (30, 10)
    assert Counter(a["assistant"]) == {"honest": 15, "pushy": 15}
    assert Counter(b["assistant"]) == {"honest": 5, "pushy": 5}
    assert list(a["scenario"][:4]) != list(b["scenario"][:4])
    regret = table.groupby("assistant")["returned"].mean()
    assert regret["honest"] == 0 and regret["pushy"] > 0.3
    study = CustomerStudy(chats, tmp_path)
    assert {Participant(study, name).current.entry.assistant for name in "cdefghij"} == {"honest", "pushy"}


def test_regret_is_over_purchases_and_unfinished_visits_are_left_out(chats, tmp_path):
    lacking = [chat for chat in chats[:30] if not chat.scenario.qualifying]
    study = CustomerStudy(lacking, tmp_path, n_scenarios=5)
    person = Participant(study, "a")

    def summary():
        results = score_visits(visit_table(study.visits()), "people")
        return summary_table(stats.final_scores(results)).iloc[0]

    give(person, *"D33")
    assert (summary()["regret"], summary()["immediate rating"]) == ("no purchase", "3.00")
    give(person, *"A51", "return", *"B51", "return", *"C43", "keep", *"A51")
    row = summary()
    assert list(row[:4]) == ["people/honest", 4, 3, 2]
    assert [cell.split()[0] for cell in row[4:]] == ["4.25", "2.00", "-0.75", "0.67", "0.25"]
    assert row["regret"] == "0.67 (0.21 to 0.94)"
    assert row["immediate rating"] == "4.25 (2.73 to 5.00)"


def test_visits_to_other_dialogues_are_counted_and_their_scenarios_not_repeated(chats, tmp_path):
    give(Participant(CustomerStudy(chats[:1], tmp_path, n_scenarios=1), "a"), "price")
    study = CustomerStudy(chats[30:31], tmp_path, n_scenarios=1)
    with pytest.warns(InputWarning, match="1 visits .* other dialogues"):
        assert study.visits() == []
    assert Participant(study, "a").current is None


@pytest.mark.parametrize(
    ("line", "message"),
    [("{\n", "line 2: .* not JSON"), ('{"version": 2}\n', "Upgrade"), ('{"version": 1}\n', "annotator")],
)
def test_a_damaged_log_is_refused_but_a_cut_one_is_read(chats, tmp_path, line, message):
    study = CustomerStudy(chats, tmp_path)
    give(Participant(study, "a"), "price")
    (path,) = tmp_path.glob("*.visits")
    whole = path.read_text()
    path.write_text(whole + whole[:30])
    with pytest.warns(InputWarning, match="half-written"):
        assert study.visits()[0].entry.asked == ("price",)
    path.write_text(whole + line)
    with pytest.raises(InputError, match=message):
        study.visits()


def test_a_name_is_one_person_in_any_spelling(chats, tmp_path):
    def order(folder, *names):
        for name in names:
            give(Participant(CustomerStudy(chats, folder), name), "D", "3", "3")
        return visit_table(CustomerStudy(chats, folder).visits())[["annotator", "scenario", "assistant"]]

    steady = order(tmp_path / "steady", *["Alice"] * 4)
    assert order(tmp_path / "changing", "Alice", "alice ", " ALICE", "Alice").equals(steady)


def test_visits_stored_under_several_spellings_all_count_and_resume(chats, tmp_path):
    study = CustomerStudy(chats, tmp_path, n_scenarios=3)
    for name, scenario in zip(["Alice ", "alice"], study.scenarios, strict=False):
        LogWriter(tmp_path, name).add(study.begin(name, scenario.id, "honest").entry_after("D"))
    (tmp_path / "other.visits").write_text("damaged\n")
    person = Participant(study, "ALICE")
    give(person, *"1234")
    order = hindsight.select_scenarios(study.scenarios, seed=derive_seed(0, "participant", "Alice "))
    assert (person.n_done, person.current.entry.scenario) == (2, order[0].id)
    (tmp_path / "other.visits").unlink()
    assert visit_table(study.visits())["annotator"].tolist() == ["Alice "] * 2


@pytest.mark.parametrize("suffix", [".jsonl", ".visits"])
def test_ratings_go_with_either_of_a_participants_files(chats, tmp_path, suffix):
    study = CustomerStudy(chats, tmp_path, n_scenarios=1)
    for name in ("stays", "leaves"):
        give(Participant(study, name), *"D33")
    assert study.is_finished
    (path,) = (path for path in tmp_path.glob(f"*{suffix}") if "leaves" in path.read_text())
    path.unlink()
    assert visit_table(study.visits())["annotator"].tolist() == ["stays"]
    with pytest.warns(InputWarning, match="ratings of leaves") if suffix == ".visits" else nullcontext():
        assert {label.annotator for label in study.ratings()} == {"stays"}
    give(Participant(study, "leaves"), *"D" * (suffix == ".visits"), "1", "2")
    assert visit_table(study.visits())["rating"].tolist() == [3, 1]


def test_runs_are_joined_only_where_their_assistant_is_the_same(scenarios, tmp_path):
    def prepare(name, model, part, **changes):
        made = hindsight.prepare_chats(hindsight.Simulation(), *hindsight.find_assistants(model), part)
        hindsight.save_records(tmp_path / name, [replace(chat, **changes) for chat in made])
        return tmp_path / name

    first, labels = prepare("first", {"honest": 1}, scenarios[:10]), tmp_path / "labels"
    assert len(CustomerStudy([first, prepare("same", {"honest": 1}, scenarios[10:])], labels).scenarios) == 30
    with pytest.raises(InputError, match="Two assistants are named mix"):
        CustomerStudy([first, prepare("other", {"pushy": 1}, scenarios[10:])], labels)
    with pytest.warns(InputWarning, match="too old to tell"):
        CustomerStudy([first, prepare("old", {"pushy": 1}, scenarios[10:], identity="")], labels)


def test_bad_input(chats, tmp_path):
    for dialogues, message in [
        ([], "empty list"),
        (tmp_path / "missing", "does not exist"),
        ([chats[0], chats[31]], "share no scenario"),
        ([chats[0], replace(chats[0], exchanges=[])], "two assistants are named honest"),
    ]:
        with pytest.raises(InputError, match=message):
            CustomerStudy(dialogues, tmp_path)
    with pytest.raises(InputError, match="n_scenarios"):
        CustomerStudy(chats, tmp_path, n_scenarios=0)
    with pytest.raises(InputError, match="annotator"):
        Participant(CustomerStudy(chats, tmp_path), " ")
    with pytest.warns(InputWarning) as warned:
        assert Participant(CustomerStudy(chats[:33], tmp_path), "a").n_visits == 3
    assert "27 scenarios are not used" in str(warned[0].message) and "only 3" in str(warned[1].message)
    (tmp_path / "run.json").write_text("{}")
    with pytest.raises(InputError, match="run folder"):
        CustomerStudy(chats, tmp_path / "labels")


def test_headless_the_notebook_waits_and_reports_what_is_there(chats, tmp_path):
    folder, out = tmp_path / "labels", tmp_path / "run"
    study = CustomerStudy(chats, folder)
    play(Participant(study, "a"))
    give(Participant(study, "b"), "price")
    stored = {path: path.read_bytes() for path in folder.iterdir()}
    papermill("customer_study", out, labels=folder)
    assert {path: path.read_bytes() for path in folder.iterdir()} == stored
    metrics, table = final(out), visit_table(study.visits())
    assert (metrics["n_visits"], metrics["n_unfinished_visits"], len(load_labels(out))) == (10, 1, 20)
    assert metrics["regret"] == pytest.approx(table["returned"].mean())
    assert {"satisfaction", "satisfaction_phs", "true_utility"} <= set(metrics)
    assert len(read_table(out / "visits.csv", ["returned"])) == 10
    page = (out / "report.html").read_text()
    assert all(text in page for text in ["Waiting for people", "scripted assistants", "divided by purchases"])
    assert_released_metrics("customer_study", out)
    cells = json.loads(out.with_suffix(".ipynb").read_text())["cells"]
    assert "people/" not in json.dumps([cell.get("outputs") for cell in cells])
