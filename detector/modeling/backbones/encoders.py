"""From an image to a model's input: scaled pixels for `paper`, frozen features for `quick`."""

import math
import random
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from PIL import Image

from detector.data.images import Mosaic, read_image, read_mosaic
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


def _read(source: Path | Mosaic, at_least: int) -> Image.Image:
    if isinstance(source, Mosaic):
        return read_mosaic(source, at_least)
    return read_image(source, at_least)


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

    def load(self, source: Path | Mosaic, chance: random.Random | None = None) -> Sample:
        return self.encode(_read(source, self.settings.max_side), chance)


class FrozenEncoder:
    def __init__(self, settings: Backbone, device: torch.device, *, cached: bool) -> None:
        self.settings, self.device = settings, device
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
        self._keys: dict[Path, str] = {}

    @cached_property
    def network(self) -> "Dinov2":
        from detector.modeling.backbones.dinov2 import (
            Dinov2,  # slow to import; a warm cache does without
        )

        return Dinov2(self.folder, self.device, fast_dtype(self.device))

    def pixels(self, image: Image.Image) -> torch.Tensor:
        """The image on a whole number of patches. A small one gains little from enlarging."""
        native = image.width * image.height / PATCH**2
        patches = min(self.settings.patches, max(FEWEST_PATCHES, native * MOST_ENLARGEMENT**2))
        scale = math.sqrt(patches / native) / PATCH
        width, height = (
            min(max(3, round(n * scale)), int(patches) // 3) * PATCH for n in image.size
        )
        return _pixels(image, (width, height), Image.Resampling.BICUBIC)

    @torch.no_grad()
    def encode(self, image: Image.Image, chance: random.Random | None = None) -> Sample:
        pixels = self.pixels(image)
        features = self.network(pixels.to(self.device)).to(fast_dtype(self.device)).cpu()
        return _frozen_sample(features, cluster_boxes(features))

    def load(self, source: Path | Mosaic, chance: random.Random | None = None) -> Sample:
        if self._cache and (hit := self._cache.get(self._key(source))):
            return _frozen_sample(hit["features"], hit["regions"])
        sample = self.encode(_read(source, 2 * PATCH * math.isqrt(self.settings.patches)))
        if self._cache:
            tensors = {"features": sample.inputs, "regions": sample.regions}
            self._cache.put(self._key(source), tensors)
        return sample

    def _key(self, source: Path | Mosaic) -> str:
        if isinstance(source, Mosaic):
            return digest([*map(self._key, source.paths), source.mirrored])[:32]
        if source not in self._keys:
            settings = [
                FEATURE_FORMAT,
                self.weights_hash,
                self.settings.patches,
                str(fast_dtype(self.device)),
            ]
            self._keys[source] = digest([file_digest(source), settings])[:32]
        return self._keys[source]


def _frozen_sample(features: torch.Tensor, regions: torch.Tensor) -> Sample:
    return Sample(features, (features.shape[1] * PATCH, features.shape[0] * PATCH), regions)


Encoder = PixelEncoder | FrozenEncoder


def make_encoder(settings: Backbone, device: torch.device, *, cached: bool) -> Encoder:
    frozen = settings.kind == "dinov2"
    return FrozenEncoder(settings, device, cached=cached) if frozen else PixelEncoder(settings)
