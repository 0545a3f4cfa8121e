"""Checks a vocabulary, embeds it and writes it as a version."""

from pathlib import Path

import msgspec

from concepts.construction.embeddings import embed_vocabulary
from concepts.llm.cache import AnswerCache
from concepts.vocabulary import SCHEMA, Pinned, Vocabulary, load_vocabulary, save_vocabulary


def store(
    vocabulary: Vocabulary,
    folder: Path,
    cache: AnswerCache | None = None,
    like: Pinned | None = None,
) -> Pinned:
    """Write `folder/<version>`, unless it is there. `like` lends the embeddings that it has."""
    import jsonschema

    if (folder / vocabulary.version).exists():
        return load_vocabulary(folder / vocabulary.version)
    document = msgspec.json.decode(msgspec.json.encode(vocabulary.document()))
    jsonschema.Draft202012Validator(msgspec.json.decode(SCHEMA.read_bytes())).validate(document)
    embeddings = embed_vocabulary(vocabulary, cache, like)
    return save_vocabulary(vocabulary, embeddings, folder / vocabulary.version)
