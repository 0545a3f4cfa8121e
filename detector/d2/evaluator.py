"""The open-world metrics as Detectron2's evaluator."""

import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from detectron2.data import MetadataCatalog
from detectron2.evaluation import DatasetEvaluator
from msgspec import structs

from concepts.benchmark import UNKNOWN, Source, load_benchmark
from detector.d2.datasets import catalog_benchmark
from detector.d2.meta_arch import OpenWorldDetector, protocol_named
from detector.d2.run_folders import training_record
from detector.data.dataset import Dataset
from detector.evaluation.coco_source import coco_source
from detector.evaluation.detections import DetectionTable
from detector.evaluation.leaks import unseen
from detector.evaluation.scoring import checked_test_set, score_detections
from owod_common import processes
from owod_common.errors import UserError, listing


class OpenWorldEvaluator(DatasetEvaluator):
    def __init__(
        self,
        dataset_name: str,
        model: OpenWorldDetector | None = None,
        *,
        classes: Sequence[str] | None = None,
        previous: int | None = None,
        aliases: Mapping[str, str] | None = None,
        protocol: str | None = None,
    ) -> None:
        """`classes` name the predicted ids, and `previous` of them come from earlier tasks. The id
        after them is unknown, as is any other label of the data set. A `model` supplies these and
        the protocol, and the images that it was trained on are left out."""
        metadata = MetadataCatalog.get(dataset_name)
        known, earlier = _known(metadata, model, classes)
        self.classes, self.previous = known, earlier if previous is None else previous
        self.protocol = protocol_named(protocol or (model.protocol.name if model else "default"))
        synonyms = load_benchmark("m-owodb").aliases  # COCO's spellings of VOC's classes
        spellings = {a: b for a, b in synonyms.items() if b in known and a not in known}
        self.benchmark = catalog_benchmark(dataset_name, known, spellings | dict(aliases or {}))
        images = checked_test_set(Dataset(self.benchmark))
        self.images = unseen(images, training_record(model)).images if model else images
        if not self.images:
            raise UserError(
                "the model was trained on every test image; give `classes` to score them"
            )
        self._left_out = {image.path for image in images} - {image.path for image in self.images}
        self._numbers = {image.path: number for number, image in enumerate(self.images)}
        # COCO's sizes go by the areas of masks, which only its file has.
        file = Source(metadata.get("json_file") or "")
        self.source = coco_source(structs.replace(self.benchmark, test=(file,)), self.images, known)
        self.reset()

    def reset(self) -> None:
        self._found: dict[int, DetectionTable] = {}  # by image, as a sampler may repeat one

    def process(self, inputs: Sequence[dict[str, Any]], outputs: Sequence[dict[str, Any]]) -> None:
        for record, output in zip(inputs, outputs, strict=True):
            path = Path(os.path.abspath(record.get("file_name", "")))
            if path in self._left_out:
                continue
            if path not in self._numbers:
                raise UserError(
                    f"an input's 'file_name' is {record.get('file_name')!r}, "
                    f"which is no image of {self.benchmark.name}"
                )
            number, found = self._numbers[path], output["instances"].to("cpu")
            labels = found.pred_classes.long().numpy()
            if odd := sorted(set(labels.tolist()) - set(range(len(self.classes) + 1))):
                raise UserError(
                    f"the model predicts the ids {listing(odd)}, but unknown is "
                    f"{len(self.classes)} here; give the evaluator the model's classes"
                )
            # A mapper that drops `height` and `width` gets boxes in its own pixels.
            image, (height, width) = self.images[number], found.image_size
            scale = np.array([image.width / width, image.height / height] * 2)
            boxes = found.pred_boxes.tensor.detach().double().numpy() * scale
            scores = found.scores.detach().double().numpy()
            self._found[number] = DetectionTable(
                np.full(len(labels), number), labels, boxes, scores
            )

    def evaluate(self) -> dict[str, dict[str, float]]:
        """The first process gets the figures. NaN stands where the test set has no such object."""
        found = {n: table for own in processes.gathered(self._found) for n, table in own.items()}
        if processes.rank():
            return {}
        if not found:
            raise UserError(f"no image of {self.benchmark.name} was given to the evaluator")
        table = DetectionTable.joined([found[number] for number in sorted(found)])
        scored = score_detections(
            table, self.images, self.classes, self.previous, self.protocol, self.source
        )
        metrics = structs.replace(scored.metrics, left_out=len(self._left_out))
        figures = structs.asdict(metrics) | {f"AP-{name}": ap for name, ap in metrics.ap.items()}
        return {
            "open_world": {
                name: math.nan if value is None else float(value)
                for name, value in figures.items()
                if isinstance(value, int | float | None)
            }
        }


def _known(
    metadata: Any, model: OpenWorldDetector | None, classes: Sequence[str] | None
) -> tuple[list[str], int]:
    """The known classes, and how many of them earlier tasks brought."""
    if model and not classes:
        return list(model.classes), sum(model.pinned.vocabulary.task_sizes[:-1])
    *stated, last = metadata.get("thing_classes") or [None]
    if last == UNKNOWN and list(classes or stated) == stated:
        return stated, metadata.get("previous_classes", 0)
    if not classes:
        raise UserError(f"{metadata.name} does not say what is known; give `model` or `classes`")
    return list(classes), 0
