"""The ONNX graph: as a file for other programs, and as the quick start of our own."""

import json
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
from PIL import Image

from detector import Detector
from detector.inference.onnx_graph import export
from detector.runs.folder import STARTER, open_run
from detector.settings.flags import Display
from tests.support import FIXTURES, ROOT, environment

SCORE_TOLERANCE, PIXEL_TOLERANCE = 5e-3, 0.5
WITHOUT_TORCH = """
import runpy, sys
sys.modules["torch"] = None
sys.argv[0] = "predict"
runpy.run_module("detector.predict", run_name="__main__")
"""


@pytest.fixture(autouse=True)
def fp32(monkeypatch):
    monkeypatch.setenv("OWOD_FP32", "1")


@pytest.fixture
def photos(data):
    return sorted((data / "formats" / "images").iterdir())[:3]


def close(theirs, ours, tolerance):
    np.testing.assert_allclose(theirs, ours, atol=tolerance)


def compare(run, images, file, display):
    """Returns how many boxes were compared."""
    export(run, file, display)
    session, count = onnxruntime.InferenceSession(file), 0
    detector = Detector.load(run.path, device="cpu", tiles=False, **vars(display))
    about = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
    assert (about["classes"], about["seen"]) == ([*detector.classes], [*detector.seen_concepts])
    for image in images:
        ours = detector(image)
        boxes, scores, class_ids, *parts = session.run(None, {"image": np.asarray(image)})
        assert class_ids.tolist() == ours.class_ids.tolist()
        close(boxes, ours.boxes, PIXEL_TOLERANCE)
        close(scores, ours.scores, SCORE_TOLERANCE)
        for box, seen, places in zip(ours, *parts) if parts else ():
            close(seen, [box.evidence.parts[text].p for text in about["seen"]], 0.02)
            for text in box.evidence.seen:
                close(places[about["seen"].index(text)], box.evidence.parts[text].at, 1)
        count += len(ours)
    return count


def test_the_manuals_script_gets_the_boxes_of_predict(photos, tmp_path):
    sizes = [(486, 500), (1000, 560), (200, 150)]
    images = [Image.open(path).resize(size) for path, size in zip(photos, sizes)]
    blank = Image.new("RGB", (64, 3))
    assert compare(open_run(STARTER), [*images, blank], tmp_path / "mine.onnx", Display()) >= 5
    images[0].save(tmp_path / "photo.jpg")
    script = (ROOT / "docs/python.md").read_text().split("```python\n")[2].partition("```")[0]
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert done.stdout.startswith(b"person "), done.stderr


def test_a_run_of_the_first_release_exports_its_known_boxes(tmp_path):
    scene = Image.open(FIXTURES / "format-1/scene.png").convert("RGB")
    run = open_run(FIXTURES / "format-1/run")
    assert compare(run, [scene], tmp_path / "old.onnx", Display(max_unknown=0))


def test_the_cascade_matches(train_roughly, scenes, tmp_path):
    quicker = ["train.steps=10", "train.mosaics=", "sight.enabled=false", "calibrated=false"]
    run = train_roughly(tmp_path / "run", *quicker, method="combined")
    image, best = Image.open(scenes / "images/test-000.jpg"), Display(1, 0, 1)
    assert compare(run, [image, image.resize((200, 320))], tmp_path / "model.onnx", best) == 2


def test_a_few_photos_need_no_pytorch_and_get_the_same_words(photos, tmp_path, monkeypatch):
    monkeypatch.setenv("OWOD_ONNX_PHOTOS", "3")
    soon, usual = Detector.load(), Detector.load(device="cpu")
    for photo in photos[:2]:
        theirs, ours = soon(photo), usual(photo)
        assert [e.summary for e in theirs.evidence] == [e.summary for e in ours.evidence] != []
        close(theirs.boxes, ours.boxes, PIXEL_TOLERANCE)
        close(theirs.concept_map(0, "hair"), ours.concept_map(0, "hair"), 0.02)
    assert soon._engine is None
    overrides = (own.override(0, {"hair": 1}).evidence.margin for own in (theirs, ours))
    close(*overrides, 0.02)

    canvas = Image.new("RGB", (1300, 900), "grey")
    canvas.paste(Image.open(photos[0]).resize((90, 90)), (500, 400))
    assert soon._graph.detect(canvas, tiled=True) is None
    soon([*photos[:2]])  # more than is left of its allowance
    assert soon._graph is None

    words = [sys.executable, "-c", WITHOUT_TORCH, photos[1], "--out", tmp_path]
    done = subprocess.run(words, env=environment(), capture_output=True, text=True)
    assert done.returncode == 0 and "ONNX Runtime" in done.stderr, done.stderr
    found = json.loads((tmp_path / "detections.json").read_text())
    assert [record["category"] for record in found] == ours.labels
