"""The Python interface: load a run, call it on images and videos, and teach it a concept."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import overload

import numpy as np
import torch
from numpy.typing import ArrayLike
from PIL import Image

from detector.data.images import upright_rgb
from detector.data.videos import Video, is_video
from detector.data.views import Photo, size_of
from detector.inference import teaching
from detector.inference.engine import Engine
from detector.inference.explanation import Explainer
from detector.inference.observations import SightExplainer
from detector.inference.result import Result
from detector.inference.selection import labelled
from detector.modeling.common import boxes as B
from detector.modeling.methods import concept_model
from detector.modeling.sight.pretrained import load_pretrained
from detector.runs.folder import STARTER, open_run
from detector.settings.flags import Display
from owod_common.errors import UserError
from owod_common.parallel import threaded

ImageLike = str | Path | Image.Image | np.ndarray


class Detector:
    def __init__(
        self, engine: Engine, display: Display | None = None, *, tiles: bool = True
    ) -> None:
        self.engine, self.display, self.tiles = engine, engine.thresholds(display), tiles
        self.vocabulary = engine.run.pinned.vocabulary
        self.classes = self.vocabulary.classes
        self.explain = self._explainer()
        self._pointed_at: list[Path] = []

    @classmethod
    def load(
        cls,
        run: str | Path | None = None,
        *,
        device: str = "auto",
        known_threshold: float | None = None,
        unknown_threshold: float | None = None,
        max_unknown: int | None = None,
        tiles: bool = True,
    ) -> "Detector":
        """A run folder, or the starter model. Thresholds that are left out are the run's own."""
        display = Display(known_threshold, unknown_threshold, max_unknown)
        return cls(Engine(open_run(Path(run or STARTER)), device), display, tiles=tiles)

    @property
    def seen_concepts(self) -> tuple[str, ...]:
        """The concepts that it can see on an object. The vocabulary's others are unchecked."""
        return tuple(self.explain.texts)

    @overload
    def __call__(self, image: ImageLike, boxes: ArrayLike | None = None) -> Result: ...
    @overload
    def __call__(self, image: list[ImageLike] | tuple[ImageLike, ...]) -> list[Result]: ...
    @overload
    def __call__(self, image: Iterator[ImageLike]) -> Iterator[Result]: ...
    def __call__(
        self, image: ImageLike | Iterable[ImageLike], boxes: ArrayLike | None = None
    ) -> Result | Iterable[Result]:
        """Detect in a file, a PIL image or a uint8 array (height, width[, RGB or RGBA]). A list
        gives a list of results; a generator or a video file gives them one by one.

        Given `boxes` (N, 4) as x0, y0, x1, y1 on one image, it explains those and finds no others.
        """
        if boxes is None:
            if isinstance(image, str | Path) and is_video(Path(image)):
                return self.video(image)
            if isinstance(image, list | tuple):
                return list(self.map(image))
            if isinstance(image, Iterator):
                return self.map(image)
        return self._detect(_photo(image), boxes)

    def map(self, images: Iterable[ImageLike]) -> Iterator[Result]:
        """The same results as calling it on each image in turn, sooner."""
        if isinstance(images, str | Path | Image.Image) or not isinstance(images, Iterable):
            raise UserError("map takes several images; call the detector itself on a single one")
        # Each is copied as it comes, since a generator may fill one array again and again.
        return threaded(self._detect, map(_photo, images))

    def video(self, source: str | Path | int, *, stride: int = 1) -> Iterator[Result]:
        """A result for every `stride`th frame of a file, or of the camera of that number.
        Objects are followed, so each has its `frame`, `time` and `tracks`."""
        from detector.inference.following import follow  # photos need no tracker

        if not isinstance(stride, int) or stride < 1:
            raise UserError(f"the stride is a whole number of frames, 1 or more, not {stride!r}")
        video = Video(Path(str(source)))
        return follow(self, video.stills(stride), live=video.live)

    def _detect(self, photo: Photo, boxes: ArrayLike | None = None) -> Result:
        engine = self.engine
        if boxes is None:
            scene = engine.look(photo, tiled=self.tiles)
            return Result(self, scene, engine.shown(scene.candidates, self.display), photo)
        given = _checked_boxes(boxes, size_of(photo)).to(engine.device)
        scene = engine.describe(photo, given, tiled=self.tiles)
        return Result(self, scene, labelled(scene.candidates, self.display.known_threshold), photo)

    def teach_concept(self, concept: str, points: Iterable[tuple[str | Path, ArrayLike]]) -> None:
        """Learn where a concept is from a few (photo, (x, y)), in pixels of the upright photo."""
        marked = [(Path(photo), place) for photo, place in points]
        teaching.teach_concept(self.engine, concept, marked)
        self._pointed_at += [photo for photo, _ in marked]
        self.explain = self._explainer()

    def save(self, folder: str | Path) -> None:
        """Write a new run folder, with the concepts that were taught."""
        teaching.save_taught(self.engine, self._pointed_at, Path(folder))

    def _explainer(self) -> Explainer:
        engine = self.engine
        shipped = None if engine.config.strict else load_pretrained(engine.encoder.weights_hash)
        namer, trained = shipped.namer if shipped else None, engine.run.trained or engine.run.pinned
        parts = self.vocabulary, concept_model(engine.model), namer, trained.vocabulary
        return SightExplainer(*parts, engine.sight) if engine.sight else Explainer(*parts)


def _photo(image: object) -> Photo:
    if isinstance(image, str | Path):
        if is_video(Path(image)):
            raise UserError(f"{image} is a video: give it alone, to detector.video")
        return Path(image)
    if not isinstance(image, Image.Image | np.ndarray):
        raise UserError(
            f"an image is a path, a PIL image or a uint8 array, not a {type(image).__name__}; "
            "for many images, use detector.map"
        )
    return upright_rgb(_from_array(image) if isinstance(image, np.ndarray) else image)


def _checked_boxes(boxes: ArrayLike, size: tuple[int, int]) -> torch.Tensor:
    try:
        corners = torch.from_numpy(np.array(boxes, dtype=np.float32).reshape(len(boxes), 4))  # type: ignore[arg-type]
    except (TypeError, ValueError):
        raise UserError("boxes are rows of four numbers: x0, y0, x1, y1") from None
    on_image = B.intersection(corners, torch.tensor([0, 0, *size])) > 0
    for box in corners[~(on_image & corners.isfinite().all(1))].tolist():
        raise UserError(f"the box {box} has no area on an image of {size[0]} × {size[1]} pixels")
    return corners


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
