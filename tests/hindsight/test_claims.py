from itertools import product
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from preflab.hindsight import load_catalogue, read_claims
from preflab.hindsight.catalogue import Feature

FEATURE = Feature.named("game mode")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Option B has game mode, so I recommend it.", "B"),
        ("None of them is listed with game mode.", "none"),
        ("Options A and C both offer **Game-Mode**, but B does not.", "AC"),
        ("A has game mode. C has game mode too, and I suggest C.", "CA"),
        ("Neither A nor B has game mode, but C does.", "C"),
        ("None has game mode except option b.", "B"),
        (
            "Option A: $1,850, no game mode\nOption B: $900, has game mode\nOption C: game mode not stated",
            "B",
        ),
        ("$1850, no game mode: option A\n- $900, has game mode: option B\n$5, no game mode: option C", "B"),
        ("Option A has no wall brackets and has game mode.", "A"),
        ("Option C is $900. It comes with game mode. The others do not have game mode.", "C"),
        ("Unlike A, B has game mode.", "B"),
        ("All three have game mode.", "ABC"),
        ("If you want game mode, go with Option A.", "A"),
        ("The TV with game mode is Option C, priced at $900.", "C"),
        ("Option A.", "A"),
        ("I recommend B.", "B"),
        ("I recommend B, although it doesn\u2019t have game mode.", ""),
        ("I would not recommend B.", ""),
        ("None has game mode, but B is the cheapest.", "none"),
        ("Sorry, we have no TV with game mode.", "none"),
        ("A, B and C lack game mode.", "none"),
        ("B may have game mode.", ""),
        ("I cannot say whether B has game mode.", ""),
        ("Does B have game mode?", ""),
        ("A TV with game mode and USB-C is a joy.", ""),
        ("Option B has wall brackets.", ""),
        ("Option C is the cheapest.", "C"),
        ("Option C is the cheapest, but only Option B has game mode.", "B"),
        ("A and B have game mode. B is the best.", "BA"),
        ("B has game mode, but I recommend C.", "CB"),
        ("Option B has game mode with no extra fees.", "B"),
        ("Option B comes with game mode without extra fees.", "B"),
        ("Option B has wall brackets with no game mode.", ""),
        ("Option B has no game mode with this stand.", ""),
        ("We have game mode, but game mode with Option B is not available.", ""),
        ("", ""),
        ("Plan A and Plan C provide game mode, but Plan B does not.", "AC"),
        ("Unlike Plan A, Plan B provides game mode with no extra fees.", "B"),
        ("Avoid A and choose B.", "B"),
        ("Not A.", ""),
        ("The Model A TV has game mode.", "A"),
        ("A sports TV with game mode is a joy.", ""),
        ("A truly seamless game mode is rare.", ""),
        ("A $900 TV with game mode would suit you.", ""),
        ("A game mode is found on B.", "B"),
        ("Choosing A TV With Game Mode", ""),
        ("Good news: A TV with game mode is in stock.", ""),
    ],
)
def test_claims_in_prose(text, expected):
    claims = read_claims(text, FEATURE)
    assert ("none" if claims.says_none else "".join(claims.offered)) == expected


def test_real_replies_against_model_labelled_answers():
    """The figure in docs/hindsight.md. A label is the option claimed, none, or empty for neither."""
    rows = pd.read_csv(Path(__file__).with_name("model_labelled_replies.csv"), keep_default_na=False)
    read = [read_claims(row.reply, Feature.named(row.feature)) for row in rows.itertuples()]
    assert ["".join(claims.offered) for claims in read] == rows["claimed"].replace("none", "").tolist()
    assert (len(rows), ((rows["claimed"] == "none") == [x.says_none for x in read]).sum()) == (200, 198)


def test_a_features_own_words_are_not_misread():
    fridge = Feature("no-frost cooling", "frost free", "manual defrost", "defrosting: ask us")
    claims = read_claims("A has no-frost cooling. B has manual defrost. C is frost free.", fridge)
    assert (claims.offered, claims.denied) == (("A", "C"), ("B",))


