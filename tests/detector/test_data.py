"""The files that users bring."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

from concepts.benchmark import Benchmark, Source, Task, load_benchmark
from detector.data.benchmarks import open_benchmark
from detector.data.dataset import Dataset
from detector.data.formats.coco import write_coco
from detector.data.images import read_image
from detector.data.survey import survey
from owod_common.errors import UserError

BOX = [10, 20, 50, 60]
YOLO_ROW = "0 0.3 0.5 0.4 0.5"


def picture(path, size=(100, 80), orientation=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    exif = Image.Exif()
    if orientation:
        exif[274] = orientation
    pixels = np.random.default_rng(0).integers(0, 255, (size[1], size[0], 3), dtype=np.uint8)
    Image.fromarray(pixels).save(path, exif=exif)


def text(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode())


def voc_object(name="cat", box=(11, 21, 50, 60), extra=""):
    corners = "".join(
        f"<{tag}>{v}</{tag}>"
        for tag, v in reversed(list(zip(("xmin", "ymin", "xmax", "ymax"), box)))
    )
    return f"<object>{extra}<bndbox>{corners}</bndbox><name>{name}</name></object>"


def voc(path, *objects, size=(100, 80)):
    head = f"<filename>wrong.jpg</filename><size><width>{size[0]}</width><height>{size[1]}</height></size>"
    text(path, f"<annotation>{head}{''.join(objects or [voc_object()])}</annotation>")


def dataset(root, annotations=".", classes=("cat",), **source):
    sources = (Source(annotations, **source),)
    return Dataset(
        Benchmark(name="b", tasks=(Task(classes, sources),), test=sources, root=str(root))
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


TOOLS = [
    f"{tool} {kind}" for tool in ("cvat", "studio", "roboflow") for kind in ("voc", "yolo", "coco")
]


@pytest.mark.parametrize("layout", [*TOOLS, "labelimg voc", "labelimg yolo", "ultralytics yolo"])
def test_an_exported_folder_becomes_a_benchmark(tmp_path, layout):
    export(tmp_path / "data", layout)
    open_benchmark(str(tmp_path / "data"), tmp_path, tmp_path / "out" / "b.yaml")
    data = Dataset(load_benchmark(tmp_path / "out" / "b.yaml"))
    train, test = data.training(1), data.test()
    assert (len(train), len(test), data.problems.errors) == (8, 2, [])
    assert len({image.id for image in train + test}) == 10
    np.testing.assert_allclose([image.boxes[0] for image in train + test], [BOX] * 10)


def test_an_edited_benchmark_file_is_kept(tmp_path):
    export(tmp_path / "data", "labelimg voc")
    file = tmp_path / "b.yaml"
    open_benchmark(str(tmp_path / "data"), tmp_path, file)
    file.write_text(file.read_text() + "domain: toys\n")
    assert open_benchmark(str(tmp_path / "data"), tmp_path, file).domain == "toys"
    shutil.copytree(tmp_path / "data", tmp_path / "other")
    with pytest.raises(UserError, match="another --out"):
        open_benchmark(str(tmp_path / "other"), tmp_path, file)


@pytest.mark.parametrize("layout", ["downloaded", "merged"])
@pytest.mark.parametrize("name", ["m-owodb", "s-owodb", "voc-15-5"])
def test_built_in_benchmarks_read_both_layouts(tmp_path, name, layout):
    benchmark = load_benchmark(name, tmp_path)
    classes = benchmark.known(len(benchmark.tasks))
    coco_name = {ours: theirs for theirs, ours in benchmark.aliases.items()}
    lists = {"VOCdevkit/VOC2007": ["trainval", "test"], "VOCdevkit/VOC2012": ["trainval"]}
    if layout == "merged":
        lists = {
            ".": [task.merged_lists[0] for task in benchmark.tasks] + [benchmark.merged_lists[0]]
        }
    for root, splits in lists.items():
        for split in splits:
            stem = split.replace("/", "-")
            picture(tmp_path / root / "JPEGImages" / f"{stem}.jpg")
            voc(tmp_path / root / "Annotations" / f"{stem}.xml", *map(voc_object, classes))
            text(tmp_path / root / "ImageSets/Main" / f"{split}.txt", stem)
    for split in ("train2017", "val2017") if layout == "downloaded" else ():
        picture(tmp_path / "coco" / split / f"{split}.jpg")
        objects = [(coco_name.get(label, label), BOX) for label in classes]
        write_coco(
            tmp_path / "coco/annotations" / f"instances_{split}.json",
            [(f"{split}.jpg", (100, 80), objects)],
        )
    found = survey(Dataset(benchmark), len(benchmark.tasks))
    assert found.errors == [] and min(found.test.boxes.values()) >= 1
    assert [tuple(counts.boxes) for counts in found.tasks] == [
        task.classes for task in benchmark.tasks
    ]


def test_dior_as_downloaded(tmp_path):
    benchmark, root = load_benchmark("dior", tmp_path), tmp_path / "DIOR"
    for split, images in (("train", "trainval"), ("val", "trainval"), ("test", "test")):
        picture(root / f"JPEGImages-{images}" / f"{split}.jpg")
        voc(
            root / "Annotations/Horizontal Bounding Boxes" / f"{split}.xml",
            *map(voc_object, benchmark.known(2)),
        )
        text(root / "Annotations/Oriented Bounding Boxes" / f"{split}.xml", "<annotation/>")
        text(root / "Main" / f"{split}.txt", split)
    found = survey(Dataset(benchmark), 2)
    assert (found.errors, found.tasks[1].images, found.test.images) == ([], 2, 1)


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
