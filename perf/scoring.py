"""How long scoring takes, beside a plain loop and pycocotools on the same boxes."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Option

from concepts.benchmark import load_benchmark
from detector.data.dataset import Dataset
from detector.evaluation.coco_quick import quick_aps
from detector.evaluation.coco_reference import reference_aps
from detector.evaluation.coco_source import CocoSource
from detector.evaluation.detections import DetectionTable
from detector.evaluation.matching import Truth, match, paired_iou
from detector.evaluation.metrics import Curve, summarise
from detector.evaluation.protocols import Protocol
from detector.evaluation.table import markdown
from owod_common.command import run
from perf.jobs import side_by_side

BOXES, COPIES = 500_000, 8


def made_up_detections(truth: Truth, classes: int) -> DetectionTable:
    """Boxes near the labelled ones, about a third of them with the right label."""
    chance = np.random.default_rng(0)
    near = chance.integers(len(truth.boxes), size=BOXES)
    boxes = truth.boxes[near] + chance.normal(0, 25, (BOXES, 4))
    boxes[:, 2:] = np.maximum(boxes[:, 2:], boxes[:, :2] + 1)
    right = chance.random(BOXES) < 0.3
    labels = np.where(right, truth.labels[near], chance.integers(classes + 1, size=BOXES))
    return DetectionTable(truth.images[near], labels, boxes, chance.random(BOXES))


def loop_evaluator(table: DetectionTable, truth: Truth) -> list[Curve]:
    """VOC's usual form, one detection at a time, with no cap or cut. Also the tests' oracle."""
    objects = defaultdict(list)
    for index, key in enumerate(zip(truth.images.tolist(), truth.labels.tolist())):
        objects[key].append(index)

    def best(image: int, label: int, box: np.ndarray) -> int | None:
        own = objects[image, label]
        overlap = paired_iou(box, truth.boxes[own]) if own else np.zeros(1)
        return own[overlap.argmax()] if overlap.max() > 0.5 else None

    curves, taken = [], set()
    for label in range(truth.unknown + 1):
        own, events = table[table.labels == label], []
        for row in np.argsort(-own.scores, kind="stable"):
            hit = best(own.images[row], label, own.boxes[row])
            counts = hit is None or not truth.ignored[hit]
            true = counts and hit is not None and hit not in taken
            taken.add(hit)
            open_set = (
                label < truth.unknown
                and best(own.images[row], truth.unknown, own.boxes[row]) is not None
            )
            events.append((true, counts and not true, open_set))
        total = int(((truth.labels == label) & ~truth.ignored).sum())
        curves.append(Curve(total, *np.array(events, dtype=int).reshape(-1, 3).cumsum(0).T))
    return curves


def main(
    benchmark: Annotated[Path, Option(help="voc-10-10.yaml, with its data.")], rounds: int = 1
) -> None:
    """Score 500,000 boxes on eight copies of the test set."""
    dataset = Dataset(load_benchmark(benchmark))
    images, known = dataset.test() * COPIES, dataset.benchmark.known(1)
    truth, rules = Truth.of(images, known), Protocol("all", 0, cap=None)
    table, source = made_up_detections(truth, len(known)), CocoSource.plain(images, known)
    jobs: dict[str, Callable[[], object]] = {
        "IoU 0.5": lambda: summarise(match(table, truth, rules), truth, known, 0, rules),
        "IoU 0.5, by a loop": lambda: loop_evaluator(table, truth),
        "AP 0.5:0.95": lambda: quick_aps(table, truth, known, source.image_ranks()),
        "AP 0.5:0.95, by pycocotools": lambda: reference_aps(table, images, known, source),
    }
    times = side_by_side(jobs, rounds)
    print(markdown([{"": name, "seconds": f"{taken:.3g}"} for name, taken in times.items()]))


if __name__ == "__main__":
    run(main)
