"""Image files, and the frame that their labels lie on."""

import numpy as np
import pytest
from PIL import Image

from detector.data.images import find_images, read_frame, read_image
from detector.data.survey import survey
from tests.detector.data.files import dataset, picture, tree, voc


def test_exif_rotation(tmp_path):
    for name, size in (("upright", (80, 100)), ("stored", (100, 80))):
        picture(tmp_path / f"{name}.jpg", orientation=6)
        voc(tmp_path / f"{name}.xml", size=size)
    data = dataset(tmp_path)
    assert [(i.id, i.width, i.height) for i in data.test()] == [("upright", 80, 100)]
    assert read_image(tmp_path / "upright.jpg").size == (80, 100)
    assert "stored.jpg has an EXIF rotation" in data.problems.errors[0]


def test_an_image_resized_after_labelling_is_named(tmp_path):
    picture(tmp_path / "a.jpg")
    voc(tmp_path / "a.xml", size=(200, 160))
    assert "made on 200x160" in survey(dataset(tmp_path), 1).errors[0]


@pytest.mark.parametrize("mode", ["L", "CMYK", "RGBA", "P", "LA", "I;16"])
def test_every_mode_gives_the_same_picture(tmp_path, mode):
    grey = np.tile(np.arange(256, dtype=np.uint8), (8, 1))
    image = (
        Image.fromarray(grey.astype(np.uint16) * 257)
        if mode == "I;16"
        else Image.fromarray(grey).convert(mode)
    )
    image.save(tmp_path / "a.tif")
    np.testing.assert_allclose(
        np.asarray(read_image(tmp_path / "a.tif")), np.dstack([grey] * 3), atol=1
    )


def test_truncated_and_missing_images_are_named(tmp_path):
    for name in ("good.jpg", "cut.jpg", "short.png", "gone.jpg"):
        picture(tmp_path / name)
        voc((tmp_path / name).with_suffix(".xml"))
    for name in ("cut.jpg", "short.png"):
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:2000])
    (tmp_path / "gone.jpg").unlink()
    errors = survey(dataset(tmp_path), 1).errors
    assert len(errors) == 3 and all(
        name in error for name, error in zip(("cut", "gone", "short"), errors)
    )


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif", ".heic", ".avif"])
@pytest.mark.parametrize("orientation", [1, 3, 6, 8])
def test_the_frame_is_that_of_the_upright_picture(tmp_path, suffix, orientation):
    path = tmp_path / f"a{suffix}"
    picture(path, orientation=orientation)
    frame, upright = read_frame(path, verify=True), (80, 100) if orientation > 4 else (100, 80)
    assert (frame.width, frame.height) == read_image(path).size == upright
    assert frame.turned == (orientation > 4)


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA"])
def test_a_rotated_tiff_is_turned_once(tmp_path, mode):
    grey, exif = np.arange(24, dtype=np.uint8).reshape(4, 6), Image.Exif()
    exif[274] = 6
    Image.fromarray(grey).convert(mode).save(tmp_path / "a.tif", exif=exif)
    assert (
        np.asarray(read_image(tmp_path / "a.tif"))[..., 0].tolist() == np.rot90(grey, -1).tolist()
    )


def test_photos_of_phones_and_browsers_are_found(tmp_path):
    tree(tmp_path, "a.HEIC b.avif c.jfif d.heic")
    (tmp_path / "d.heic").rename(tmp_path / "d.jpg")
    assert [read_image(p).size for p in find_images([tmp_path])] == [(100, 80)] * 4
