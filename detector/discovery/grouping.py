"""The unknown boxes of photos, each with the look that it is grouped by."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional as F

from detector.data.images import read_frame
from detector.inference.engine import Engine
from detector.inference.selection import for_display
from detector.modeling.backbones.encoders import FrozenEncoder
from detector.modeling.common import boxes as B
from detector.modeling.quick.familiarity import appearance
from detector.settings.flags import Display
from owod_common.command import note
from owod_common.errors import UserError
from owod_common.parallel import threaded


@dataclass(frozen=True)
class Find:
    path: Path
    size: tuple[int, int]
    box: list[float]
    score: float
    look: np.ndarray  # what it is compared by
    concepts: np.ndarray  # its seen concepts; in a run that sees none, its shared ones


def find_unknowns(engine: Engine, paths: Sequence[Path], display: Display) -> Iterator[list[Find]]:
    """Those of each photo in turn."""

    def look(path: Path) -> list[Find]:
        try:
            frame, sample = read_frame(path), engine.encoder.load(path)
        except UserError as error:
            note(f"Skipped: {error}")
            return []
        found = for_display(
            engine.detect(sample, sample.size),
            display.known_threshold,
            display.unknown_threshold,
            display.max_unknown,
        )
        found = found[found.labels < 0]
        if not len(found.boxes):
            return []
        boxes, size, shared = found.boxes.cpu(), (frame.width, frame.height), found.evidence.shared
        if isinstance(engine.encoder, FrozenEncoder):
            # The frozen features tell unknown classes apart; trained ones had no reason to.
            looks = appearance(sample.inputs, boxes)
        else:
            looks = found.evidence.logits if shared is None else shared
        told = found.evidence.seen if engine.sight else shared
        scaled = boxes * B.twice(torch.tensor(size) / torch.tensor(sample.size))
        columns = (
            F.normalize(looks.cpu(), dim=1).half().numpy(),
            (boxes[:, :0] if told is None else told).cpu().half().numpy(),
        )
        corners = scaled.double().round(decimals=1).tolist()  # as the files will have them
        return [Find(path, size, *row) for row in zip(corners, found.scores.tolist(), *columns)]

    return threaded(look, paths)


def concepts_told(engine: Engine) -> list[str]:
    """The texts of a find's `concepts`."""
    concepts = engine.sight.concepts if engine.sight else engine.run.pinned.vocabulary.shared
    return [concept.text for concept in concepts]
