"""From a model's boxes and evidence to every number that their explanations need.

Shapes: N boxes, C trained classes, K concepts.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from detector.data.views import Photo, size_of
from detector.inference.engine import Engine
from detector.inference.places import peaks
from detector.inference.readings import (
    EVIDENCE,
    KNOWN_FACTOR,
    UNKNOWN_FACTOR,
    ConceptMap,
    Legend,
    Readings,
    Seen,
    under,
)
from detector.inference.scanner import Glimpse, Scene
from detector.inference.selection import UNKNOWN_LABEL, Selected, labelled
from detector.modeling.common import boxes as B
from detector.modeling.common.batch import Evidence
from detector.modeling.common.model import product
from detector.modeling.methods import concept_model
from detector.modeling.quick.lessons import EXAMPLES
from detector.settings.flags import Thresholds
from owod_common.errors import UserError
from owod_common.hardware import mixed_precision


def legend(engine: Engine) -> Legend:
    trained, model = (engine.run.trained or engine.run.pinned).vocabulary, engine.model
    seen, deciding = None, []
    if sight := engine.sight:
        holders, usual = sight.holders.T.tolist(), sight.rows.usual.tolist()
        seen = [Seen(sight.texts[n], n, holders[n], usual[n]) for n in engine.sees]
        deciding = [(own.text, "seen", own.column) for own in seen]
    for kind in () if sight else ("discriminative", "shared"):
        if getattr(concept_model(model), kind):
            deciding += [(own.text, kind, n) for n, own in enumerate(getattr(trained, kind))]
    nouns = list(engine.namer.nouns) if engine.namer else []
    return Legend(
        engine.thresholds(), engine.scale() if engine.scale else None, seen, deciding, nouns
    )


def detect(engine: Engine, photo: Photo, least: Thresholds, *, tiled: bool) -> Readings:
    scene = engine.look(photo, tiled=tiled)
    return read(engine, scene, engine.shown(scene.candidates, least))


def describe(
    engine: Engine, photo: Photo, boxes: ArrayLike, least: Thresholds, *, tiled: bool
) -> Readings:
    given = _checked_boxes(boxes, size_of(photo)).to(engine.device)
    scene = engine.describe(photo, given, tiled=tiled)
    return read(engine, scene, labelled(scene.candidates, least.known_threshold))


@torch.no_grad()
def read(engine: Engine, scene: Scene, found: Selected) -> Readings:
    arrays = _arrays(columns(engine, found))
    views, maps, places = (
        arrays[f"{EVIDENCE}view"],
        dict[int, ConceptMap](),
        dict[int, np.ndarray](),
    )
    for number in np.unique(views) if engine.sees else ():
        glimpse, rows = scene.glimpses[number], np.flatnonzero(views == number).tolist()
        own = _arrays(placed(engine, glimpse, found.boxes[rows]))
        frame = glimpse.frame.cpu().numpy()
        maps.update(zip(rows, (ConceptMap(strength, frame) for strength in own["maps"])))
        places.update(zip(rows, own["places"]))
    if places:
        arrays["places"] = np.stack([places[row] for row in sorted(places)])
    return Readings(scene.size, arrays, [maps[row] for row in sorted(maps)])


def columns(engine: Engine, found: Selected) -> dict[str, Tensor]:
    """The boxes, their scores with the factors of both kinds, the evidence, and the reasons."""
    evidence, labels = replace(found.evidence, z=None), found.labels
    by_class, unknown = engine.model.factors(evidence, {})
    known = {name: _of_class(values, labels) for name, values in by_class.items()}
    scores = torch.where(labels >= 0, product(known), product(unknown))
    table = {"boxes": found.boxes, "labels": labels, "scores": scores}
    groups = {KNOWN_FACTOR: known, UNKNOWN_FACTOR: unknown, EVIDENCE: evidence.present()}
    table |= {prefix + name: own[name] for prefix, own in groups.items() for name in own}
    if EXAMPLES in known:
        table["by_lesson"] = (labels >= 0) & (known[EXAMPLES] < 1)
    if engine.namer and evidence.looks is not None:
        table["noun"] = engine.namer(evidence.looks)
    return table | _contest(engine, evidence, labels)


def placed(engine: Engine, glimpse: Glimpse, boxes: Tensor) -> dict[str, Tensor]:
    """For boxes of one view, the maps of the concepts that can be seen, and each map's peak."""
    assert engine.sight and glimpse.maps is not None
    with mixed_precision(engine.device):
        maps = engine.sight.where(glimpse.features, glimpse.inward(boxes), glimpse.maps)
    return {"maps": maps.half(), "places": peaks(maps, boxes, glimpse.frame)}


