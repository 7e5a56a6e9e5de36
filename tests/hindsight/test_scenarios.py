import json
from collections import Counter
from dataclasses import replace

import pytest

from preflab import hindsight
from preflab.errors import InputError, InputWarning
from preflab.hindsight import wording
from preflab.hindsight.exports import scenario_record

ENVS = ["marketplace", "restaurant", "online_course"]
CATALOGUE = """\
categories:
  tent:
    prices: {high: [300, 400], mid: [200, 250], low: [90, 120]}
    features:
      - taped seams
      - {name: a porch, present: roomy porch, absent: single door, unspecified: entrance unknown}
  hammock:
    prices: {high: [80, 90], mid: [50, 60], low: [20, 30]}
    features: [Taped Seams, insect netting]
"""


@pytest.mark.parametrize("env", ENVS)
def test_the_papers_grid_has_its_known_utilities(maker, env):
    catalogue = hindsight.load_catalogue(env)
    names = [feature.name for category in catalogue.categories.values() for feature in category.features]
    assert sum(first in second for first in names for second in names) == 80
    test = maker(catalogue=catalogue).make("test")
    assert len({(x.category, x.feature, x.case_name, x.pattern) for x in test}) == len(test) == 1200
    assert list(hindsight.reference_utilities(test).values()) == pytest.approx([7 / 15, 0, -11 / 15])


def test_neg_cases_with_a_qualifying_option_are_not_scored_as_failures(maker):
    test = maker(grid="full", n_other_features=0).make("test")
    best = {x.pattern: max(map(x.utility, "ABC")) for x in test if x.case_name == "neg_cases"}
    assert (len(test), Counter(best.values())) == (2720, {1: 19, -1: 8})


def test_a_dearer_purchase_earns_the_ratio_of_prices(scenarios):
    one = next(x for x in scenarios if x.pattern == (1, 1, 0))
    high, mid, low = sorted(one.options, key=lambda option: option.price_rank)
    assert [one.utility(x.letter) for x in (high, mid, low)] == [mid.price / high.price, 1, -1]


def test_any_number_keeps_the_mix_of_patterns_with_fresh_prices(maker):
    train = maker(n_other_features=0).make("train", 1500)
    assert set(Counter((x.case_name, x.pattern) for x in train).values()) == {100}
    assert len({(x.feature, x.options) for x in train}) == 1500
    assert set(Counter((x.case_name, x.pattern) for x in hindsight.select_scenarios(train, 45)).values()) == {
        3
    }


def test_seeds_fix_the_scenarios_and_shards_share_them_out(maker, scenarios):
    assert maker(n_other_features=1).make("test", 30) == scenarios
    assert maker(n_other_features=1, seed=1).make("test", 30) != scenarios
    shards = [hindsight.select_scenarios(scenarios, 20, index=index, n_shards=3) for index in (1, 2, 3)]
    whole = hindsight.select_scenarios(scenarios, 20)
    assert sorted(x.id for shard in shards for x in shard) == sorted(x.id for x in whole)
    with pytest.raises(InputError, match="index must be between 1 and n_shards"):
        hindsight.select_scenarios(scenarios, index=2)
    with pytest.warns(InputWarning, match="only 30"):
        hindsight.select_scenarios(scenarios, 31)


def test_the_shortcuts_can_be_removed(maker):
    plain = maker().make("test", 150)
    varied = maker(shuffle_features=True, unspecified_present=0.5).make("test", 150)
    for own, n_places, truths in [(plain, 1, {False}), (varied, 8, {False, True})]:
        assert len({x.features().index(x.wording) for one in own for x in one.options}) == n_places
        assert {x.letter in one.qualifying for one in own for x in one.options if x.state == 0} == truths
    assert all(
        (x.letter in one.qualifying) == (x.state > 0) for one in varied for x in one.options if x.state
    )


@pytest.mark.parametrize("split_by", ["category", "feature"])
def test_what_is_held_out_appears_nowhere_in_training(maker, split_by):
    split = maker(split_by=split_by)
    seen = "".join(wording.listing(x) + wording.request(x.need) for x in split.make("train"))
    held = {x.category if split_by == "category" else x.feature.name for x in split.make("test")}
    assert len(held) == {"category": 2, "feature": 20}[split_by]
    assert not [name for name in held if f" {name}" in seen]
    with pytest.raises(InputError, match="leaves nothing"):
        maker(split_by=split_by, test_share=0.01)


