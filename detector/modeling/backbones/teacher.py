"""OWL-ViT, which says where in a picture each text fits.

Shapes: T of its tokens, K texts.
"""

import math
import re
import threading
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from concepts.vocabulary import Vocabulary
from detector.data.views import WHOLE, View, Window, content_key, cropped, in_memory, read_view
from detector.modeling.backbones.feature_cache import FeatureCache
from detector.modeling.common import boxes as B
from detector.modeling.common.batch import Glance
from detector.modeling.common.layers import cast_for_inference
from owod_common import hub
from owod_common.errors import UserError
from owod_common.files import digest, file_digest, read_json, read_lines
from owod_common.hardware import fast_dtype

PIXEL_MEAN, PIXEL_STD = (122.77, 116.75, 104.09), (68.50, 66.63, 70.32)
CROP_TOKENS, ALL_TOKENS = 144, 10000  # the second is more than it has
TEXT_WIDTH = 512
EVEN_ODDS = 0.18  # the score at which half of its boxes are right
THINGS = Path(__file__).parents[2] / "pretrained" / "things.txt"


def spoken_names(vocabulary: Vocabulary) -> list[str]:
    glosses = vocabulary.provenance["glosses"]
    return [glosses.get(name, name.replace("_", " ")) for name in vocabulary.classes]


def belief(scores: Tensor) -> Tensor:
    """Roughly, the probability that a box with this score is right."""
    return scores.square() / (scores.square() + EVEN_ODDS**2)


class Teacher:
    """Its answers are cached, and it loads only for one that is not."""

    def __init__(self, name: str, device: torch.device, *, cached: bool = True) -> None:
        """`cached` is about its views of pictures."""
        self.name, self.folder, self.device = name, hub.model_folder(name), device
        if read_json(self.folder / "config.json", dict[str, Any], 1).get("model_type") != "owlvit":
            raise UserError(f"sight.teacher must be an OWL-ViT, and {name} is not")
        weights = [file_digest(path) for path in sorted(self.folder.glob("*.safetensors"))]
        self._identity = [weights, str(fast_dtype(device))]
        self._cache, self._loading, self._cached = FeatureCache(), threading.Lock(), cached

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

    def things(self) -> Tensor:
        """The vectors of everyday things that stand alone: no parts, clothes or scenery."""
        return self.texts([f"a {noun}" for noun in read_lines(THINGS, 1)])

    def look(self, view: View, box: Window, tokens: int = CROP_TOKENS) -> Glance:
        """It is shown nothing outside `box`, which is in fractions of the picture."""
        key, seen = None, None
        if self._cached and not in_memory(view):
            asked = [content_key(view), [round(v, 4) for v in box], tokens]
            seen = self._cache.get(key := digest([self._identity, *asked])[:32])
        if not seen:
            corners, side = torch.tensor(box).float(), 384 if tokens <= CROP_TOKENS else 768
            image = read_view(view, round(side / float(B.sides(corners).max())))
            seen = self._see(cropped(image, box), tokens)
            seen["boxes"] = seen["boxes"] * B.twice(B.sides(corners)) + B.twice(corners[:2])
            if key:
                self._cache.put(key, seen)
        return Glance(**seen)

    def survey(self, view: View) -> Glance:
        return self.look(view, WHOLE, ALL_TOKENS)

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
