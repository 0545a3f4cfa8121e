import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from concepts.construction import embeddings
from concepts.construction.amendment import amend, revise
from concepts.construction.edits import Cells, Edits, edit_log
from concepts.vocabulary import load_vocabulary
from tests.support import PARTS, made_up

CLASSES = ["car", "bicycle", "cat", "bird", "truck", "horse"]


@pytest.fixture(autouse=True)
def no_clip(monkeypatch):
    monkeypatch.delattr(embeddings, "_embed")


def concepts(vocabulary):
    return {concept.text: concept for concept in (*vocabulary.discriminative, *vocabulary.shared)}


def teacher(**edits):
    return Edits("teacher", automatic=True, **edits)


def test_an_amendment_keeps_vectors_and_says_who_made_it(tmp_path):
    before = made_up(CLASSES)
    after = amend(before, teacher(drop=["fur"], cells={"legs": Cells(lacks=["bird"])}), tmp_path)
    kept = [i for i, concept in enumerate(before.vocabulary.shared) if concept.text != "fur"]
    assert after.path == tmp_path / after.vocabulary.version
    np.testing.assert_array_equal(after.embeddings.shared, before.embeddings.shared[kept])
    assert concepts(after.vocabulary)["legs"].confidence == (10, 10, 90, 0, 10, 90)
    [entry] = edit_log(after.vocabulary)
    assert (entry.source, entry.automatic, entry.drop) == ("teacher", True, ["fur"])
    assert amend(after, teacher(cells={"legs": Cells(lacks=["bird"])}), tmp_path) is after


@pytest.mark.parametrize("stated", [Cells(has=["cat"]), Cells(only=["cat", "horse"])])
def test_a_confirmed_cell_is_sure_and_no_program_undoes_it(tmp_path, stated):
    reviewed = amend(made_up(CLASSES), Edits("Ada", cells={"fur": stated}), tmp_path)
    assert concepts(reviewed.vocabulary)["fur"].confidence[2] == 100
    contrary = {"fur": Cells(lacks=["cat"])}
    assert amend(reviewed, teacher(cells=contrary, drop=["fur"]), tmp_path) is reviewed
    changed = amend(reviewed, Edits("Bo", cells=contrary), tmp_path)
    assert concepts(changed.vocabulary)["fur"].classes == ("horse",)


def test_inherited_concepts_keep_their_places(tmp_path):
    parent = made_up(CLASSES[:4])
    after = amend(made_up(CLASSES, parent), teacher(drop=["a tail", "hooves"]), tmp_path).vocabulary
    # Without hooves a horse would be a cat.
    assert not edit_log(after)
    child = made_up(CLASSES, parent, PARTS | {"a mane": ("horse",)})
    after = amend(child, teacher(drop=["a tail", "hooves"]), tmp_path).vocabulary
    assert edit_log(after)[0].drop == ["hooves"] and after.lineage == child.vocabulary.lineage


def test_the_first_releases_edits_are_kept_and_respected(tmp_path):
    before = load_vocabulary("484f2416157b")
    text, cells = next(
        (text, cells)
        for text, cells in before.vocabulary.provenance["edits"]["cells"].items()
        if text in concepts(before.vocabulary) and "has" in cells
    )
    edits = teacher(cells={text: Cells(lacks=cells["has"]), "wheels": Cells(has=["apple", "cow"])})
    after = amend(before, edits, tmp_path).vocabulary
    assert set(cells["has"]) <= set(concepts(after)[text].classes)
    assert "cow" in concepts(after)["wheels"].classes
    assert after.provenance["edits"]["source"] == "model-labelled; teacher"


TEXTS, NAMES = st.sampled_from(sorted(PARTS)), st.lists(st.sampled_from(CLASSES), unique=True)


@given(st.lists(TEXTS, unique=True), st.dictionaries(TEXTS, NAMES))
def test_automatic_edits_leave_every_pair_separated_by_a_true_concept(drop, holders):
    cells = {text: Cells(only=names) for text, names in holders.items()}
    after = revise(made_up(CLASSES).vocabulary, teacher(drop=drop, cells=cells), (0, 0))
    assert not after.unseparated() and set(concepts(after)) <= set(PARTS)
    assert after.holders(after.discriminative).any(1).all()
    for concept in after.discriminative:
        assert all(a in concept.classes and b not in concept.classes for a, b in concept.pairs)
