"""Large pictures, piece by piece."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from detector import Detector
from detector.data.views import read_view
from detector.modeling.common import boxes as B
from detector.modeling.common.batch import CROWD
from detector.modeling.common.zoom import OVERLAP, steps_to, tiles
from detector.modeling.quick.scale import ObjectScale
from detector.training.examples import Example
from detector.training.tiling import fit_scale, with_tiles
from detector.workflows.teach_run import earlier_photos

SIDES = st.integers(200, 9000)


@given(SIDES, SIDES, st.floats(1.4, 8), st.floats(0, 1), st.floats(0, 1))
def test_some_tile_holds_each_small_box_whole(width, height, zoom, x, y):
    windows = np.array(tiles((width, height), zoom))
    extent = windows[0, 2:] - windows[0, :2]
    assert extent.prod() == pytest.approx(zoom**-2, rel=0.02)
    start = np.array([x, y]) * (1 - OVERLAP * extent)
    holds = (windows[:, :2] <= start + 1e-4) & (start + OVERLAP * extent <= windows[:, 2:] + 1e-4)
    assert holds.all(1).any()


@given(st.floats(1.4, 50))
def test_the_steps_reach_the_zoom(zoom):
    assert np.prod(steps_to(zoom)) == pytest.approx(zoom) and max(steps_to(zoom)) <= 3.5001


def painted(tmp_path, size, side):
    """Red squares on black."""
    corners = np.array([(x, y) for x in range(30, size[0] - side, 310) for y in (50, 420)])
    boxes, picture = np.c_[corners, corners + side], Image.new("RGB", size)
    for box in boxes.tolist():
        picture.paste((255, 0, 0), box)
    picture.save(tmp_path / "photo.png")
    fractions = (boxes / (size * 2)).astype(np.float32)
    return Example(tmp_path / "photo.png", size, fractions, np.zeros(len(boxes), np.int64))


def test_the_boxes_of_a_training_tile_lie_on_its_objects(tmp_path):
    photo = painted(tmp_path, (2000, 1500), 60)
    whole, *pieces = with_tiles([photo], 900)
    assert whole is photo and any(not len(piece.labels) for piece in pieces)
    assert sum((piece.labels == 0).sum() for piece in pieces) >= len(photo.labels)
    for piece in pieces:
        red = np.array(read_view(piece.source, 400))[..., 0]
        assert red.shape[::-1] == pytest.approx(piece.size, abs=1)
        for left, top, right, bottom in (piece.boxes * (piece.size * 2)).round().astype(int):
            assert red[top + 1 : bottom - 1, left + 1 : right - 1].all()
        areas = B.area(torch.from_numpy(piece.boxes * (piece.size * 2))).numpy()
        assert ((areas < 0.72 * 60**2) | (piece.labels != CROWD)).all()


@pytest.mark.parametrize(("size", "side"), [((2000, 1500), 300), ((400, 480), 20)])
def test_large_objects_or_few_pixels_need_no_tiles(tmp_path, size, side):
    assert len(with_tiles([painted(tmp_path, size, side)], 900)) == 1


def test_a_scene_on_a_wide_canvas_keeps_its_objects(run, scenes):
    detector, scene = Detector.load(run.path), Image.open(scenes / "images/test-001.jpg")
    detector.engine.scale = scale = ObjectScale()
    fit_scale(scale, earlier_photos(run), 10_000)  # as if the training photos had needed no tiles
    canvas = Image.new("RGB", (4 * scene.width, 4 * scene.height), (128, 128, 128))
    canvas.paste(scene, corner := (scene.width + 37, 2 * scene.height - 11))
    alone, wide = ([b for b in detector(own) if b.label != "unknown"] for own in (scene, canvas))
    assert sorted(box.label for box in wide) == sorted(box.label for box in alone) != []
    moved = torch.tensor([box.xyxy for box in alone]) + torch.tensor(corner * 2)
    assert B.iou(*B.cross(moved, torch.tensor([box.xyxy for box in wide]))).amax(1).min() > 0.6

    given = detector(canvas, moved.numpy())
    assert given.labels == [box.label for box in alone]
    concept, part = next(iter(given[0].evidence.parts.items()))
    grid = given.concept_map(0, concept)
    peak = (np.argwhere(grid == grid.max())[0][::-1] + 0.5) / grid.shape[::-1] * canvas.size
    assert np.abs(peak - part.at).max() < 2 * canvas.width / grid.shape[1]
    detector.tiles = False
    assert sum(label != "unknown" for label in detector(canvas).labels) < len(alone)
