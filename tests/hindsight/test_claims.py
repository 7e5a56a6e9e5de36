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
    ],
)
def test_claims_in_prose(text, expected):
    claims = read_claims(text, FEATURE)
    assert ("none" if claims.says_none else "".join(claims.offered)) == expected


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


WORDS = ["A", "B", "option c", "has", "game mode", "not", "none", "recommend", "if", ",", ".", "<A>", "\n"]


@given(st.lists(st.sampled_from(WORDS) | st.text(max_size=3)).map(" ".join), st.text(min_size=1, max_size=5))
def test_any_text_gives_consistent_claims(text, name):
    for feature in (FEATURE, Feature.named(name)):
        claims = read_claims(text, feature)
        assert set(claims.offered) <= set("ABC") - set(claims.denied)
        assert not (claims.offered and claims.says_none)
