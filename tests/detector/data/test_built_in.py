"""The research benchmarks, in the layouts that they are downloaded in."""

import pytest

from concepts.benchmark import load_benchmark
from detector.data.dataset import Dataset
from detector.data.formats.coco import write_coco
from detector.data.survey import survey
from tests.detector.data.files import BOX, picture, text, voc, voc_object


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
