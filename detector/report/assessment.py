"""What an evaluation adds to the report: curves, confusions, mistakes and the concepts learned."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from concepts.benchmark import UNKNOWN
from detector.data.images import read_image
from detector.evaluation.matching import MIN_IOU, paired_iou
from detector.evaluation.metrics import Curve, curves
from detector.evaluation.model_pass import Evaluation, concept_aucs
from detector.evaluation.protocols import PROTOCOLS
from detector.evaluation.scoring import Scored
from detector.evaluation.table import columns, remarks
from detector.inference.api import Detector
from detector.report.gallery import PHOTO_SIDE, photo_entry, write_gallery
from detector.settings.flags import Display

PHOTOS, MISTAKES = 72, 15


def write_assessment(
    path: Path, detector: Detector, evaluation: Evaluation, benchmark: str
) -> None:
    scored, vocabulary = evaluation.scored, detector.vocabulary
    labels = (*vocabulary.classes, UNKNOWN)
    mistakes = _mistakes(scored, labels)
    evenly = range(0, len(scored.images), -(-len(scored.images) // PHOTOS) or 1)
    shown = list(dict.fromkeys([*evenly, *(mistake["photo"] for mistake in mistakes)]))
    paths = [scored.images[number].path for number in shown]
    photos = [
        photo_entry(photo.name, read_image(photo, PHOTO_SIDE), result)
        for result, photo in zip(detector.map(paths), paths)
    ]
    sight = detector.engine.sight
    kinds = (
        {"seen": sight.concepts}
        if sight
        else {k: getattr(vocabulary, k) for k in ("discriminative", "shared")}
    )
    learned = [
        (auc, text, kind)
        for kind, concepts in kinds.items()
        for text, auc in concept_aucs(
            evaluation.sightings, kind, concepts, vocabulary.classes
        ).items()
        if not sight or text in detector.seen_concepts
    ]
    eleven_point = PROTOCOLS[scored.metrics.protocol].eleven_point
    assessment = {
        "metrics": {name: value for name, value in columns(scored.metrics).items() if value},
        "curves": [
            (name, curve.average_precision(eleven_point=eleven_point), _polyline(curve))
            for name, curve in zip(labels, curves(scored.matches, scored.truth))
            if curve.objects
        ],
        "confusions": _confusions(scored, labels, detector.display),
        "mistakes": [mistake | {"photo": shown.index(mistake["photo"])} for mistake in mistakes],
        "learned": sorted(learned, reverse=True),
    }
    settings = detector.engine.run.settings
    remark = (
        f"{settings.config.method}, {settings.config.recipe} recipe, "
        f"{'with shipped weights' if settings.config.assisted else 'strict'}, "
        f"vocabulary {vocabulary.version}. "
        f"The figures are over {len(scored.images)} test images; {len(photos)} are shown."
    )
    write_gallery(
        path,
        f"{benchmark}, task {settings.task}",
        photos,
        remarks=[remark, *remarks(scored.metrics)],
        assessment=assessment,
    )


def _polyline(curve: Curve) -> str:
    rows = np.unique(np.searchsorted(curve.recall, np.linspace(0, curve.recall.max(initial=0), 50)))
    rows = rows[rows < len(curve.true)]
    return " ".join(
        f"{100 * r:.1f},{100 - 100 * p:.1f}"
        for r, p in zip(curve.recall[rows], curve.precision[rows])
    )


def _mistakes(scored: Scored, labels: tuple[str, ...]) -> list[dict[str, Any]]:
    """The surest wrong known-class boxes, and what was really there."""
    found, truth, mistakes = scored.matches.detections, scored.truth, []
    for row in np.flatnonzero(scored.matches.false & (found.labels < truth.unknown))[:MISTAKES]:
        image, said = scored.images[found.images[row]], labels[found.labels[row]]
        overlap = paired_iou(found.boxes[row], image.boxes)
        really = image.names[overlap.argmax()] if overlap.max(initial=0) > 0.1 else None
        if really is None:
            cause = "nothing labelled there"
        elif really == said:
            cause = "a second box on one object" if overlap.max() > MIN_IOU else "a loose box"
        else:
            cause = f"really {really}" + ", an unknown class" * (really not in labels)
        mistake = {"photo": int(found.images[row]), "name": image.path.name, "said": said}
        mistakes.append(mistake | {"score": float(found.scores[row]), "cause": cause})
    return mistakes


def _confusions(scored: Scored, labels: tuple[str, ...], display: Display) -> list[dict[str, Any]]:
    """For each real class, what its objects are called at the display thresholds."""
    found, truth = scored.matches.detections, scored.truth
    is_unknown = found.labels == truth.unknown
    found = found[
        found.scores >= np.where(is_unknown, display.unknown_threshold, display.known_threshold)
    ]
    rows_of = defaultdict(list)
    for row in np.argsort(found.labels == truth.unknown, kind="stable"):  # known boxes come first
        rows_of[found.images[row]].append(row)
    called: dict[str, Counter[str | None]] = defaultdict(Counter)
    for index in np.flatnonzero(~truth.ignored):
        own = found[np.array(rows_of[truth.images[index]], dtype=int)]
        covering = own.labels[paired_iou(truth.boxes[index], own.boxes) > MIN_IOU]
        called[truth.names[index]][labels[covering[0]] if len(covering) else None] += 1
    table = []
    for name in sorted(called, key=lambda name: (name not in labels[:-1], name)):
        counts, known = called[name], name in labels[:-1]
        row = {
            "name": name,
            "known": known,
            "objects": counts.total(),
            "missed": counts.pop(None, 0),
        }
        row |= {"right": counts.pop(name, 0) if known else "", "unknown": counts.pop(UNKNOWN, 0)}
        table.append(
            row | {"others": ", ".join(f"{other} {n}" for other, n in counts.most_common())}
        )
    return table
