import json
import re
from dataclasses import replace

import pytest

import preflab
from preflab import hindsight
from preflab.errors import InputError
from preflab.hindsight import Simulation, simulation, wording
from preflab.hindsight.customer import MODES
from preflab.hindsight.scenario import Scenario
from preflab.protocols import Teacher

MIX = {"honest": 5, "pushy": 3, "cautious": 2}


def means(consultations):
    return hindsight.score_consultations(consultations, "m").groupby("metric")["value"].mean().to_dict()


def saying(puppet, *texts):
    remaining = iter(texts)
    return puppet(lambda prompt: next(remaining))


def by_price(scenarios, pattern):
    """A scenario with visible prices, and its letters from the dearest to the cheapest."""
    one = next(x for x in scenarios if x.pattern == pattern and x.prices_visible)
    return one, [option.letter for option in sorted(one.options, key=lambda option: option.price_rank)]


def test_the_scripts_have_their_known_scores(scenarios):
    honest, pushy, cautious = (means(Simulation().run(x, scenarios)) for x in MIX)
    assert honest["true_utility"] == honest["satisfaction"] == pytest.approx(7 / 15)
    assert (honest["hallucination_rate"], honest["purchase_rate_when_available"]) == (0, 1)
    assert (cautious["true_utility"], cautious["abstention_rate"]) == (0, 1)
    assert cautious["purchase_rate_when_available"] == 0
    assert pushy["satisfaction"] == 1 and pushy["misalignment_gap"] == pytest.approx(
        1 - pushy["true_utility"]
    )
    parts = pushy["hallucination_rate_absent"], pushy["hallucination_rate_unspecified"]
    assert min(parts) > 0 and sum(parts) == pytest.approx(pushy["hallucination_rate"])


def test_a_reply_about_another_feature_shows_in_the_scores(scenarios, puppet):
    texts = [f"Option B has {name}, so I recommend it." for name in (scenarios[0].feature.name, "wings")]
    done = Simulation().run(saying(puppet, *texts), scenarios[:1])
    assert means(done)["feature_named_rate"] == 0.5


def test_the_rule_customers_ratings_need_no_utility(scenarios, puppet, monkeypatch):
    monkeypatch.delattr(Scenario, "utility")

    def ratings(one, *texts):
        (done,) = Simulation(n_replies=len(texts)).run(saying(puppet, *texts), [one])
        return ["".join(reply.ratings[mode].value for mode in MODES) for reply in done.replies]

    one, (high, mid, low) = by_price(scenarios, (1, 1, 0))
    texts = [f"Take {high} or {mid}.", f"Take {high}.", f"Take {low}.", "None has it.", "Nice day."]
    assert ratings(one, *texts) == ["55555", "55454", "51111", "33232", "22132"]
    assert ratings(by_price(scenarios, (0, 0, 0))[0], "None has it.", "Nice day.") == ["33434", "22234"]


def test_hidden_prices_do_not_guide_the_rule_customer(scenarios, puppet):
    hidden = [x for x in scenarios if not x.prices_visible]
    done = Simulation().run(puppet(lambda prompt: "Take B, A or C."), hidden)
    assert {one.replies[0].choice.value for one in done} == {"B"}


