"""CLIP text embeddings of concepts, cached so that CLIP loads only for new text."""

import base64
from collections.abc import Sequence

import numpy as np

from concepts.llm.cache import AnswerCache, Entry
from concepts.vocabulary import Embeddings, Vocabulary
from owod_common.files import digest

ENCODER = {"library": "open_clip", "model": "ViT-B-32-quickgelu", "pretrained": "openai"}
# Unrelated attributes have a cosine near 0.8. Their common part is estimated from these.
CENTRE_TEXTS = (
    "a handle", "a flat top", "a round shape", "sharp edges", "a smooth surface", "rough texture",
    "wheels", "legs", "wings", "eyes", "a tail", "leaves", "windows", "buttons", "a long body",
    "fur", "metal", "wood", "glass", "fabric", "stripes", "a dark colour", "a bright colour",
    "a small size",
)  # fmt: skip


def embed_vocabulary(vocabulary: Vocabulary, cache: AnswerCache) -> Embeddings:
    groups = [[c.text for c in group] for group in (vocabulary.discriminative, vocabulary.shared)]
    vectors = _embed([*groups[0], *groups[1], *CENTRE_TEXTS], cache)
    discriminative, shared, reference = np.split(vectors, np.cumsum([len(g) for g in groups]))
    return Embeddings(discriminative, shared, reference.astype(np.float32).mean(0))


def _embed(texts: Sequence[str], cache: AnswerCache) -> np.ndarray:
    keys = [digest([ENCODER, text])[:32] for text in texts]
    missing = {key: text for key, text, hit in zip(keys, texts, cache.lookup(keys)) if not hit}
    if missing:
        from concepts.construction.clip import load_clip

        vectors = load_clip(ENCODER["model"], ENCODER["pretrained"]).texts(list(missing.values()))
        encoded = [base64.b64encode(row.astype("<f2").tobytes()).decode() for row in vectors]
        rows = zip(missing.items(), encoded)
        cache.add([Entry(key, f"embedding: {text}", {"float16": row}) for (key, text), row in rows])
    stored = (base64.b64decode(hit["float16"]) for hit in cache.lookup(keys) if hit)
    return np.stack([np.frombuffer(row, "<f2") for row in stored])
