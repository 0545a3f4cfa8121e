import json
import shutil
from contextlib import redirect_stdout
from io import StringIO

import pytest

from concepts.llm.options import LlmOptions
from detector import pipeline
from detector.settings.flags import Training
from tests.support import ROUGH

BENCHMARK = """\
name: scenes
tasks: [{classes: [car, bicycle, cat, bird], train: [{annotations: train.json, images: images}]}]
test: [{annotations: test.json, images: images}]
"""


class Project:
    """A user's folder with a few of the scenes, and commands run on it in this process."""

    overrides = (*ROUGH, "train.steps=1", "train.mosaics=[]", "rois.regions=false")

    def __init__(self, path):
        self.path, self.run = path, path / "out/task1"

    def call(self, main, *arguments, **flags):
        with redirect_stdout(StringIO()) as printed:
            main(*arguments, **flags)
        return json.loads(printed.getvalue()) if flags.get("as_json") else printed.getvalue()

    def pipeline(self, **flags):
        places = {"benchmark": str(self.path / "b.yaml"), "out": self.path / "out"}
        flags = places | {"vocab": [str(self.path / "vocab1")]} | flags
        return self.call(
            pipeline.main, Training(device="cpu"), LlmOptions(), self.overrides, **flags
        )

    def labels(self, split):
        return json.loads((self.path / f"{split}.json").read_text())

    def image(self, split, number):
        return self.path / "images" / self.labels(split)["images"][number]["file_name"]

    def files(self):
        return {p: p.read_bytes() for p in self.path.rglob("*") if p.is_file()}


@pytest.fixture(scope="session")
def finished(scenes, tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("project"))
    (project.path / "images").mkdir()
    for split, count in (("train", 6), ("test", 3)):
        coco = json.loads((scenes / f"{split}.json").read_text())
        coco["images"] = coco["images"][:count]
        kept = {image["id"] for image in coco["images"]}
        coco["annotations"] = [box for box in coco["annotations"] if box["image_id"] in kept]
        (project.path / f"{split}.json").write_text(json.dumps(coco))
        for image in coco["images"]:
            shutil.copy(scenes / "images" / image["file_name"], project.path / "images")
    shutil.copytree(scenes / "vocab1", project.path / "vocab1")
    (project.path / "b.yaml").write_text(BENCHMARK)
    project.pipeline()
    return project


@pytest.fixture
def project(finished, tmp_path):
    """A finished pipeline, moved together with its data."""
    return Project(shutil.copytree(finished.path, tmp_path / "project"))
