"""A model and a photo: the whole of it first, then tiles where its objects are small."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import torch
from torch import Tensor

from detector.data.views import WHOLE, Photo, Tile, View, Window, size_of
from detector.inference.selection import Selected, Suppression, for_display, select
from detector.modeling.backbones.encoders import Encoder
from detector.modeling.backbones.teacher import Teacher
from detector.modeling.common import boxes as B
from detector.modeling.common.batch import Batch, Candidates
from detector.modeling.common.model import OpenWorldModel, product
from detector.modeling.common.patches import MOST_ENLARGEMENT, PATCH
from detector.modeling.common.zoom import OVERLAP, steps_to, tiles
from detector.modeling.methods import find
from detector.modeling.quick.calibration import Calibration
from detector.modeling.quick.lessons import Taught
from detector.modeling.quick.scale import ObjectScale
from detector.settings.config import Config
from detector.settings.flags import Display, Thresholds
from owod_common.hardware import mixed_precision
from owod_common.parallel import threaded

RIM = 0.01  # of a tile: a box that comes this near an inner edge may go on beyond it
APART = 0.25  # `Thresholds.apart`, for a run that can tell a cup on a table from a part of it
UNCALIBRATED = Thresholds(0.4, 0.4, 5)  # an uncalibrated unknown score is high on anything


@dataclass(frozen=True)
class Glimpse:
    """One view of a photo."""

    frame: Tensor  # (4,) where it lies, in the photo's pixels
    features: Tensor
    extent: Tensor  # (2,) its width and height as the model saw it
    maps: Tensor | None = None  # (patches, concepts)

    def inward(self, boxes: Tensor) -> Tensor:
        """From the photo's pixels to the model's."""
        fractions = (boxes - B.twice(self.frame[:2])) / B.twice(B.sides(self.frame))
        return fractions.clamp(0, 1) * B.twice(self.extent)

    def outward(self, boxes: Tensor) -> Tensor:
        fractions = (boxes / B.twice(self.extent)).clamp(0, 1)
        return B.twice(self.frame[:2]) + fractions * B.twice(B.sides(self.frame))

    @property
    def patch(self) -> Tensor:
        """The photo's pixels along a patch's side."""
        return PATCH * (B.area(self.frame) / self.extent.prod(0)).sqrt()


@dataclass(frozen=True)
class Scene:
    size: tuple[int, int]  # width, height
    candidates: Candidates  # in the photo's pixels; their evidence says which view each is from
    glimpses: list[Glimpse]


class Scanner:
    def __init__(
        self,
        config: Config,
        model: OpenWorldModel,
        encoder: Encoder,
        device: torch.device,
        *,
        cached: bool,
    ) -> None:
        self.config, self.model, self.encoder, self.device = config, model, encoder, device
        self.scale, self._cached = find(model, ObjectScale), cached

    def thresholds(self, display: Display | None = None) -> Thresholds:
        """Those that are given, and the run's own for the rest."""
        own, calibration = UNCALIBRATED, find(self.model, Calibration)
        if calibration:
            known, unknown = (round(value, 2) for value in calibration.thresholds.tolist())
            own = Thresholds(known, unknown, None, APART * self.config.knows_parts)
        if isinstance(self.model, Taught):
            own = replace(own, seniority=self.model.seniority())
        return own.under(display)

    def look(self, photo: Photo, *, tiled: bool = True) -> Scene:
        size = size_of(photo)
        found, glimpse = self.glimpse(photo, size)
        whole = Scene(size, found, [glimpse])
        return self.closer(photo, whole) if tiled else whole

    def closer(self, photo: Photo, whole: Scene) -> Scene:
        """With tiles, if the photo seen `whole` calls for them."""
        size, found = whole.size, whole.candidates
        glimpses, kept, zoom = list(whole.glimpses), [], 1.0
        while step := self._next_step(found, glimpses[-1], zoom):
            zoom *= step
            finer, views = zip(*self._tiles(photo, size, zoom, len(glimpses)))
            # The tiles overlap by so much that one of them shows each of the smaller boxes whole.
            certain = (OVERLAP - 4 * RIM) * B.sides(views[0].frame)
            kept.append(found[(B.sides(found.boxes) > certain).any(1)])
            found = Candidates.joined(finer)
            glimpses += views
        return Scene(size, Candidates.joined([*kept, found]), glimpses)

    def select(self, found: Candidates, known_cut: float = 0.05, cap: int | None = 100) -> Selected:
        rules = Suppression(self.config.nms, self.config.unknown_nms, self.config.voting)
        return select(found, rules, known_cut, cap)

    def shown(self, found: Candidates, thresholds: Thresholds) -> Selected:
        """What a person sees. A calibrated run has few candidates, and needs no cap on them."""
        cut, cap = min(0.05, thresholds.known_threshold), None if self.config.calibrated else 100
        return for_display(self.select(found, cut, cap), thresholds)

    def glimpse(
        self, view: View, size: tuple[int, int], window: Window = WHOLE, number: int = 0
    ) -> tuple[Candidates, Glimpse]:
        """The candidates of one view, which is that `window` of a photo of `size`."""
        return self.scan(*self._read(view, size, window), number)

    @torch.no_grad()
    def scan(self, batch: Batch, glimpse: Glimpse, number: int = 0) -> tuple[Candidates, Glimpse]:
        with mixed_precision(self.device):
            found = self.model.detect(batch)
        boxes, others = glimpse.outward(found.boxes), glimpse.outward(found.unknown_boxes)
        evidence = replace(found.evidence, view=torch.full_like(found.unknown, number).long())
        found = Candidates(boxes, others, found.known, found.unknown, evidence)
        return found, replace(glimpse, maps=evidence.maps)

    @torch.no_grad()
    def describe(self, photo: Photo, boxes: Tensor, *, tiled: bool = True) -> Scene:
        """Given boxes, scored as they are: small ones in a tile that holds them."""
        size, parts, glimpses = size_of(photo), list[Candidates](), list[Glimpse]()
        views, home = [self._read(photo, size, WHOLE)], torch.zeros_like(boxes[:, 0]).long()
        zoom = 1.0
        if tiled and self.scale and len(boxes):
            zoom = self.scale().zoom_for(boxes.cpu().numpy(), float(views[0][1].patch))
        for row in range(len(boxes)) if steps_to(zoom) else ():
            window = _centred(boxes[row], size, zoom)
            held = _clear_of_edges(boxes, window, size) & (home == 0)
            if held[row]:
                home[held] = len(views)
                views.append(self._read(Tile(photo, window), size, window))
        for number, (batch, glimpse) in enumerate(views):
            own = boxes[home == number]
            # Not every layer takes an empty batch, so the whole view comes along.
            asked = B.clipped(glimpse.inward(torch.cat([own, glimpse.frame[None]])), batch.sizes[0])
            with mixed_precision(self.device):
                evidence = self.model.describe(batch, asked)
            glimpses.append(replace(glimpse, maps=evidence.maps))
            evidence = replace(evidence[torch.arange(len(own))], view=home[home == number])
            known, unknown = map(product, self.model.factors(evidence, {}))
            parts.append(Candidates(own, own, known, unknown, evidence))
        return Scene(size, Candidates.joined(parts)[home.argsort(stable=True).argsort()], glimpses)

    def _read(self, view: View, size: tuple[int, int], window: Window) -> tuple[Batch, Glimpse]:
        batch = Batch.of([self.encoder.load(view)], self.device)
        if self.config.second_opinion:
            teacher = _teacher(self.config.sight.teacher, self.device, self._cached)
            batch = replace(batch, glance=teacher.survey(view).to(self.device))
        frame = torch.tensor(window, device=self.device) * batch.sizes.new_tensor(size * 2)
        return batch, Glimpse(frame, batch.inputs[0], batch.sizes[0, 0])

    def _tiles(
        self, photo: Photo, size: tuple[int, int], zoom: float, first: int
    ) -> Sequence[tuple[Candidates, Glimpse]]:
        def uncut(numbered: tuple[int, Window]) -> tuple[Candidates, Glimpse]:
            number, window = numbered
            found, glimpse = self.glimpse(Tile(photo, window), size, window, number)
            return found[_clear_of_edges(found.boxes, window, size)], glimpse

        return list(threaded(uncut, enumerate(tiles(size, zoom), first)))

    def _next_step(self, found: Candidates, glimpse: Glimpse, zoom: float) -> float | None:
        patch = float(glimpse.patch)
        if not self.scale or not steps_to(patch / PATCH * MOST_ENLARGEMENT):
            return None
        sure = self.shown(found, self.thresholds())
        boxes, labels = sure.boxes.cpu().numpy(), sure.labels.cpu().numpy()
        return self.scale().next_step(boxes, labels, patch, zoom)


@lru_cache(maxsize=2)
def _teacher(name: str, device: torch.device, cached: bool) -> Teacher:
    return Teacher(name, device, cached=cached)


def _centred(box: Tensor, size: tuple[int, int], zoom: float) -> Window:
    extent = torch.tensor(tiles(size, zoom)[0][2:])
    start = (B.centres(box).cpu() / torch.tensor(size) - extent / 2).clamp(0 * extent, 1 - extent)
    return tuple(torch.cat([start, start + extent]).clamp(0, 1).tolist())


def _clear_of_edges(boxes: Tensor, window: Window, size: tuple[int, int]) -> Tensor:
    """The photo's own edges cut nothing."""
    corners = boxes.new_tensor(window)
    inner = corners + RIM * B.twice(B.sides(corners)) * boxes.new_tensor([1, 1, -1, -1])
    limits = torch.where((corners > 1e-4) & (corners < 1 - 1e-4), inner, 3 * corners - 1)
    fractions = boxes / boxes.new_tensor(size * 2)
    return ((fractions[:, :2] >= limits[:2]) & (fractions[:, 2:] <= limits[2:])).all(1)
