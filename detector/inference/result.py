"""One image's boxes, and the questions that can be put to them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from concepts.benchmark import UNKNOWN
from detector.data.views import Photo
from detector.inference import presenting
from detector.inference.explanation import PRESENT, Explanation
from detector.inference.readings import EVIDENCE, Readings, Row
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
        self, detector: "Detector", readings: Readings, photo: Photo | None = None
    ) -> None:
        self.photo = photo.absolute() if isinstance(photo, Path) else photo
        self._detector, self._explain, self._readings = detector, detector.explain, readings
        self.size = readings.size  # width, height
        self.boxes: np.ndarray = readings.columns["boxes"].copy()
        self.scores: np.ndarray = readings.columns["scores"].copy()
        self.class_ids: np.ndarray = readings.columns["labels"] % (len(detector.classes) + 1)
        self._boxes = [self._box(readings.row(index)) for index in range(len(self.boxes))]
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
        column = self._seen_index(concept)
        return self._readings.maps[index].over_photo(column, self.size)

    def activations(self, index: int) -> dict[str, float]:
        """The concepts that decide a box's class. If they are seen, these are its `parts`."""
        return {
            text: float(self._readings.columns[EVIDENCE + kind][index, column])
            for text, kind, column in self._explain.legend.deciding
        }

    def override(self, index: int, activations: Mapping[str, float]) -> Box:
        """What a box would be with some concepts' activations set, from 0 (absent) to 1."""
        from detector.inference.reader import overridden

        detector, deciding = self._detector, self._explain.legend.deciding
        texts = [text for text, *_ in deciding]
        for text, value in activations.items():
            if text not in texts:
                raise self._no_such(text, texts)
            if not 0 <= value <= 1:
                raise UserError(f"the activation of {text!r} must be from 0 to 1, not {value}")
        changes = [
            (kind, n, activations[text]) for text, kind, n in deciding if text in activations
        ]
        least = detector.display.known_threshold
        return self._box(
            overridden(detector.engine, self._readings, index, changes, least).row(index)
        )

    def to_instances(self) -> "Instances":
        """Unknown boxes have the class id that follows the known classes."""
        import torch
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

    def _box(self, row: Row) -> Box:
        name = (*self._detector.classes, UNKNOWN)[row["labels"]]
        return Box(tuple(row["boxes"].tolist()), name, float(row["scores"]), self._explain(row))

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
