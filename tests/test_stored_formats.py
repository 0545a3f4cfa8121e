"""What a release stored must open in every later one. Add a folder for each new format."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs

from concepts.benchmark import load_benchmark
from concepts.llm.cache import AnswerCache
from concepts.vocabulary import load_vocabulary
from detector import Detector
from detector.runs.folder import default_vocabulary, open_run
from owod_common.errors import UserError
from tests.support import FIXTURES


@pytest.fixture(params=sorted(FIXTURES.glob("format-*")), ids=lambda path: path.name)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "stored")


def test_the_vocabulary_opens(stored):
    document = json.loads((stored / "run/vocab/vocab.json").read_text())
    vocabulary = load_vocabulary(stored / "run/vocab").vocabulary
    assert vocabulary.version == document["version"] and len(vocabulary.shared) == len(
        document["shared"]
    )


@pytest.mark.parametrize("stored", [FIXTURES / "format-1"], indirect=True)  # its only format
def test_the_cache_and_its_export_open(stored):
    entries = [json.loads(line) for line in (stored / "answers.jsonl").read_text().splitlines()]
    imported = AnswerCache(stored / "fresh")
    assert imported.import_from(stored / "answers.jsonl") == len(entries) > 10
    for cache in (AnswerCache(stored / "cache"), imported):
        assert cache.lookup([entry["key"] for entry in entries]) == [
            entry["answer"] for entry in entries
        ]


def test_the_run_gives_the_boxes_that_it_gave(stored, monkeypatch):
    monkeypatch.setenv("OWOD_FP32", "1")
    expected = json.loads((stored / "expected.json").read_text())
    detector = Detector.load(stored / "run", device="cpu")
    known = [box for box in detector(stored / "scene.png") if box.label != "unknown"]
    assert list(detector.seen_concepts) == expected.get("seen", [])
    assert [box.label for box in known] == expected["labels"] != []
    np.testing.assert_allclose([box.xyxy for box in known], expected["boxes"], atol=1)


def test_a_new_run_says_that_the_first_release_cannot_read_it(run):
    assert json.loads((run.path / "run.json").read_text())["format"] == 2


def test_a_newer_or_damaged_run_is_refused(stored):
    weights, settings = stored / "run/model.safetensors", stored / "run/run.json"
    weights.write_bytes(weights.read_bytes()[:-9])
    with pytest.raises(UserError, match="truncated"):
        Detector.load(stored / "run")
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"format": 99}))
    with pytest.raises(UserError, match="upgrade"):
        open_run(stored / "run")


def test_a_run_on_an_earlier_shipped_version_finds_its_shipped_child(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = open_run(FIXTURES / "format-1/run")
    earlier = replace(run, settings=structs.replace(run.settings, vocabulary="f9da425b181e"))
    child = default_vocabulary(load_benchmark("voc-10-10"), 2, earlier).vocabulary
    assert (child.parent, child.version) == ("f9da425b181e", "bfc7114a4788")
