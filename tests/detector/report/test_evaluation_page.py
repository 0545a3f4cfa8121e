"""The report of an imperfect evaluation: a real model, against labels that contradict it."""

import json
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from msgspec.structs import asdict

from concepts.benchmark import load_benchmark
from detector import Detector
from detector.data.dataset import Dataset
from detector.data.labelled import LabelledImage
from detector.evaluation.detections import DetectionTable
from detector.evaluation.model_pass import evaluate_run
from detector.evaluation.protocols import PROTOCOLS
from detector.evaluation.scoring import score_detections, score_file
from detector.inference.scanner import UNCALIBRATED
from detector.report.assessment import write_assessment
from detector.report.faults import PHOTOS, Faults
from detector.settings.flags import Display
from detector.workflows.assess_run import assess

RULES = PROTOCOLS["default"]


@pytest.fixture(scope="module")
def evaluated(detector, scenes, tmp_path_factory):
    """Every car is labelled as a cat."""
    folder, labels = (
        tmp_path_factory.mktemp("imperfect"),
        json.loads((scenes / "test.json").read_text()),
    )
    ids = {category["name"]: category["id"] for category in labels["categories"]}
    cars = [label for label in labels["annotations"] if label["category_id"] == ids["car"]]
    for label in cars:
        label["category_id"] = ids["cat"]
    (folder / "test.json").write_text(json.dumps(labels))
    for name in ("images", "train.json"):
        (folder / name).symlink_to(scenes / name)
    (folder / "benchmark.yaml").write_text((scenes / "benchmark.yaml").read_text())
    dataset = Dataset(load_benchmark(folder / "benchmark.yaml"))
    metrics = assess(detector.engine, dataset, RULES, folder / "out")
    return SimpleNamespace(out=folder / "out", dataset=dataset, metrics=metrics, cars=len(cars))


@pytest.fixture
def report(page, evaluated):
    page.goto((evaluated.out / "report.html").as_uri())
    page.eval_on_selector_all("details", "all => all.forEach(details => { details.open = true; })")
    return page


def test_figures_are_explained_and_curves_have_ticks(report, evaluated):
    metrics = evaluated.metrics
    of_file = score_file(evaluated.out / "detections.json", evaluated.dataset, 1, RULES)
    assert all(v == getattr(metrics, k) for k, v in asdict(of_file).items() if v is not None)
    assert of_file.shown_known_precision is None and metrics.shown_known_precision > 0
    figures = {
        name: rest
        for name, *rest in map(str.splitlines, report.locator("#metrics div").all_inner_texts())
    }
    assert figures["mAP both"][0] == f"{metrics.map_known:.1f}" and metrics.map_known < 95
    for name, words in {
        "WI": "Wilderness impact",
        "A-OSE": "open-set",
        "U-AP": "unknown boxes",
    }.items():
        assert words in figures[name][1]
    assert report.locator("#curves svg").count() == 4  # no car is left
    ticks = report.locator("#curves svg").first.locator("text").all_text_contents()
    assert sorted(ticks) == ["0", "0", "0.5", "0.5", "1", "1", "precision", "recall"]
    assert "horse (unknown)" in report.inner_text("#confusions") and "wheels" in report.inner_text(
        "#learned"
    )
    report.set_viewport_size({"width": 360, "height": 640})
    assert report.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_listed_mistake_is_drawn_though_below_the_threshold(detector, evaluated, tmp_path, page):
    evaluation = evaluate_run(detector.engine, evaluated.dataset, RULES)
    wary = Detector(detector.engine, Display(known_threshold=1))
    write_assessment(tmp_path / "report.html", wary, evaluation, "scenes")
    page.goto((tmp_path / "report.html").as_uri())
    follow = """rows => rows.map(row => {
        row.querySelector("button").click();
        const shown = ["#photos figcaption", ".box[aria-pressed=true]", "#why .fault"];
        return [[...row.cells].map(cell => cell.textContent), shown.map(s => document.querySelector(s).textContent)];
    })"""
    rows = page.eval_on_selector_all("#mistakes tr:has(button)", follow)
    for (name, said, score, cause), shown in rows:
        assert shown == [name, f"✗ {said} {score}", cause]
    assert rows[0][0][3] == "really cat" and len(rows) >= evaluated.cars


def test_a_class_leads_to_its_wrong_boxes_and_its_misses(report, evaluated):
    def follow(name, word):
        link = report.locator("#confusions tr", has_text=re.compile(rf"^\s*{name}\s")).get_by_text(
            word
        )
        link.press("Enter")
        return int(link.inner_text().split()[0]), report.locator(".box").all_text_contents()

    count, boxes = follow("car", "wrong")
    assert sum(text.startswith("✗ car") for text in boxes) == count >= evaluated.cars > 0
    assert boxes.count("missed: cat") == evaluated.cars
    assert f"{count} of {count} wrong boxes" in report.inner_text("#tally")

    count, boxes = follow("cat", "missed")
    assert boxes.count("missed: cat") == count >= evaluated.cars
    assert sum(text.startswith("✗ car") for text in boxes) >= evaluated.cars


def scored(objects, found, classes):
    """`objects` are each image's (name, x); `found` are (image, label, x, score). Boxes are 10 wide."""

    def boxes(xs):
        return np.array([[x, 0, x + 10, 10] for x in xs], dtype=float).reshape(-1, 4)

    images = [
        LabelledImage(
            Path(f"{n}.jpg"),
            200,
            10,
            boxes(x for _, x in own),
            tuple(name for name, _ in own),
            *np.zeros((2, len(own)), bool),
        )
        for n, own in enumerate(objects)
    ]
    numbers, labels, xs, scores = map(np.array, zip(*found))
    return score_detections(
        DetectionTable(numbers, labels, boxes(xs), scores), images, classes, 0, RULES
    )


def test_each_fault_has_its_cause():
    objects = [[("cat", 0), ("cat", 20), ("dog", 40), ("fox", 60), ("fox", 80), ("dog", 100)]]
    found = [
        (0, 0, 0, 0.9),
        (0, 0, 1, 0.8),
        (0, 0, 26, 0.7),
        (0, 0, 40, 0.6),
        (0, 1, 60, 0.5),
        (0, 1, 150, 0.45),
        (0, 2, 80, 0.42),
        (0, 1, 100, 0.2),
    ]
    faults = Faults(scored(objects, found, ("cat", "dog")), ("cat", "dog"), UNCALIBRATED)
    assert list(map(faults.why_wrong, faults.wrong)) == [
        "a second box on one object",
        "a loose box",
        "really dog",
        "really fox, an unknown class",
        "nothing labelled there",
    ]
    assert [
        (r["name"], r["objects"], r["wrong"], r["missed"], r["called"]) for r in faults.by_class()
    ] == [
        ("cat", 2, 3, 1, []),
        ("dog", 2, 2, 2, [("cat", 1)]),
        ("fox", 2, 0, 1, [("dog", 1)]),
    ]


def test_a_rare_classs_faults_are_among_the_photos_of_a_large_test_set():
    objects = [[("dog" if n == 301 else "cat", 0)] for n in range(500)]
    found = [(n, 0, 50, 0.9) for n in range(200)] + [(403, 1, 50, 0.5)]
    photos = Faults(scored(objects, found, ("cat", "dog")), ("cat", "dog"), UNCALIBRATED).photos()
    assert len(photos) == PHOTOS and {301, 403} <= set(photos)
