"""The page in Chromium, against the real server and a real model."""

import json
import re
import subprocess

import pytest
from playwright.sync_api import expect

from concepts.construction.edits import load_edits
from detector.discovery.decisions import read_decisions
from detector.inference.teaching import Point
from detector.runs.folder import open_run
from owod_common.yaml_files import read_yaml
from tests.support import argv, environment

expect.set_options(timeout=30_000)
MARKUP = "<img src=x onerror=alert(1)>"


def said(page, text):
    """Wait until an action has been saved and shown."""
    expect(page.locator("#message")).to_contain_text(text)
    page.evaluate("actions(() => {})")


def sizes(page):
    return page.evaluate(
        "board.cards.filter(c => c.pile.kind != 'rest').map(c => c.pile.ids.length)"
    )


def decided(tmp_path):
    return [box for photo in read_decisions(tmp_path / "work").photos for box in photo.boxes]


def test_groups_are_recut_split_merged_named_and_undone_by_keyboard(reviewed, visit, tmp_path):
    page = visit(reviewed())
    first, keys = sizes(page), page.keyboard
    assert len(first) >= 3
    page.locator("#distance").fill("1")
    page.evaluate("refresh()")
    assert len(sizes(page)) < len(first) and max(sizes(page)) > max(first)
    page.go_back()
    page.evaluate("refresh()")
    assert sizes(page) == first

    for key in "jxjxm":
        keys.press(key)
    said(page, f"Made a group of {(merged := first[0] + first[1])} boxes")
    assert sizes(page)[:3] == [merged, *first[2:4]]
    keys.press("s")
    said(page, "Split a group")
    assert sum(sizes(page)[:2]) == merged and sizes(page)[2:4] == first[2:4]
    keys.press("Control+z")
    said(page, "Undone: Split")

    page.locator(".crop .open").first.focus()
    keys.press("ArrowRight")
    keys.press("Delete")
    said(page, "Dropped 1 box")
    keys.press("n")
    keys.type(f"{MARKUP}\n")
    said(page, f"Named {merged - 1} boxes")
    keys.type("CAT\n")  # in the next group's field
    said(page, "“cat”")
    keys.press("Escape")
    junk = len(page.evaluate("board.cards[0].pile.ids"))
    keys.press("x")
    keys.press("b")
    said(page, "not an object")
    expected = {MARKUP: merged - 1, "cat": first[2], None: junk}
    names = [box.name for box in decided(tmp_path)]
    assert {name: names.count(name) for name in names} == expected

    page.get_by_role("button", name="Named").click()
    expect(page.locator(".pile h2")).to_have_text([MARKUP, "cat", "Not an object", "Dropped"])
    page.set_viewport_size({"width": 340, "height": 700})
    assert page.evaluate("[document.body, $('main')].every(e => e.scrollWidth <= e.clientWidth)")
    for title in ("Marked", "“cat”", "“<img"):
        page.locator("#undo").click()
        said(page, re.compile(f"Undone.*{title}"))  # at once, since a message soon goes
    assert not decided(tmp_path)


def test_a_key_finds_the_first_group_in_view_before_the_next_frame(reviewed, visit):
    page = visit(reviewed())
    page.set_viewport_size({"width": 1200, "height": 300})
    press = """async index => {
        await refresh();
        document.activeElement.blur();
        $("main").scrollTop += board.cards[index].element.getBoundingClientRect().y - $("main").offsetTop;
        document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "j", bubbles: true}));
        return board.cards.findIndex(card => card.element === document.activeElement);
    }"""
    assert [page.evaluate(press, index) for index in (1, 0)] == [1, 0]


