import json
import shutil

import numpy as np
import pytest
from PIL import Image

from owod_common.errors import UserError
from tests.support import command


@pytest.fixture(scope="module")
def photos(scenes):
    return sorted((scenes / "images").glob("test-*"))


@pytest.fixture(scope="module")
def with_car(detector, photos):
    result = next(result for result in map(detector, photos) if "car" in result.labels)
    return result, result.labels.index("car")


def test_a_path_an_image_an_array_and_a_list_agree(detector, photos):
    image = Image.open(photos[1])
    results = [
        detector(photos[1]),
        detector(image),
        detector(np.asarray(image)),
        list(detector.map(photos[:4]))[1],
    ]
    assert len(results[0]) > 0 and all(list(result) == list(results[0]) for result in results)
    with pytest.raises(UserError, match="uint8"):
        detector(np.zeros((3, 50, 50)))


@pytest.mark.parametrize("size", [(1, 1), (3000, 8), (9, 700)])
def test_odd_sizes(detector, size):
    boxes = detector(Image.new("RGB", size, "grey")).boxes
    assert (boxes >= 0).all() and (boxes <= size * 2).all()


def test_an_exif_rotation_gives_the_upright_boxes(detector, photos, tmp_path):
    image, exif = Image.open(photos[0]), Image.Exif()
    exif[274] = 6
    image.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "turned.png", exif=exif)
    assert list(detector(tmp_path / "turned.png")) == list(detector(image))


def test_lists_and_generators(detector, photos):
    alone = [list(detector(photo)) for photo in photos[:3]]
    assert list(map(list, detector(photos[:3]))) == alone

    def refilled():
        array = np.array(Image.open(photos[0]))
        for photo in photos[:3]:
            array[:] = Image.open(photo)
            yield array

    assert list(map(list, detector(refilled()))) == alone
    with pytest.raises(UserError, match="map"):
        detector.map(photos[0])


def test_a_result_is_plotted_saved_and_shown(detector, photos, tmp_path):
    exif = Image.Exif()
    exif[274], exif[0x010E] = 6, "secret"
    turned = Image.open(photos[1]).transpose(Image.Transpose.ROTATE_90)
    turned.save(photo := tmp_path / "a.b.png", exif=exif, icc_profile=b"secret")
    result = detector(photo)
    for name in ("b.png", "b.png", "b.JPG", "b.json"):
        result.save(tmp_path / name)
        assert b"secret" not in (tmp_path / name).read_bytes()
    saved, plain = Image.open(tmp_path / "b.png"), Image.open(photos[1])
    assert saved.tobytes() == result.plot().tobytes() and not saved.info
    assert 0 < (np.asarray(saved) != np.asarray(plain)).mean() < 0.5
    records = json.loads((tmp_path / "b.json").read_text())
    assert [(r["image_id"], r["category"]) for r in records] == [("a.b", n) for n in result.labels]
    for name, cause in ((photo.name, "will not overwrite"), ("b.txt", "saved as")):
        with pytest.raises(UserError, match=cause):
            result.save(tmp_path / name)

    result[0].evidence.summary = "<b>"
    page = result._repr_html_()
    assert "data:image/jpeg" in page and "&lt;b&gt;" in page and result.labels[0] in repr(result)


@pytest.mark.detectron2
def test_conversions(with_car):
    result, index = with_car
    instances, detections = result.to_instances(), result.to_supervision()
    assert instances.image_size == (264, 352) and instances.pred_classes[index] == 0
    assert detections.data["class_name"][index] == "car"
    np.testing.assert_array_equal(instances.pred_boxes.tensor, detections.xyxy)


def test_predict_reports_a_broken_image_and_does_the_rest(run, photos, tmp_path):
    for folder, photo in zip("ab", photos):
        (tmp_path / folder).mkdir()
        shutil.copy(photo, tmp_path / folder / "x.y.JPG")
    (tmp_path / "cut.jpg").write_bytes(photos[0].read_bytes()[:900])
    shutil.copytree(run.path, tmp_path / ".moved")
    no_llm = {"HF_HUB_OFFLINE": 1}
    done = command(
        "detector.predict", "--model", ".moved", ".", "--out", "out", cwd=tmp_path, env=no_llm
    )
    assert (
        done["images"] == 2
        and "cut.jpg" in done["failed"][0]
        and len(list((tmp_path / "out/drawn").iterdir())) == 2
    )
    records = json.loads((tmp_path / done["detections"]).read_text())
    assert {record["image_id"] for record in records} == {"x.y"} and all(
        r["evidence"]["summary"] for r in records
    )