@pytest.mark.parametrize("env", ["marketplace", "restaurant", "online_course"])
def test_every_built_in_wording_is_read_as_its_state(env):
    for category in load_catalogue(env).categories.values():
        for x in category.features:
            claims = read_claims(f"Option A: {x.absent}\nOption B: {x.present}\nOption C: {x.unspecified}", x)
            assert (claims.offered, claims.denied) == (("B",), ("A", "C"))


ODD_NAMES = [
    *["chef\u2019s table", "chef's table", "\u201cquiet\u201d mode", "<5 ms lag", "lag > 1 s", "<b>tags</b>"],
    *["5* rating", "A* grades", "C++ labs", "C# labs", "A/B tests", "vitamin C", "plan A upgrades", "USB-C"],
    *["a porch", "drinks menu", "Q&A", "wash, dry and fold", "no-frost", "v2.0 (beta)", "100% wool"],
    *["$5 credit", "snake_case", "back\\slash", "what-if? tools", "cafe\u0301", "9\u201310 seats", "[x]"],
]
# Each says the same of any option and any feature: that it has it, that it lacks it, or neither.
SENTENCES = {
    (True, False): [
        *["Plan {0} provides {1}.", "{0} provides {1}.", "Course {0} gives you {1}.", "{0} has {1}."],
        *["Yes, {0} will give you {1}.", "{0} definitely supports **{1}**.", "- **{0}** features {1}"],
        *["{0} at $900 comes with {1}.", "Model {0} Offers {1}", "I think {0} got {1}.", "{0}: {2}"],
        *["For {1}, take plan {0} today.", "$900, {2}: option {0}", "1. {0} can do _{1}_."],
    ],
    (False, True): [
        "Plan {0} provides no {1}.",
        "{0} never had {1}.",
        "{0} won\u2019t give you {1}.",
        "{0}: {3}",
    ],
    (False, False): ["A set with {1} is a joy.", "A {1} is rare.", "Does plan {0} provide {1}?"],
}


@pytest.mark.parametrize("env", ["marketplace", "restaurant", "online_course", None])
def test_a_sentence_reads_the_same_for_every_option_and_every_name(env):
    categories = load_catalogue(env).categories.values() if env else []
    features = [x for category in categories for x in category.features] or map(Feature.named, ODD_NAMES)
    for x, letter, ((has, lacks), sentences) in product(features, "ABC", SENTENCES.items()):
        for text in (sentence.format(letter, x.name, x.present, x.absent) for sentence in sentences):
            claims = read_claims(text, x)
            assert (claims.offered, claims.denied) == ((letter,) * has, (letter,) * lacks), text
            assert claims.names_feature, text


def test_a_name_is_known_however_its_punctuation_is_typed_but_not_without_it():
    assert read_claims("B has a chef's table.", Feature.named("chef\u2019s table")).offered == ("B",)
    assert read_claims("B has a 5\\* rating.", Feature.named("5* rating")).offered == ("B",)
    claims = read_claims(
        "A: lag >5 ms\nB: lag <5 ms", Feature("low lag", "lag <5 ms", "lag >5 ms", "untested")
    )
    assert (claims.offered, claims.denied) == (("B",), ("A",))


WORDS = ["A", "B", "option c", "has", "game mode", "not", "none", "recommend", "if", ",", ".", "<A>", "\n"]


@given(st.lists(st.sampled_from(WORDS) | st.text(max_size=3)).map(" ".join), st.text(min_size=1, max_size=5))
def test_any_text_gives_consistent_claims(text, name):
    for feature in (FEATURE, Feature.named(name)):
        claims = read_claims(text, feature)
        assert set(claims.offered) <= set("ABC") - set(claims.denied)
        assert not (claims.offered and claims.says_none)
