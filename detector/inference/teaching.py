"""Teaching a loaded run a concept by points on photos, and keeping the result."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike
from torch import Tensor

from concepts.benchmark import Benchmark
from detector.data.views import size_of
from detector.inference.engine import Engine
from detector.modeling.common import boxes as B
from detector.modeling.sight import points
from detector.modeling.sight.model import Sight
from detector.runs import folder as runs
from detector.runs.lineage import trained_on
from detector.runs.saving import moved, write_run
from detector.runs.weights import load_tensors
from owod_common.errors import UserError, suggestion
from owod_common.parallel import threaded
from owod_common.yaml_files import read_yaml

TEACHABLE = ("sight.rows.", "lessons.", "memory.", "scale.")
NEARBY = 0.3  # of the image's sides: what stands in for the object, where none is found


class Point(Struct, forbid_unknown_fields=True):
    image: str  # from the file's folder
    at: tuple[float, float]


def read_points(file: Path) -> dict[str, list[tuple[Path, ArrayLike]]]:
    if not (concepts := read_yaml(file, dict[str, list[Point]])):
        raise UserError(f"{file} names no concept")
    return {text: [(file.parent / p.image, p.at) for p in own] for text, own in concepts.items()}


def teach_concept(engine: Engine, concept: str, marked: Sequence[tuple[Path, ArrayLike]]) -> None:
    sight = _sight(engine)
    if concept not in sight.texts:
        raise UserError(
            f"the run's vocabulary has no concept {concept!r}{suggestion(concept, sight.texts)}; "
            "add one with concepts.build --edits, and train on that version"
        )
    by_photo: dict[Path, list[tuple[float, ...]]] = {}
    for photo, place in marked:
        by_photo.setdefault(photo, []).append(_fractions(photo, place))
    if sum(len(set(own)) for own in by_photo.values()) < points.FEWEST:
        raise UserError(f"{concept!r} needs at least {points.FEWEST} points; five are better")
    located = threaded(lambda photo: _located(engine, photo, by_photo[photo]), by_photo)
    points.teach(sight, sight.texts.index(concept), [point for own in located for point in own])


def _fractions(photo: Path, place: ArrayLike) -> tuple[float, ...]:
    size, pixels = np.array(size_of(photo)), np.array(place, dtype=np.float32)
    if pixels.shape != (2,) or not ((pixels >= 0) & (pixels <= size)).all():
        raise UserError(f"{place!r} is no (x, y) on {photo}, which is {size[0]} × {size[1]} pixels")
    if (pixels < 1).all() and pixels.any():
        raise UserError(f"{place!r} on {photo} looks like fractions; give a point in pixels")
    return tuple(pixels / size)


def _located(engine: Engine, photo: Path, places: list[tuple[float, ...]]) -> list[points.Point]:
    """Each point, on the likeliest object that holds it."""
    candidates, glimpse = engine.glimpse(photo, size_of(photo))
    found = engine.select(candidates)
    boxes = glimpse.inward(found.boxes)

    def point(at: Tensor) -> points.Point:
        holding = ((boxes[:, :2] <= at) & (at <= boxes[:, 2:])).all(1)
        box = (
            boxes[(found.scores * holding).argmax()]
            if holding.any()
            else B.around(at, NEARBY * glimpse.extent)
        )
        return points.Point(glimpse.features, at, box)

    return list(map(point, glimpse.extent.new_tensor(places) * glimpse.extent))


def save_taught(engine: Engine, photos: Sequence[Path], out: Path) -> None:
    run = engine.run
    seen = trained_on(run, Benchmark(tasks=())).including(photos)
    write_run(moved(run, out), taught_weights(engine), seen)


def taught_weights(engine: Engine) -> dict[str, Tensor]:
    """The loaded layers are packed for speed, so all that cannot be taught comes from the file."""
    own = engine.model.state_dict()
    changed = {name: value for name, value in own.items() if name.startswith(TEACHABLE)}
    return load_tensors(engine.run.path / runs.WEIGHTS) | changed


def _sight(engine: Engine) -> Sight:
    if not engine.sight:
        raise UserError(
            f"{engine.run.path} sees no concepts; train a run under the quick recipe, "
            "with the ipow or combined method, and teach that"
        )
    return engine.sight
