"""The user's own splits are kept, and the automatic one is stable."""

import re
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from detector.data.problems import Problems
from detector.data.splitting import held_out
from owod_common.errors import UserError
from tests.detector.data.files import opened, tree

NAMES = [
    ("Train", "Test"),
    ("TRAINING", "Validation"),
    ("train2017", "val2017"),
    ("train", "dev"),
    ("training_set", "testing_set"),
    ("trainval", "eval"),
    ("pets-train", "pets-valid"),
]
# The files of one split S, with images I; and a list or COCO file of them.
LAYOUTS = {
    "VOC in folders": ("S/I.jpg S/I.xml", None),
    "VOC with flat labels": ("images/S/I.jpg Annotations/I.xml", None),
    "YOLO by kind": ("images/S/I.jpg labels/S/I.txt classes.txt", None),
    "YOLO by split": ("export/S/images/I.jpg export/S/labels/I.txt export/classes.txt", None),
    "YOLO with flat images": ("images/I.jpg labels/S/I.txt classes.txt", None),
    "CVAT's YOLO": (
        "obj_S_data/I.jpg obj_S_data/I.txt classes.txt",
        ("S.txt", "data/obj_S_data/I.jpg"),
    ),
    "lists beside the data": ("I.jpg I.txt classes.txt", ("S.txt", "./I.jpg")),
    "VOC's lists": ("JPEGImages/I.jpg Annotations/I.xml", ("ImageSets/Main/S.txt", "I")),
    "tables": ("images/I.jpg images/I.xml", ("splits/S.csv", "I.jpg,cat")),
    "COCO files": ("S/I.jpg", ("annotations/instances_S.json", "I.jpg")),
    "COCO in folders": ("S/I.jpg", ("S/_annotations.coco.json", "I.jpg")),
}


def sides(root):
    train, test, found = opened(root)
    assert not found.errors and all(image.names == ("cat",) for image in train + test)
    return tuple("".join(sorted(image.path.stem for image in side)) for side in (train, test))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_split_is_kept_under_any_usual_name(tmp_path, layout):
    for number, names in enumerate(NAMES):
        files, listed = LAYOUTS[layout]
        for split, stems in zip(names, ("ab", "cde")):

            def filled(pattern, stem="", split=split):
                return "".join(
                    {"S": split, "I": stem}.get(p, p) for p in re.split(r"(S|I)(?![a-z])", pattern)
                )

            rows = [filled(listed[1], stem) for stem in stems] if listed else []
            contents = (
                {filled(listed[0]): rows if "json" in listed[0] else "\n".join(rows)}
                if listed
                else {}
            )
            tree(tmp_path / str(number), " ".join(filled(files, stem) for stem in stems), contents)
        assert sides(tmp_path / str(number)) == ("ab", "cde"), names


FLAT = "{}.jpg c.jpg {}.txt c.txt"
SPLIT = "images/train/{}.jpg labels/train/{}.txt images/val/c.jpg labels/val/c.txt"
ALL = ["a.jpg", "b.jpg", "c.jpg"]
TRAIN_AB_TEST_C = {
    "only a test folder": ("{}.jpg {}.xml test/c.jpg test/c.xml", {}),
    "only a test list": (FLAT + " classes.txt", {"val.txt": "c.jpg"}),
    "only a test file": ("{}.jpg c.jpg", {"labels.json": ALL, "test.json": ALL[2:]}),
    "the whole beside its splits": (
        "{}.jpg c.jpg",
        {"all.json": ALL, "train.json": ALL[:2], "val.json": ALL[2:]},
    ),
    "one COCO file and lists": (
        "{}.jpg c.jpg",
        {"all.json": ALL, "train.txt": "a\nb", "val.txt": "c"},
    ),
    "one COCO file and folders": ("train/{}.jpg val/c.jpg", {"all.json": ALL}),
    "latest and contest": (
        "{}.jpg c.jpg",
        {"latest.json": ALL[:1], "contest/x.json": ALL[1:2], "val.json": ALL[2:]},
    ),
    "trainval and val": (FLAT + " classes.txt", {"trainval.txt": "a\nb\nc", "val.txt": "c"}),
    "three splits": ("Train/a.jpg Train/a.xml Val/b.jpg Val/b.xml Test/c.jpg Test/c.xml", {}),
    "VOC's other lists": (
        "JPEGImages/{}.jpg JPEGImages/c.jpg Annotations/{}.xml Annotations/c.xml",
        {
            "ImageSets/Main/train.txt": "a\nb",
            "ImageSets/Main/val.txt": "c",
            "ImageSets/Main/train_val.txt": "c -1",
            "ImageSets/Layout/test.txt": "a",
        },
    ),
    "an unlabelled test list": (
        FLAT + " d.jpg classes.txt",
        {"train.txt": "a\nb", "val.txt": "c", "test.txt": "d"},
    ),
    "Darknet": (
        FLAT,
        {
            "x.names": "cat",
            "x.data": "train = d/1.txt\nvalid = d/2.txt",
            "1.txt": "a\nb",
            "2.txt": "c",
        },
    ),
    "path": (
        SPLIT.replace("images/", "v2/images/").replace("labels/", "v2/labels/")
        + " images/val/z.jpg",
        {"pets.yml": "path: v2\ntrain: images/train\nval: images/val\nnames: [cat]"},
    ),
    "another machine": (
        SPLIT,
        {"data.yaml": "train: C:\\x\\images\\train\nValid: [/content/images/val]\nnames: [cat]"},
    ),
    "listed in data.yaml": (
        SPLIT,
        {
            "data.yaml": "train: 1.txt\nval: 2.txt\nnames: [cat]",
            "1.txt": "./images/train/a.jpg\n/x/images/train/b.jpg",
            "2.txt": "data/images/val/c.jpg",
        },
    ),
    "val not in data.yaml": (SPLIT, {"data.yaml": "train: images/train\nnames: [cat]"}),
    "names alone": (SPLIT, {"pets.yaml": "names: [cat]"}),
}


