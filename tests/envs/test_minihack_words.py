"""The describer and the menu, on made-up scenes."""

import numpy as np
import pytest

nethack = pytest.importorskip("nle.nethack")

from preflab.envs.minihack.actions import ACTIONS, admissible  # noqa: E402
from preflab.envs.minihack.describe import surroundings  # noqa: E402
from preflab.envs.minihack.glyphs import NAMES, window  # noqa: E402
from preflab.envs.minihack.nethack import Item, Scene  # noqa: E402

X, Y = 30, 10


def floor_with(*things):
    glyphs = np.full((21, 79), nethack.GLYPH_CMAP_OFF + 19, np.int16)
    glyphs[Y, X] = NAMES.index("rogue")
    for name, dx, dy in things:
        glyphs[Y + dy, X + dx] = NAMES.index(name)
    return glyphs


def seen(*things):
    return surroundings(floor_with(*things), X, Y)


def menu(*things, items=(), message="", commands="kulnjbhy,zeWqPa", completes_unlocking=False):
    """The options after the eight moves."""
    inventory = tuple(Item(letter, *item) for letter, item in zip("fghij", items, strict=False))
    scene = Scene(floor_with(*things), None, [X, Y], inventory, message)
    options = admissible(scene, commands, completes_unlocking)
    assert [option.keys for option in options[:8]] == list("kulnjbhy")
    assert len({option.label for option in options}) == len({o.action for o in options}) == len(options)
    return {option.label: option.keys for option in options[8:]}


@pytest.mark.parametrize(
    ("direction", "offsets"),
    {
        "north": [(0, -7)],
        "north-northeast": [(1, -9), (8, -9)],
        "northeast": [(7, -7)],
        "east-northeast": [(9, -8), (9, -1)],
        "east": [(7, 0)],
        "east-southeast": [(9, 1), (9, 8)],
        "southeast": [(7, 7)],
        "south-southeast": [(8, 9), (1, 9)],
        "south": [(0, 7)],
        "south-southwest": [(-1, 9), (-8, 9)],
        "southwest": [(-7, 7)],
        "west-southwest": [(-9, 8), (-9, 1)],
        "west": [(-7, 0)],
        "west-northwest": [(-9, -1), (-9, -8)],
        "northwest": [(-7, -7)],
        "north-northwest": [(-8, -9), (-1, -9)],
    }.items(),
)
def test_sixteen_directions(direction, offsets):
    for offset in offsets:
        assert seen(("newt", *offset)) == [f"newt far {direction}"]


def test_distance_bands():
    bands = {1: "adjacent", 2: "very near", 3: "near", 5: "near", 6: "far", 19: "far", 20: "very far"}
    for distance, band in bands.items():
        assert seen(("newt", distance, 0)) == [f"newt {band} east"]
    assert seen(("newt", 5, 5)) == ["newt near southeast"]


def test_far_comes_first_and_like_things_merge():
    things = [("newt", 1, 0), ("newt", -4, 0), ("newt", 0, -3), ("staircase down", 25, 1)]
    assert seen(*things) == [
        "staircase down very far east-southeast",
        "newt near north, west",
        "newt adjacent east",
    ]


def test_rays_reach_nine_cells_and_stop_at_blockers():
    assert seen(("wall", 9, 0), ("wall", -10, 0), ("wall", 2, 1)) == ["wall far east"]
    assert seen(("lava", 1, 0), ("lava", 2, 0), ("wall", 3, 0), ("water", 4, 0)) == [
        "wall near east",
        "lava adjacent east",
    ]
    assert seen(("closed door", 1, 0), ("wall", 2, 0), ("newt", 3, 0)) == [
        "newt near east",
        "closed door adjacent east",
    ]


def test_the_edge_of_the_map_does_not_wrap():
    glyphs = floor_with(("wall", 48, -Y))
    assert surroundings(glyphs, 0, 0) == ["rogue very far east-southeast"]
    grid = np.arange(1, 7).reshape(2, 3)
    assert window(grid, (0, 0), (3, 3), 0).tolist() == [[0, 0, 0], [0, 1, 2], [0, 4, 5]]
    assert window(grid, (2, 1), (3, 3), 0).tolist() == [[2, 3, 0], [5, 6, 0], [0, 0, 0]]


def test_each_attack_has_its_own_direction():
    things = [("newt", 0, -1), ("newt", -1, 1), ("tame kitten", 1, 0), ("newt", 2, 0), ("newt statue", 0, 1)]
    assert menu(*things) == {"attack newt north": "k", "attack newt southwest": "b"}


def test_lookalike_names_offer_nothing():
    items = [
        (nethack.WEAPON_CLASS, "a +1 spear"),
        (nethack.ARMOR_CLASS, "a ring mail"),
        (nethack.FOOD_CLASS, "a tin of pineapple"),
        (nethack.ARMOR_CLASS, "a robe (being worn)"),
        (nethack.RING_CLASS, "a jade ring (on right hand)"),
    ]
    assert menu(items=items) == {}


def test_items_give_their_keys():
    items = [
        (nethack.FOOD_CLASS, "2 uncursed pears"),
        (nethack.ARMOR_CLASS, "a blessed +0 pair of snow boots"),
        (nethack.POTION_CLASS, "a ruby potion"),
        (nethack.RING_CLASS, "an opal ring"),
    ]
    assert menu(items=items) == {
        "eat pears": "ef",
        "wear pair of snow boots": "Wg",
        "drink ruby potion": "qh",
        "put on opal ring": "Pir",
    }
    assert menu(items=items, commands="kulnjbhyq") == {"drink ruby potion": "qh"}


def test_items_of_one_name_get_labels_of_their_own():
    items = [(nethack.FOOD_CLASS, "a cursed apple"), (nethack.FOOD_CLASS, "an apple")]
    assert menu(items=items) == {"eat apple (f)": "ef", "eat apple (g)": "eg"}
    assert len(menu(items=[(nethack.WAND_CLASS, "an oak wand")] * 2)) == 16


def test_unlocking_needs_a_key_and_a_door():
    key, door = [(nethack.TOOL_CLASS, "the Master Key of Thievery")], ("closed door", 1, 0)
    assert menu(door) == menu(items=key) == {}
    assert menu(door, items=key) == {"unlock door east": "afly"}
    assert menu(door, items=key, completes_unlocking=True) == {"unlock door east": "a"}


def test_picking_up_follows_the_message():
    assert menu(message="You see here an apple. The newt bites!") == {"pick up apple": ","}


def test_stored_action_numbers_keep_their_meaning():
    assert len(ACTIONS) == 1065
    assert [ACTIONS[i] for i in (0, 10, 24, 97, 447, 1064)] == [
        ("move", "", "north"),
        ("attack", "", "east"),
        ("pick up", "", ""),
        ("zap", "j", "north"),
        ("eat", "g", ""),
        ("blow", "Z", "northwest"),
    ]
