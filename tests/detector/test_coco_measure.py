import json
from pathlib import Path

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from concepts.benchmark import load_benchmark
from detector import evaluate
from detector.data.labelled import LabelledImage
from detector.evaluation.detections import DetectionTable
from detector.evaluation.metrics import Metrics
from detector.evaluation.protocols import PROTOCOLS
from detector.evaluation.scoring import score_detections
from detector.evaluation.table import columns
from detector.runs.folder import STARTER, open_run

KNOWN = ("cat", "dog")
FIGURES = ("map_known", "ap50", "ap75", "ap_small", "ap_medium", "ap_large")


@given(st.integers(0, 10**6), st.sampled_from([0, 40, 40, 40, 700]))
def test_the_quick_route_equals_pycocotools(seed, count):
    """Small whole numbers give tied scores, tied overlaps and overlaps right on a threshold."""
    chance = np.random.default_rng(seed)

    def boxes(n):
        corners = chance.integers(0, 4, (n, 2))
        return np.hstack([corners, corners + chance.integers(6, 11, (n, 2))]).astype(float)

    images = [
        LabelledImage(
            Path(name),
            99,
            99,
            boxes(n),
            tuple(chance.choice([*KNOWN, "yak"], n)),
            *chance.random((2, n)) < 0.15,
        )
        for name, n in zip("ba", chance.integers(0, 8, 2))
    ]
    labels = chance.integers(0, 2, count), chance.integers(0, 3, count)
    table = DetectionTable(*labels, boxes(count), chance.random(count).round(1))
    quick, reference = (
        score_detections(table, images, KNOWN, 1, PROTOCOLS[name]).metrics
        for name in ("default", "coco")
    )
    assert quick.map_coco == pytest.approx(reference.map_known, abs=1e-9)


def test_real_detections_score_as_in_plain_pycocotools(data, tmp_path, capsys):
    coco, chance = (
        json.loads((data / "everyday/coco/test.json").read_text()),
        np.random.default_rng(0),
    )
    crowded = list(dict.fromkeys(box["image_id"] for box in coco["annotations"] if box["iscrowd"]))
    kept = {*crowded[:3], *(image["id"] for image in coco["images"][:3])}
    coco["images"] = [image for image in reversed(coco["images"]) if image["id"] in kept]
    coco["annotations"] = [  # in COCO itself, the area is that of the mask
        box | {"area": box["area"] * chance.uniform(0.2, 1)}
        for box in coco["annotations"]
        if box["image_id"] in kept
    ]
    assert crowded
    (tmp_path / "truth.json").write_text(json.dumps({"info": {}} | coco))
    classes, aliases = (
        open_run(STARTER).pinned.vocabulary.classes,
        load_benchmark("m-owodb").aliases,
    )
    test = [{"annotations": "truth.json", "images": str(data / "everyday/coco/images")}]
    aliases = {name: known for name, known in aliases.items() if known in classes}
    benchmark = {"aliases": aliases, "tasks": [{"classes": classes}], "test": test}
    (tmp_path / "b.yaml").write_text(json.dumps(benchmark))

    flags = {"benchmark": str(tmp_path / "b.yaml"), "as_json": True}
    results = tmp_path / "results.json"
    evaluate.main(
        STARTER, protocol="coco", out=tmp_path, coco_results=results, device="cpu", **flags
    )
    ours = json.loads(capsys.readouterr().out)
    evaluate.main(detections=tmp_path / "detections.json", task=1, **flags)
    by_default = json.loads(capsys.readouterr().out)

    truth = COCO(tmp_path / "truth.json")
    plain = COCOeval(truth, truth.loadRes(str(results)), "bbox")
    plain.params.catIds = [
        c["id"] for c in coco["categories"] if aliases.get(c["name"], c["name"]) in classes
    ]
    plain.evaluate(), plain.accumulate(), plain.summarize()
    assert [ours[name] for name in FIGURES] == pytest.approx(100 * plain.stats[:6], abs=1e-9)
    assert by_default["map_coco"] == pytest.approx(100 * plain.stats[0], abs=1e-9)
    assert by_default["map_known"] > by_default["map_coco"] > 5


def test_metrics_without_cocos_measure_still_open():
    old = dict.fromkeys(Metrics.__struct_fields__[:8], 1) | {"ap": {}, "protocol": "default"}
    shown = columns(msgspec.convert(old, Metrics))
    assert (shown["mAP both"], shown["AP 0.5:0.95"]) == ("1.0", "")
