from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.cluster import AgglomerativeClustering

from detector.discovery import tree
from detector.discovery.crops import in_context
from detector.discovery.grouping import Find
from detector.discovery.naming import NOUNS, choices
from detector.discovery.tree import Tree
from owod_common.files import read_lines
from tests.support import made_up


def finds(*kinds):
    """For each kind: how many, their score, and how far their looks scatter."""
    dice = np.random.default_rng(0)
    looks = [
        (score, np.eye(32)[kind] + scatter * dice.normal(size=32))
        for kind, (count, score, scatter) in enumerate(kinds)
        for _ in range(count)
    ]
    return [Find(Path(), (9, 9), [], s, look / np.linalg.norm(look), look[:0]) for s, look in looks]


@pytest.mark.parametrize("distance", [0.2, 0.5, 0.9])
def test_a_cut_of_the_tree_is_average_linkage(distance, monkeypatch):
    monkeypatch.setattr(tree, "BLOCK", 7)
    built = Tree(finds((20, 0.5, 0.1), (15, 0.6, 0.2), (10, 0.7, 0.3)))
    plain = AgglomerativeClustering(
        None, metric="cosine", linkage="average", distance_threshold=distance
    )
    labels = plain.fit_predict(built._looks)
    expected = {frozenset(np.flatnonzero(labels == label)) for label in labels}
    assert set(map(frozenset, built.groups(distance, 1))) == expected


def test_sure_and_coherent_groups_come_before_larger_ones():
    built = Tree(finds((40, 0.3, 0.02), (21, 0.9, 0.15), (20, 0.9, 0.02), (5, 0.9, 0.02)))
    sizes = [len(rows) for rows in built.groups(0.7, 2)]
    assert sizes[0] == 20 and sizes[-1] == 40 and len(sizes) == 4
    assert Tree([]).groups(0.5, 1) == []


def test_no_known_class_is_suggested_as_new_under_any_of_its_names():
    classes = (
        "Pedestrians",
        "tvmonitor",
        "couch",
        "air-plane",
        "Buses",
        "dining_table",
        "butterflies",
    )
    found = choices(
        [*read_lines(NOUNS, 1), "Sofas"], made_up(classes, parts={"x": classes}).vocabulary
    )
    nouns = ("person", "television", "Sofas", "aeroplane", "bus", "table", "butterfly")
    assert [found[noun] for noun in nouns] == [(name, True) for name in classes]
    assert found["tennis player"] == ("Pedestrians", True)
    assert {text for text in read_lines(NOUNS, 1) if found[text].known} == {*nouns, "sofa"} - {
        "Sofas"
    }


@pytest.mark.parametrize(
    "box", [(3000, 2000, 3040, 2040), (0, 0, 40, 40), (3960, 2960, 4000, 3000)]
)
def test_a_small_object_of_a_large_photo_stays_sharp(tmp_path, box):
    photo = Image.new("L", (4000, 3000), 128)
    photo.paste(Image.fromarray(np.tile(np.uint8([0, 0, 255, 255]), (40, 10))), box)
    photo.save(tmp_path / "a.jpg", quality=95)
    stripes = np.array(in_context(tmp_path / "a.jpg", photo.size, box, 160))[80, 44:116, 0]
    assert stripes.min() < 30 and stripes.max() > 225
