"""Names files and labelling tools' exports, in the shapes that people and those tools save."""

import json
import zipfile

import msgspec
import pytest
from PIL import Image

from detector.data.formats.coco import write_coco
from detector.discovery.decisions import read_decisions
from detector.discovery.folder import Discovery, open_discovery
from detector.discovery.marks import Mark, Spelling, box_key, read_given
from detector.discovery.names_file import names_text
from owod_common.errors import UserError

FIRST, SECOND = "my kite (1).jpg", "day 2/b.png"
KITE, BLUR, FIXED = (10, 20, 110, 70), (0, 0, 50, 50), (20, 10, 120, 60)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "photos/day 2").mkdir(parents=True)
    for name in (FIRST, SECOND):
        Image.new("RGB", (200, 100)).save(tmp_path / "photos" / name)
    Discovery.of(tmp_path / "found", None, tmp_path / "photos").write_origin()
    boxes = {FIRST: [("group-01", KITE), ("group-02", BLUR)], SECOND: [("group-01", KITE)]}
    write_coco(tmp_path / "found/annotations.json", [(n, (200, 100), b) for n, b in boxes.items()])
    return tmp_path / "found"


def decided(folder, *more):
    found = read_decisions(folder, ("cat", "tv monitor"), *more)
    return {
        photo.path.relative_to(found.images).as_posix(): [(b.name, b.box) for b in photo.boxes]
        for photo in found.photos
    }


def zipped(path, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content if isinstance(content, str) else json.dumps(content))
    return path


def coco(name, label="kite"):
    box = {"id": 0, "image_id": 0, "category_id": 0, "bbox": [20.0, 10.0, 100.0, 50.0]}
    return {
        "images": [{"width": 200, "height": 100, "id": 0, "file_name": name}],
        "categories": [{"id": 0, "name": label}, {"id": 1, "name": "group-02"}],
        "annotations": [box | {"segmentation": [], "ignore": 0, "iscrowd": 0}],
    }


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("group-01: kite  # (2 boxes, perhaps surf board)", "kite"),
        ("group-01:   # (2 boxes, perhaps surf board) kite", "kite"),
        ("group-01:   # (2 boxes, perhaps bat (animal)): box kite\r", "box kite"),
        ("group-01:   kite# (2 boxes)", "kite"),
        ("group-01: kite  # (2 boxes) or a bird?", "kite"),
        ("group-01:   # 2 boxes, perhaps surf board kite", "kite"),
        ("group-01:   # 2 boxes, perhaps surf board: 'kite'", "kite"),
        ("group-01:   # 2 boxes kite", "kite"),
        ("group-01: TV_Monitor", "tv monitor"),
        ("group-01: Background", None),
        ("group-01:   # (2 boxes) not an object", None),
    ],
)
def test_a_name_counts_wherever_on_the_line_it_is_written(folder, line, name):
    (folder / "groups.html").write_text("<h2>group-01: perhaps surf board</h2>")
    (folder / "names.yaml").write_text(f"{line}\ngroup-02:  # not wanted\n")
    assert decided(folder) == {FIRST: [(name, KITE)], SECOND: [(name, KITE)]}


def test_a_suggestion_is_no_name_and_a_changed_one_is_refused(folder):
    (folder / "groups.html").write_text("<h2>group-01: perhaps surf board</h2>")
    ours = names_text([("group-01", 2, "surf board"), ("group-02", 1, None)])
    for text in (ours, "group-01:   # 2 boxes, perhaps surf board\ngroup-02:   # 1 boxes\n"):
        (folder / "names.yaml").write_text(text)
        assert not read_decisions(folder)
    (folder / "names.yaml").write_text("group-01:   # 2 boxes, perhaps kite")
    with pytest.raises(UserError, match="write the name before the #"):
        read_decisions(folder)


UPLOAD = "cb0618f6-my_kite_1"
REGION = {"x": 10, "y": 10, "width": 50, "height": 50, "rotation": 0, "rectanglelabels": ["kite"]}
SIZE = {"original_width": 200, "original_height": 100}
TURNED = REGION | {"x": 60, "y": 10, "width": 25, "height": 100, "rotation": 90}
ROW = "0 0.35 0.35 0.5 0.5\n"
VOC = "<annotation><object><name>kite</name><bndbox><xmin>21</xmin><ymin>11</ymin><xmax>120</xmax><ymax>60</ymax></bndbox></object></annotation>"
CVAT = f'<?xml version="1.0" encoding="utf-8"?><annotations><version>1.1</version><meta/><image id="0" name="{FIRST}" width="200" height="100"><tag label="day"/><box label="kite" source="file" occluded="0" xtl="20.00" ytl="10.00" xbr="120.00" ybr="60.00" z_order="0"/></image></annotations>'


