"""A suggested name for each group: the noun that CLIP finds nearest to its crops."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from concepts.construction.clip import load_clip
from concepts.construction.embeddings import ENCODER
from owod_common.errors import UserError
from owod_common.files import read_lines

NOUNS = Path(__file__).parents[1] / "pretrained" / "nouns.txt"
CROPS = 6


class Namer:
    def __init__(self, nouns: Path | None) -> None:
        self.nouns = read_lines(nouns or NOUNS, 1)
        if not self.nouns:
            raise UserError(f"{nouns} lists no noun")
        self.clip = load_clip(ENCODER["model"], ENCODER["pretrained"])
        self.vectors = self.clip.texts([f"a photo of a {noun}" for noun in self.nouns])

    def __call__(self, crops: Sequence[Image.Image]) -> str:
        return self.nouns[int(np.argmax(self.vectors @ self.clip.images(crops[:CROPS]).mean(0)))]
