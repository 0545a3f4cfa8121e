"""Each format as its tools write it."""

import json

import numpy as np
import pytest

from detector.data.survey import survey
from tests.detector.data.files import (
    BOX,
    YOLO_ROW,
    dataset,
    picture,
    text,
    tree,
    voc,
    voc_object,
)


def test_ids_are_opaque_and_a_repeated_image_counts_once(tmp_path):
    files = ["000139.jpg", "000000000139.JPG", "a.b.png", "côte d'or.webp"]
    ids = [name.rpartition(".")[0] for name in files]
    for name, stem in zip(files, ids):
        picture(tmp_path / "JPEGImages" / name)
        voc(tmp_path / "Annotations" / f"{stem}.xml")
    text(tmp_path / "Annotations" / "._000139.xml", "\0junk from macOS")
    text(tmp_path / "ImageSets/Main/all.txt", "\ufeff" + " \r\n".join([*ids, "", "000139"]))
    data = dataset(tmp_path, split="all")
    assert [(image.id, image.boxes.tolist()) for image in data.test()] == [
        (name, [BOX]) for name in ids
    ]
    assert data.problems.warnings == ["images listed again, counted once: 1 (000139.jpg)"]
    assert len(dataset(tmp_path).test()) == 4


def test_loose_voc(tmp_path):
    picture(tmp_path / "a.jpg")
    part = "<part><name>head</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>5</xmax><ymax>5</ymax></bndbox></part>"
    objects = [
        voc_object(" cat ", (45.7, 21, 50, 60), part),
        voc_object(box=(30, 21, 30, 60)),
        voc_object(box=(91, 71, 140, 90)),
    ]
    voc(tmp_path / "a.xml", *objects, size=(0, 0))
    data = dataset(tmp_path)
    (image,) = data.training(1)
    np.testing.assert_allclose(image.boxes, [[44.7, 20, 50, 60], [90, 70, 100, 80]])
    assert (image.width, image.height, image.difficult.any()) == (100, 80, False)
    assert data.problems.warnings == [
        "boxes without area, dropped: 1 (a.jpg)",
        "boxes past the edge, clipped: 1 (a.jpg)",
    ]


def coco(path, categories, boxes):
    images = [{"id": 7, "file_name": "C:\\elsewhere\\a.jpg"}]
    annotations = [
        {"id": 0, "image_id": 7, "category_id": c, "bbox": [10, 20, 40, 40], "iscrowd": crowd}
        for c, crowd in boxes
    ]
    text(
        path,
        json.dumps(
            {
                "images": images,
                "annotations": annotations,
                "categories": [{"id": i, "name": n} for i, n in categories.items()],
            }
        ),
    )


def test_coco_classes_go_by_name(tmp_path):
    picture(tmp_path / "a.jpg")
    coco(tmp_path / "x.json", {90: "cat", 1: "dog", 13: "cow"}, [(90, 0), (13, 0), (90, 1)])
    coco(tmp_path / "y.json", {1: "cat", 90: "cow"}, [(1, 0), (90, 0), (1, 1)])
    for file in ("x.json", "y.json"):
        (image,) = dataset(tmp_path, file).test()
        assert (image.names, image.objects(), image.boxes[0].tolist()) == (
            ("cat", "cow", "cat"),
            ["cat", "cow"],
            BOX,
        )
    assert dataset(tmp_path, "x.json").training(1)[0].names == ("cat", "cat")


