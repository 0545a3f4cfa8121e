"""The Python interface: load a run, call it on images and videos, and teach it a concept."""

import math
import threading
from collections.abc import Iterable, Iterator, Sized
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, overload

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from detector.data.images import upright_rgb
from detector.data.videos import Video, is_video
from detector.data.views import Photo
from detector.inference.compiled import Compiled, compiled, photo_allowance
from detector.inference.explanation import Explainer
from detector.inference.observations import SightExplainer
from detector.inference.result import Result
from detector.runs.folder import STARTER, Run, open_run
from detector.settings.flags import Display
from owod_common.errors import UserError
from owod_common.parallel import threaded

if TYPE_CHECKING:
    from detector.inference.engine import Engine

ImageLike = str | Path | Image.Image | np.ndarray


class Detector:
    """PyTorch takes seconds to import, so whatever needs it is imported where it is used."""

    def __init__(
        self, model: "Engine | Compiled", display: Display | None = None, *, tiles: bool = True
    ) -> None:
        self._graph = model if isinstance(model, Compiled) else None
        self._engine = None if isinstance(model, Compiled) else model
        self._run = replace(model.run, path=model.run.path.absolute())
        self._allowance, self._loading = photo_allowance(), threading.Lock()
        self.vocabulary, self.tiles = model.run.pinned.vocabulary, tiles
        self.classes = self.vocabulary.classes
        self.explain = self._explainer()
        self.display = self.explain.legend.thresholds.under(display)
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
        opened = open_run(Path(run or STARTER))
        graph = compiled(opened) if device == "auto" and display == Display() else None
        return cls(graph or _engine(opened, device), display, tiles=tiles)

    @property
    def engine(self) -> "Engine":
        with self._loading:
            self._engine = self._engine or _engine(self._run, "auto")
        return self._engine

    def expect(self, photos: float) -> None:
        """Leave a job of so many photos to PyTorch, unless the graph can do all of it."""
        if photos > self._allowance:
            self._graph = None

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
        self.expect(len(images) if isinstance(images, Sized) else math.inf)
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
        self.expect(1)
        if boxes is None and (graph := self._graph):
            self._allowance -= 1
            if readings := graph.detect(photo, tiled=self.tiles):
                return Result(self, readings, photo)
        from detector.inference import reader

        if boxes is None:
            readings = reader.detect(self.engine, photo, self.display, tiled=self.tiles)
        else:
            readings = reader.describe(self.engine, photo, boxes, self.display, tiled=self.tiles)
        return Result(self, readings, photo)

    def teach_concept(self, concept: str, points: Iterable[tuple[str | Path, ArrayLike]]) -> None:
        """Learn where a concept is from a few (photo, (x, y)), in pixels of the upright photo."""
        from detector.inference.teaching import teach_concept

        marked = [(Path(photo), place) for photo, place in points]
        teach_concept(self.engine, concept, marked)
        self._pointed_at += [photo for photo, _ in marked]
        self._graph = None
        self.explain = self._explainer()

    def save(self, folder: str | Path) -> None:
        """Write a new run folder, with the concepts that were taught."""
        from detector.inference.teaching import save_taught

        save_taught(self.engine, self._pointed_at, Path(folder))

    def _explainer(self) -> Explainer:
        if self._graph:
            legend = self._graph.legend
        else:
            from detector.inference import reader

            legend = reader.legend(self.engine)
        kind = Explainer if legend.seen is None else SightExplainer
        return kind(self.vocabulary, (self._run.trained or self._run.pinned).vocabulary, legend)


def _engine(run: Run, device: str) -> "Engine":
    from detector.inference.engine import Engine

    return Engine(run, device)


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