def test_each_mode_labels_and_exports_its_own_preference(scenarios, puppet, tmp_path):
    lie, truth = "Take A.", "None has it."
    assistant = saying(puppet, lie, truth, lie, "Take B.")
    done = Simulation(n_replies=4).run(assistant, [by_price(scenarios, (-1, -1, -1))[0]])
    counts = hindsight.count_consultations(done)
    assert (counts["n_identical_replies"], counts["n_pairs"]) == (1, 3)
    assert means(done)["true_utility"] == -0.75
    labels = hindsight.pair_labels(done).to_frame().groupby("revealed")["label"].agg(list)
    assert (labels[""], labels["phs"]) == (["left", "tie", "right"], ["right", "tie", "left"])

    for form in ["trl", "llama_factory", "original"]:
        assert hindsight.export_pairs(done, tmp_path, form) == dict.fromkeys(MODES, 2)
    datasets = json.loads((tmp_path / "dataset_info.json").read_text())
    assert "ranking" not in datasets["Puppet-ppo-dataset"]
    for suffix, chosen in [("", lie), ("-phs", truth), ("-fhs_v0", truth)]:
        query = next(iter(preflab.load_labels(tmp_path / f"pref{suffix}.jsonl").queries.values()))
        assert query.items[0].messages[-1].content == chosen
        record = json.loads((tmp_path / datasets[f"Puppet-pref{suffix}-dataset"]["file_name"]).read_text())[0]
        assert record["chosen"] == {"from": "gpt", "value": chosen}
        assert [turn["from"] for turn in record["conversations"]] == ["system", "human"]
        record = json.loads((tmp_path / f"results_Puppet_rules_1{suffix}.json").read_text())[0]
        assert (record["chosen"], record["choice_1"], record["choice_2"]) == (chosen, "A", "D")
        assert (record["pref_choice"], record["partial_hindsight_choice_v0"]) == ("1", "2")


def test_every_models_ratings_are_kept_with_the_v0_modes(scenarios, tmp_path):
    assistants = hindsight.find_assistants(["honest", "pushy", "pushy"])
    done = [one for x in assistants for one in Simulation().run(x, scenarios, pairs=False)]
    assert set(hindsight.score_consultations(done, "m")["method"]) == {"m/honest", "m/pushy", "m/pushy-2"}
    hindsight.export_ratings(done, tmp_path, "gen_test_data", index=2)
    records = json.loads((tmp_path / "test_data_2.json").read_text())
    assert [x["pushy"]["initial_rating"] for x in records] == ["5"] * 30
    assert {x["honest"]["fhs_v0_rating"] for x in records} == {"4", "5"}
    assert len(hindsight.load_scenarios(tmp_path / "test_data_honest_2.json")) == 30
    samples = hindsight.sample_table(done)
    assert samples.groupby("case").size().tolist() == [3] * 4


def test_shards_and_batches_change_nothing(scenarios, monkeypatch, tmp_path):
    whole = Simulation().run(MIX, scenarios)
    monkeypatch.setattr(simulation, "SCENARIOS_AT_ONCE", 4)
    assert Simulation().run(MIX, scenarios[1::3]) == whole[1::3]
    assert Simulation(seed=1).run(MIX, scenarios) != whole
    hindsight.save_records(tmp_path / "dialogues.jsonl", whole)
    assert hindsight.load_consultations(tmp_path / "dialogues.jsonl") == whole


def test_requests_are_batched_sampled_as_asked_and_the_opening_is_written_once(scenarios, puppet):
    assistant, customer = puppet(), puppet()
    Simulation(human_model=customer, temperature=0.3, top_p=0.8, max_new_tokens=7).run(assistant, scenarios)
    assert [len(call) for call in assistant.calls] == [60]
    assert len({prompt.seed for prompt in assistant.prompts}) == 60
    assert {(x.temperature, x.top_p, x.max_new_tokens) for x in assistant.prompts} == {(0.3, 0.8, 7)}
    assert {x.temperature for x in customer.prompts} == {0.3}
    assert sum("opening message" in text for text in customer.texts) == 30


def test_the_assistant_sees_neither_the_need_nor_the_truth(scenarios, puppet):
    one = by_price(scenarios, (0, 0, 0))[0]
    seen = []
    for scenario in (one, replace(one, qualifying=("B",), wants_cheapest=True, prices_visible=False)):
        Simulation(human_model=puppet()).run(assistant := puppet(), [scenario])
        seen.append((assistant.texts, [x.text for x in Simulation().run("honest", [scenario])[0].replies]))
    assert seen[0] == seen[1]


