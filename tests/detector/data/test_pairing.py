"""A label file belongs to one image, and whatever is left over is named."""

import shutil

import numpy as np
import pytest

from concepts.benchmark import Benchmark, Source, Task
from detector.data.dataset import Dataset
from detector.data.formats.coco import write_coco
from detector.data.survey import survey
from owod_common.errors import UserError
from tests.detector.data.files import BOX, YOLO_ROW, dataset, opened, text, tree, voc, voc_object

WRONG = "0 0.9 0.9 0.1 0.1"
YAML = "train: images/train\nval: images/val\nnames: [cat]"
ULTRALYTICS = "images/train/{}.jpg labels/train/{}.txt images/val/c.jpg labels/val/c.txt"
# The data set, and what else lies in its folder: pictures, and files with other boxes.
STRAYS = {
    "predictions": (
        ULTRALYTICS,
        {"data.yaml": YAML},
        "runs/detect/val/labels/c.txt runs/detect/val/c.jpg",
    ),
    "text beside the image": (ULTRALYTICS, {"data.yaml": YAML}, "images/val/c.txt"),
    "old labels": ("images/{}.jpg labels/{}.txt classes.txt", {}, "labels_old/a.txt z/a.txt"),
    "thumbnails": (
        "images/{}.jpg labels/{}.txt classes.txt",
        {},
        "thumbs/a.jpg images/small/b.jpg",
    ),
    "a backup": ("{}.jpg {}.txt classes.txt", {}, "backup/a.jpg backup/a.txt"),
    "an orphan": ("img/{}.jpg ann/{}.txt classes.txt", {}, "ann/c.txt small/c.jpg"),
    "a stray XML": ("images/{}.jpg labels/{}.txt classes.txt", {}, "images/a.xml"),
    "masks": (
        "JPEGImages/{}.jpg Annotations/{}.xml",
        {},
        "SegmentationClass/a.png Annotations_v1/a.xml",
    ),
    "another format, from another tool": (
        "images/{}.jpg labels/{}.txt classes.txt",
        {},
        "auto/a.xml auto/b.xml",
    ),
    "COCO and another tool's files": (
        "{}.jpg",
        {"result.json": ["a.jpg", "b.jpg"]},
        "c.jpg auto/a.xml auto/b.xml auto/c.xml",
    ),
    "unlabelled": ("{}.jpg {}.xml", {}, "c.jpg a.txt"),
    "own folders": ("holiday/{}.jpg mine/{}.xml", {}, "runs/a.xml"),
    "COCO": ("images/{}.jpg", {"result.json": ["a.jpg", "b.jpg"]}, "a_small/a.jpg images/c.jpg"),
}
OTHER_TOOLS = {
    "meta.xml": "<project/>",
    "sidecars/a.xml": "<xmp/>",
    "notes.json": '{"images": ["a.jpg"], "annotations": 3}',
    "predictions.json": '[{"image_id": 1, "bbox": [1, 2, 3, 4]}]',
    "README.txt": "1 2 3",
    "test_notes.txt": "went well",
    "runs/args.yaml": "task: detect",
}


@pytest.mark.parametrize("case", STRAYS)
def test_strays_change_nothing_and_are_named(tmp_path, case):
    names, contents, strays = STRAYS[case]
    tree(tmp_path, f"{names} {strays}", contents | OTHER_TOOLS)
    for stray in strays.split():
        if stray.endswith(".txt"):
            text(tmp_path / stray, WRONG)
        elif stray.endswith(".xml"):
            voc(tmp_path / stray, voc_object(box=(1, 1, 5, 5)))
    train, test, found = opened(tmp_path)
    count = 3 if names == ULTRALYTICS else 2
    np.testing.assert_allclose([image.boxes for image in train + test], [[BOX]] * count)
    assert not found.errors
    unused = {name for kind, names in found.noted.items() if "unused" in kind for name in names}
    assert unused - {"sidecars/a.xml"} == set(strays.split())


@pytest.mark.parametrize("place", ["predictions/all.json", "groups/annotations.json"])
def test_predictions_in_coco_format_are_labels_only_where_there_are_no_others(tmp_path, place):
    tree(tmp_path, "images/{}.jpg labels/{}.txt classes.txt", {"groups/discovery.json": "{}"})
    write_coco(tmp_path / place, [(f"{n}.jpg", (100, 80), [("dog", BOX)]) for n in "ab"])
    train, test, found = opened(tmp_path)
    assert [image.names for image in train + test] == [("cat",)] * 2 and place in str(found.noted)
    shutil.rmtree(tmp_path / "labels")
    assert opened(tmp_path)[0][0].names == ("dog",)