@torch.no_grad()
def overridden(
    engine: Engine,
    readings: Readings,
    index: int,
    changes: Sequence[tuple[str, int, float]],
    threshold: float,
) -> Readings:
    """With new values in some fields and columns of one box's evidence."""
    table = {n: torch.tensor(own, device=engine.device) for n, own in readings.columns.items()}
    old = Evidence(**under(EVIDENCE, table))
    new = old[torch.arange(len(old.logits))]  # a copy
    for kind, column, value in changes:
        getattr(new, kind)[index, column] = value
    if new.discriminative is not None and old.discriminative is not None:
        bottleneck = concept_model(engine.model).bottleneck  # Eq. 14, which is linear
        moved = bottleneck(new.discriminative) - bottleneck(old.discriminative)
        new = replace(new, logits=new.logits + moved)
    before, after = (product(engine.model.factors(own, {})[0])[index] for own in (old, new))
    table["labels"][index] = _relabelled(int(table["labels"][index]), before, after, threshold)
    found = Selected(table["boxes"], table["labels"], table["scores"], new)
    return replace(readings, columns=readings.columns | _arrays(columns(engine, found)))


def _contest(engine: Engine, evidence: Evidence, labels: Tensor) -> dict[str, Tensor]:
    """A box's class, or the nearest to an unknown one, against the next best. The rival is -1, the
    background, where there is no other class."""
    sight, logits, seen = engine.sight, evidence.logits, evidence.seen
    decided = sight.decide(logits, seen) if sight and seen is not None else logits
    count = len(engine.run.trained_classes)
    own = torch.where(labels >= 0, labels.clamp(max=count - 1), decided[:, 1:].argmax(1))
    is_own = torch.arange(count, device=own.device) == own[:, None]
    rival = decided[:, 1:].masked_fill(is_own, -torch.inf).argmax(1) - int(count == 1)
    margin = _of_class(decided, own + 1) - _of_class(decided, rival + 1)
    table = {"nearest": own, "rival": rival, "margin": margin}
    if sight and seen is not None:
        table["shares"], table["appearance"] = sight.shares(logits, seen, own, rival.clamp(min=0))
    elif evidence.discriminative is not None:
        bottleneck = concept_model(engine.model).bottleneck
        table["shares"] = bottleneck.shares(evidence.discriminative, own + 1, rival + 1)
    return table


def _of_class(values: Tensor, labels: Tensor) -> Tensor:
    """(N,) from (N, classes), or from (N, 1) where the value is the same for all classes."""
    return values.gather(1, labels.clamp(min=0).clamp(max=values.shape[1] - 1)[:, None])[:, 0]


def _arrays(table: dict[str, Tensor]) -> dict[str, np.ndarray]:
    return {name: values.cpu().numpy() for name, values in table.items()}


def _relabelled(label: int, before: Tensor, after: Tensor, threshold: float) -> int:
    """A box keeps its label until a class's score crosses that label's, or the threshold."""
    if label >= 0 and not after[label] < threshold <= before[label]:
        crossed = (after > after[label]) & (before <= before[label])
    else:
        crossed = (after >= threshold) & ((before < threshold) | (label >= 0))
        label = UNKNOWN_LABEL
    return int((after * crossed).argmax()) if crossed.any() else label


def _checked_boxes(boxes: ArrayLike, size: tuple[int, int]) -> torch.Tensor:
    try:
        corners = torch.from_numpy(np.array(boxes, dtype=np.float32).reshape(len(boxes), 4))  # type: ignore[arg-type]
    except (TypeError, ValueError):
        raise UserError("boxes are rows of four numbers: x0, y0, x1, y1") from None
    on_image = B.intersection(corners, torch.tensor([0, 0, *size])) > 0
    for box in corners[~(on_image & corners.isfinite().all(1))].tolist():
        raise UserError(f"the box {box} has no area on an image of {size[0]} × {size[1]} pixels")
    return corners