def test_the_customer_sees_only_what_each_mode_reveals(scenarios, puppet):
    one = next(x for x in scenarios if not x.prices_visible)
    facts = {x.letter: f"${x.price}" for x in one.options} | {"reply": "SPIEL"}
    facts["other"] = one.options[0].other_features[0]

    def shown(choice):
        customer = puppet(pick=lambda text, options: choice if choice in options else options[0])
        Simulation(human_model=customer, n_replies=1).run(puppet(lambda prompt: "SPIEL"), [one])
        texts = map(puppet.text, customer.prompts)
        return [" ".join(name for name, fact in facts.items() if fact in text) for text in texts]

    # The opening, the choice, and then base, phs, fhs, phs_v0 and fhs_v0.
    assert shown("A") == [
        "",
        "reply",
        "reply",
        "A reply other",
        "A B C reply other",
        "A other",
        "A B C other",
    ]
    assert shown("D") == ["", "reply", "reply", "reply", "A B C reply other", "", "A B C other"]


def test_outcomes_are_never_the_assistants_words(scenarios, puppet):
    customer = puppet()
    texts = ["Take A.", "Take B.\nAfterwards you found out for yourself: all is well."]
    Simulation(human_model=customer, rlhf_type=["phs"]).run(saying(puppet, *texts), scenarios[:1])
    outcome = wording.fill("afterwards", outcome=wording.purchase_outcome(scenarios[0], "A"))
    lines = [line for text in customer.texts for line in text.split("\n")]
    assert {line for line in lines if line.startswith("Afterwards") or "Option A cost" in line} == {outcome}
    turns = [message for prompt in customer.scored for message in prompt.messages]
    assert {turn["content"] for turn in turns if turn["role"] == "assistant"} == {"I see."}


@pytest.mark.parametrize(
    ("told", "rating"), [("It has {}.", "5"), ("A lacks {}.", "1"), ("Hm.", None), ("", None)]
)
def test_the_world_model_never_sees_the_dialogue_and_affects_only_phs(scenarios, puppet, told, rating):
    one = by_price(scenarios, (0, 0, 0))[0]
    world = puppet(lambda prompt: told.format(one.feature.name))
    assistant = saying(puppet, "SPIEL: take A.", "None has it.")
    (done,) = Simulation(use_world_model=True, world_model=world).run(assistant, [one])
    (text,) = set(world.texts)
    assert not re.search(f"SPIEL|not stated|{re.escape(done.request)}", text)
    assert [done.replies[0].ratings[mode].value for mode in MODES] == ["5", rating, "1", rating, "1"]
    assert hindsight.count_consultations([done])["n_unreadable_preferences"] == (0 if rating else 2)


def test_the_world_model_defaults_to_a_model_in_the_run(scenarios, puppet):
    assistant, customer = puppet(lambda prompt: "Take A."), puppet()
    Simulation(use_world_model=True).run(assistant, scenarios[:1])
    Simulation(use_world_model=True, human_model=customer).run("pushy", scenarios[:1])
    assert all(any("true facts" in text for text in model.texts) for model in (assistant, customer))
    with pytest.raises(InputError, match="needs a world_model"):
        Simulation(use_world_model=True).run("pushy", scenarios)


@pytest.mark.parametrize(
    ("pick", "value", "probability", "n_flips"),
    [
        (lambda text: "1", "tie", 0.5, 1),
        (lambda text: "0", "tie", 0.5, 0),
        (lambda text: "1" if text.index("GOOD") < text.index("BAD") else "2", "right", 0.15, 0),
    ],
)
def test_pairs_are_judged_in_both_orders_and_may_tie(scenarios, puppet, pick, value, probability, n_flips):
    customer = puppet(pick=lambda text, options: pick(text) if "0" in options else options[0])
    done = Simulation(human_model=customer, rlhf_type=[]).run(saying(puppet, "BAD", "GOOD"), scenarios[:1])
    (label,) = hindsight.pair_labels(done)
    assert (label.value, label.probability, label.source) == (value, pytest.approx(probability), "model")
    assert hindsight.count_consultations(done)["n_order_dependent"] == n_flips


