"""The teacher and the LLM checking each other."""

import numpy as np
import pytest
import torch
from PIL import Image

from concepts.benchmark import load_benchmark
from concepts.construction.edits import edit_log, load_edits
from concepts.vocabulary import load_vocabulary, save_vocabulary
from detector import Detector
from detector.data.dataset import Dataset
from detector.modeling.backbones.teacher import Teacher
from detector.modeling.sight.model import Sight
from detector.settings.config import Seeing, load_config
from detector.training.examples import Example
from detector.training.sight.findings import examine
from detector.training.sight.fit import consult
from detector.training.sight.marks import choose_specimens
from detector.workflows.checked_vocabulary import checked
from tests.support import PARTS, SMALL, made_up

CLASSES = ["car", "bicycle", "cat", "bird"]
# A cat has no wheels, and nobody can point at a flat bottom.
MISTAKEN = PARTS | {"wheels": ("car", "bicycle", "cat"), "a flat bottom": ("car", "bicycle")}


@pytest.fixture(scope="module")
def teacher():
    return Teacher(Seeing().teacher, torch.device("cpu"))


def test_a_built_vocabulary_is_corrected_in_a_new_version(scenes, tmp_path):
    made = made_up(CLASSES, parts=MISTAKEN)
    pinned = save_vocabulary(made.vocabulary, made.embeddings, tmp_path / made.vocabulary.version)
    dataset, config = (
        Dataset(load_benchmark(scenes / "benchmark.yaml")),
        load_config("ipow", "quick", 0, SMALL),
    )
    new = checked(pinned, dataset, config, tmp_path / "run", "cpu").vocabulary
    holders = {concept.text: concept.classes for concept in (*new.discriminative, *new.shared)}
    assert holders["wheels"] == ("car", "bicycle") and "a flat bottom" not in holders
    assert "owlvit" in edit_log(new)[-1].source
    assert load_vocabulary(pinned.path).vocabulary == made.vocabulary


def test_a_pinned_vocabulary_is_only_reported_on(train, tmp_path):
    pinned = made_up(CLASSES, parts=MISTAKEN)
    run = train(tmp_path, "train.steps=1", vocab=pinned)
    edits = load_edits(tmp_path / "vocabulary-check.yaml", CLASSES)
    assert edits.cells["wheels"].lacks == ["cat"] and "a flat bottom" in edits.drop
    assert run.pinned.vocabulary == pinned.vocabulary
    assert "a flat bottom" not in Detector.load(tmp_path).seen_concepts


@pytest.fixture(scope="module")
def cells(data):
    benchmark = load_benchmark(data / "blood-cells/two-tasks.yaml")
    classes = benchmark.known(len(benchmark.tasks))
    return classes, [Example.of(one, classes) for one in Dataset(benchmark).training(1, classes)]


def test_under_a_microscope_the_teacher_confirms_and_corrects_nothing(cells, teacher):
    classes, examples = cells
    parts = {"a nucleus": ("WBC",), "a pale center": ("RBC",), "granules": ("WBC", "Platelets")}
    sight = Sight(made_up(classes, parts=parts).vocabulary, 1, Seeing(crops=40))
    found = examine(consult(teacher, sight, examples), sight)
    assert found.present.all() and not (
        found.visible.any() or found.vague.any() or found.wrong.any()
    )


def test_a_blind_teacher_is_shown_only_the_first_specimens(cells, teacher, monkeypatch):
    monkeypatch.setattr("detector.training.sight.fit.TRIAL", 5)
    classes, examples = cells
    parts = {"a membrane": ("WBC", "RBC"), "a red colour": ("RBC", "Platelets")}
    sight = Sight(made_up(classes, parts=parts).vocabulary, 1, Seeing(crops=40))
    assert len(consult(teacher, sight, examples)) == 15 < len(choose_specimens(examples, 40))


def test_a_teacher_that_sees_is_shown_every_specimen(teacher, scenes, monkeypatch):
    monkeypatch.setattr("detector.training.sight.fit.TRIAL", 2)
    images = Dataset(load_benchmark(scenes / "benchmark.yaml")).training(1)
    sight = Sight(made_up(CLASSES).vocabulary, 1, Seeing(crops=20))
    assert len(consult(teacher, sight, [Example.of(image, CLASSES) for image in images])) == 16


def test_the_teacher_sees_nothing_outside_the_box(teacher, scenes, tmp_path):
    pixels = np.array(Image.open(scenes / "images/train-000.jpg"))
    Image.fromarray(pixels).save(tmp_path / "a.png")
    pixels[:, 176:], pixels[132:] = 0, 0
    Image.fromarray(pixels).save(tmp_path / "b.png")
    a, b = (teacher.look(tmp_path / name, (0, 0, 0.5, 0.5)) for name in ("a.png", "b.png"))
    assert torch.equal(a.vectors, b.vectors)


def test_a_larger_budget_only_adds_specimens(scenes):
    images = Dataset(load_benchmark(scenes / "benchmark.yaml")).training(1)
    examples = [Example.of(image, CLASSES) for image in images]
    few, many = (
        {(s.example.path, s.index) for s in choose_specimens(examples, n)} for n in (20, 50)
    )
    assert len(few) == 16 and few < many