@pytest.mark.parametrize("case", TRAIN_AB_TEST_C)
def test_other_ways_to_give_a_split(tmp_path, case):
    assert sides(tree(tmp_path, *TRAIN_AB_TEST_C[case])) == ("ab", "c")


@pytest.mark.parametrize("name", ["latest", "contest", "test_tubes", "interval", "train"])
def test_a_folder_that_is_no_split(tmp_path, name):
    tree(tmp_path, f"{name}/0.jpg {name}/0.xml x/4.jpg x/4.xml x/1.jpg x/1.xml")
    assert sides(tmp_path) == ("01", "4")


@pytest.mark.parametrize(
    "contents",
    [
        {"data.yaml": "train: images/trian\nval: images/val\nnames: [cat]"},
        {"data.yaml": "train: images/train\nval: trian/images\nnames: [cat]"},
        {
            "data.yaml": "train: images/train\nval: images/val\ntest: [images/val, trian]\nnames: [cat]"
        },
        {"classes.txt": "cat", "train.txt": "a.jpg\nb.jpg", "val.txt": "trian.jpg"},
    ],
)
def test_a_path_that_is_not_there_is_an_error(tmp_path, contents):
    with pytest.raises(UserError, match="trian"):
        Problems(opened(tree(tmp_path, SPLIT, contents))[2].errors).raise_errors()


def test_a_val_split_without_labels_is_not_redrawn(tmp_path):
    tree(
        tmp_path,
        SPLIT.replace("labels/val", "labels/vall"),
        {"data.yaml": "train: images/train\nval: images/val\nnames: [cat]"},
    )
    with pytest.raises(UserError, match="no labels of the val split"):
        opened(tmp_path)


@pytest.mark.parametrize("content", ["", '{"images": [{"id": 1, "file_', "// note\n{}"])
def test_a_broken_file_of_a_split_is_an_error(tmp_path, content):
    with pytest.raises(UserError, match=r"train\.json"):
        opened(tree(tmp_path, "{}.jpg c.jpg", {"train.json": content, "val.json": ALL}))


def test_a_lone_test_folder_is_split_with_a_word(tmp_path):
    tree(tmp_path, "test/0.jpg test/0.xml test/4.jpg test/4.xml")
    assert sides(tmp_path) == ("0", "4")
    assert "only the test split has labels" in opened(tmp_path)[2].warnings[0]


@given(st.sets(st.integers(0, 299), min_size=1, max_size=60))
def test_an_image_keeps_its_side_when_others_are_added(numbers):
    every, problems = [Path(f"absent/{n}.jpg") for n in range(300)], Problems()
    some = [every[n] for n in numbers]
    before, after = held_out(some, problems), held_out(every, Problems())
    assert 45 < len(after) < 75
    if problems.remarks:
        assert len(before) == 1 < len(some) and "too few images" in problems.remarks[0]
    elif len(some) > 1:
        assert before == after.intersection(some)


@pytest.mark.parametrize(("copied", "expected"), [("4", ("0124", "7")), ("47", ("2", "0147"))])
def test_copies_stay_on_one_side(tmp_path, copied, expected):
    tree(tmp_path, " ".join(f"{n}.jpg {n}.xml" for n in "01247"))
    for source, target in zip(copied, "01"):
        shutil.copy(tmp_path / f"{source}.jpg", tmp_path / f"{target}.jpg")
    assert sides(tmp_path) == expected


def test_a_copy_across_the_users_split_is_named(tmp_path):
    tree(tmp_path, "train/a.jpg train/a.xml val/{}.jpg val/{}.xml")
    shutil.copy(tmp_path / "train/a.jpg", tmp_path / "val/b.jpg")
    assert opened(tmp_path)[2].warnings == [
        "test images that are trained on too, left out of the scoring: 1 (b.jpg)"
    ]
