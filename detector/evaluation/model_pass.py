"""Running a trained model over a test set."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from concepts.vocabulary import Concept
from detector.data.dataset import Dataset
from detector.data.labelled import LabelledImage
from detector.evaluation.detections import DetectionTable
from detector.evaluation.leaks import HeldOut, held_out
from detector.evaluation.matching import MIN_IOU, paired_iou
from detector.evaluation.protocols import Protocol
from detector.evaluation.scoring import Scored, score
from detector.evaluation.shown import shown_figures
from detector.inference.engine import Engine
from detector.inference.selection import Selected
from owod_common import processes
from owod_common.errors import UserError


@dataclass(frozen=True)
class Sighting:
    """A test object, and the concepts' activations on the detection that covers it best."""

    name: str
    activations: dict[str, np.ndarray]  # by the kind of concept


@dataclass(frozen=True)
class Evaluation:
    table: DetectionTable
    scored: Scored
    sightings: list[Sighting]


def evaluate_run(
    engine: Engine, dataset: Dataset, protocol: Protocol, test: HeldOut | None = None
) -> Evaluation:
    """On the test images that the run was not trained on, unless `test` names others."""
    task, classes = engine.run.settings.task, engine.run.pinned.vocabulary.classes
    if dataset.benchmark.known(task) != classes:
        raise UserError(
            f"{engine.run.path} knows other classes than task {task} of {dataset.benchmark.name}"
        )
    processes.join(engine.device)
    test = test or processes.on_first(lambda: held_out(engine.run, dataset))
    images = test.images

    def look(number: int) -> tuple[DetectionTable, DetectionTable, list[Sighting]]:
        image = images[number]
        candidates = engine.look(image.path).candidates
        found = engine.select(candidates, protocol.known_cut, protocol.cap)
        found = found[found.scores >= min(protocol.known_cut, protocol.unknown_cut)]
        table, shown = (
            as_table(own, number, len(classes))
            for own in (found, engine.shown(candidates, engine.thresholds()))
        )
        kinds = {
            k: v.cpu().numpy()
            for k, v in found.evidence.present().items()
            if k in ("discriminative", "shared", "seen")
        }
        return table, shown, _sightings(image, table.boxes, kinds)

    seen = processes.spread(look, range(len(images)), "evaluating")
    table, shown = (
        DetectionTable.joined([o[0] for o in seen]),
        DetectionTable.joined([o[1] for o in seen]),
    )
    scored = score(table, images, dataset, task, protocol)
    areas = np.array([image.width * image.height for image in images])
    metrics = structs.replace(
        scored.metrics,
        left_out=test.left_out,
        unrecorded_tasks=test.unrecorded_tasks,
        **shown_figures(shown, scored.truth, areas),
    )
    return Evaluation(table, replace(scored, metrics=metrics), [s for own in seen for s in own[2]])


def as_table(found: Selected, image: int, unknown: int) -> DetectionTable:
    labels, boxes = found.labels.cpu().numpy(), found.boxes.cpu().double().numpy().round(2)
    labels = np.where(labels < 0, unknown, labels)
    return DetectionTable(
        np.full(len(labels), image), labels, boxes, found.scores.cpu().double().numpy()
    )


def _sightings(
    image: LabelledImage, boxes: np.ndarray, kinds: dict[str, np.ndarray]
) -> list[Sighting]:
    overlaps = paired_iou(image.boxes[:, None], boxes[None])
    return [
        Sighting(name, {kind: values[overlap.argmax()].copy() for kind, values in kinds.items()})
        for name, overlap, ignored in zip(image.names, overlaps, image.difficult | image.crowd)
        if not ignored and overlap.max(initial=0) > MIN_IOU
    ]


def concept_aucs(
    sightings: Sequence[Sighting], kind: str, concepts: Sequence[Concept], classes: Sequence[str]
) -> dict[str, float]:
    """Among objects of `classes`: how well each activation finds those that have the concept."""
    from sklearn.metrics import roc_auc_score

    seen = [s for s in sightings if s.name in classes and kind in s.activations]
    if not seen:
        return {}
    names, table = [s.name for s in seen], np.stack([s.activations[kind] for s in seen])
    truths = {concept.text: np.isin(names, concept.classes) for concept in concepts}
    return {
        text: float(roc_auc_score(has, column))
        for (text, has), column in zip(truths.items(), table.T)
        if has.any() and not has.all()
    }
