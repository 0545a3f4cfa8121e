"""A benchmark's tasks in Detectron2's catalogs, and the catalogs' data sets as ours."""

import io
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from detectron2.data import DatasetCatalog, MetadataCatalog
from detectron2.structures import BoxMode
from PIL import Image

from concepts.benchmark import UNKNOWN, Benchmark, Source, Task, clean_name
from detector.data.benchmarks import open_benchmark
from detector.data.dataset import Dataset
from detector.data.formats.catalog import PREFIX
from detector.data.images import read_image
from detector.data.labelled import LabelledImage
from detector.evaluation.scoring import checked_test_set
from detector.training.examples import Example
from owod_common.errors import UserError, listing
from owod_common.files import cache_root, digest, file_digest, write_file

EVALUATOR_TYPE = "open_world"
# What Detectron2's reader and ours turn into the same picture.
PLAIN_FORMATS, PLAIN_MODES = ("JPEG", "MPO", "PNG", "WEBP", "BMP"), ("RGB", "L", "P", "CMYK")


def register_benchmark(
    name: str | Path, data_root: str | Path = "data", classes: Sequence[str] | None = None
) -> list[str]:
    """Register `<benchmark>_task<N>_train` and `_test`, and return the names. Labels are read on
    first use. With `classes`, the ids are those of a model that knows these classes."""
    benchmark = open_benchmark(str(name), Path(data_root))
    dataset, names = Dataset(benchmark), []
    for number, task in enumerate(benchmark.tasks, 1):
        known = list(classes or benchmark.known(number))
        previous = 0 if classes else len(known) - len(task.classes)
        splits = {"train": (_train_records, known), "test": (_test_records, [*known, UNKNOWN])}
        for split, (records, things) in splits.items():
            names.append(full := f"{benchmark.folder_name}_task{number}_{split}")
            _vacate(full)
            DatasetCatalog.register(full, partial(records, dataset, number, known))
            MetadataCatalog.get(full).set(
                thing_classes=things, previous_classes=previous, evaluator_type=EVALUATOR_TYPE
            )
    return names


def _vacate(name: str) -> None:
    """Registering again replaces our own entry, as when a notebook's cell is run twice."""
    if name in DatasetCatalog:
        if MetadataCatalog.get(name).get("evaluator_type") != EVALUATOR_TYPE:
            raise UserError(f"another data set is registered as {name!r}; rename the benchmark")
        DatasetCatalog.remove(name)
        MetadataCatalog.remove(name)


def _train_records(dataset: Dataset, task: int, known: list[str]) -> list[dict[str, Any]]:
    if odd := [name for name in dataset.benchmark.task(task).classes if name not in known]:
        raise UserError(f"task {task} trains {listing(odd)}, which `classes` lacks")
    images = dataset.training(task)
    dataset.problems.raise_errors()
    return [_record(image, str(image.path), known) for image in images]


def _test_records(dataset: Dataset, task: int, known: list[str]) -> list[dict[str, Any]]:
    return [_record(image, image.id, known) for image in checked_test_set(dataset)]


def _record(image: LabelledImage, image_id: str, known: list[str]) -> dict[str, Any]:
    labels = zip(image.boxes.tolist(), image.names, image.crowd, image.difficult)
    return {
        "file_name": str(_readable(image.path)),
        "image_id": image_id,
        "width": image.width,
        "height": image.height,
        "annotations": [
            {
                "bbox": box,
                "bbox_mode": BoxMode.XYXY_ABS,
                "category_id": known.index(name) if name in known else len(known),
                "iscrowd": int(crowd),
                "difficult": int(difficult),
            }
            for box, name, crowd, difficult in labels
        ],
    }


def _readable(path: Path) -> Path:
    """The file, or a cached copy if Detectron2 would misread it: it turns 16-bit images white,
    shows what lies under transparency, and turns a TIFF twice."""
    with Image.open(path) as image:
        plain = image.format in PLAIN_FORMATS and image.mode in PLAIN_MODES
        if plain and not image.has_transparency_data:
            return path
    copy = cache_root() / "rgb" / f"{file_digest(path)[:32]}-{digest(str(path))[:8]}.png"
    if not copy.exists():
        read_image(path).save(content := io.BytesIO(), "PNG", exif=b"")
        write_file(copy, content.getvalue())
    return copy


def catalog_benchmark(
    name: str, classes: Sequence[str], aliases: Mapping[str, str] | None = None
) -> Benchmark:
    """A benchmark whose test set is a registered data set, with all its labels."""
    return Benchmark(
        name=name,
        aliases=dict(aliases or {}),
        tasks=(Task(tuple(classes)),),
        test=(Source(PREFIX + name),),
    )


def training_examples(names: Sequence[str], classes: Sequence[str]) -> list[Example]:
    """The mapper hands over bare ids, so each must mean to the data set what it does to us."""
    examples = []
    for name in names:
        images = checked_test_set(Dataset(catalog_benchmark(name, classes)))
        used = {label for image in images for label in image.objects()}
        for index, label in enumerate(map(clean_name, MetadataCatalog.get(name).thing_classes)):
            if label in used and tuple(classes[index : index + 1]) != (label,):
                own = repr(classes[index]) if index < len(classes) else "no known class"
                raise UserError(
                    f"id {index} is {label!r} in {name}, but {own} in the model; register the "
                    f"training set with the model's classes alone, in order: {listing(classes)}"
                )
        examples += [Example.of(image.keeping(classes), classes) for image in images]
    return examples
