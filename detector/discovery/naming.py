"""A suggested name for each group: the noun or known class that CLIP finds nearest to its crops."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from concepts.construction.clip import load_clip
from concepts.construction.embeddings import ENCODER
from concepts.construction.names import plain_name
from concepts.vocabulary import Vocabulary
from owod_common.errors import UserError
from owod_common.files import read_lines

NOUNS = Path(__file__).parents[1] / "pretrained" / "nouns.txt"
SYNONYMS = Path(__file__).with_name("synonyms.txt")  # a line for each thing
CROPS, SIDE = 6, 224


class Suggestion(NamedTuple):
    name: str
    known: bool  # it is one of the run's classes


class Namer:
    def __init__(self, nouns: Path | None, vocabulary: Vocabulary) -> None:
        if not (listed := read_lines(nouns or NOUNS, 1)):
            raise UserError(f"{nouns} lists no noun")
        self.choices = choices(listed, vocabulary)
        self.clip = load_clip(ENCODER["model"], ENCODER["pretrained"])
        self.vectors = self.clip.texts([f"a photo of a {text}" for text in self.choices])

    def __call__(self, crops: Sequence[Image.Image]) -> Suggestion:
        nearest = np.argmax(self.vectors @ self.clip.images(crops).mean(0))
        return list(self.choices.values())[int(nearest)]


def choices(nouns: Sequence[str], vocabulary: Vocabulary) -> dict[str, Suggestion]:
    """What each text suggests. The known classes take part under all their names, so that a group
    of missed people is called people, and not after the thing that they hold."""
    glosses, lines = vocabulary.provenance["glosses"], read_lines(SYNONYMS, 1)
    synonyms = {_stem(word): line.split(", ") for line in lines for word in line.split(", ")}
    own = {
        text: name
        for name in vocabulary.classes
        for text in (*plain_name(name, glosses).split(" or "), plain_name(name, {}))
    }
    others = {word: name for text, name in own.items() for word in synonyms.get(_stem(text), ())}
    known = {_stem(text): name for text, name in (*others.items(), *own.items())}
    return {
        text: Suggestion(known.get(_stem(text), text), _stem(text) in known)
        for text in (*own, *others, *nouns)
    }


def _stem(name: str) -> str:
    """The same for `TV-monitors` and `tvmonitor`."""
    letters = re.sub(r"^(?:an?|the) |[\W_]+", "", name.casefold())
    return re.sub(r"(?:ie|y|e)$", "", re.sub(r"(?:(?<=[sxh])es|s)$", "", letters).removesuffix("s"))
