import json

import numpy as np
import onnxruntime
import pytest
import torch
from PIL import Image

from detector.inference.engine import Engine
from detector.inference.onnx_graph import export
from detector.runs.folder import STARTER, open_run
from tests.support import FIXTURES

SCORE_TOLERANCE, PIXEL_TOLERANCE = 2e-3, 0.1


def compare(run, images, tmp_path):
    export(run, tmp_path / "model.onnx")
    session, engine = onnxruntime.InferenceSession(tmp_path / "model.onnx"), Engine(run, "cpu")
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == list(
        run.pinned.vocabulary.classes
    )
    for image in images:
        sample = engine.encoder.encode(image)
        feed = {"pixels": engine.encoder.pixels(image).numpy(), "regions": sample.regions.numpy()}
        feed = {item.name: feed[item.name] for item in session.get_inputs()}
        theirs, ours = (
            dict(zip((o.name for o in session.get_outputs()), session.run(None, feed))),
            engine.glimpse(image, sample.size)[0],
        )
        # Proposals with nearly equal scores may swap places, and a box may come twice: as a known
        # object and as an unknown one.
        rows = (np.c_[own["unknown_boxes"], 100 * own["known"]] for own in (vars(ours), theirs))
        order = torch.cdist(*map(torch.tensor, rows), p=1).argmin(1)
        np.testing.assert_allclose(theirs["boxes"][order], ours.boxes, atol=PIXEL_TOLERANCE)
        for name, values in {
            "known": ours.known,
            "unknown": ours.unknown,
            **{k: v for k, v in ours.evidence.present().items() if k in ("shared", "seen")},
        }.items():
            np.testing.assert_allclose(theirs[name][order], values, atol=SCORE_TOLERANCE)
    return session, feed


@pytest.fixture(autouse=True)
def fp32(monkeypatch):
    monkeypatch.setenv("OWOD_FP32", "1")


def test_the_starter_matches_on_real_photos(data, tmp_path):
    paths = sorted((data / "formats" / "images").iterdir())[:3]
    images = [
        Image.open(path).resize(size)
        for path, size in zip(paths, [(486, 500), (1000, 560), (200, 300)])
    ]
    assert set(compare(open_run(STARTER), images, tmp_path)[1]) == {"pixels"}


def test_a_run_of_the_first_release_matches(tmp_path):
    scene = Image.open(FIXTURES / "format-1/scene.png")
    session, feed = compare(open_run(FIXTURES / "format-1/run"), [scene], tmp_path)
    assert len(session.run(["unknown"], feed | {"regions": feed["regions"][:1]})[0]) > 100


def test_the_cascade_matches(train, scenes, tmp_path):
    run = train(tmp_path / "run", "train.steps=10", "train.mosaics=", method="combined")
    image = Image.open(scenes / "images" / "test-000.jpg")
    compare(run, [image, image.resize((200, 320))], tmp_path)
