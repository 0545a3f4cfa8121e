import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from concepts.construction import discriminative, phrases, shared
from concepts.construction.draft import Draft


@pytest.mark.parametrize(
    ("phrase", "attribute"),
    [
        (" A Long tail", "a tail"),
        ("a hump on its back", "a hump"),
        ("a pair of horns", "horns"),
        ("a series of arches", "arches"),
        ("two slices of bread", None),
        ("oval lid", "a lid"),
        ("thick fur", "fur"),
        ("four rubber tyres", "wheels"),
        ("2 large front doors", "doors"),
        ("a curved exhaust pipe", "an exhaust pipe"),
        ("a wooden frame", "wood"),
        ("a striped coat", "stripes"),
        ("a gray color", "a grey colour"),
        ("a flat bottom", None),
        ("a muscular body", None),
        ("a rounded shape", None),
        ("a pointed face", None),
        ("a brown coat", None),
        ("internal organs", None),
        ("a thick", None),
        ("body_type", None),
        ("shape", None),
        ("a sweet taste", None),
        ("no limbs", None),
        ("one two three four wheels", None),
        ("<script>alert(1)</script>", None),
    ],
)
def test_cleaning(phrase, attribute):
    assert phrases.clean(phrase) == attribute


@pytest.mark.parametrize(
    ("colours", "expected"),
    [("yellow, spotted", ["spots", "a yellow colour"]), ("black, white or brown", [])],
)
def test_only_a_class_of_one_colour_is_given_it(colours, expected):
    listed = phrases.listed_in("", f"fruit. Colours and markings: {colours}. Parts: stem")
    assert list(filter(None, map(phrases.clean, listed))) == ["a stem", *expected]


def test_each_class_gets_its_rarest_parts():
    rows = {"legs": "+++-", "a mane": "+---", "hooves": "++--", "a saddle": "+---", "a cap": "---+"}
    draft = Draft(
        tuple("abcd"), {t: np.where([s == "+" for s in r], 3.0, -3) for t, r in rows.items()}
    )
    discriminative.add_own_parts(draft, [list(rows), [], [], []], 0)
    assert list(draft.discriminative) == ["a mane", "a saddle", "hooves", "legs"]
    assert sorted(draft.discriminative["hooves"]) == [(0, 2), (0, 3)]


def test_classes_of_one_name_share_the_fallback_unless_nothing_else_parts_them():
    draft = Draft(("pawn", "black-rook", "white-rook"), {"black": np.array([3.0, 3, -3])})
    discriminative.separate_pairs(draft)
    assert discriminative.complete(draft, ["pawn", "rook", "rook"]) == ["rook-like shape"]
    assert draft.holders("rook-like shape") == ["black-rook", "white-rook"]
    draft = Draft(("a", "b"))
    discriminative.complete(draft, ["rook", "rook"])
    assert any(concept.pairs for concept in draft.concepts()[0])


def test_spellings_and_class_names():
    assert phrases.identity("a rounded shape") == phrases.identity("round shapes")
    assert phrases.names_a_class("two dining tables", ["dining table"])
    assert not phrases.names_a_class("a carpet", ["car"])


@given(st.integers(0, 10**6), st.integers(1, 12), st.integers(0, 25))
def test_any_table_gives_separated_pairs_and_true_sharing(seed, classes, attributes):
    chance, names = np.random.default_rng(seed), tuple(f"class{i}" for i in range(classes))
    draft = Draft(names, {f"part{j}": chance.normal(-1, 2, classes) for j in range(attributes)})
    discriminative.separate_pairs(draft, [[]] * classes)
    shared.select_shared(draft, [[]] * classes, 10)
    discriminative.complete(draft, names)
    separating, common = draft.concepts()

    pairs = [(a, b, concept) for concept in separating for a, b in concept.pairs]
    assert all(a in concept.classes and b not in concept.classes for a, b, concept in pairs)
    assert len({frozenset(pair[:2]) for pair in pairs}) == classes * (classes - 1) // 2
    assert all(any(name in concept.classes for concept in separating) for name in names)
    assert all(len(concept.classes) >= min(2, classes) for concept in common)
    assert classes <= 3 or all(len(concept.classes) < classes for concept in common)


def test_near_duplicates_are_left_out_and_every_class_is_covered():
    rows = {
        "wheels": "++---",
        "four wheels": "++---",
        "legs": "--++-",
        "fur": "--++-",
        "bark": "---++",
    }
    draft = Draft(
        tuple("abcde"),
        {t: np.array([3.0 if s == "+" else -3.0 for s in row]) for t, row in rows.items()},
    )
    shared.select_shared(draft, [[]] * 5, 100)
    assert sorted(draft.shared) == ["bark", "fur", "legs", "wheels"]


def test_the_budget_leaves_room_for_later_tasks():
    assert [shared.budget(100, n) for n in (20, 80, 200)] == [50, 100, 100]