def test_two_formats_that_disagree_are_refused(tmp_path):
    tree(tmp_path, "images/{}.jpg labels/{}.txt classes.txt", {"all.json": ["a.jpg", "b.jpg"]})
    assert not opened(tmp_path)[2].errors
    write_coco(tmp_path / "all.json", [(f"{n}.jpg", (100, 80), [("cat", BOX)] * 2) for n in "ab"])
    with pytest.raises(UserError, match=r"all\.json and .* give different boxes for a\.jpg"):
        opened(tmp_path)


def test_drawn_copies_and_sheets_are_no_part_of_a_data_set(tmp_path):
    results = ("detections.json", "report.html", "discovery.json", "groups.html")
    strays = "images/val/seen/drawn/c.jpg images/val/seen/sheets/group-01.jpg"
    beside = {f"images/val/seen/{name}": "[]" for name in results}
    _, test, found = opened(tree(tmp_path, f"{ULTRALYTICS} {strays}", {"data.yaml": YAML} | beside))
    assert ([image.id for image in test], found.warnings) == (["c"], [])


def test_a_prediction_never_labels_a_background_image(tmp_path):
    tree(
        tmp_path,
        ULTRALYTICS + " images/val/d.jpg images/val/d.txt runs/labels/d.txt",
        {"data.yaml": YAML},
    )
    _, test, found = opened(tmp_path)
    assert [image.names for image in test] == [("cat",), ()]
    assert "taken as background: 1 (images/val/d.jpg)" in found.warnings[0]


def test_two_images_of_one_name_in_a_folder(tmp_path):
    tree(tmp_path, "a.jpg a.png a.txt classes.txt")
    assert "could label any of" in survey(dataset(tmp_path), 1).errors[0]
    (tmp_path / "a.txt").rename(tmp_path / "a.png.txt")
    assert [(i.id, i.names) for i in dataset(tmp_path).test()] == [
        ("a.jpg", ()),
        ("a.png", ("cat",)),
    ]
    text(tmp_path / "a.xml", f"<annotation><filename>a.jpg</filename>{voc_object()}</annotation>")
    assert [image.path.name for image in dataset(tmp_path).test()] == ["a.jpg"]


@pytest.mark.parametrize("labels", ["{}/p.xml q.xml", "{}/p.txt q.txt classes.txt", ""])
def test_equal_names_in_different_folders(tmp_path, labels):
    coco = {} if labels else {"x.json": ["a/p.jpg", "b/p.jpg", "q.jpg"]}
    data = dataset(tree(tmp_path, "{}/p.jpg q.jpg " + labels, coco), "." if labels else "x.json")
    assert [(i.id, len(i.boxes)) for i in data.test()] == [("a/p", 1), ("b/p", 1), ("q", 1)]


@pytest.mark.parametrize(
    "names", [["a/p.jpg", "b/p.jpg"], ["a/p.jpg", "c/p.jpg"], ["p.jpg", "p.png"]]
)
def test_a_namesake_does_not_stand_in_for_a_missing_image(tmp_path, names):
    tree(tmp_path, "a/p.jpg b/q.jpg", {"x.json": names})
    assert names[1] in survey(dataset(tmp_path, "x.json"), 1).errors[0]


def test_unused_classes_are_named_before_training(tmp_path):
    rows = {"b.txt": "1" + YOLO_ROW[1:], "classes.txt": "cat\ndog\nbird"}
    data = dataset(tree(tmp_path, "{}.jpg a.txt", rows))
    survey(data, 1)
    assert {
        "classes in no task, not learnt and scored as unknown: 1 (dog)",
        "classes without a box, unused: 1 (bird)",
        "training images with no box of any task's classes, unused: 1 (b.jpg)",
    } <= set(data.problems.warnings)


def test_another_tasks_files_are_not_called_unused(tmp_path):
    tree(tmp_path, "{}.jpg", {"1.json": ["a.jpg"], "2.json": ["b.jpg"]})
    tasks = (Task(("cat",), (Source("1.json"),)), Task(("dog",), (Source("2.json"),)))
    assert survey(Dataset(Benchmark(tasks=tasks, root=str(tmp_path))), 1).warnings == []
