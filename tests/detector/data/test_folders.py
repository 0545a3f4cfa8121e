"""A data set's folder as a benchmark."""

import json
import shutil

import numpy as np
import pytest

from concepts.benchmark import load_benchmark, load_class_list
from detector import check
from detector.data.benchmarks import open_benchmark
from detector.data.dataset import Dataset
from detector.data.formats.coco import write_coco
from detector.data.images import find_images, read_image
from detector.data.survey import survey
from detector.workflows.folder_benchmark import choose_benchmark
from owod_common.errors import UserError
from tests.detector.data.files import (
    BOX,
    YOLO_ROW,
    opened,
    picture,
    text,
    tree,
    voc,
    voc_object,
)


def export(root, layout):
    """Ten labelled images, as a tool lays them out."""
    tool, _, kind = layout.partition(" ")
    splits = (
        {"train": range(8), "valid": range(8, 10)}
        if tool in ("roboflow", "ultralytics")
        else {"": range(10)}
    )
    for split, numbers in splits.items():
        images, labels = {
            "labelimg voc": (".", "."),
            "labelimg yolo": (".", "."),
            "cvat voc": ("JPEGImages/task", "Annotations/task"),
            "cvat yolo": ("obj_train_data", "obj_train_data"),
            "cvat coco": ("images/default", "annotations/instances_default.json"),
            "studio voc": ("images", "Annotations"),
            "studio yolo": ("images", "labels"),
            "studio coco": ("images", "result.json"),
            "roboflow voc": (split, split),
            "roboflow yolo": (f"{split}/images", f"{split}/labels"),
            "roboflow coco": (split, f"{split}/_annotations.coco.json"),
            "ultralytics yolo": (f"images/{split}", f"labels/{split}"),
        }[layout]
        for n in numbers:
            picture(root / images / f"{n}.jpg")
            if kind == "voc":
                voc(root / labels / f"{n}.xml")
            elif kind == "yolo":
                text(root / labels / f"{n}.txt", YOLO_ROW)
        if kind == "coco":
            write_coco(root / labels, [(f"{n}.jpg", (100, 80), [("cat", BOX)]) for n in numbers])
    extra = {
        "labelimg yolo": {"classes.txt": "cat"},
        "studio yolo": {"classes.txt": "cat", "notes.json": '{"categories": []}'},
        "cvat yolo": {"obj.names": "cat", "train.txt": "data/obj_train_data/0.jpg"},
        "cvat voc": {"ImageSets/Main/default.txt": "task/0", "labelmap.txt": "cat:::"},
        "roboflow yolo": {
            "data.yaml": "train: ../train/images\nval: ../valid/images\ntest: ../test/images\nnames: ['cat']"
        },
        "ultralytics yolo": {
            "data.yaml": "path: /far/away\ntrain: images/train\nval: images/valid\ntest:\nnames:\n  0: cat"
        },
    }
    for name, content in extra.get(layout, {}).items():
        text(root / name, content)


def kept(folder, file):
    chosen = choose_benchmark(str(folder), folder, file)
    chosen.save()
    return chosen.benchmark


TOOLS = [
    f"{tool} {kind}" for tool in ("cvat", "studio", "roboflow") for kind in ("voc", "yolo", "coco")
]


@pytest.mark.parametrize("layout", [*TOOLS, "labelimg voc", "labelimg yolo", "ultralytics yolo"])
def test_an_exported_folder_becomes_a_benchmark(tmp_path, layout):
    export(tmp_path / "data", layout)
    kept(tmp_path / "data", tmp_path / "out" / "b.yaml")
    data = Dataset(load_benchmark(tmp_path / "out" / "b.yaml"))
    train, test = data.training(1), data.test()
    assert (len(train), len(test), data.problems.errors) == (8, 2, [])
    assert len({image.id for image in train + test}) == 10
    np.testing.assert_allclose([image.boxes[0] for image in train + test], [BOX] * 10)


