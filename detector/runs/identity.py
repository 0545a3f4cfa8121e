"""Data identified by its content, whatever its files are called and wherever they lie."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
from PIL import Image

from detector.data.images import read_frame, read_image
from detector.data.labelled import LabelledImage
from detector.runs.folder import SHORT_DIGITS
from owod_common.command import progress
from owod_common.files import digest, file_digest
from owod_common.parallel import threaded

MARK_DIGITS = 20


class Labelled(Protocol):
    """A training image with the boxes and class indices that the model is shown."""

    @property
    def path(self) -> Path: ...
    @property
    def boxes(self) -> np.ndarray: ...
    @property
    def labels(self) -> np.ndarray: ...


def image_marks(paths: Sequence[Path]) -> list[set[str]]:
    """For each image, hashes of which any copy shares one: renamed, stripped of its metadata or
    saved without loss in another format. Nothing is approximate, since two frames of a fixed camera
    can be more alike than a JPEG and its recompressed copy."""
    return list(progress(threaded(_marks, paths), "hashing images", total=len(paths), delay=2))


def _marks(path: Path) -> set[str]:
    pictures = [read_image(path)]
    if read_frame(path).flipped:  # without its EXIF, it would show the pixels as they are stored
        with Image.open(path) as stored:
            pictures.append(stored.convert("RGB"))
    pixels = (hashlib.sha256(str(p.size).encode() + p.tobytes()).hexdigest() for p in pictures)
    # The bytes as well, because another machine's decoder may round differently.
    return {mark[:MARK_DIGITS] for mark in (file_digest(path), *pixels)}


def training_fingerprint(examples: Sequence[Labelled]) -> str:
    return digest(
        sorted((file_digest(e.path), e.boxes.tolist(), e.labels.tolist()) for e in examples)
    )


def short_fingerprint(examples: Sequence[Labelled]) -> str:
    """What runs of release 0.1 hold: it goes by the files' names and sizes."""
    summary = hashlib.sha256()
    for example in examples:
        name = f"{example.path.name} {example.path.stat().st_size}".encode(errors="replace")
        summary.update(name + example.boxes.tobytes() + example.labels.tobytes())
    return summary.hexdigest()[:SHORT_DIGITS]


def scoring_fingerprint(images: Sequence[LabelledImage]) -> str:
    """With the ids and names, since the detections and the report show them."""
    return digest(
        [
            [i.id, i.path.name, file_digest(i.path), i.names]
            + [column.tolist() for column in (i.boxes, i.difficult, i.crowd)]
            for i in images
        ]
    )
