"""The report of a real model's predictions."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageColor

from detector import Detector
from detector.inference.colours import UNKNOWN_COLOUR, class_colour
from detector.inference.drawing import drawn
from detector.inference.engine import Engine
from detector.settings.flags import Display
from detector.workflows import predict_photos, prediction_files
from tests.support import PARTS, made_up


@pytest.fixture(scope="module")
def photos(scenes):
    return sorted((scenes / "images").glob("test-*"))


def test_a_long_report_comes_in_linked_parts(detector, photos, tmp_path, monkeypatch, page):
    monkeypatch.setattr(prediction_files, "PHOTOS_PER_FILE", 2)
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
    assert all(text.startswith(hostile) for text in page.locator(".box").all_text_contents())
    assert page.locator(".legend").first.inner_text().startswith(hostile)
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


def test_a_class_has_its_own_colour_on_the_page_and_in_the_drawn_photo(
    detector, photos, tmp_path, page
):
    page.goto(predict_photos.predict(detector, photos[:5], tmp_path).report.as_uri())
    read = "boxes => boxes.map(b => [b.textContent.split(' ')[0], getComputedStyle(b, '::before').borderTopColor])"
    pairs = {
        (label, ImageColor.getrgb(colour))
        for label, colour in page.eval_on_selector_all(".box", read)
    }
    colours = dict(pairs)
    assert len(pairs) == len(colours) == len(set(colours.values())) >= 3
    for result in detector.map(photos[:2]):
        picture = drawn(Image.new("RGB", result.size), result, 1)
        used = {colour for _, colour in picture.getcolors(100_000)}
        assert {colours[label] for label in result.labels} <= used


def test_colours_differ_and_bear_black_text():
    colours = np.array(
        [ImageColor.getrgb(c) for c in (UNKNOWN_COLOUR, *map(class_colour, range(80)))]
    )
    distances = np.linalg.norm(colours[:, None] - colours, axis=2) + 999 * np.eye(81)
    assert distances.min() > 0 and distances[:11, :11].min() > 40
    assert ((colours / 255) ** 2.2 @ [0.2126, 0.7152, 0.0722]).min() > 0.175  # a contrast of 4.5
