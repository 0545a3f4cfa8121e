import pytest
from detectron2 import data

from detector import d2


@pytest.fixture(scope="session")
def registered(scenes):
    d2.register_benchmark(scenes / "benchmark.yaml")


@pytest.fixture(scope="session")
def mapped(registered):
    """A registered data set, through Detectron2's own mapper."""

    def records(name, count=None):
        training = name.endswith("train")
        mapper = data.DatasetMapper(is_train=training, augmentations=[], image_format="RGB")
        return [mapper(record) for record in data.DatasetCatalog.get(name)[:count]]

    return records


@pytest.fixture(scope="session")
def few(registered):
    """A training set that is quick to fit to."""
    records = data.DatasetCatalog.get("scenes_task1_train")[:6]
    data.DatasetCatalog.register("few_train", lambda: records)
    data.MetadataCatalog.get("few_train").thing_classes = ["car", "bicycle", "cat", "bird"]
    return "few_train"
