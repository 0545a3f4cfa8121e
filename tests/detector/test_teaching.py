"""Teaching from a few photos, with none of the earlier ones."""

import json
import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from concepts.benchmark import load_benchmark
from concepts.construction.scope import realms
from concepts.construction.subjects import describe
from concepts.llm.cache import AnswerCache
from concepts.llm.options import LlmOptions
from concepts.llm.oracle import Oracle
from concepts.vocabulary import load_vocabulary
from detector import Detector
from detector.data.dataset import Dataset
from detector.data.formats.coco import write_coco
from detector.discovery.decisions import Decided, DecidedPhoto, Decisions
from detector.discovery.labelled_folder import read_labelled
from detector.modeling.common import boxes as B
from detector.runs.folder import STARTER, open_run
from detector.workflows.next_vocabulary import STARTER_ANSWERS
from detector.workflows.teach_run import check_teachable, teach
from owod_common.errors import UserError
from tests.support import FIXTURES, SMALL_LLM, command, made_up, refusal


@pytest.fixture(scope="module")
def dataset(scenes):
    return Dataset(load_benchmark(scenes / "benchmark.yaml"))


def showing(dataset, name, count=5):
    """Photos with that class's boxes alone."""
    everything = dataset.benchmark.known(2)
    images = {i.path: i for task in (1, 2) for i in dataset.training(task, everything)}
    return [image.keeping([name]) for image in images.values() if name in image.names][:count]


def decided(images, name):
    photos = [
        DecidedPhoto(
            i.path, (i.width, i.height), tuple(Decided(tuple(b), name) for b in i.boxes.tolist())
        )
        for i in images
    ]
    return Decisions(None, images[0].path.parent, tuple(photos), None, None)


def as_folder(images, folder):
    folder.mkdir()
    rows = [(i.path.name, (i.width, i.height), [*zip(i.names, i.boxes.tolist())]) for i in images]
    for image in images:
        shutil.copy(image.path, folder)
    write_coco(folder / "labels.json", rows)
    return folder


def called(path, dataset, name):
    """The label that is shown on each test object of a class."""
    detector, labels = Detector.load(path, unknown_threshold=0.25), []
    for image in (own.keeping([name]) for own in dataset.test() if name in own.names):
        found = detector(image.path)
        iou = B.iou(*B.cross(torch.tensor(image.boxes).float(), torch.tensor(found.boxes)))
        labels += [found.labels[row.argmax()] if (row > 0.5).any() else None for row in iou]
    return np.array(labels)


@pytest.fixture(scope="module")
def taught(run, scenes, dataset, tmp_path_factory):
    """From a copy of the run that cannot find its data."""
    home = tmp_path_factory.mktemp("taught")
    shutil.copytree(run.path, home / "elsewhere/run")
    images = {}
    for image in showing(dataset, "horse") + showing(dataset, "truck"):
        images[image.path] = images.get(image.path, image).merged(image)
    words = [as_folder(list(images.values()), home / "photos"), "--from", home / "elsewhere/run"]
    words += ["--vocab", scenes / "vocab2", "--out", home / "run"]
    return command("detector.teach", *words), words


def test_new_classes_are_learned_and_the_old_ones_stay(taught, run, scenes, dataset):
    result, _ = taught
    assert "horse: " in result["summary"] and "keep their score" in result["summary"]
    for name in ("horse", "truck"):
        assert (called(result["path"], dataset, name) == name).mean() >= 0.7
    for name in run.pinned.vocabulary.classes:
        before, after = (called(path, dataset, name) == name for path in (run.path, result["path"]))
        assert after[before].all()
    metrics = command("detector.evaluate", result["path"], "--benchmark", scenes / "benchmark.yaml")
    assert metrics["map_current"] > 70 and metrics["map_previous"] > 80


def test_a_taught_runs_graph_says_the_same(taught, dataset, monkeypatch):
    monkeypatch.setenv("OWOD_ONNX_PHOTOS", "1")
    monkeypatch.setenv("OWOD_FP32", "1")
    photo = showing(dataset, "horse", 7)[-1].path
    soon, usual = (Detector.load(taught[0]["path"], device=device) for device in ("auto", "cpu"))
    theirs, ours = soon(photo), usual(photo)
    assert soon._engine is None and theirs.labels == ours.labels and "horse" in ours.labels
    assert "like the examples" in theirs.evidence[ours.labels.index("horse")].summary
    np.testing.assert_allclose(theirs.scores, ours.scores, atol=0.01)


