import json
import sqlite3

import diskcache
import jsonschema
import numpy as np
import pytest

from concepts.benchmark import built_in_names, load_benchmark
from concepts.construction import phrases
from concepts.construction.clip import load_clip
from concepts.construction.embeddings import ENCODER
from concepts.llm.cache import AnswerCache, Entry
from concepts.vocabulary import (
    SCHEMA,
    SHIPPED,
    load_vocabulary,
    next_version,
    save_vocabulary,
    shipped,
)
from owod_common.errors import UserError
from tests.support import made_up

DAMAGE = {
    "edited in place.*--edits": (
        "vocab.json",
        lambda content: content.replace(b"wheels", b"tracks"),
    ),
    "format 2.*upgrade": (
        "vocab.json",
        lambda content: content.replace(b'"format": 1', b'"format": 2'),
    ),
    "truncated.*build it again": ("embeddings.safetensors", lambda content: content[:-100]),
    "not the embeddings of this version": (
        "embeddings.safetensors",
        lambda content: content[:-1] + b"x",
    ),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_damage_is_refused_with_its_cause(tmp_path, message):
    pinned = made_up(["car", "cat"])
    save_vocabulary(pinned.vocabulary, pinned.embeddings, tmp_path / "v")
    name, spoil = DAMAGE[message]
    (tmp_path / "v" / name).write_bytes(spoil((tmp_path / "v" / name).read_bytes()))
    with pytest.raises(UserError, match=message):
        load_vocabulary(tmp_path / "v")


def test_a_checkout_with_other_line_ends_still_opens(tmp_path):
    pinned = made_up(["car", "cat"])
    file = save_vocabulary(pinned.vocabulary, pinned.embeddings, tmp_path / "v").path / "vocab.json"
    assert file.read_text().count('\n  {"text"') == 2 * len(pinned.vocabulary.shared)
    file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    assert load_vocabulary(tmp_path / "v").vocabulary == pinned.vocabulary


def test_the_cache_never_unpickles(tmp_path):
    diskcache.Cache(tmp_path).set("key", {"a": "pickled object"})
    with pytest.raises(UserError, match="not text"):
        AnswerCache(tmp_path).lookup(["key"])


def test_the_cache_keeps_the_first_answer_as_text(tmp_path):
    cache = AnswerCache(tmp_path)
    cache.add([Entry("key", "", {"description": "x" * 100_000})])
    cache.add([Entry("key", "", {"description": "later"})])
    assert cache.lookup(["key", "other"]) == [{"description": "x" * 100_000}, None]
    assert sqlite3.connect(tmp_path / "cache.db").execute(
        "select typeof(value) from Cache"
    ).fetchall() == [("text",)]


def test_trimmed_clip_matches_open_clip():
    clip, texts = load_clip(ENCODER["model"], ENCODER["pretrained"]), ["fur", "a long striped tail"]
    padded = clip.model.encode_text(clip.tokenizer(texts), normalize=True).detach().numpy()
    np.testing.assert_allclose(clip.texts(texts), padded, atol=1e-5)


@pytest.mark.parametrize("name", sorted(set(built_in_names()) - {"sample"}))
def test_shipped_vocabularies(name):
    benchmark, parent = load_benchmark(name), None
    for task in range(1, len(benchmark.tasks) + 1):
        pinned = shipped(benchmark, task)
        vocabulary = pinned.vocabulary
        jsonschema.validate(
            json.loads((pinned.path / "vocab.json").read_text()), json.loads(SCHEMA.read_text())
        )
        assert vocabulary.parent == parent and not vocabulary.unseparated()
        assert vocabulary.holders(vocabulary.shared).sum(1).min() >= 3
        assert all(
            a in c.classes and b not in c.classes
            for c in vocabulary.discriminative
            for a, b in c.pairs
        )
        assert all(2 <= len(c.classes) < len(vocabulary.classes) for c in vocabulary.shared)
        assert not [
            c.text for c in vocabulary.shared if phrases.names_a_class(c.text, vocabulary.classes)
        ]
        assert vocabulary.provenance["edits"]["source"] == "model-labelled"
        parent = vocabulary.version


@pytest.mark.parametrize(
    ("name", "task"), [("m-owodb", 1), ("voc-10-10", 2), ("voc-15-5", 2), ("voc-19-1", 2)]
)
def test_vocs_classes_have_their_plain_parts(name, task):
    vocabulary = shipped(load_benchmark(name), task).vocabulary
    texts = {concept.text for concept in (*vocabulary.discriminative, *vocabulary.shared)}
    assert texts >= {"legs", "eyes", "ears", "arms", "a tail", "a beak", "wheels", "doors"}
    assert not vocabulary.provenance["by_definition"]


def test_every_version_ever_shipped_opens_and_has_a_child(tmp_path):
    for file in SHIPPED.glob("*/task*/*/vocab.json"):
        vocabulary = load_vocabulary(file.parent.name).vocabulary
        benchmark = load_benchmark(file.parents[2].name)
        if vocabulary.task < len(benchmark.tasks):
            child = next_version(tmp_path, benchmark, vocabulary.task + 1, vocabulary.version)
            assert child.vocabulary.parent == vocabulary.version
    assert shipped(load_benchmark("dior"), 2, "0" * 12) is None


def test_shipped_vocabularies_are_small():
    assert sum(path.stat().st_size for path in SHIPPED.rglob("*")) < 20e6
