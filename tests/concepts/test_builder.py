import json
import shutil
from types import SimpleNamespace

import jsonschema
import pytest
from msgspec import structs

from concepts.benchmark import Benchmark, Task, load_benchmark
from concepts.construction.amendment import amend
from concepts.construction.edits import Cells, Edits, load_edits
from concepts.construction.versions import Builder
from concepts.llm.cache import AnswerCache
from concepts.llm.estimate import CountingOracle
from concepts.llm.options import LlmOptions
from concepts.llm.oracle import Oracle
from concepts.llm.prompts import SHIPPED
from concepts.review.changes import compare
from concepts.review.views import of_classes
from concepts.vocabulary import LATEST, SCHEMA, save_vocabulary, shipped
from owod_common.errors import UserError
from tests.support import command

BENCHMARK = Benchmark(
    name="things",
    tasks=(Task(("car", "omnibus", "cat", "bird")), Task(("truck", "horse"))),
    glosses={"omnibus": "bus"},
)


@pytest.fixture
def builder(server, tmp_path):
    def make(kind=None, **options):
        oracle = LlmOptions(backend="openai", base_url=server.url, **options).oracle(kind)
        return Builder(oracle, BENCHMARK, tmp_path / "vocab")

    return make


@pytest.fixture
def edits(tmp_path):
    def make(text):
        (tmp_path / "edits.yaml").write_text(text)
        return load_edits(tmp_path / "edits.yaml", BENCHMARK.known(2))

    return make


def holders(vocabulary):
    return {
        concept.text: set(concept.classes)
        for concept in (*vocabulary.shared, *vocabulary.discriminative)
    }


def test_a_child_keeps_indices_and_asks_only_what_is_new(builder, server):
    parent = builder().build(1).vocabulary
    server.requests.clear()
    pinned = builder().build(2)
    child = pinned.vocabulary

    jsonschema.validate(
        json.loads((pinned.path / "vocab.json").read_text()), json.loads(SCHEMA.read_text())
    )
    assert (
        child.parent == parent.version
        and child.classes[:4] == parent.classes
        and not child.unseparated()
    )
    for kind in ("shared", "discriminative"):
        old = [concept.text for concept in getattr(parent, kind)]
        assert [concept.text for concept in getattr(child, kind)][: len(old)] == old
    assert holders(child)["wheels"] == {"car", "omnibus", "truck"}
    about_wheels = [r["question"] for r in server.requests if '"wheels"' in r["question"]]
    assert about_wheels == ['Classes: ["truck", "horse"]. Attribute: "wheels". Have it:']


def test_editing_a_prompt_asks_only_its_questions_again(builder, server, tmp_path):
    builder().build(1)
    server.requests.clear()
    (tmp_path / "own").mkdir()
    (tmp_path / "own" / "shared.txt").write_text("Please. " + (SHIPPED / "shared.txt").read_text())
    builder(prompts=tmp_path / "own").build(1)
    assert {request["kind"] for request in server.requests} == {"shared"}


def test_other_decoding_settings_miss_the_cache(builder):
    builder().build(1)
    warmer = builder(temperature=0.5)
    warmer.build(1)
    assert warmer.oracle.calls > 0


def test_a_dry_run_spends_and_stores_nothing(builder, server, tmp_path):
    counting = builder(CountingOracle)
    counting.rehearse(2)
    assert not server.requests and not (tmp_path / "vocab").exists()
    builder().build(2)
    assert len(server.requests) <= counting.oracle.calls and counting.oracle.input_tokens > 0


def test_edits_make_a_version_and_carry_into_later_tasks(builder, edits):
    plain = builder().build(1).vocabulary
    text = "rename: {eyes: two eyes}\ndrop: [doors]\nadd: [a mane]\ncells:\n  a mane: {has: [cat]}\n  legs: {lacks: [bird], has: [car]}\n"
    edited = builder().build(1, edits(text)).vocabulary
    child = builder().build(2).vocabulary

    assert child.parent == edited.version != plain.version
    assert edited.provenance["edits"]["cells"]["legs"] == {"has": ["car"], "lacks": ["bird"]}
    for vocabulary in (edited, child):
        has = holders(vocabulary)
        assert "doors" not in has and "eyes" not in has and "cat" in has["two eyes"] & has["a mane"]
        assert "car" in has["legs"] and "bird" not in has["legs"] and not vocabulary.unseparated()
        assert all(
            a in c.classes and b not in c.classes
            for c in vocabulary.discriminative
            for a, b in c.pairs
        )
    difference = compare(plain, edited)
    assert difference.removed["shared"] == ["doors"]
    assert {(c.was, c.text) for c in difference.changed} >= {("eyes", "two eyes"), (None, "legs")}


