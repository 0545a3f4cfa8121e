"""Unknown boxes of many photos, gathered into groups that look alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from sklearn.cluster import AgglomerativeClustering
from torch.nn import functional as F

from detector.data.images import read_frame
from detector.inference.engine import Engine
from detector.inference.selection import for_display
from detector.modeling.backbones.encoders import FrozenEncoder
from detector.modeling.common import boxes as B
from detector.modeling.quick.familiarity import appearance
from detector.settings.flags import Display
from owod_common.command import note, progress
from owod_common.errors import UserError
from owod_common.parallel import threaded

MOST_BOXES = 12_000  # clustering holds all their distances


@dataclass(frozen=True)
class Find:
    path: Path
    size: tuple[int, int]
    box: list[float]
    score: float
    look: np.ndarray  # what it is compared by
    concepts: np.ndarray  # its seen concepts; in a run that sees none, its shared ones


def find_unknowns(engine: Engine, paths: Sequence[Path], display: Display) -> list[Find]:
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
            F.normalize(looks.cpu(), dim=1).numpy(),
            (boxes[:, :0] if told is None else told).cpu().numpy(),
        )
        return [
            Find(path, size, *row) for row in zip(scaled.tolist(), found.scores.tolist(), *columns)
        ]

    finds = [
        find for own in progress(threaded(look, paths), "looking", total=len(paths)) for find in own
    ]
    if len(finds) > MOST_BOXES:
        note(f"Grouping the best {MOST_BOXES:,} of {len(finds):,} unknown boxes.")
    return sorted(finds, key=lambda find: -find.score)[:MOST_BOXES]


def group(finds: Sequence[Find], distance: float, smallest: int) -> list[list[Find]]:
    """Groups, the largest first, each with its most typical box first."""
    if len(finds) < max(2, smallest):
        return []
    looks = np.stack([find.look for find in finds]).astype(np.float64)
    looks -= 0.5 * looks.mean(0)  # not all of it: the photos may show a single kind of thing
    looks /= np.linalg.norm(looks, axis=1, keepdims=True)
    clustering = AgglomerativeClustering(
        None, metric="cosine", linkage="average", distance_threshold=distance
    )
    labels, groups = clustering.fit_predict(looks), []
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        if len(rows) >= smallest:
            groups.append(
                [finds[row] for row in rows[np.argsort(-looks[rows] @ looks[rows].mean(0))]]
            )
    return sorted(groups, key=len, reverse=True)
