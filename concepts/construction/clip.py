"""CLIP, from open_clip."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import open_clip
import torch
from PIL import Image

from owod_common import hub

WEIGHTS = "open_clip_model.safetensors"


class Clip:
    def __init__(self, architecture: str, pretrained: str) -> None:
        repository = open_clip.get_pretrained_cfg(architecture, pretrained)["hf_hub"].strip("/")
        folder = hub.downloaded(repository, file=WEIGHTS)
        folder = folder or hub.model_folder(repository, files=[WEIGHTS])
        self.model, _, self.preprocess = open_clip.create_model_and_transforms(
            architecture, pretrained=str(folder / WEIGHTS), require_pretrained=True
        )
        self.model.eval()
        self.tokenizer = open_clip.get_tokenizer(architecture)

    @torch.inference_mode()
    def texts(self, texts: list[str]) -> np.ndarray:
        """Unit vectors. The tower is causal, so the padding after the longest text is skipped."""
        model, tokens = self.model, self.tokenizer(texts)
        ends = tokens.argmax(1)  # the end-of-text token has the highest id
        length = int(ends.max()) + 1
        hidden = model.token_embedding(tokens[:, :length]) + model.positional_embedding[:length]
        hidden = model.transformer(hidden, attn_mask=model.attn_mask[:length, :length])
        vectors = model.ln_final(hidden[torch.arange(len(texts)), ends]) @ model.text_projection
        return torch.nn.functional.normalize(vectors, dim=1).numpy()

    @torch.inference_mode()
    def images(self, images: Sequence[Image.Image]) -> np.ndarray:
        pixels = torch.stack([self.preprocess(image) for image in images])
        return self.model.encode_image(pixels, normalize=True).numpy()


load_clip = cache(Clip)  # a build of several tasks loads it once
