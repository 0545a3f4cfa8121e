import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from concepts.benchmark import load_benchmark
from detector import Detector
from detector.data.dataset import Dataset
from detector.evaluation.protocols import PROTOCOLS
from detector.inference.engine import Engine
from detector.report.gallery import photo_entry, write_gallery
from detector.settings.flags import Display
from detector.workflows import predict_photos
from detector.workflows.assess_run import assess
from owod_common.errors import UserError
from tests.support import PARTS, command, made_up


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
    assert list(map(list, detector.map(photo for photo in photos[:3]))) == alone
    for call in (lambda: detector(iter(photos)), lambda: detector.map(photos[0])):
        with pytest.raises(UserError, match="map"):
            call()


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


def test_a_long_report_comes_in_linked_parts(detector, photos, tmp_path, monkeypatch, page):
    monkeypatch.setattr(predict_photos, "PHOTOS_PER_FILE", 2)
    page.goto(predict_photos.predict(detector, photos[:3], tmp_path).report.as_uri())
    page.click("nav a:last-child")
    assert page.locator("figcaption").all_inner_texts() == [photos[2].name]


def test_the_report_in_a_browser(run, photos, tmp_path, page):
    hostile = "<script>"
    parts = {
        text.replace("wheels", "</script><b>"): tuple(hostile if n == "car" else n for n in has)
        for text, has in PARTS.items()
    }
    renamed = made_up((hostile, *run.pinned.vocabulary.classes[1:]), parts=parts)
    detector = Detector(Engine(replace(run, pinned=renamed)), Display(unknown_threshold=0.05))
    name = 'it\'s "quoted" <img src=x onerror=alert(1)>.jpg'
    paths = [shutil.copy(photos[0], tmp_path / name), *photos[1:]]
    page.goto(predict_photos.predict(detector, paths, tmp_path / "out").report.as_uri())
    assert page.locator("figcaption").first.inner_text() == name

    page.select_option("#label", hostile)
    assert all(text.startswith(hostile) for text in page.locator(".box").all_inner_texts())
    page.focus("#next")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert "Shares of the margin" in page.inner_text("#why") and "</script><b>" in page.inner_text(
        "#why"
    )
    page.select_option("#label", "unknown")
    page.locator(".box").first.press("Enter")
    assert "no known class" in page.inner_text("#why")
    page.fill("#score", "1")
    assert page.locator(".box").count() == 0


def test_a_thousand_photos_are_paged(with_car, photos, tmp_path, page):
    write_gallery(
        tmp_path / "big.html",
        "Many",
        [photo_entry("a.jpg", Image.open(photos[0]), with_car[0])] * 1000,
    )
    page.goto((tmp_path / "big.html").as_uri())
    page.click("#next")
    assert (
        page.inner_text("#count") == "1000 photos, page 2 of 42"
        and page.locator("img").count() == 24
    )


def test_an_evaluations_report(detector, scenes, tmp_path, page):
    from detector.evaluation.scoring import score_file

    dataset, rules = Dataset(load_benchmark(scenes / "benchmark.yaml")), PROTOCOLS["default"]
    metrics = assess(detector.engine, dataset, rules, tmp_path)
    assert score_file(tmp_path / "detections.json", dataset, 1, rules) == metrics
    page.goto((tmp_path / "report.html").as_uri())
    for summary in page.locator("body > details > summary").all():
        summary.click()
    assert (
        f"{metrics.map_known:.1f}" in page.inner_text("#metrics")
        and page.locator("#curves svg").count() == 5
    )
    assert "horse (unknown)" in page.inner_text("#confusions") and "wheels" in page.inner_text(
        "#learned"
    )
