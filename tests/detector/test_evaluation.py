import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from detector.data.labelled import LabelledImage
from detector.evaluation.detections import DetectionTable
from detector.evaluation.matching import Truth, match
from detector.evaluation.metrics import curves, summarise
from detector.evaluation.protocols import PROTOCOLS, Protocol
from perf.scoring import loop_evaluator
from tests.support import command, refusal

KNOWN = ("cat", "dog")


def image(names, boxes, difficult=None):
    flags = np.zeros(len(names), bool)
    return LabelledImage(
        Path("a.jpg"),
        999,
        999,
        np.array(boxes, float).reshape(-1, 4),
        tuple(names),
        flags if difficult is None else np.array(difficult),
        flags,
    )


def square(n):
    return [20 * n, 0, 20 * n + 10, 10]


def metrics(images, rows, protocol="default"):
    labels, places, scores = zip(*rows) if rows else ((), (), ())
    boxes = np.array([square(n) for n in places], float).reshape(-1, 4)
    table = DetectionTable(
        np.zeros(len(rows), int), np.array(labels, int), boxes, np.array(scores, float)
    )
    truth = Truth.of(images, KNOWN)
    return summarise(match(table, truth, PROTOCOLS[protocol]), truth, KNOWN, 1, PROTOCOLS[protocol])


def test_a_case_worked_by_hand():
    images = [
        image(
            ["cat", "cat", "cat", "zebra", "kite"],
            [square(n) for n in range(5)],
            [False, False, True, False, False],
        )
    ]
    # cat: right, on the zebra, on the difficult one, right, a repeat, and one under the cut.
    rows = [
        (0, 0, 0.9),
        (0, 3, 0.8),
        (0, 2, 0.7),
        (0, 1, 0.12),
        (0, 1, 0.1),
        (0, 4, 0.01),
        (2, 9, 0.9),
        (2, 4, 0.01),
    ]
    found = metrics(images, rows)
    assert found.ap == {"cat": pytest.approx(100 * (0.5 * 1 + 0.5 * 2 / 3))}
    assert (found.map_current, found.u_recall, found.u_ap, found.a_ose) == (None, 50, 25, 1)
    assert found.wi == pytest.approx(1 / 3)
    assert metrics(images, rows, "11-point").map_known == pytest.approx(100 * (6 + 5 * 2 / 3) / 11)
    assert (
        metrics(images, rows, "score-cut").map_known,
        metrics(images, rows, "score-cut").u_recall,
    ) == (50, 0)


@pytest.mark.parametrize(("misses", "at_100", "at_10"), [(9, 100, 100), (10, 100, 0), (100, 0, 0)])
def test_unknown_boxes_are_capped(misses, at_100, at_10):
    found = metrics(
        [image(["zebra"], [square(0)])], [(2, 5, 0.9)] * misses + [(0, 5, 0.9)] * 50 + [(2, 0, 0.5)]
    )
    assert (found.u_recall, found.u_recall_10) == (at_100, at_10)


def test_no_detections_and_no_unknown_objects():
    found = metrics([image(["cat"], [square(0)])], [])
    assert (found.map_known, found.u_recall, found.wi) == (0, None, 0)


@given(st.integers(0, 10**6))
def test_matching_agrees_with_a_plain_loop(seed):
    chance = np.random.default_rng(seed)

    def boxes(count):
        corners = chance.integers(0, 6, (count, 2))
        return np.hstack([corners, corners + chance.integers(8, 12, (count, 2))]).astype(float)

    images = [
        image(chance.choice([*KNOWN, "zebra"], n), boxes(n), chance.random(n) < 0.2)
        for n in chance.integers(0, 6, 4)
    ]
    table = DetectionTable(
        chance.integers(0, 4, 60), chance.integers(0, 3, 60), boxes(60), chance.random(60).round(1)
    )
    truth = Truth.of(images, KNOWN)
    for ours, plain in zip(
        curves(match(table, truth, Protocol("all", 0, cap=None)), truth),
        loop_evaluator(table, truth),
    ):
        np.testing.assert_equal(vars(ours), vars(plain))


def test_the_published_evaluator_is_reproduced(data):
    flags = ["--benchmark", data / "everyday/voc-10-10.yaml", "--task", 1]
    found = command("detector.evaluate", "--detections", data / "evaluator/detections.json", *flags)
    for key, expected in json.loads((data / "evaluator/expected.json").read_text()).items():
        assert found[key] == pytest.approx(expected, abs=1e-6, rel=0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"image_id": "nope"}, "not the id"),
        ({"category": "cats"}, "did you mean 'cat'"),
        ({"image_id": 4}, "image_id"),
    ],
)
def test_foreign_detections_are_refused(scenes, tmp_path, change, message):
    (tmp_path / "d.json").write_text(
        json.dumps(
            [{"image_id": "test-000", "category": "cat", "bbox": [0, 0, 1, 1], "score": 1} | change]
        )
    )
    assert message in refusal(
        "detector.evaluate",
        "--detections",
        tmp_path / "d.json",
        "--benchmark",
        scenes / "benchmark.yaml",
        "--task",
        1,
    )