@pytest.mark.parametrize(
    ("task", "text", "message"),
    [
        (1, "drop: [wheel]", "did you mean 'wheels'"),
        (1, "cells: {legs: {has: [cats]}}", "did you mean 'cat'"),
        (1, "cells: {legs: {has: [cat], lacks: [cat]}}", "both"),
        (1, "add: [antlers]", "to no class"),
        (2, "drop: [wheels]", "earlier task"),
    ],
)
def test_mistaken_edits_are_named(builder, edits, task, text, message):
    builder().build(1)
    with pytest.raises(UserError, match=message):
        builder().build(task, edits(text))


def test_a_second_edit_keeps_the_first(builder, edits):
    builder().build(1, edits("source: Ada\ndrop: [doors]\ncells: {legs: {has: [car]}}"))
    second = edits("source: Bo\nrename: {eyes: two eyes}\ncells: {fur: {has: [bird]}}")
    both = builder().build(1, second).vocabulary
    has = holders(both)
    assert "doors" not in has and "car" in has["legs"] and "bird" in has["fur"]
    assert [entry["source"] for entry in both.provenance["edit_log"]] == ["Ada", "Bo"]
    assert builder().build(1, second).vocabulary == both


def test_edits_outlive_a_new_parent_and_new_settings(builder, edits):
    builder().build(2, edits("cells: {legs: {has: [truck]}}"))
    parent = builder().build(1, edits("cells: {legs: {has: [car]}}")).vocabulary
    child = builder(temperature=0.5).build(2, edits("cells: {fur: {has: [truck]}}")).vocabulary
    has = holders(child)
    assert child.parent == parent.version
    assert has["legs"] >= {"car", "truck"} and "truck" in has["fur"]


def test_an_edit_to_a_shipped_version_changes_only_what_it_names(tmp_path):
    benchmark = load_benchmark("voc-10-10")
    before = shipped(benchmark, 2).vocabulary
    unreachable = SimpleNamespace(identity=before.provenance["llm"], reads_logits=True)
    building = Builder(Oracle(unreachable, AnswerCache(tmp_path / "cache")), benchmark, tmp_path)
    after = building.build(2, Edits(cells={"wheels": Cells(has=["sofa"])})).vocabulary
    expected = holders(before)
    expected["wheels"].add("sofa")
    assert holders(after) == expected and after.parent == before.parent
    assert after.provenance["edits"]["drop"] == before.provenance["edits"]["drop"]


def test_a_file_of_automatic_edits_is_an_amendment_that_children_keep(builder, edits, tmp_path):
    automatic = edits("source: T\nautomatic: true\ndrop: [doors]\ncells: {legs: {lacks: [bird]}}")
    amended = amend(builder().build(1), automatic, tmp_path / "amended").vocabulary
    assert builder().build(1, automatic).vocabulary == amended
    child = builder().build(2, parent=amended).vocabulary
    assert "doors" not in holders(child) and holders(child)["legs"] == {"cat", "horse"}
    assert child.provenance["edit_log"] == amended.provenance["edit_log"]


def test_a_colour_in_a_name_is_certain_in_every_task(server, tmp_path):
    tasks = (Task(("black-cat", "white-cat", "bus")), Task(("black-horse", "red car")))
    oracle = LlmOptions(backend="openai", base_url=server.url).oracle()
    built = Builder(oracle, Benchmark(tasks=tasks), tmp_path).build(2).vocabulary
    cells = {c.text: c.confidence for c in (*built.discriminative, *built.shared)}
    assert cells["a black colour"] == (100, 0, 2, 100, 0)
    assert cells["a red colour"] == (0, 0, 2, 0, 100)
    assert holders(built)["whiskers"] == {"black-cat", "white-cat"}
    assert not built.provenance["by_definition"] and not built.unseparated()


def test_show_and_diff(builder, tmp_path):
    first, second = (builder().build(task) for task in (1, 2))
    assert "wings, unlike cat" in of_classes(
        first.vocabulary, ["bird", "cat"]
    ) or "a beak, unlike cat" in of_classes(first.vocabulary, ["bird", "cat"])
    assert command("concepts.show", first.vocabulary.version, cwd=tmp_path)["classes"] == list(
        BENCHMARK.known(1)
    )
    assert command("concepts.diff", first.path, second.path)["added"]["classes"] == [
        "truck",
        "horse",
    ]


def test_a_version_from_an_earlier_releases_prompts_is_still_extended(builder, tmp_path):
    built = builder().build(1)
    provenance = built.vocabulary.provenance | {"prompts": {"shared": "0" * 16}}
    old = structs.replace(built.vocabulary, provenance=provenance)
    save_vocabulary(old, built.embeddings, built.path.parent / old.version)
    (built.path.parent / LATEST).write_text(old.version)
    assert builder().build(2).vocabulary.parent == old.version


def test_a_deleted_version_is_built_again(builder):
    pinned = builder().build(1)
    shutil.rmtree(pinned.path)
    assert builder().build(2).vocabulary.parent == pinned.vocabulary.version
