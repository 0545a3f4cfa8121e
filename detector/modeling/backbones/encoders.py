"""From an image to a model's input: scaled pixels for `paper`, frozen features for `quick`."""

import math
import random
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from PIL import Image

from detector.data.views import View, content_key, in_memory, read_view
from detector.modeling.backbones.feature_cache import FeatureCache
from detector.modeling.common.batch import Sample
from detector.modeling.common.patches import PATCH
from detector.modeling.regions import cluster_boxes
from detector.settings.config import Backbone
from owod_common import hub
from owod_common.errors import UserError
from owod_common.files import digest, file_digest, read_json
from owod_common.hardware import fast_dtype

if TYPE_CHECKING:
    from detector.modeling.backbones.dinov2 import Dinov2

FEATURE_FORMAT = 1
FEWEST_PATCHES, MOST_ENLARGEMENT = 256, 1.25


def _pixels(image: Image.Image, size: tuple[int, int], method: Image.Resampling) -> torch.Tensor:
    return torch.from_numpy(np.array(image.resize(size, method)))


def patch_count(size: tuple[float, float], most: int) -> float:
    """About how many patches a picture becomes. A small one gains little from enlarging."""
    return min(most, max(FEWEST_PATCHES, math.prod(size) / PATCH**2 * MOST_ENLARGEMENT**2))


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
        return Sample(_pixels(image, size, Image.Resampling.BILINEAR), size)

    def load(self, source: View, chance: random.Random | None = None) -> Sample:
        return self.encode(read_view(source, self.settings.max_side), chance)


class FrozenEncoder:
    def __init__(
        self, settings: Backbone, device: torch.device, *, cached: bool, regions: bool = True
    ) -> None:
        """What is cached serves every run, so it has the label-free `regions` in any case."""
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

    @cached_property
    def network(self) -> "Dinov2":
        from detector.modeling.backbones.dinov2 import (
            Dinov2,  # slow to import; a warm cache does without
        )

        return Dinov2(self.folder, self.device, fast_dtype(self.device))

    def pixels(self, image: Image.Image) -> torch.Tensor:
        """The image on a whole number of patches."""
        patches = patch_count(image.size, self.settings.patches)
        scale = math.sqrt(patches / math.prod(image.size))
        width, height = (
            min(max(3, round(n * scale)), int(patches) // 3) * PATCH for n in image.size
        )
        return _pixels(image, (width, height), Image.Resampling.BICUBIC)

    @torch.no_grad()
    def encode(self, image: Image.Image, chance: random.Random | None = None) -> Sample:
        pixels = self.pixels(image)
        features = self.network(pixels.to(self.device)).to(fast_dtype(self.device)).cpu()
        return _frozen_sample(
            features, cluster_boxes(features) if self._regions else torch.zeros(0, 4)
        )

    def load(self, source: View, chance: random.Random | None = None) -> Sample:
        key = self._key(source) if self._cache and not in_memory(source) else None
        if self._cache and key and (hit := self._cache.get(key)):
            return _frozen_sample(hit["features"], hit["regions"])
        image = read_view(source, 2 * PATCH * math.isqrt(self.settings.patches))
        sample = self.encode(image)
        if self._cache and key:
            self._cache.put(key, {"features": sample.inputs, "regions": sample.regions})
        return sample

    def _key(self, source: View) -> str:
        if source not in self._keys:
            dtype = str(fast_dtype(self.device))
            settings = [FEATURE_FORMAT, self.weights_hash, self.settings.patches, dtype]
            self._keys[source] = digest([content_key(source), settings])[:32]
        return self._keys[source]


def _frozen_sample(features: torch.Tensor, regions: torch.Tensor) -> Sample:
    return Sample(features, (features.shape[1] * PATCH, features.shape[0] * PATCH), regions)


Encoder = PixelEncoder | FrozenEncoder


def make_encoder(
    settings: Backbone, device: torch.device, *, cached: bool, regions: bool = True
) -> Encoder:
    if settings.kind != "dinov2":
        return PixelEncoder(settings)
    return FrozenEncoder(settings, device, cached=cached, regions=regions)