def test_an_edited_benchmark_file_is_kept(tmp_path):
    export(tmp_path / "data", "labelimg voc")
    file = tmp_path / "b.yaml"
    kept(tmp_path / "data", file)
    file.write_text(file.read_text() + "domain: toys\n")
    assert kept(tmp_path / "data", file).domain == "toys"
    shutil.copytree(tmp_path / "data", tmp_path / "other")
    with pytest.raises(UserError, match="another --out"):
        kept(tmp_path / "other", file)


def test_an_unedited_benchmark_file_follows_the_folder(tmp_path):
    root, file = tmp_path / "data", tmp_path / "b.yaml"
    tree(root, "train/{}.jpg train/{}.xml val/c.jpg val/c.xml")
    assert kept(root, file) == load_benchmark(file)
    voc(root / "train/b.xml", voc_object("dog"))
    kept(root, file)
    assert load_benchmark(file).known(1) == ("cat", "dog")


def test_check_writes_nothing(tmp_path, monkeypatch, capsys):
    export(tmp_path / "data", "labelimg voc")
    monkeypatch.chdir(tmp_path)
    before = sorted(tmp_path.rglob("*"))
    check.main("data", as_json=True)
    assert json.loads(capsys.readouterr().out)["problems"] == []
    assert sorted(tmp_path.rglob("*")) == before


def test_one_image_is_trained_on(tmp_path):
    train, test, found = opened(tree(tmp_path, "a.jpg a.xml"))
    assert (len(train), test, found.errors) == (1, [], [])
    assert "only one photo" in found.warnings[0]


def test_boxes_called_unknown_are_unknown_objects(tmp_path):
    for name in ("train/a", "val/b"):
        voc(tree(tmp_path, f"{name}.jpg") / f"{name}.xml", voc_object(), voc_object("Unknown"))
    (trained,), (tested,), _ = opened(tmp_path)
    assert (trained.names, tested.names) == (("cat",), ("cat", "Unknown"))


def test_an_alias_for_a_misspelt_label_is_an_error(tmp_path):
    voc(tree(tmp_path, "a.jpg") / "a.xml", voc_object(), voc_object("kitten"))
    text(
        tmp_path / "b.yaml",
        "aliases: {kiten: cat}\ntasks: [{classes: [cat], train: [{annotations: .}]}]",
    )
    (error,) = survey(Dataset(load_benchmark(tmp_path / "b.yaml")), 1).errors
    assert "'kiten'" in error and "did you mean 'kitten'" in error


REFUSED = {
    "benchmark-alias-and-gloss-typos": ("data/benchmark.yaml", "mean 'dog'.*mean 'cat'"),
    "yolo-train-path-mistyped": ("data", "train images, .* are not there"),
    "yolo-val-path-mistyped": ("data", "images/valid, are not there"),
    "zip-archive": ("data.zip", "unpack it"),
}


def test_the_label_cases(data):
    cases = {path.parent.name: path.parent for path in data.glob("label-cases/*/expected.txt")}
    for name, (place, message) in REFUSED.items():
        with pytest.raises(UserError, match=message):
            open_benchmark(str(cases.pop(name) / place), data)
    one_line = cases.pop("classes-on-one-line") / "data/classes.txt"
    assert load_class_list(one_line).known(1) == ("cat", "dog", "bird")
    photos = find_images([cases.pop("predict-heic-avif-jfif") / "data"])
    assert [read_image(path).mode for path in photos] == ["RGB"] * 4
    assert cases
    for case in cases.values():
        truth, (train, test, found) = (
            json.loads((case / "truth.json").read_text()),
            opened(case / "data"),
        )
        read = {str(image.path.relative_to(case / "data")): image for image in train + test}
        assert not found.errors, case
        assert not truth["test"] or list(read)[len(train) :] == truth["test"], case
        for name, objects in truth["boxes"].items():
            if name not in read or not read[name].names:
                assert name in str(found.warnings), case
                continue
            objects = [o for o in objects if o[0] != "Unknown" or name in truth["test"]]
            assert read[name].names == tuple(label for label, _ in objects), case
            np.testing.assert_allclose(read[name].boxes, [box for _, box in objects], atol=0.01)
