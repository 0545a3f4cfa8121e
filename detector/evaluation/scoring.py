"""Scoring detections against labelled images."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec import structs

from detector.data.dataset import Dataset
from detector.data.labelled import LabelledImage
from detector.evaluation.coco_quick import quick_aps
from detector.evaluation.coco_reference import reference_aps, write_results
from detector.evaluation.coco_source import CocoSource, coco_source
from detector.evaluation.detections import DetectionTable, read_detections
from detector.evaluation.matching import Matches, Truth, match
from detector.evaluation.metrics import Metrics, known_aps, mean_ap, summarise
from detector.evaluation.protocols import Protocol


@dataclass(frozen=True)
class Scored:
    images: Sequence[LabelledImage]
    truth: Truth
    matches: Matches
    metrics: Metrics
    source: CocoSource


def checked_test_set(dataset: Dataset) -> list[LabelledImage]:
    images = dataset.test()
    dataset.problems.raise_errors()
    return images


def score_detections(
    table: DetectionTable,
    images: Sequence[LabelledImage],
    classes: Sequence[str],
    previous: int,
    protocol: Protocol,
    source: CocoSource | None = None,
) -> Scored:
    """Needs no run and no file. `previous` is how many of `classes` earlier tasks brought."""
    source = source or CocoSource.plain(images, classes)
    truth = Truth.of(images, classes)
    matches = match(table, truth, protocol)
    metrics = summarise(matches, truth, classes, previous, protocol)
    if protocol.coco:
        aps, details = reference_aps(table, images, classes, source)
        metrics = structs.replace(metrics, **known_aps(aps, classes, previous), **details)
    else:
        aps = quick_aps(table, truth, classes, source.image_ranks())
    return Scored(
        images, truth, matches, structs.replace(metrics, map_coco=mean_ap(aps, classes)), source
    )


def score(
    table: DetectionTable,
    images: Sequence[LabelledImage],
    dataset: Dataset,
    task: int,
    protocol: Protocol,
) -> Scored:
    known = dataset.benchmark.known(task)
    previous = len(known) - len(dataset.benchmark.task(task).classes)
    source = coco_source(dataset.benchmark, images, known)
    return score_detections(table, images, known, previous, protocol, source)


def score_file(
    path: Path, dataset: Dataset, task: int, protocol: Protocol, coco_results: Path | None = None
) -> Metrics:
    """A file does not say what its detector was trained on, so every test image counts."""
    images = checked_test_set(dataset)
    table = read_detections(path, [image.id for image in images], dataset.benchmark, task)
    scored = score(table, images, dataset, task, protocol)
    if coco_results:
        write_results(coco_results, table, scored.source)
    return scored.metrics