def test_a_file_of_crowds_and_a_class_without_boxes(tmp_path):
    picture(tmp_path / "a.jpg")
    coco(tmp_path / "crowd.json", {1: "cat"}, [(1, 1)])
    coco(tmp_path / "couch.json", {1: "couch", 2: "Cat"}, [(1, 0), (2, 0)])
    assert "only crowd boxes" in survey(dataset(tmp_path, "crowd.json"), 1).errors[0]
    first, second = survey(dataset(tmp_path, "couch.json", ("sofa", "cat")), 1).errors
    assert "did you mean 'couch'" in first and "did you mean 'Cat'" in second


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("classes.txt", "\ufeffno\r\n007\r\n"),
        ("obj.names", "no\n007"),
        ("data.yaml", "names: {0: no, 1: 007}"),
    ],
)
def test_yolo(tmp_path, name, content):
    text(tmp_path / name, content)
    for stem in ("a", "empty"):
        picture(tmp_path / "images" / f"{stem}.jpg")
    text(tmp_path / "labels" / "a.txt", f"{YOLO_ROW}\r\n\r\n1 0.1 0.25 0.5 0.3 0.2 0.75\r\n")
    for annotations in (".", name):
        labelled, background = dataset(tmp_path, annotations, ("no", "007")).training(1)
        np.testing.assert_allclose(labelled.boxes, [BOX, BOX])
        assert (labelled.names, background.names) == (("no", "007"), ())


def test_the_four_labelings_agree(data):
    def boxes(annotations):
        images = dataset(data / "formats", annotations, images="images").test()
        return {i.id: sorted(zip(i.names, i.boxes.tolist())) for i in images}

    first, *others = map(
        boxes, ("voc", "yolo", "coco-a/instances_default.json", "coco-b/instances_v2.json")
    )
    assert len(first) == 100
    for other in others:
        for key, objects in first.items():
            assert len(other[key]) == len(objects)
            for name, box in objects:
                assert any(
                    name == n and np.abs(np.subtract(box, b)).max() <= 1.01 for n, b in other[key]
                )


@pytest.mark.parametrize(
    ("setting", "row"),
    [
        ("kpt_shape: [2, 2]", f"{YOLO_ROW} 0.2 0.3 0.9 0.9"),
        ("kpt_shape: [2, 3]", f"{YOLO_ROW} 0.2 0.3 1 0 0 0"),
        ("", f"{YOLO_ROW} 0.2 0.3 2 0.3 0.4 1"),
        ("", f"{YOLO_ROW} 0.2 0.3 1"),
        ("", "0 0.3 0.25 0.5 0.5 0.3 0.75 0.1 0.5"),
        ("", "0 0.3 0.5 -0.4 -0.5"),
    ],
    ids=["pose xy", "pose xyv", "undeclared pose", "one keypoint", "turned", "backwards"],
)
def test_yolo_rows(tmp_path, setting, row):
    tree(tmp_path, "a.jpg", {"a.txt": row, "data.yaml": f"names: [cat]\n{setting}"})
    np.testing.assert_allclose(dataset(tmp_path).test()[0].boxes, [BOX])


@pytest.mark.parametrize(
    ("names", "number"),
    [("cat\n\ndog\nbird", 2), ("cat\n\ndog\n", 1), ("\ncat\ndog", 1), ("cat, dog", 1)],
)
def test_untidy_class_lists(tmp_path, names, number):
    rows = {"a.txt": YOLO_ROW, "b.txt": f"{number}{YOLO_ROW[1:]}"}
    tree(tmp_path, "{}.jpg", rows | {"classes.txt": names})
    assert [image.names for image in dataset(tmp_path).test()] == [("cat",), ("dog",)]


def test_each_folder_numbers_its_classes_by_its_own_list(tmp_path):
    lists = {"x/classes.txt": "cat\ndog", "y/pets.names": "dog\ncat"}
    tree(tmp_path, "x/a.jpg x/a.txt y/b.jpg y/b.txt", lists)
    assert [image.names for image in dataset(tmp_path).test()] == [("cat",), ("dog",)]


