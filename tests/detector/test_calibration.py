"""Scores as probabilities, and the boxes that are shown."""

from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from detector import Detector
from detector.data.labelled import LabelledImage
from detector.data.splitting import for_calibration
from detector.evaluation.detections import DetectionTable
from detector.evaluation.matching import Truth
from detector.evaluation.shown import shown_figures
from detector.inference.selection import Selected, for_display
from detector.modeling.common.batch import Evidence
from detector.modeling.quick.calibration import terms
from detector.settings.flags import Thresholds
from detector.training.calibrating import fit_curve, known_threshold, unknown_threshold


def photo(name, *objects):
    names, flags = tuple(label for label, _ in objects), np.zeros(len(objects), bool)
    boxes = np.array([box for _, box in objects], float).reshape(-1, 4)
    return LabelledImage(Path(f"{name}.jpg"), 100, 100, boxes, names, flags, flags)


@pytest.mark.parametrize("power", [0.4, 1, 2.5])
def test_the_curve_undoes_a_distortion(power):
    generator = torch.Generator().manual_seed(0)
    truth = torch.rand(4000, generator=generator)
    curve = fit_curve(truth**power, truth.bernoulli(generator=generator))
    assert ((terms(truth**power) @ curve).sigmoid() - truth).abs().mean() < 0.02


def test_the_curve_rises_even_if_every_box_is_right():
    curve = fit_curve(torch.linspace(0.3, 0.5, 30), torch.ones(30))
    values = (terms(torch.linspace(0.01, 0.99, 50)) @ curve).sigmoid()
    assert (values.diff() > 0).all() and values[20] > 0.85 and values[0] < 0.8


def test_thresholds_follow_the_held_out_photos():
    right = np.r_[np.ones(80), np.zeros(50)]
    assert known_threshold(np.linspace(1, 0, 130), right, 120) == pytest.approx(0.4)
    quiet, busy = [np.array([0.9])] * 10, [np.linspace(0.45, 0.55, 20)] * 10
    assert unknown_threshold(quiet) < 0.45 < 0.53 < unknown_threshold(busy)


def test_held_out_photos_stay_out_in_later_tasks_and_leave_rare_classes_alone():
    box = (0, 0, 9, 9)
    first = [photo(n, ("cat", box), *[("lynx", box)] * (n % 100 == 0)) for n in range(1, 401)]
    second = [photo(n, ("dog", box)) for n in range(200, 600)]
    spared = for_calibration([first])
    assert 20 <= len(spared) <= 50 and spared < for_calibration([first, second])
    assert not any("lynx" in image.names for image in first if image.path in spared)
    assert not for_calibration([first[:40]])


def test_the_figures_of_what_is_shown():
    cat, cup, fork = (0, 0, 20, 20), (30, 30, 50, 50), (70, 70, 90, 90)
    truth = Truth.of([photo("a", ("cat", cat), ("cup", cup), ("fork", fork))], ["cat"])
    rows = [(0, cat, 0.9), (0, cup, 0.7), (1, cup, 0.5), (1, cat, 0.5), (1, (0, 0, 99, 80), 0.5)]
    rows.append((1, (60, 0, 70, 10), 0.5))
    table = DetectionTable(np.zeros(6, int), *(np.array(column) for column in zip(*rows)))
    assert shown_figures(table, truth, np.array([1e4])) == pytest.approx(
        {
            "shown_known_precision": 50,
            "shown_known_recall": 100,
            "shown_unknown_precision": 25,
            "shown_unknown_recall": 50,
            "shown_unknown_boxes": 4,
            "shown_unknown_on_known": 25,
            "shown_unknown_huge": 25,
            "calibration_error": (0.1 + 0.7) / 2,
        }
    )


def test_ten_new_objects_are_all_shown():
    boxes = torch.tensor([[30.0 * n, 0, 30 * n + 20, 20] for n in range(10)])
    found = Selected(boxes, torch.full((10,), -1), torch.full((10,), 0.8), Evidence(boxes))
    cut = Detector.load().display
    assert len(for_display(found, cut).boxes) == 10
    assert len(for_display(found, Thresholds(0.4, 0.4, 3)).boxes) == 3


def test_pictures_of_nothing_give_no_box():
    chance, detector = np.random.default_rng(7), Detector.load()
    pictures = [Image.new("RGB", (500, 333), colour) for colour in ("black", "white", "teal")]
    pictures += [chance.integers(0, 256, shape, np.uint8) for shape in ((300, 300, 3), (480, 640))]
    pictures.append(chance.normal(30, 8, (400, 600, 3)).clip(0, 255).astype(np.uint8))
    assert [len(result) for result in detector(pictures)] == [0] * 6