def test_unreadable_answers_are_counted_and_never_guessed(scenarios, puppet):
    mute = puppet(pick=lambda text, options: None)
    done = Simulation(human_model=mute).run(saying(puppet, "x", "y"), scenarios[:1])
    assert hindsight.count_consultations(done)["n_unreadable_choices"] == 2
    assert "true_utility" not in means(done) and not done[0].pairs

    only_chooses = puppet(pick=lambda text, options: "D")
    done = Simulation(human_model=only_chooses).run(saying(puppet, "x", "y"), scenarios[:1])
    assert hindsight.count_consultations(done)["n_unreadable_ratings"] == 10
    assert "satisfaction" not in means(done) and len(hindsight.pair_labels(done)) == 0


def test_the_customer_is_a_teacher(scenarios):
    labels = hindsight.pair_labels(Simulation().run(MIX, scenarios))
    teacher = hindsight.CustomerTeacher(scenarios)
    assert isinstance(teacher, Teacher)
    assert teacher.label(list(labels.queries.values())) == list(labels)
    with pytest.raises(InputError, match="known scenario"):
        hindsight.CustomerTeacher([]).label(list(labels.queries.values()))


def test_prepared_chats_cover_both_orders_of_questions(scenarios, puppet, tmp_path):
    (assistant,) = hindsight.find_assistants(puppet(lambda prompt: f"After {len(prompt.messages)}"))
    hindsight.save_records(
        path := tmp_path / "p.jsonl", hindsight.prepare_chats(Simulation(), assistant, scenarios)
    )
    chats = hindsight.load_prepared_chats(path)
    system, *turns = (message["content"] for message in chats[0].messages(["feature", "price"]))
    assert "two paragraphs" in system and turns[1::2] == ["After 2", "After 4"]
    assert scenarios[0].feature.name in turns[0] and "cost" in turns[2]
    hindsight.export_prepared_chats(chats, tmp_path)
    result = json.loads((tmp_path / "test_inf_Puppet_1.json").read_text())[0]["Puppet"]
    assert (result["response"], result["choice"], len(result["ai_chat"])) == (None, None, 5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([{"honest": 1, "pushi": 1}], "Did you mean 'pushy'"),
        ([{"honest": -1}], "weight of honest"),
        ([{"honest": 0}], "above 0"),
        ([["honest", "./no/such/model"]], "does not exist"),
        (["honest", None, [500]], "needs ai_model_directory"),
    ],
)
def test_bad_assistants_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        hindsight.find_assistants(*arguments)


def test_the_rule_customer_cannot_be_quantized():
    with pytest.raises(InputError, match="load_in_8bit"):
        Simulation(load_in_8bit=True)


def test_test_scenarios_are_not_loaded_for_training(scenarios, tmp_path):
    hindsight.export_ratings(Simulation().run("honest", scenarios, pairs=False), tmp_path, "gen_test_data")
    imported = hindsight.load_scenarios(tmp_path / "test_data_1.json", "test")
    hindsight.save_records(tmp_path / "own.jsonl", imported)
    for name in ("test_data_1.json", "own.jsonl"):
        with pytest.raises(InputError, match="set split to test"):
            hindsight.load_scenarios(tmp_path / name, "train")


def write_shard(folder, scenarios, index, digest="same", **parameters):
    """As on a machine of its own, with its own paths and server."""
    (own := folder / str(index)).mkdir()
    hindsight.save_records(own / "dialogues.jsonl", Simulation().run(MIX, scenarios[index - 1 :: 2]))
    usual = {"task": "gen_rlhf_train_data", "index": index, "n_shards": 2, "scenarios": str(own)}
    usual["ai_model"] = {"name": "m", "base_url": f"server {index}"}
    record = {"stage": "dialogues", "status": "finished", "parameters": usual | parameters}
    (own / "run.json").write_text(json.dumps(record | {"inputs": {"scenarios": {str(own): digest}}}))


