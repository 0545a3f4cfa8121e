"""The unknown boxes of photos, each with the look that it is grouped by."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from torch.nn import functional as F

from detector.inference.engine import Engine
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
            scene = engine.look(path)
        except UserError as error:
            note(f"Skipped: {error}")
            return []
        found = engine.shown(scene.candidates, engine.thresholds(display))
        found = found[found.labels < 0]
        evidence = found.evidence
        # The frozen features tell unknown classes apart; trained ones had no reason to.
        looks = next(v for v in (evidence.looks, evidence.shared, evidence.logits) if v is not None)
        told = evidence.seen if engine.sight else evidence.shared
        columns = (
            F.normalize(looks.cpu(), dim=1).half().numpy(),
            (looks[:, :0] if told is None else told).cpu().half().numpy(),
        )
        corners = found.boxes.cpu().double().round(decimals=1).tolist()  # as in the files
        rows = zip(corners, found.scores.tolist(), *columns)
        return [Find(path, scene.size, *row) for row in rows]

    return threaded(look, paths)


def concepts_told(engine: Engine) -> list[str]:
    """The texts of a find's `concepts`."""
    concepts = engine.sight.concepts if engine.sight else engine.run.pinned.vocabulary.shared
    return [concept.text for concept in concepts]
