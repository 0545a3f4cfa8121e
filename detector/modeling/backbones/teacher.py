"""OWL-ViT, which says where in a crop each text fits. Training alone uses it.

Shapes: T of its tokens, K texts.
"""

import math
import re
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from detector.data.images import read_image
from detector.modeling.backbones.feature_cache import FeatureCache
from detector.modeling.common import boxes as B
from detector.modeling.common.layers import cast_for_inference
from owod_common import hub
from owod_common.errors import UserError
from owod_common.files import digest, file_digest, read_json
from owod_common.hardware import fast_dtype

PIXEL_MEAN, PIXEL_STD = (122.77, 116.75, 104.09), (68.50, 66.63, 70.32)
CROP_TOKENS = 144


@dataclass(frozen=True)
class Glance:
    """What the teacher saw in one crop, before any text is named."""

    vectors: Tensor  # (T, text width)
    shifts: Tensor  # (T, 1)
    boxes: Tensor  # (T, 4) as fractions of the whole image

    def scores(self, texts: Tensor) -> Tensor:
        """(T, K): how well each of its boxes fits each text, from 0 to 1."""
        return (self.vectors.float() @ texts.T + self.shifts).sigmoid()


class Teacher:
    """Its answers are cached, and it loads only for one that is not."""

    def __init__(self, name: str, device: torch.device) -> None:
        self.name, self.folder, self.device = name, hub.model_folder(name), device
        if read_json(self.folder / "config.json", dict[str, Any], 1).get("model_type") != "owlvit":
            raise UserError(f"sight.teacher must be an OWL-ViT, and {name} is not")
        weights = [file_digest(path) for path in sorted(self.folder.glob("*.safetensors"))]
        self._identity = [weights, str(fast_dtype(device))]
        self._cache, self._loading = FeatureCache(), threading.Lock()

    def texts(self, phrases: Sequence[str]) -> Tensor:
        """Unit vectors (K, text width). It was trained on singular nouns, so both forms count."""
        keys = [digest([self._identity, phrase])[:32] for phrase in phrases]
        found = {phrase: self._cache.get(key) for phrase, key in zip(phrases, keys)}
        for phrase, key in zip(phrases, keys):
            if not found[phrase]:
                forms = [phrase, re.sub(r"^(?!an? )(.*[^s])s$", r"a \1", phrase)]
                found[phrase] = vector = {"text": self._embed([f"a photo of {f}" for f in forms])}
                self._cache.put(key, vector)
        return torch.stack([(found[phrase] or {})["text"] for phrase in phrases])

    def look(self, path: Path, box: Sequence[float], tokens: int = CROP_TOKENS) -> Glance:
        """It is shown nothing outside `box`, which is in fractions of the image."""
        key = digest([self._identity, file_digest(path), [round(v, 4) for v in box], tokens])[:32]
        if not (seen := self._cache.get(key)):
            corners = torch.tensor(box).float()
            image = read_image(path, round(384 / float(B.sides(corners).max())))
            x0, y0, x1, y1 = (round(v * side) for v, side in zip(box, image.size * 2))
            seen = self._see(image.crop((x0, y0, max(x1, x0 + 1), max(y1, y0 + 1))), tokens)
            seen["boxes"] = seen["boxes"] * B.twice(B.sides(corners)) + B.twice(corners[:2])
            self._cache.put(key, seen)
        return Glance(**seen)

    @property
    def _model(self) -> Any:
        with self._loading:
            return self._loaded

    @cached_property
    def _loaded(self) -> Any:
        import transformers  # slow to import; a warm cache does without

        model = hub.load_whole(transformers.OwlViTForObjectDetection, self.folder)
        model.to(self.device).requires_grad_(False).eval()
        encoder, dtype = model.owlvit.vision_model.encoder, fast_dtype(self.device)
        cast_for_inference(encoder.to(dtype), dtype)
        model.tokenizer = transformers.AutoTokenizer.from_pretrained(self.folder)
        return model

    def _embed(self, sentences: list[str]) -> Tensor:
        model = self._model
        tokens = model.tokenizer(
            sentences, padding=True, truncation=True, max_length=16, return_tensors="pt"
        )
        pooled = model.owlvit.text_model(**tokens.to(self.device)).pooler_output
        return F.normalize(F.normalize(model.owlvit.text_projection(pooled)).mean(0), dim=0).cpu()

    def _see(self, crop: Image.Image, tokens: int) -> dict[str, Tensor]:
        """The crop takes the top left corner of the model's canvas, and the rest is left out.
        Stretching the position embeddings over a small grid, as the library would, blinds it."""
        model = self._model
        vision, settings = model.owlvit.vision_model, model.config.vision_config
        side, scale = (
            settings.image_size // settings.patch_size,
            math.sqrt(tokens / math.prod(crop.size)),
        )
        columns, rows = (min(side, max(3, round(length * scale))) for length in crop.size)
        resized = crop.resize((columns * settings.patch_size, rows * settings.patch_size))
        pixels = torch.from_numpy((np.array(resized) - PIXEL_MEAN) / PIXEL_STD).float()

        def corner(table: Tensor) -> Tensor:
            return table.unflatten(0, (side, side))[:rows, :columns].flatten(0, 1)

        embed, positions = vision.embeddings, vision.embeddings.position_embedding.weight
        patches = embed.patch_embedding(pixels.permute(2, 0, 1).to(self.device)).flatten(1).T
        hidden = torch.cat([embed.class_embedding + positions[:1], patches + corner(positions[1:])])
        hidden = vision.encoder(vision.pre_layernorm(hidden)[None].to(fast_dtype(self.device)))[0]
        hidden = vision.post_layernorm(hidden[0].float())
        hidden, head = model.layer_norm(hidden[1:] * hidden[:1]), model.class_head
        sharpness = F.elu(head.logit_scale(hidden)) + 1
        boxes = (model.box_head(hidden) + corner(model.box_bias.to(self.device))).sigmoid().cpu()
        boxes = B.around(boxes[:, :2], boxes[:, 2:]) * side / torch.tensor([columns, rows] * 2)
        return {
            "vectors": (F.normalize(head.dense0(hidden)) * sharpness).half().cpu(),
            "shifts": (head.logit_shift(hidden) * sharpness).cpu(),
            "boxes": boxes,
        }
