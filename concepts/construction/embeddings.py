"""CLIP text embeddings of concepts, cached so that CLIP loads only for new text."""

import base64
from collections.abc import Sequence

import numpy as np

from concepts.llm.cache import AnswerCache, Entry
from concepts.vocabulary import Embeddings, Pinned, Vocabulary
from owod_common.files import digest

ENCODER = {"library": "open_clip", "model": "ViT-B-32-quickgelu", "pretrained": "openai"}
# Unrelated attributes have a cosine near 0.8. Their common part is estimated from these.
CENTRE_TEXTS = (
    "a handle", "a flat top", "a round shape", "sharp edges", "a smooth surface", "rough texture",
    "wheels", "legs", "wings", "eyes", "a tail", "leaves", "windows", "buttons", "a long body",
    "fur", "metal", "wood", "glass", "fabric", "stripes", "a dark colour", "a bright colour",
    "a small size",
)  # fmt: skip


def embed_vocabulary(
    vocabulary: Vocabulary, cache: AnswerCache | None = None, like: Pinned | None = None
) -> Embeddings:
    """`like` lends its vectors and its centre, so that only new texts are embedded."""
    vectors: dict[str, np.ndarray] = {}
    if like:
        rows = (*like.embeddings.discriminative, *like.embeddings.shared)
        vectors = dict(zip(_texts(like.vocabulary), rows))
    wanted = dict.fromkeys([*_texts(vocabulary), *(() if like else CENTRE_TEXTS)])
    if new := [text for text in wanted if text not in vectors]:
        vectors.update(zip(new, _embed(new, cache or AnswerCache())))
    table = np.stack([vectors[text] for text in _texts(vocabulary)])
    centre = (
        like.embeddings.centre
        if like
        else np.stack([vectors[text] for text in CENTRE_TEXTS]).astype(np.float32).mean(0)
    )
    count = len(vocabulary.discriminative)
    return Embeddings(table[:count], table[count:], centre)


def _texts(vocabulary: Vocabulary) -> list[str]:
    return [concept.text for concept in (*vocabulary.discriminative, *vocabulary.shared)]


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