@pytest.mark.parametrize(
    "shape",
    [
        {"bbox": [50, 60, -40, -40]},
        {"bbox": [20, 20, 20, 40], "attributes": {"rotation": 0}, "is": [20, 20, 40, 60]},
        {"bbox": [10, 30, 40, 20], "attributes": {"rotation": 270}, "is": [20, 20, 40, 60]},
        {
            "bbox": [20, 30, 20, 20],
            "attributes": {"rotation": 45},
            "is": [15.86, 25.86, 44.14, 54.14],
        },
        {"bbox": [10, 20, 40, 40], "attributes": {"rotation": "left"}},
        {"bbox": [10, 20, 40, 40], "attributes": [1]},
    ],
)
def test_coco_boxes(tmp_path, shape):
    content = {
        "images": [{"id": 1, "file_name": "a.jpg"}],
        "annotations": [{"image_id": 1, "category_id": 1, **shape}],
        "categories": [{"id": 1, "name": "cat"}],
    }
    (image,) = dataset(tree(tmp_path, "a.jpg", {"x.json": json.dumps(content)}), "x.json").test()
    np.testing.assert_allclose(image.boxes, [shape.get("is", BOX)], atol=0.01)


@pytest.mark.parametrize(
    "shape",
    [
        "<robndbox><cx>30</cx><cy>40</cy><w>40</w><h>20</h><angle>1.570796</angle></robndbox>",
        "<polygon><x1>20</x1><y1>20</y1><x2>40</x2><y2>30</y2><x3>30</x3><y3>60</y3></polygon>",
        "<bndbox><xmin>11</xmin><ymin>31</ymin><xmax>50</xmax><ymax>50</ymax></bndbox>"
        "<attributes><attribute><name>rotation</name><value>90.0</value></attribute></attributes>",
    ],
    ids=["roLabelImg", "polygon", "CVAT"],
)
def test_turned_voc_boxes(tmp_path, shape):
    voc(tree(tmp_path, "a.jpg") / "a.xml", f"<object><name>cat</name>{shape}</object>")
    np.testing.assert_allclose(dataset(tmp_path).test()[0].boxes, [[20, 20, 40, 60]], atol=0.01)


@pytest.mark.parametrize("encoding", ["GBK", "Shift_JIS", "UTF-16", "utf-8"])
def test_voc_in_its_declared_encoding(tmp_path, encoding):
    xml = f"<?xml version='1.0' encoding='{encoding}'?><annotation>{voc_object('猫')}</annotation>"
    (tree(tmp_path, "a.jpg") / "a.xml").write_bytes(xml.encode(encoding))
    assert dataset(tmp_path).test()[0].names == ("猫",)


@pytest.mark.detectron2
def test_a_data_set_of_detectron2s_catalog(tmp_path, request):
    from detectron2.data import DatasetCatalog, MetadataCatalog
    from detectron2.structures import BoxMode

    boxes = {
        BoxMode.XYXY_ABS: BOX,
        BoxMode.XYWH_ABS: [10, 20, 40, 40],
        BoxMode.XYXY_REL: [0.1, 0.25, 0.5, 0.75],
        BoxMode.XYWH_REL: [0.1, 0.25, 0.4, 0.5],
        BoxMode.XYWHA_ABS: [30, 40, 40, 40, 90],
    }
    objects = [
        {"bbox": box, "bbox_mode": mode, "category_id": 1, "iscrowd": n == 1, "difficult": n == 2}
        for n, (mode, box) in enumerate(boxes.items())
    ]
    tree(tmp_path, "{}.jpg")
    records = [
        {"file_name": str(tmp_path / "a.jpg"), "annotations": objects},
        {"file_name": str(tmp_path / "b.jpg")},
    ]
    DatasetCatalog.register("our_pets", lambda: records)
    MetadataCatalog.get("our_pets").thing_classes = ["dog", "cat"]
    request.addfinalizer(lambda: [c.remove("our_pets") for c in (DatasetCatalog, MetadataCatalog)])
    image, background = dataset(tmp_path, "detectron2:our_pets").training(1)
    np.testing.assert_allclose(image.boxes, [BOX] * len(BoxMode))
    assert (image.names, background.names) == (("cat",) * 5, ())
    assert (image.crowd.nonzero()[0].tolist(), image.difficult.nonzero()[0].tolist()) == ([1], [2])
    assert "did you mean 'our_pets'" in survey(dataset(tmp_path, "detectron2:our_pet"), 1).errors[0]
    objects[0]["category_id"] = -1
    assert "category_id -1" in survey(dataset(tmp_path, "detectron2:our_pets"), 1).errors[0]
