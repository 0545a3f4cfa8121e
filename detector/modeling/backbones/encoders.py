"""From an image to a model's input: scaled pixels for `paper`, frozen features for `quick`."""

import random
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from PIL import Image

from detector.data.views import View, content_key, in_memory, read_view
from detector.modeling.backbones.batching import Batched
from detector.modeling.backbones.feature_cache import FeatureCache
from detector.modeling.backbones.packing import packed, unpacked
from detector.modeling.common.batch import Sample
from detector.modeling.common.patches import FEWEST_PATCHES, MOST_ENLARGEMENT, PATCH, ample_side
from detector.modeling.regions import cluster_boxes
from detector.settings.config import Backbone
from owod_common import hub
from owod_common.errors import UserError
from owod_common.files import digest, file_digest, read_json
from owod_common.hardware import fast_dtype

if TYPE_CHECKING:
    from detector.modeling.backbones.dinov2 import Dinov2

FEATURE_FORMAT = 1


def resized(
    image: Image.Image, size: tuple[int, int], method: Image.Resampling = Image.Resampling.BICUBIC
) -> torch.Tensor:
    return torch.from_numpy(np.array(image.resize(size, method)))


def patch_count(size: torch.Tensor, most: int) -> torch.Tensor:
    """About how many patches a picture becomes. A small one gains little from enlarging."""
    enlarged = (size[0] * size[1]).double() / PATCH**2 * MOST_ENLARGEMENT**2
    return enlarged.clamp(min=float(FEWEST_PATCHES)).clamp(max=float(most))


def input_size(size: torch.Tensor, most: int) -> torch.Tensor:
    """A picture's width and height on a whole number of patches. Tensors, so that it is traced."""
    patches = patch_count(size, most)
    grid = (size.double() * (patches / (size[0] * size[1]).double()).sqrt()).round().long()
    return torch.minimum(grid.clamp(min=3), patches.long() // 3) * PATCH


class PixelEncoder:
    token_width = 0
    weights_hash = None  # the run holds the trained backbone itself

    def __init__(self, settings: Backbone) -> None:
        self.settings = settings

    def encode(self, image: Image.Image, chance: random.Random | None = None) -> Sample:
        """`chance` draws a training size."""
        side = chance.choice(self.settings.train_sides) if chance else self.settings.test_side
        scale = min(side / min(image.size), self.settings.max_side / max(image.size))
        size = max(2, round(image.width * scale)), max(2, round(image.height * scale))
        return Sample(resized(image, size, Image.Resampling.BILINEAR), size)

    def load(self, source: View, chance: random.Random | None = None) -> Sample:
        return self.encode(read_view(source, self.settings.max_side), chance)


class FrozenEncoder:
    def __init__(
        self,
        settings: Backbone,
        device: torch.device,
        *,
        cached: bool,
        regions: bool = True,
        coarse: bool = False,
    ) -> None:
        """What is cached serves every run, so it has the label-free `regions` in any case. A
        `coarse` encoder keeps its features in four bits."""
        self.settings, self.device, self._regions = settings, device, regions or cached
        self.folder = hub.model_folder(settings.weights)
        config = read_json(self.folder / "config.json", dict[str, Any], 1)
        if (
            not str(config.get("model_type")).startswith("dinov2")
            or config.get("patch_size") != PATCH
        ):
            raise UserError(f"{settings.weights} is not a DINOv2 model with {PATCH}-pixel patches")
        self.token_width: int = config["hidden_size"]
        self.weights_hash = digest(
            [file_digest(p) for p in sorted(self.folder.glob("*.safetensors"))]
        )
        self._cache = FeatureCache() if cached else None
        self._keys: dict[View, str] = {}
        self._coarse, self._batched = coarse, Batched(self._features)

    @cached_property
    def network(self) -> "Dinov2":
        from detector.modeling.backbones.dinov2 import (
            Dinov2,  # slow to import; a warm cache does without
        )

        return Dinov2(self.folder, self.device, fast_dtype(self.device))

    def pixels(self, image: Image.Image) -> torch.Tensor:
        wanted = input_size(torch.tensor(image.size), self.settings.patches)
        return resized(image, tuple(wanted.tolist()))

    def encode(self, image: Image.Image, chance: random.Random | None = None) -> Sample:
        pixels = self.pixels(image)
        # A CPU gains nothing from a batch, and runs an image on each thread instead.
        features = (
            self._batched(pixels) if self.device.type == "cuda" else self._features(pixels[None])[0]
        )
        return _frozen_sample(
            features, cluster_boxes(features) if self._regions else torch.zeros(0, 4)
        )

    def load(self, source: View, chance: random.Random | None = None) -> Sample:
        key = self._key(source) if self._cache and not in_memory(source) else None
        stored = self._cache.get(key) if self._cache and key else None
        if not stored:
            sample = self.encode(read_view(source, ample_side(self.settings.patches)))
            stored = packed(sample.inputs) if self._coarse else {"features": sample.inputs}
            stored["regions"] = sample.regions
            if self._cache and key:
                self._cache.put(key, stored)
        features = unpacked(stored) if self._coarse else stored["features"]
        return _frozen_sample(features.to(fast_dtype(self.device)), stored["regions"])

    @torch.no_grad()
    def _features(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.network(pixels.to(self.device)).to(fast_dtype(self.device)).cpu()

    def _key(self, source: View) -> str:
        if source not in self._keys:
            form = "4 bits" if self._coarse else str(fast_dtype(self.device))
            settings = [FEATURE_FORMAT, self.weights_hash, self.settings.patches, form]
            self._keys[source] = digest([content_key(source), settings])[:32]
        return self._keys[source]


def _frozen_sample(features: torch.Tensor, regions: torch.Tensor) -> Sample:
    return Sample(features, (features.shape[1] * PATCH, features.shape[0] * PATCH), regions)


Encoder = PixelEncoder | FrozenEncoder


def make_encoder(
    settings: Backbone, device: torch.device, *, cached: bool, regions: bool = True, views: int = 0
) -> Encoder:
    """`views` is how many pictures it will be asked for again and again."""
    if settings.kind != "dinov2":
        return PixelEncoder(settings)
    coarse = views > settings.exact_views
    return FrozenEncoder(settings, device, cached=cached, regions=regions, coarse=coarse)