def test_a_taught_box_says_why_and_its_factors_give_its_score(taught, dataset):
    result = Detector.load(taught[0]["path"])(showing(dataset, "horse", 7)[-1].path)
    horse = next(box for box in result if box.label == "horse")
    assert horse.evidence.summary.startswith("a horse: like the examples that were taught")
    assert "legs" in horse.evidence.parts or "wheels" in horse.evidence.parts
    for box in result:
        assert np.prod(list(box.evidence.factors.values())) == pytest.approx(box.score, rel=1e-4)
    assert result.override(0, result.activations(0)).label == result.labels[0]


def test_training_without_the_earlier_photos_is_refused(taught, tmp_path):
    _, words = taught
    assert "would forget" in refusal("detector.teach", *words, "--full", "--out", tmp_path / "run")
    assert "already" in command("detector.teach", *words)["summary"]


def test_a_second_teaching_keeps_the_first(run, dataset, tmp_path):
    last = run
    for name in ("truck", "horse"):
        pinned = made_up([*last.pinned.vocabulary.classes, name], last.pinned)
        teach(last, decided(showing(dataset, name), name), pinned, tmp_path / name, "cpu")
        last = open_run(tmp_path / name)
    before, after = (called(tmp_path / own, dataset, "truck") for own in ("truck", "horse"))
    assert (after == "truck").sum() >= (before == "truck").sum() >= 0.7 * len(before)
    assert last.settings.task == 3 and last.trained.vocabulary == run.pinned.vocabulary


def test_what_is_not_an_object_is_no_longer_shown(run, dataset, tmp_path):
    teach(run, decided(showing(dataset, "horse"), None), run.pinned, tmp_path / "run", "cpu")
    horses, trucks = (
        [(called(path, dataset, name) == "unknown").sum() for path in (run.path, tmp_path / "run")]
        for name in ("horse", "truck")
    )
    assert horses[1] == 0 < horses[0] and trucks[1] >= 0.8 * trucks[0] > 0


def test_more_examples_widen_a_known_class(run, dataset, tmp_path):
    teach(run, decided(showing(dataset, "truck"), "car"), run.pinned, tmp_path / "run", "cpu")
    for name in ("truck", "car"):
        assert (called(tmp_path / "run", dataset, name) == "car").mean() >= 0.7


def test_a_small_folder_is_taught_whole(dataset, tmp_path):
    images = showing(dataset, "horse", 8)
    images[0] = replace(images[0], names=("Not an object",) * len(images[0].names))
    images[1] = replace(images[1], names=("CAT",) * len(images[1].names))
    read = read_labelled(as_folder(images, tmp_path / "photos"), ("cat",))
    assert len(read.photos) == 8 and set(read.classes) == {"cat", "horse"}
    assert sum(photo.boxes[0].name is None for photo in read.photos) == 1


def test_a_run_of_the_first_release_is_taught_from_its_photos_or_refused(scenes, dataset, tmp_path):
    folder = shutil.copytree(FIXTURES / "format-1/run", tmp_path / "old")
    with pytest.raises(UserError, match="Put the run back beside its data"):
        check_teachable(open_run(folder))
    settings, classes = (
        json.loads((folder / "run.json").read_text()),
        load_vocabulary(folder).vocabulary.classes,
    )
    tasks = [{"classes": classes, "train": [{"annotations": "train.json", "images": "images"}]}]
    (tmp_path / "b.yaml").write_text(json.dumps({"root": str(scenes), "tasks": tasks}))
    (folder / "run.json").write_text(json.dumps(settings | {"benchmark": "../b.yaml"}))
    old = open_run(folder)
    check_teachable(old)
    pinned = made_up([*classes, "horse"], old.pinned)
    teach(old, decided(showing(dataset, "horse"), "horse"), pinned, tmp_path / "new", "cpu")
    assert (called(tmp_path / "new", dataset, "horse") == "horse").mean() >= 0.5
    before, after = (called(tmp_path / own, dataset, "car") == "car" for own in ("old", "new"))
    assert after[before].all() and before.any()


def test_the_starter_brings_the_llms_accounts_of_its_classes(tmp_path):
    vocabulary, cache = open_run(STARTER).pinned.vocabulary, AnswerCache(tmp_path)
    cache.import_from(STARTER_ANSWERS)
    backend = SimpleNamespace(
        reads_logits=True,
        identity=vocabulary.provenance["llm"],
        settings=LlmOptions(model=SMALL_LLM).oracle().backend.settings,
    )
    oracle = Oracle(backend, cache)
    subjects = describe(oracle, vocabulary.classes, vocabulary.provenance["glosses"], "")
    assert all(realms(oracle, subjects)) and oracle.calls == 0
    assert all(oracle.ask("parts", [subject.values() for subject in subjects]))