def tasks(image, value):
    result = [SIZE | {"type": "rectanglelabels", "value": value}]
    skipped = {"annotations": [{"was_cancelled": True, "result": []}], "data": {"image": "b.png"}}
    return [{"id": 1, "annotations": [{"result": result}], "data": {"image": image}}, skipped]


EXPORTS = {
    "CVAT COCO": {"annotations/instances_default.json": coco(FIRST)},
    "CVAT XML": {"annotations.xml": CVAT, "__MACOSX/._annotations.xml": "\0"},
    "CVAT VOC": {"Annotations/my kite (1).xml": VOC, "labelmap.txt": "background:0,0,0::"},
    "CVAT YOLO": {"obj_train_data/my kite (1).txt": ROW, "obj.names": "kite\n"},
    "LS COCO": {"result.json": coco(f"images\\1/{UPLOAD}.jpg"), f"images/{UPLOAD}.jpg": ""},
    "LS COCO, no images": {"result.json": coco(f"..\\..\\media\\upload\\4\\{UPLOAD}.jpg")},
    "LS COCO, fetched": {"result.json": coco(f"images/0a1b2c3d__{UPLOAD}.jpg")},
    "LS YOLO": {f"labels/{UPLOAD}.txt": ROW, "classes.txt": "kite\n", "notes.json": {}},
    "LS JSON": {"project-1.json": tasks(f"/data/upload/1/{UPLOAD}.jpg", REGION)},
    "LS turned": {"p.json": tasks("/data/local-files/?d=photos/my%20kite%20%281%29.jpg", TURNED)},
    "LS JSON-MIN": {"p.json": [{"image": f"{UPLOAD}.jpg", "label": [REGION | SIZE], "annotation_id": 1}]},
}  # fmt: skip


@pytest.mark.parametrize("kind", EXPORTS)
def test_an_export_replaces_the_boxes_of_the_photos_that_it_lists(folder, tmp_path, kind):
    (folder / "names.yaml").write_text("group-01: Kite\ngroup-02: junk")
    expected = {FIRST: [("Kite", FIXED)], SECOND: [("Kite", KITE)]}
    export = zipped(tmp_path / "export.zip", EXPORTS[kind])
    assert decided(folder, [export]) == expected
    export = export.rename(folder / export.name)
    assert decided(folder) == expected
    with zipfile.ZipFile(export) as archive:
        archive.extractall(folder if ".json" in archive.namelist()[0][:14] else folder / "unpacked")
    export.unlink()
    assert decided(folder) == expected


def test_exports_that_cannot_be_used_say_why(folder):
    zipped(folder / "a.zip", {"result.json": coco(FIRST)})
    for files, message in (
        ({"result.json": coco(FIRST, "bird")}, "a.zip and b.zip disagree on my kite"),
        ({"result.json": coco("1234abcd-other.jpg")}, r"b\.zip: .*other.jpg: no such image"),
        ({"annotations.xml": "<annotations><image"}, r"b\.zip/annotations.xml"),
        ({"readme.txt": "hello"}, "labels no photo"),
    ):
        zipped(folder / "b.zip", files)
        with pytest.raises(UserError, match=message):
            decided(folder)
    (folder / "b.zip").write_bytes((folder / "a.zip").read_bytes()[:40])
    with pytest.raises(UserError, match="cannot be unpacked"):
        decided(folder)


def test_the_later_of_the_page_and_an_export_has_its_way(folder):
    def review(box, **fields):
        over = read_given(open_discovery(folder), Spelling(())).versions[FIRST]
        marks = {box_key(FIRST, box): Mark(FIRST, (200, 100), box, over=over, **fields)}
        (folder / "review.json").write_bytes(msgspec.json.encode(marks))

    (folder / "names.yaml").write_text("group-01: kite")
    review(KITE, label="cat")
    assert decided(folder) == {FIRST: [("cat", KITE)], SECOND: [("kite", KITE)]}
    zipped(folder / "a.zip", {"result.json": coco(FIRST)})
    assert decided(folder)[FIRST] == [("kite", FIXED)]
    review(FIXED, dropped=True)
    assert list(decided(folder)) == [SECOND]