def test_boxes_are_fixed_drawn_and_corrected_and_parts_pointed_at(
    reviewed, visit, tmp_path, photos, detector
):
    review = reviewed()
    page, keys = (page := visit(review)), page.keyboard
    mark = review.round(1).board().marks[page.evaluate("board.cards[0].shown()[0]")]
    page.locator(".crop .open").first.click()
    expect(page.locator("#why")).to_contain_text("an unknown object")
    expect(page.locator("#photo-name")).to_have_text(mark.photo)

    def on_screen(x, y):
        frame = page.locator("#stage .photo").bounding_box()
        scale = frame["width"] / mark.size[0]
        return frame["x"] + x * scale, frame["y"] + y * scale

    def drag(start, end):
        page.mouse.move(*start)
        page.mouse.down()
        page.mouse.move(*end, steps=2)
        page.mouse.up()

    handle = page.locator(".frame .se").bounding_box()
    x, y, (step, _) = handle["x"] + 6, handle["y"] + 6, map(float.__sub__, on_screen(5., 5.), on_screen(0., 0.))  # fmt: skip
    drag((x, y), (x - step, y - step))
    said(page, "Fixed a box")
    keys.press("n")
    keys.type("truck\n")
    said(page, "Named 1 box")
    (fixed,) = decided(tmp_path)
    assert fixed.box == pytest.approx((*mark.box[:2], mark.box[2] - 5, mark.box[3] - 5), abs=1)

    drag(on_screen(30, 24), on_screen(4, 6))  # backwards
    expect(page.locator("#chosen input")).to_be_focused()
    keys.press("Enter")  # the last name is offered
    expect(page.locator("#stage .box", has_text="✓ truck")).to_have_count(2)
    keys.press("ArrowDown")
    said(page, "Fixed a box")
    assert decided(tmp_path)[1].box == pytest.approx((4, 7, 30, 25), abs=1)

    page.locator("#part").select_option("legs")
    for count, at in enumerate([(40, 50), (90, 70), (120, 30)], 1):
        page.mouse.click(*on_screen(*at))
        expect(page.locator(".dot:not(.aim)")).to_have_count(count)
    page.mouse.click(*on_screen(120, 30))
    said(page, "Removed a point")
    file = read_decisions(tmp_path / "work").points
    points = read_yaml(file, dict[str, list[Point]])["legs"]
    assert [point.at for point in points] == [(40, 50), (90, 70)]
    assert (file.parent / points[0].image).resolve() == photos / mark.photo
    page.locator("#part").select_option("")

    name, known = next(
        (p.name, b) for p in sorted(photos.iterdir()) for b in detector(p) if b.label != "unknown"
    )
    page.get_by_role("button", name="Photos").click()
    page.get_by_role("button", name=name).click()
    page.locator(f"#stage .box[aria-label='{known.label} {known.score:.2f}']").first.press("Enter")
    expect(page.locator("#chosen-title")).to_have_text(f"The model says {known.label}")
    keys.press("b")
    said(page, "not an object")
    assert [b.box for b in decided(tmp_path) if not b.name] == [pytest.approx(known.xyxy, abs=0.2)]


def test_a_suggested_name_is_taken_with_one_key(reviewed, visit, tmp_path, detector):
    page = visit(reviewed(suggest=True))
    expect(guess := page.locator(".guess").first).to_be_visible(timeout=120_000)
    name, count = guess.get_attribute("value"), sizes(page)[0]
    assert ("known class" in guess.inner_text()) == (name in detector.classes)
    for key in "ja":
        page.keyboard.press(key)
    said(page, name)
    assert [box.name for box in decided(tmp_path)] == [name] * count


def test_cells_are_confirmed_and_corrected(reviewed, visit, tmp_path, run):
    page, vocabulary = visit(reviewed()), run.pinned.vocabulary
    page.get_by_role("button", name="Vocabulary").click()
    page.locator("#concept").fill("wheel")
    expect(page.locator("#cells strong")).to_have_text(["bicycle", "car", "bird", "cat"])
    page.keyboard.press("Escape")
    for key in "jynn":
        page.keyboard.press(key)
    verdicts = ["confirmed", "corrected", "confirmed", "lacks it, 90% sure"]
    expect(page.locator("#cells .soft")).to_have_text(verdicts)
    edits = load_edits(read_decisions(tmp_path / "work").edits, vocabulary.classes)
    stated = edits.cells["wheels"].stated(vocabulary.classes)
    assert stated == {"bicycle": True, "car": False, "bird": False}


def test_work_and_its_history_survive_a_kill_and_are_taught(
    reviewed, visit, run, photos, server, tmp_path
):
    flags = ["--model", run.path, "--out", tmp_path / "work", "--unknown-threshold", 0.1]
    words = argv("detector.review", photos, *flags, "--min-size", 2, "--no-suggest", "--json")
    with subprocess.Popen(
        [*words, "--port", "0"], env=environment(), stdout=subprocess.PIPE
    ) as own:
        try:
            page = visit(json.loads(own.stdout.readline())["url"])
            count = sizes(page)[0]
            for name in ("horse", "mistake"):
                page.locator(".pile input[type=text]").first.fill(name)
                page.keyboard.press("Enter")
                said(page, name)
        finally:
            own.kill()
    page.get_by_role("button", name="Not an object").first.click()
    said(page, "was not saved")

    page = visit(reviewed(*server.flags))
    page.locator("#undo").click()
    said(page, "“mistake”")
    page.locator("[data-tab=teach]").click()
    expect(page.locator("#decided")).to_have_text(f"horse: {count} boxes of a new class")
    page.locator("#teach").click()
    expect(page.locator("#stop")).to_be_visible()
    expect(page.locator("#log")).not_to_have_text("Starting…", timeout=120_000)
    expect(page.locator("#stop")).to_be_hidden(timeout=300_000)
    assert page.locator("#outcome").is_visible(), page.locator("#log").inner_text()
    assert open_run(tmp_path / "work/run").pinned.vocabulary.classes[-1] == "horse"
    expect(page.locator("#compared figure").first.locator(".photo")).to_have_count(2)

    page.locator("#next-round").click()
    expect(page.locator("#round")).to_have_value("2")
    expect(page.locator("#holder option").last).to_have_text("horse")
    assert read_decisions(tmp_path / "work/round-2").run == tmp_path / "work/run"
