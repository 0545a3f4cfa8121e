"""The report's behaviour, on written-down boxes: crowded, small and nested."""

from itertools import combinations

import numpy as np
import pytest
from PIL import Image

from detector.inference.colours import class_colour
from detector.inference.drawing import data_uri
from detector.report.gallery import write_gallery

CLASSES = ("cat", "dog", "potted plant")
GLOW = {"grid": [4, 3], "window": [1, 1, 2, 2], "levels": "/w=="}
NARROW = {"width": 360, "height": 640}


def photo(number, count=14):
    random, boxes = np.random.default_rng(number), []
    for index in range(count):
        size = random.uniform(3, 12 if index % 3 else 60, 2)
        corner, label = random.uniform(0, 100 - size), (number + index) % 2 + number % 2
        parts = {f"part {n}": {"p": 0.9, "at": [0, 0]} for n in range(60 if number < 2 else 1)}
        boxes.append(
            {
                "box": [*corner.tolist(), *(corner + size).tolist()],
                "label": CLASSES[label],
                "colour": class_colour(label),
                "score": 0.99 - index / 100,
                "evidence": {"summary": f"box {index} of {number}", "parts": parts},
                "glow": {"part 0": GLOW},
            }
        )
    image = data_uri(Image.new("RGB", (40, 30), "grey"), 40)
    return {"name": f"{number}.jpg", "size": [400, 300], "image": image, "boxes": boxes}


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    for name in ("a.html", "b.html"):
        write_gallery(
            folder / name, "Crowds", list(map(photo, range(4))), links=["a.html", "b.html"]
        )
    return folder / "a.html"


@pytest.fixture
def report(page, file):
    page.goto(file.as_uri())
    page.wait_for_selector(".placed")
    return page


def rectangles(within, selector):
    read = "all => all.filter(e => e.checkVisibility({visibilityProperty: true})).map(e => e.getBoundingClientRect()).map(r => [r.left, r.top, r.right, r.bottom])"
    return np.array(within.locator(selector).evaluate_all(read))


def shared(a, b):
    return np.clip(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0, None).prod()


def names(page):
    return page.locator("figcaption").all_inner_texts()


def test_a_click_on_a_label_selects_its_own_box(report):
    strays = """labels => labels.filter(label => [0.05, 0.5, 0.95].some(share => {
        label.scrollIntoView({block: "center"});
        const {x, y, width, height} = label.getBoundingClientRect();
        document.elementFromPoint(x + share * width, y + height / 2).click();
        return document.querySelector("#why h2").textContent !== label.textContent;
    })).length"""
    labels = report.locator(".box span:visible")
    assert labels.count() > 20 and labels.evaluate_all(strays) == 0


def test_labels_hide_no_object_and_no_other_label(report):
    for frame in report.locator(".photo").all():
        labels, boxes = rectangles(frame, ".box span"), rectangles(frame, ".box")
        assert all(shared(a, b) < 0.02 * shared(a, a) for a, b in combinations(labels, 2))
        assert all(sum(shared(box, a) for a in labels) < 0.15 * shared(box, box) for box in boxes)
    crowded = report.locator(".box:not(:has(.placed))").first
    assert not crowded.locator("span").is_visible()
    crowded.focus()
    assert crowded.locator("span").is_visible()


def test_a_photo_is_enlarged_with_its_box_and_its_lit_concept(report):
    small = report.locator(".photo").nth(1).bounding_box()["width"]
    report.locator(".photo").nth(1).locator(".box").first.press("Enter")
    for key in ("Tab", "Tab", "Enter"):  # past Close, to the first concept
        report.keyboard.press(key)
    heading = report.inner_text("#why h2")
    report.get_by_text("Enlarge").nth(1).press("Enter")
    assert names(report) == ["1.jpg"] and report.inner_text("#why h2") == heading
    assert report.locator(".glow").bounding_box() == report.locator("img").bounding_box()
    assert report.locator("img").bounding_box()["width"] > 1.5 * small
    report.keyboard.press("ArrowRight")
    assert names(report) == ["2.jpg"] and not report.locator(".glow").count()
    report.keyboard.press("Escape")
    assert len(names(report)) == 4


def test_the_panel_drops_a_box_that_is_filtered_out_and_starts_at_its_top(report):
    cats = report.locator(".box", has_text="cat")
    cats.first.press("Enter")
    assert (
        report.eval_on_selector("#why", "why => { why.scrollTop = 300; return why.scrollTop; }")
        == 300
    )
    cats.nth(1).press("Enter")
    assert report.eval_on_selector("#why", "why => why.scrollTop") == 0
    report.select_option("#label", "dog")
    assert report.inner_text("#why h2") == "Why this box"


def test_the_panel_closes_in_a_narrow_window(report):
    report.set_viewport_size(NARROW)
    assert not report.is_visible("#why")
    box = report.locator(".box").last
    for close in (report.get_by_label("Close").click, lambda: report.keyboard.press("Escape")):
        box.press("Enter")
        own, panel = box.bounding_box(), report.locator("#why").bounding_box()
        assert own["y"] >= 0 and own["y"] + own["height"] <= panel["y"]
        close()
        assert not report.is_visible("#why") and box.evaluate("b => b === document.activeElement")
    assert report.evaluate("document.documentElement.scrollWidth") <= NARROW["width"]


def test_after_back_the_filters_and_the_photos_agree(report):
    def view():
        return report.input_value("#label"), report.input_value("#file"), names(report)

    report.select_option("#label", "cat")
    report.fill("#file", "2")
    report.click("nav a:last-child")
    report.wait_for_url("**/b.html")
    report.go_back()
    assert view() == ("cat", "2", ["2.jpg"])
    report.go_back()
    assert view() == ("cat", "", ["0.jpg", "2.jpg"])
    report.reload()
    assert view() == ("cat", "", ["0.jpg", "2.jpg"])
    report.goto(report.url.partition("#")[0] + "#label=gone&box=length.x&photo=99&page=-3")
    assert view() == ("", "", ["0.jpg", "1.jpg", "2.jpg", "3.jpg"])


def test_a_thousand_photos_are_paged(tmp_path, page):
    write_gallery(tmp_path / "big.html", "Many", [photo(2)] * 1000)
    page.goto((tmp_path / "big.html").as_uri())
    page.click("#next")
    page.wait_for_selector(".placed")
    assert page.inner_text("#count") == "1000 photos, page 2 of 42"
    assert page.locator("img").count() == 24
