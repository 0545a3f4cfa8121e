"""Annotations checked against their images: the form in which the rest of the code sees labels."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from concepts.benchmark import clean_name
from detector.data.formats.annotations import Annotation
from detector.data.images import Frame, read_frame
from detector.data.problems import Problems
from owod_common.errors import UserError

_clean_name = cache(clean_name)


@dataclass(frozen=True, slots=True)
class LabelledImage:
    path: Path
    width: int
    height: int
    boxes: np.ndarray  # (n, 4) x0, y0, x1, y1 in pixels of the upright image
    names: tuple[str, ...]
    difficult: np.ndarray  # (n,) trained on, not scored
    crowd: np.ndarray  # (n,) neither trained on nor scored
    long_id: str = ""  # set where another test image has the same name

    @property
    def id(self) -> str:
        return self.long_id or self.path.stem

    def keeping(self, classes: Collection[str]) -> "LabelledImage":
        keep = [i for i, name in enumerate(self.names) if name in classes]
        arrays = {name: getattr(self, name)[keep] for name in ("boxes", "difficult", "crowd")}
        return replace(self, names=tuple(self.names[i] for i in keep), **arrays)

    def merged(self, other: "LabelledImage") -> "LabelledImage":
        """With the boxes of another source for the same image, less those it has already."""
        own = set(zip(self.names, map(tuple, self.boxes.round().tolist())))
        theirs = zip(other.names, map(tuple, other.boxes.round().tolist()))
        new = [i for i, label in enumerate(theirs) if label not in own]
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(self, name), getattr(other, name)[new]])
            for name in ("boxes", "difficult", "crowd")
        }
        return replace(self, names=(*self.names, *(other.names[i] for i in new)), **arrays)

    def objects(self) -> list[str]:
        """The class of each box that marks a single object."""
        return [name for name, crowd in zip(self.names, self.crowd) if not crowd]


def resolve(
    annotation: Annotation, aliases: Mapping[str, str], problems: Problems
) -> LabelledImage | None:
    """Put an annotation on its image's frame, or record why that cannot be done."""
    path, labels = annotation.image, annotation.labels
    corners = np.array([label.box for label in labels], dtype=np.float64).reshape(-1, 2, 2)
    corners.sort(1)  # a box that was dragged backwards is the same box
    boxes = corners.reshape(-1, 4)
    try:
        frame = read_frame(path, verify=True)
        if not np.isfinite(boxes).all():
            raise UserError(f"{path}: a box has a coordinate that is not a finite number")
        limits = np.array([frame.width, frame.height] * 2, dtype=np.float64)
        if annotation.relative:
            boxes *= limits
        _check_frame(annotation, frame, boxes, problems)
    except UserError as error:
        problems.errors.append(str(error))
        return None
    clipped = np.minimum(np.maximum(boxes, 0), limits)
    keep = (clipped[:, 2:] > clipped[:, :2]).all(1)
    if not keep.all():
        problems.warn("boxes without area, dropped", path, int((~keep).sum()))
    if past := int(((np.abs(clipped - boxes) > 1).any(1) & keep).sum()):
        problems.warn("boxes past the edge, clipped", path, past)
    kept = [label for label, has_area in zip(labels, keep.tolist()) if has_area]
    names = (_clean_name(label.name) for label in kept)
    return LabelledImage(
        path,
        frame.width,
        frame.height,
        clipped[keep],
        tuple(aliases.get(name, name) for name in names),
        np.array([label.difficult for label in kept], dtype=bool),
        np.array([label.crowd for label in kept], dtype=bool),
    )


def _check_frame(
    annotation: Annotation, frame: Frame, boxes: np.ndarray, problems: Problems
) -> None:
    """Refuse labels that were plainly drawn on a turned or rescaled copy of the image."""
    path, actual = annotation.image, (frame.width, frame.height)
    stated = annotation.size if annotation.size and min(annotation.size) > 1 else None
    if not len(boxes) or (stated == actual and not frame.flipped):
        return

    def fits(size: tuple[float, float]) -> bool:
        return bool((boxes[:, 2:].max(0) <= np.array(size) * 1.02).all())

    stored = actual[::-1]
    overflows = not fits(actual) and fits(stored)
    if frame.turned and stored != actual and (stated == stored or (not stated and overflows)):
        raise UserError(
            f"{path} has an EXIF rotation, but its labels were made on the unrotated pixels; "
            "remove the EXIF orientation, or label the upright image"
        )
    if stated and max(abs(stated[0] - actual[0]), abs(stated[1] - actual[1])) > 2:
        rescaled = abs(stated[0] * actual[1] / (stated[1] * actual[0]) - 1) < 0.01
        if rescaled or (fits(stated) and not fits(actual)):
            raise UserError(
                f"{path} is {actual[0]}x{actual[1]}, but its labels were made on "
                f"{stated[0]:g}x{stated[1]:g}; use the image that was labelled, or correct the size"
            )
        problems.warn("stated sizes that are not the image's, ignored", path)
    elif frame.flipped and not (stated and frame.turned and stored != actual):
        problems.warn("images with an EXIF rotation, labels taken as upright", path)
