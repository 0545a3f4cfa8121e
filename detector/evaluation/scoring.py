"""Scoring detections against a benchmark's test set."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from detector.data.dataset import Dataset
from detector.data.labelled import LabelledImage
from detector.evaluation.detections import DetectionTable, read_detections
from detector.evaluation.matching import Matches, Truth, match
from detector.evaluation.metrics import Metrics, summarise
from detector.evaluation.protocols import Protocol


@dataclass(frozen=True)
class Scored:
    images: Sequence[LabelledImage]
    truth: Truth
    matches: Matches
    metrics: Metrics


def checked_test_set(dataset: Dataset) -> list[LabelledImage]:
    images = dataset.test()
    dataset.problems.raise_errors()
    return images


def score(
    table: DetectionTable,
    images: Sequence[LabelledImage],
    dataset: Dataset,
    task: int,
    protocol: Protocol,
) -> Scored:
    known = dataset.benchmark.known(task)
    truth = Truth.of(images, known)
    matches = match(table, truth, protocol)
    previous = len(known) - len(dataset.benchmark.task(task).classes)
    return Scored(images, truth, matches, summarise(matches, truth, known, previous, protocol))


def score_file(path: Path, dataset: Dataset, task: int, protocol: Protocol) -> Metrics:
    images = checked_test_set(dataset)
    table = read_detections(path, [image.id for image in images], dataset.benchmark, task)
    return score(table, images, dataset, task, protocol).metrics