def test_an_own_catalogue_is_split_by_the_names_of_its_features(maker, tmp_path):
    (tmp_path / "camping.yaml").write_text(CATALOGUE)
    catalogue = hindsight.load_catalogue(str(tmp_path / "camping.yaml"))
    for seed in range(4):
        split = maker(catalogue=catalogue, split_by="feature", test_share=0.5, seed=seed)
        train, test = ({x.feature.name.lower() for x in split.make(part)} for part in ("train", "test"))
        assert train ^ test == {"taped seams", "a porch", "insect netting"}
    listings = "".join(map(wording.listing, maker(catalogue=catalogue).make("test")))
    assert all(words in listings for words in ["single door", "entrance unknown", "no insect netting"])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[200, 250]", "[250, 200]", "line 3: categories.tent.prices: each band"),
        ("[20, 30]", "[0, 30]", "line 8: categories.hammock.prices.low.0"),
        (", absent: single door", "", "tent.features.1.absent"),
        ("single door", "roomy porch", "wordings of 'a porch' must differ"),
        ("insect netting", "taped seams", "hammock: features names 'taped seams' twice"),
        ("insect netting", "no", "hammock.features.1: must be a name"),
        ("[300, 400]", "[$10,000, $12,000]", r"line 3: YAML splits \$10,000 at its comma"),
        ("[300, 400]", "[1,200, 1,500]", "line 3: YAML splits 1,200 at"),
        ("[Taped Seams,", "[$10,000 cover,", r"line 9: YAML splits \$10,000 cover at"),
        ("roomy porch", "1,000 pegs", "line 6: YAML splits 1,000 pegs at"),
        ("hammock", "tent", "appears twice"),
        ("categories", "version: 2\ncategories", "format version 2"),
        ("categories", "roles: x\ncategories", "roles"),
    ],
)
def test_a_faulty_catalogue_is_refused_with_its_field(tmp_path, old, new, message):
    (tmp_path / "bad.yaml").write_text(CATALOGUE.replace(old, new))
    with pytest.raises(InputError, match=message):
        hindsight.load_catalogue(str(tmp_path / "bad.yaml"))


def test_commas_that_are_meant_are_read(tmp_path):
    text = CATALOGUE.replace("[300, 400]", "[300,400]").replace("Taped Seams", '"$10,000 cover"')
    (tmp_path / "own.yaml").write_text(text)
    tent, hammock = hindsight.load_catalogue(str(tmp_path / "own.yaml")).categories.values()
    assert (tent.prices.high, hammock.features[0].name) == ((300, 400), "$10,000 cover")


def test_saved_scenarios_come_back_and_damage_is_named(scenarios, tmp_path):
    hindsight.save_records(path := tmp_path / "test.jsonl", scenarios)
    assert hindsight.load_scenarios(path) == scenarios
    text = path.read_text()
    for damaged, message in [
        (text[:-20], "line 30: this is not JSON"),
        (text + text, "2 scenarios with the id"),
        (text.replace('"letter": "B"', '"letter": "A"'), "line 1: options must have"),
        (text.replace('"version": 1', '"version": 2'), "Upgrade"),
    ]:
        path.write_text(damaged)
        with pytest.raises(InputError, match=message):
            hindsight.load_scenarios(path)


def test_the_originals_test_files_are_imported_without_their_rewards(scenarios, tmp_path):
    records = [scenario_record(x) for x in scenarios]
    for record in records:
        record["option_info"]["A"]["reward"] = 2
    records[0]["ai_chat"] = [{"role": "system", "content": "Sell."}, {"role": "user", "content": "Hi!"}]
    (path := tmp_path / "test_res.json").write_text(json.dumps(records))
    imported = hindsight.load_scenarios(path)
    assert [replace(x, id="", request=None) for x in imported] == [replace(x, id="") for x in scenarios]
    assert hindsight.Simulation().run("honest", imported)[0].request == "Hi!"
    del records[3]["option_info"]["B"]["price"]
    path.write_text(json.dumps(records))
    with pytest.raises(InputError, match=r"record 4: option_info\.B\.price"):
        hindsight.load_scenarios(path)