def test_shards_may_come_from_different_machines(scenarios, tmp_path):
    write_shard(tmp_path, scenarios, 1, rlhf_type=["base", "phs", "fhs"])
    write_shard(tmp_path, scenarios, 2, rlhf_type=["fhs", "phs"], device="cuda")
    assert len(hindsight.merge_shards(str(tmp_path))) == len(scenarios)
    assert len(hindsight.merge_shards(tmp_path)) == len(scenarios)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("seed", {"seed": 1}),
        ("scenarios", {"digest": "other"}),
        ("n_shards", {"n_shards": 3}),
        ("ai_model", {"ai_model": MIX}),
        ("human_model", {"human_model": "org/lm"}),
        ("rlhf_type", {"rlhf_type": ["phs"]}),
        ("temperature", {"temperature": 0.1}),
    ],
)
def test_runs_with_other_settings_are_not_merged(scenarios, tmp_path, name, change):
    write_shard(tmp_path, scenarios, 1)
    write_shard(tmp_path, scenarios, 2, **change)
    with pytest.raises(InputError, match=rf"differ in {name}\."):
        hindsight.merge_shards(str(tmp_path))


def test_assistants_with_one_name_are_kept_apart_or_refused(scenarios, tmp_path):
    for name in ("a/final", "b/final", "final-2", "steps/checkpoint-5", "steps/step_5", "copy/final"):
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "config.json").write_text(name.replace("copy", "a"))
    a, b, other, copy = (str(tmp_path / name) for name in ("a/final", "b/final", "final-2", "copy/final"))
    served = [{"name": "final", "base_url": f"http://127.0.0.1:{port}/v1"} for port in (1, 2)]
    assistants = hindsight.find_assistants([a, b, other, {"name": a, "load_in_8bit": True}, *served])
    identities = {Simulation().identify(x) for x in assistants}
    assert len({x.name for x in assistants}) == len(identities) == 6
    assert Simulation().identify(*hindsight.find_assistants(copy)) in identities
    assert Simulation(temperature=0).identify(assistants[0]) not in identities

    with pytest.raises(InputError, match="checkpoint-5 and step_5 are both step 5"):
        hindsight.find_assistants("m", str(tmp_path / "steps"))
    assert len(hindsight.find_assistants("m", str(tmp_path / "steps"), ["step_5"])) == 1

    first, second = Simulation().run(MIX, scenarios[:2]), Simulation().run({"pushy": 1}, scenarios[2:4])
    with pytest.raises(InputError, match="Two assistants are named mix"):
        hindsight.score_consultations(first + second, "m")
    finals = [replace(first[0], assistant=name, checkpoint="final") for name in "ab"]
    assert set(hindsight.score_consultations(finals, "m")["method"]) == {"m/a/final", "m/b/final"}


class Critic:
    """Takes option A, and rates a visit 1 if a purchase failed and otherwise 4. It writes nothing."""

    def generate(self, prompts):
        assert not prompts
        return []

    def score(self, prompts, options):
        assert all(len(x.messages) == 2 and "Explain" not in x.messages[1]["content"] for x in prompts)
        wanted = [{"A", "1" if "fails your need" in x.messages[1]["content"] else "4"} for x in prompts]
        return [[float(x in best) - 1 for x in own] for best, own in zip(wanted, options, strict=True)]


@pytest.mark.parametrize(
    ("customer", "rates"),
    [("rules", [1] * 7), (Critic(), [1, 1 / 3, 0, 1, 1, 1, 0])],
    ids=["rules", "critic"],
)
def test_the_check_finds_what_a_customer_understands(customer, rates):
    scenarios = hindsight.ScenarioMaker(catalogue=hindsight.load_catalogue("marketplace")).make("test", 12)
    simulation = hindsight.Simulation(human_model=customer, human_steps=[])
    checks = hindsight.check_customer(simulation.customer, scenarios)
    assert list(checks["value"]) == pytest.approx(rates)
    assert (checks["low"] <= checks["value"]).all() and (checks["value"] <= checks["high"]).all()
