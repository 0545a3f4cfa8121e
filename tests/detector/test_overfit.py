import pytest
from PIL import Image, ImageDraw

from concepts.benchmark import load_benchmark
from detector.data.dataset import Dataset
from detector.data.formats.coco import write_coco
from detector.settings.config import load_config
from owod_common.errors import UserError
from perf.overfit import learned, overfit
from tests.support import made_up

BENCHMARK = """\
tasks:
  - classes: [car, cat]
    train: [{annotations: labels.json, images: .}]
test: [{annotations: labels.json, images: .}]
"""
PICTURE = ["backbone.train_sides=64", "backbone.test_side=64", "backbone.flip=false"]
SCHEDULE = ["train.batch=1", "train.warmup=5", "train.drops="]
# The papers' backbone, losses and optimisers, with narrow heads.
NARROW = {
    "ipow": [
        *("train.steps=40", "train.rate=0.006", "train.clip=10"),
        *("rois.sampled=32", "rois.learned=100", "rois.width=512", "rois.channels=32"),
    ],
    "orthogonal": [
        *("train.steps=120", "train.rate=0.00015", "cascade.stages=2", "cascade.boxes=128"),
        *("cascade.grid=4", "cascade.width=64", "cascade.dynamic=8", "cascade.feedforward=128"),
        *("cascade.size=4", "concepts.width=32"),
    ],
}


def map_on_a_picture(tmp_path, method, *more):
    picture = Image.new("RGB", (96, 64), "lightgreen")
    car, cat = (4, 26, 50, 58), (58, 6, 90, 46)
    ImageDraw.Draw(picture).rectangle(car, "red")
    ImageDraw.Draw(picture).ellipse(cat, "navy")
    picture.save(tmp_path / "a.png")
    write_coco(tmp_path / "labels.json", [("a.png", picture.size, [("car", car), ("cat", cat)])])
    (tmp_path / "benchmark.yaml").write_text(BENCHMARK)
    dataset = Dataset(load_benchmark(tmp_path / "benchmark.yaml"))
    config = load_config(method, "paper", 0, [*PICTURE, *SCHEDULE, *NARROW[method], *more])
    return learned(dataset, made_up(["car", "cat"]), config, tmp_path / "run")


@pytest.mark.parametrize("method", ["ipow", pytest.param("orthogonal", marks=pytest.mark.slow)])
@pytest.mark.detectron2
def test_the_paper_recipe_learns_a_picture_by_heart(tmp_path, monkeypatch, method):
    """A model that has learned nothing scores under 20."""
    monkeypatch.setenv("OWOD_FP32", "1")  # the same run on processors with and without bf16
    assert map_on_a_picture(tmp_path, method) >= 50


@pytest.mark.detectron2
def test_a_cascade_that_diverges_says_so(tmp_path):
    with pytest.raises(UserError, match="diverged by step"):
        map_on_a_picture(tmp_path, "orthogonal", "train.rate=1e38")


@pytest.mark.slow
@pytest.mark.parametrize("recipe", ["quick", pytest.param("paper", marks=pytest.mark.detectron2)])
@pytest.mark.parametrize("method", ["ipow", "orthogonal", "combined"])
def test_a_few_real_photos_are_learned_by_heart(data, tmp_path, method, recipe):
    assert overfit(data / "everyday" / "VOC2007", method, recipe, tmp_path) >= 90
