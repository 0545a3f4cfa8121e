import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from concepts.construction import discriminative, phrases, shared
from concepts.construction.draft import Draft


@pytest.mark.parametrize(
    ("phrase", "attribute"),
    [
        (" A Long tail", "a long tail"),
        ("a hump on its back", "a hump"),
        ("a pair of horns", "horns"),
        ("a series of arches", "arches"),
        ("two slices of bread", None),
        ("oval lid", "an oval lid"),
        ("thick fur", "thick fur"),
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
