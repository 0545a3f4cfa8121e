"""The Python interface: load a run, call it on an image, read and question its evidence."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from detectron2.structures import Boxes, Instances
from PIL import Image

from concepts.benchmark import UNKNOWN
from detector.data.images import read_frame, upright_rgb
from detector.inference.engine import Engine
from detector.inference.explanation import Explainer, Explanation
from detector.inference.selection import UNKNOWN_LABEL, Selected, for_display
from detector.modeling.common.model import product
from detector.modeling.methods import concept_model
from detector.runs.folder import STARTER, open_run
from detector.settings.flags import Display
from owod_common.errors import UserError, suggestion
from owod_common.parallel import threaded

if TYPE_CHECKING:
    import supervision

ImageLike = str | Path | Image.Image | np.ndarray


@dataclass(frozen=True)
class Box:
    xyxy: tuple[float, float, float, float]  # in pixels of the upright image
    label: str  # a class, or "unknown"
    score: float
    evidence: Explanation


class Detector:
    def __init__(self, engine: Engine, display: Display | None = None) -> None:
        self.engine, self.display = engine, display or Display()
        self.vocabulary = engine.run.pinned.vocabulary
        self.classes = self.vocabulary.classes
        self.explain = Explainer(self.vocabulary, concept_model(engine.model))

    @classmethod
    def load(
        cls,
        run: str | Path | None = None,
        *,
        device: str = "auto",
        known_threshold: float = Display.known_threshold,
        unknown_threshold: float = Display.unknown_threshold,
        max_unknown: int = Display.max_unknown,
    ) -> "Detector":
        """A run folder, or the starter model."""
        display = Display(known_threshold, unknown_threshold, max_unknown)
        return cls(Engine(open_run(Path(run or STARTER)), device), display)

    def __call__(self, image: ImageLike) -> "Result":
        """Detect in a file, a PIL image or a uint8 array (height, width[, RGB or RGBA])."""
        if isinstance(image, str | Path):
            frame = read_frame(Path(image))
            size, sample = (frame.width, frame.height), self.engine.encoder.load(Path(image))
        else:
            picture = upright_rgb(_from_array(image) if isinstance(image, np.ndarray) else image)
            size, sample = picture.size, self.engine.encoder.encode(picture)
        display = self.display
        found = self.engine.detect(sample, size, min(0.05, display.known_threshold))
        shown = for_display(
            found, display.known_threshold, display.unknown_threshold, display.max_unknown
        )
        return Result(self, size, shown)

    def map(self, images: Sequence[ImageLike]) -> Iterator["Result"]:
        """The same results as calling it on each image in turn, sooner."""
        return threaded(self, images)


class Result:
    """One image's boxes: a sequence of `Box`, and the same as arrays."""

    def __init__(self, detector: Detector, size: tuple[int, int], found: Selected) -> None:
        self._detector, self._found = detector, found
        self.size = size  # width, height
        self.boxes: np.ndarray = found.boxes.cpu().numpy()
        self.scores: np.ndarray = found.scores.cpu().numpy()
        labels = found.labels.cpu().numpy()
        self.class_ids: np.ndarray = np.where(labels < 0, len(detector.classes), labels)
        self.labels: list[str] = [(*detector.classes, UNKNOWN)[i] for i in self.class_ids]
        self.evidence: list[Explanation] = [
            detector.explain(found.evidence[row], label)
            for row, label in enumerate(labels.tolist())
        ]

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> Box:
        corners = tuple(self.boxes[index].tolist())
        return Box(corners, self.labels[index], float(self.scores[index]), self.evidence[index])

    def __iter__(self) -> Iterator[Box]:
        return map(self.__getitem__, range(len(self)))

    def activations(self, index: int) -> dict[str, float]:
        """Every concept's activation on a box. One that is of both kinds gives its shared value."""
        found: dict[str, float] = {}
        for kind in ("discriminative", "shared"):
            if (values := getattr(self._found.evidence, kind)) is not None:
                texts = (concept.text for concept in getattr(self._detector.vocabulary, kind))
                found.update(zip(texts, values[index].tolist()))
        return found

    def override(self, index: int, activations: Mapping[str, float]) -> Box:
        """What a box would be with some concepts' activations set, from 0 (absent) to 1."""
        detector, own = self._detector, self.activations(index)
        for text, value in activations.items():
            if text not in own:
                raise UserError(f"this model has no concept {text!r}{suggestion(text, own)}")
            if not 0 <= value <= 1:
                raise UserError(f"the activation of {text!r} must be from 0 to 1, not {value}")
        evidence, model = self._found.evidence[torch.tensor([index])], detector.engine.model
        if evidence.familiarity is not None:
            # The pixels would veto every other class, and hide what the concepts now say.
            others = torch.arange(len(detector.classes)) != int(evidence.logits[0, 1:].argmax())
            evidence.familiarity[0, others] = 1
        for kind in ("discriminative", "shared"):
            if (values := getattr(evidence, kind)) is not None:
                for column, concept in enumerate(getattr(detector.vocabulary, kind)):
                    values[0, column] = activations.get(concept.text, values[0, column])
        if evidence.discriminative is not None:
            evidence = replace(
                evidence, logits=concept_model(model).bottleneck(evidence.discriminative)
            )
        known, unknown = map(product, model.factors(evidence, {}))
        score, label = float(known.max()), int(known.argmax())
        if score < detector.display.known_threshold:
            score, label = float(unknown), UNKNOWN_LABEL
        name = (*detector.classes, UNKNOWN)[label]
        return Box(self[index].xyxy, name, score, detector.explain(evidence[0], label))

    def to_instances(self) -> Instances:
        """Unknown boxes have the class id that follows the known classes."""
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
        return supervision.Detections(
            self.boxes, confidence=self.scores, class_id=self.class_ids, data=data
        )


def _from_array(array: np.ndarray) -> Image.Image:
    channels = array.shape[2] if array.ndim == 3 else 1
    if (
        array.dtype != np.uint8
        or array.ndim not in (2, 3)
        or channels not in (1, 3, 4)
        or not array.size
    ):
        raise UserError(
            f"an image is uint8 (height, width[, 3 or 4]), not {array.dtype} {array.shape}"
        )
    return Image.fromarray(array.reshape(array.shape[:2]) if channels == 1 else array)
