import json
import math

import numpy as np
import pytest
import torch
from detectron2 import data
from detectron2.data.datasets import register_coco_instances
from detectron2.evaluation import inference_on_dataset
from detectron2.structures import Boxes, Instances
from PIL import ExifTags, Image

from concepts.benchmark import load_benchmark
from detector import d2
from detector.data.dataset import Dataset
from detector.data.images import read_image
from detector.evaluation.model_pass import evaluate_run
from detector.evaluation.protocols import PROTOCOLS
from owod_common.errors import UserError


def names_in(dataset):
    classes = data.MetadataCatalog.get(dataset).thing_classes
    records = data.DatasetCatalog.get(dataset)
    return {classes[item["category_id"]] for record in records for item in record["annotations"]}


def test_a_task_shows_only_its_own_labels(registered):
    assert names_in("scenes_task1_train") == {"car", "bicycle", "cat", "bird"}
    assert names_in("scenes_task2_train") == {"truck", "horse"}
    assert names_in("scenes_task1_test") == {"car", "bicycle", "cat", "bird", "unknown"}
    assert data.MetadataCatalog.get("scenes_task2_test").thing_classes[4:] == [
        "truck",
        "horse",
        "unknown",
    ]


def test_the_stock_mapper_sees_our_picture(tmp_path, mapped):
    pixels = np.random.default_rng(0).integers(0, 256, (20, 30, 4), dtype=np.uint8)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    for suffix in ("jpg", "png", "tif"):
        Image.fromarray(pixels[..., :3]).save(tmp_path / f"turned-{suffix}.{suffix}", exif=exif)
    Image.fromarray(pixels).save(tmp_path / "clear.png", exif=exif)
    Image.fromarray(pixels[..., 0].astype(np.uint16) * 257).save(tmp_path / "deep.png")
    paths = sorted(tmp_path.iterdir())
    labels = {
        "images": [{"id": n, "file_name": path.name} for n, path in enumerate(paths)],
        "annotations": [{"image_id": 0, "category_id": 1, "bbox": [1, 1, 9, 9]}],
        "categories": [{"id": 1, "name": "car"}],
    }
    (tmp_path / "labels.json").write_text(json.dumps(labels))
    (tmp_path / "odd.yaml").write_text(
        "tasks: [{classes: [car]}]\ntest: [{annotations: labels.json}]"
    )
    assert d2.register_benchmark(tmp_path / "odd.yaml") == ["odd_task1_train", "odd_task1_test"]
    for path, record in zip(paths, mapped("odd_task1_test"), strict=True):
        assert np.array_equal(record["image"].permute(1, 2, 0), read_image(path)), path.name


def test_the_figures_are_our_own_evaluations(run, detector, scenes, mapped):
    register_coco_instances("theirs", {}, str(scenes / "test.json"), str(scenes / "images"))
    model, dataset = d2.load_model(run.path), Dataset(load_benchmark(scenes / "benchmark.yaml"))
    wanted = evaluate_run(detector.engine, dataset, PROTOCOLS["coco"]).scored.metrics
    records = mapped("scenes_task1_test")
    outputs = model(records)
    for arguments in (("scenes_task1_test",), ("theirs", model)):
        evaluator = d2.OpenWorldEvaluator(*arguments, protocol="coco")
        evaluator.process(records + records[:1], outputs + outputs[:1])
        figures = evaluator.evaluate()["open_world"]
        for name in ("map_known", "ap50", "u_recall", "u_ap", "wi", "a_ose"):
            assert figures[name] == pytest.approx(getattr(wanted, name), abs=0.05), name
        assert figures["AP-car"] == pytest.approx(wanted.ap["car"], abs=0.05)
        assert figures["ap50"] > 10 and math.isnan(figures["map_previous"])
    with pytest.raises(UserError, match="give `model` or `classes`"):
        d2.OpenWorldEvaluator("theirs")


def test_any_model_is_scored_by_the_tasks_classes(registered):
    def oracle(records):
        items = records[0]["annotations"]
        found = Instances(
            (records[0]["height"], records[0]["width"]),
            pred_boxes=Boxes(torch.tensor([item["bbox"] for item in items])),
            scores=torch.ones(len(items)),
            pred_classes=torch.tensor([item["category_id"] for item in items]),
        )
        return [{"instances": found}]

    loader = [[record] for record in data.DatasetCatalog.get("scenes_task2_test")]
    figures = inference_on_dataset(oracle, loader, d2.OpenWorldEvaluator("scenes_task2_test"))
    for name in ("map_previous", "map_current", "u_recall"):
        assert figures["open_world"][name] == pytest.approx(100)
    with pytest.raises(UserError, match="but unknown is 4"):
        inference_on_dataset(oracle, loader, d2.OpenWorldEvaluator("scenes_task1_test"))


def test_images_that_were_trained_on_are_left_out(run, mapped):
    records = [*data.DatasetCatalog.get("scenes_task1_train")[:2]]
    records += data.DatasetCatalog.get("scenes_task1_test")[:1]
    data.DatasetCatalog.register("leaky", lambda: records)
    data.MetadataCatalog.get("leaky").thing_classes = ["car", "bicycle", "cat", "bird", "other"]
    model = d2.load_model(run.path)
    evaluator = d2.OpenWorldEvaluator("leaky", model)
    figures = inference_on_dataset(model, [mapped("leaky")], evaluator)["open_world"]
    assert figures["left_out"] == 2 and [i.id for i in evaluator.images] == ["test-000"]
