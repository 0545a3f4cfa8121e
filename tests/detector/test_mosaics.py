from collections import Counter

import numpy as np
import pytest
from PIL import Image

from detector.data.views import read_view
from detector.settings.config import load_config
from detector.training.examples import Example, Phase
from detector.training.mosaics import with_mosaics


def schedule(sides, blanks=0, balance=0):
    settings = [f"train.mosaics={sides}", f"train.blanks={blanks}", f"train.balance={balance}"]
    return load_config("ipow", "quick", 0, settings).train


@pytest.fixture
def examples(tmp_path):
    """Black pictures of many sizes, each with one box whose red value gives its label."""
    chance, made = np.random.default_rng(0), []
    for label in range(20):
        size = tuple(chance.integers(200, 400, 2).tolist())
        corner = chance.uniform(0.05, 0.5, 2)
        box = np.array([[*corner, *(corner + chance.uniform(0.3, 0.45, 2))]], np.float32)
        picture = Image.new("RGB", size)
        picture.paste((50 + 10 * label, 0, 0), (box[0] * (size * 2)).round().astype(int).tolist())
        picture.save(tmp_path / f"{label}.png")
        mined = np.c_[box, np.float32([1 - label / 20])]
        made.append(Example(tmp_path / f"{label}.png", size, box, np.array([label]), mined))
    return made


@pytest.mark.parametrize("mirror", [False, True])
def test_the_boxes_of_a_mosaic_lie_on_its_objects(examples, mirror):
    views, _ = with_mosaics(examples, [Phase(list(range(20)), 1)], schedule("1,2,3"), mirror=mirror)
    assert len(views) == 20 + 20 + 5 + 2
    assert any(view.source.mirrored for view in views[20:]) == mirror
    for view in views[20:]:
        picture = read_view(view.source, 400)
        red = np.array(picture)[..., 0].astype(int)
        for box, label in zip(view.boxes * (picture.size * 2), view.labels):
            left, top, right, bottom = box.round().astype(int)
            inside = red[top + 3 : bottom - 3, left + 3 : right - 3]
            assert np.abs(inside - (50 + 10 * label)).max() <= 4
            red[max(top - 3, 0) : bottom + 3, max(left - 3, 0) : right + 3] = 0
        assert red.max() <= 4
        assert view.photos == tuple(examples[label].path for label in view.labels)
        np.testing.assert_allclose(view.mined[:, :4], view.boxes[view.labels.argsort()], atol=1e-6)


def test_a_phase_gets_mosaics_of_its_own_photos_alone(examples):
    phases = [Phase(list(range(12)), 5), Phase(list(range(12, 20)), 7)]
    views, widened = with_mosaics(examples, phases, schedule("2"), mirror=True)
    for before, after in zip(phases, widened):
        shown = Counter(label for index in after.indices for label in views[index].labels)
        assert shown == dict.fromkeys(before.indices, 2) and after.steps == before.steps


def test_blank_pictures_have_no_boxes_and_a_photo_among_them_keeps_its_own(examples):
    views, _ = with_mosaics(examples, [Phase(list(range(20)), 1)], schedule("", 4), mirror=True)
    assert [len(view.labels) for view in views[20:]] == [0, 0, 0, 0, 1, 1]
    for view in views[24:]:
        picture = read_view(view.source, 400)
        middle = view.boxes[0].reshape(2, 2).mean(0) * picture.size
        assert picture.getpixel(tuple(middle)) == (50 + 10 * view.labels[0], 0, 0)


def test_a_rare_class_is_shown_more_often(examples):
    photos = [examples[0]] * 99 + [examples[1]]
    _, (phase,) = with_mosaics(
        photos, [Phase(list(range(100)), 1)], schedule("", 0, 0.16), mirror=True
    )
    assert Counter(phase.indices) == dict.fromkeys(range(99), 1) | {99: 4}
