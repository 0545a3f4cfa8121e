"""A video's results, frame by frame, with objects that keep their numbers and labels."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import torch

from detector.data.videos import Still
from detector.inference.reader import read
from detector.inference.result import Result
from detector.inference.scanner import Scene
from detector.inference.selection import Selected
from detector.inference.tracking import Track, Tracker
from detector.modeling.common import boxes as B
from owod_common.parallel import threaded

if TYPE_CHECKING:
    from detector.inference.api import Detector

FAINT = 0.6  # of a threshold: down to this score, an object that was found is still followed
AHEAD = 3  # frames whose votes are counted before a label is shown
SEARCH_EVERY = 0.5  # seconds, while tiles find nothing


def follow(detector: "Detector", stills: Iterable[Still], *, live: bool) -> Iterator[Result]:
    """A `live` source is not read ahead, and each of its results comes at once."""
    tracker = Tracker()
    waiting: deque[tuple[Still, Scene, Selected, list[Track | None]]] = deque()
    for still, scene, found, sure in _looked_at(detector, stills, live):
        waiting.append((still, scene, found, tracker.update(found, sure)))
        if live or len(waiting) > AHEAD:
            yield _result(detector, *waiting.popleft())
    while waiting:
        yield _result(detector, *waiting.popleft())


def _looked_at(
    detector: "Detector", stills: Iterable[Still], live: bool
) -> Iterator[tuple[Still, Scene, Selected, list[bool]]]:
    """An empty scene calls for tiles, which would cost many frames' time on each of its frames."""

    def whole(still: Still) -> tuple[Still, Scene]:
        return still, detector.engine.look(still.image, tiled=False)

    searched = -math.inf  # when tiles last found nothing
    for still, scene in (map if live else threaded)(whole, stills):
        if detector.tiles and abs(still.time - searched) >= SEARCH_EVERY:
            scene = detector.engine.closer(still.image, scene)
        found, sure = _sure_and_faint(detector, scene)
        if len(scene.glimpses) > 1 and not any(sure):
            searched = still.time
        yield still, scene, found, sure


def _sure_and_faint(detector: "Detector", scene: Scene) -> tuple[Selected, list[bool]]:
    """The boxes that a photo would show, then fainter ones elsewhere, and which are the former."""
    least = detector.display
    lower = replace(
        least,
        known_threshold=FAINT * least.known_threshold,
        unknown_threshold=FAINT * least.unknown_threshold,
    )
    sure, faint = (detector.engine.shown(scene.candidates, own) for own in (least, lower))
    faint = faint[(B.iou(*B.cross(faint.boxes, sure.boxes)) <= 0.4).all(1)]
    both = Selected.joined([sure, faint])
    return both, [row < len(sure.boxes) for row in range(len(both.boxes))]


def _result(
    detector: "Detector", still: Still, scene: Scene, found: Selected, tracks: list[Track | None]
) -> Result:
    """Each box is scored and explained under its track's label."""
    kept = [(row, track.id, track.label()) for row, track in enumerate(tracks) if track]
    known, unknown = ([own for own in kept if (own[2] < 0) == side] for side in (False, True))
    columns = torch.tensor([*known, *unknown[: detector.display.max_unknown]], dtype=torch.int64)
    rows, ids, labels = columns.reshape(-1, 3).to(found.labels.device).T
    readings = read(detector.engine, scene, replace(found[rows], labels=labels))
    result = Result(detector, readings, still.image)
    result.frame, result.time, result.tracks = still.number, round(still.time, 4), ids.tolist()
    return result
