"""One image's boxes, and the questions that can be put to them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from concepts.benchmark import UNKNOWN
from detector.data.views import Photo
from detector.inference import presenting
from detector.inference.explanation import PRESENT, Explanation
from detector.inference.scanner import Scene
from detector.inference.selection import UNKNOWN_LABEL, Selected
from detector.modeling.common.batch import Evidence
from detector.modeling.common.model import Factors, product
from detector.modeling.concepts.model import ConceptModel
from detector.modeling.quick.lessons import EXAMPLES
from detector.modeling.sight.model import calibrated
from owod_common.errors import UserError, suggestion

if TYPE_CHECKING:
    import supervision
    from detectron2.structures import Instances

    from detector.inference.api import Detector


@dataclass(frozen=True)
class Box:
    xyxy: tuple[float, float, float, float]  # in pixels of the upright image
    label: str  # a class, or "unknown"
    score: float
    evidence: Explanation


class Result:
    """A sequence of `Box`, and the same as arrays."""

    frame: int | None = None  # in a video: the frame's number, its second, and each box's object
    time: float | None = None
    tracks: list[int] | None = None
    plot = presenting.plot
    save = presenting.save
    _repr_html_ = presenting.as_html
    __repr__ = presenting.as_text

    def __init__(
        self, detector: "Detector", scene: Scene, found: Selected, photo: Photo | None = None
    ) -> None:
        self.photo = photo.absolute() if isinstance(photo, Path) else photo
        self._detector, self._explain, self._evidence = detector, detector.explain, found.evidence
        self._evidence = replace(self._evidence, maps=None)  # a result may be kept for long
        self.size = scene.size  # width, height
        self.boxes: np.ndarray = found.boxes.cpu().numpy()
        self._maps = detector.engine.where(scene, found)
        self._labels, self._factors = found.labels.tolist(), self._scored(found.evidence)
        self._boxes = [
            self._box(row, label, found.evidence, self._factors)
            for row, label in enumerate(self._labels)
        ]
        self.scores = np.array([box.score for box in self._boxes], dtype=np.float32)
        self.class_ids = np.array(self._labels, dtype=np.int64) % (len(detector.classes) + 1)
        self.labels: list[str] = [box.label for box in self._boxes]
        self.evidence: list[Explanation] = [box.evidence for box in self._boxes]

    def __len__(self) -> int:
        return len(self._boxes)

    def __getitem__(self, index: int) -> Box:
        return self._boxes[index]

    def __iter__(self) -> Iterator[Box]:
        return iter(self._boxes)

    def showing(self, concept: str, at_least: float = PRESENT) -> list[Box]:
        """The boxes on whose object a concept is visible, the surest first."""
        self._seen_index(concept)
        found = [box for box in self if box.evidence.parts[concept].p >= at_least]
        return sorted(found, key=lambda box: -box.evidence.parts[concept].p)

    def concept_map(self, index: int, concept: str) -> np.ndarray:
        """Where a box's object shows a concept: from 0 to 1, on a grid over the whole image."""
        strength = self._maps[index].over_photo(self._seen_index(concept), self.size)
        return (calibrated(strength) * (strength > 0)).numpy()

    def activations(self, index: int) -> dict[str, float]:
        """The concepts that decide a box's class. If they are seen, these are its `parts`."""
        return {
            text: float(getattr(self._evidence, kind)[index, column])
            for text, kind, column in self._explain.deciding
        }

    def override(self, index: int, activations: Mapping[str, float]) -> Box:
        """What a box would be with some concepts' activations set, from 0 (absent) to 1."""
        texts = [text for text, *_ in self._explain.deciding]
        for text, value in activations.items():
            if text not in texts:
                raise self._no_such(text, texts)
            if not 0 <= value <= 1:
                raise UserError(f"the activation of {text!r} must be from 0 to 1, not {value}")
        evidence = self._evidence[torch.arange(len(self))]  # a copy
        for text, kind, column in self._explain.deciding:
            if text in activations:
                getattr(evidence, kind)[index, column] = activations[text]
        evidence = _with_moved_logits(evidence, self._evidence, self._explain.model)
        factors = self._scored(evidence)
        before, after = (product(known)[index] for known, _ in (self._factors, factors))
        label = _relabelled(
            self._labels[index], before, after, self._detector.display.known_threshold
        )
        return self._box(index, label, evidence, factors)

    def to_instances(self) -> "Instances":
        """Unknown boxes have the class id that follows the known classes."""
        from detectron2.structures import Boxes, Instances

        return Instances(
            self.size[::-1],
            pred_boxes=Boxes(torch.tensor(self.boxes)),
            scores=torch.tensor(self.scores),
            pred_classes=torch.tensor(self.class_ids),
        )

    def to_supervision(self) -> "supervision.Detections":
        try:
            import supervision
        except ImportError:
            raise UserError("this needs the extra: pip install '.[supervision]'") from None
        words = {"class_name": self.labels, "explanation": [e.summary for e in self.evidence]}
        data = {key: np.array(texts, dtype=str) for key, texts in words.items()}
        ids = None if self.tracks is None else np.array(self.tracks, dtype=np.int64)
        return supervision.Detections(
            self.boxes, confidence=self.scores, class_id=self.class_ids, tracker_id=ids, data=data
        )

    def _scored(self, evidence: Evidence) -> tuple[Factors, Factors]:
        return self._detector.engine.model.factors(evidence, {})

    def _box(
        self, row: int, label: int, evidence: Evidence, factors: tuple[Factors, Factors]
    ) -> Box:
        known, unknown = factors
        own = (
            {name: values[row] for name, values in unknown.items()}
            if label < 0
            else {
                name: values[row, min(label, values.shape[1] - 1)] for name, values in known.items()
            }
        )
        shown = {name: float(f"{value:.6g}") for name, value in own.items()}
        if EXAMPLES in shown:  # a taught run has two kinds of score, and the other's factors are 1
            shown = {name: value for name, value in shown.items() if value != 1}
        told = self._explain(evidence[row], label, shown, self._maps[row].places)
        name = (*self._detector.classes, UNKNOWN)[label]
        return Box(tuple(self.boxes[row].tolist()), name, float(product(own)), told)

    def _seen_index(self, concept: str) -> int:
        if concept not in self._explain.texts:
            raise self._no_such(concept, list(self._explain.texts))
        return self._explain.texts.index(concept)

    def _no_such(self, text: str, usable: list[str]) -> UserError:
        vocabulary = self._detector.vocabulary
        if any(
            concept.text == text for concept in (*vocabulary.discriminative, *vocabulary.shared)
        ):
            return UserError(
                f"this model does not see {text!r}; docs/explanations.md says how it can"
            )
        return UserError(f"this model has no concept {text!r}{suggestion(text, usable)}")


def _with_moved_logits(new: Evidence, old: Evidence, model: ConceptModel) -> Evidence:
    """Eq. 14 is linear, so its logits move by what the changed activations add."""
    if new.discriminative is None or old.discriminative is None:
        return new
    moved = model.bottleneck(new.discriminative) - model.bottleneck(old.discriminative)
    return replace(new, logits=new.logits + moved)


def _relabelled(label: int, before: Tensor, after: Tensor, threshold: float) -> int:
    """A box keeps its label until a class's score crosses that label's, or the threshold."""
    if label >= 0 and not after[label] < threshold <= before[label]:
        crossed = (after > after[label]) & (before <= before[label])
    else:
        crossed = (after >= threshold) & ((before < threshold) | (label >= 0))
        label = UNKNOWN_LABEL
    return int((after * crossed).argmax()) if crossed.any() else label
