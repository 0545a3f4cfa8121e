"""The manual's commands, run in order at small size."""

import re
import shlex
import shutil
import subprocess
import sys

import pytest

from concepts.benchmark import load_benchmark
from concepts.vocabulary import load_vocabulary
from tests.support import ROOT, ROUGH, command, environment

TINY = [
    *ROUGH,
    "train.steps=12",
    "backbone.train_sides=96",
    "backbone.test_side=96",
    "train.batch=2",
    "train.mosaics=",
]
ASKING = ("concepts.build", "concepts.grade", "detector.pipeline", "detector.teach")
SMALLER = {
    "detector.train": TINY,
    "detector.pipeline": TINY,
    "detector.discover": ["--unknown-threshold", 0, "--no-suggest", "--distance", 1],
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def commands(*pages):
    lines = [line for page in pages for block in blocks(page, "sh") for line in block.splitlines()]
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("./run ")]


def run_small(words, folder, *more):
    return command(*words, *SMALLER.get(words[0], ()), *more, cwd=folder)


@pytest.fixture
def home(scenes, tmp_path):
    shutil.copytree(scenes / "images", tmp_path / "my-dataset/images")
    shutil.copy(scenes / "test.json", tmp_path / "my-dataset/result.json")
    shutil.copytree(
        scenes / "images", tmp_path / "new-photos", ignore=shutil.ignore_patterns("train-*")
    )
    shutil.copy(scenes / "images/test-000.jpg", tmp_path / "photo.jpg")
    return tmp_path


def test_your_own_data_discovery_and_export(home, server):
    pages = ("your-own-data", "explanations", "discovery", "python")
    for words in commands(*(f"docs/{page}.md" for page in pages)):
        if words[0] == "detector.point":  # the LLM may name other concepts
            concept = load_vocabulary(home / "runs/mine/task1").vocabulary.discriminative[0].text
            points = blocks("docs/explanations.md", "yaml")[0].replace("wheels", concept)
            (home / "points.yaml").write_text(points)
        if words[0] == "detector.teach":
            (home / "discovered/names.yaml").write_text("group-01: tractor")
        assert run_small(words, home, *server.flags * (words[0] in ASKING))
    assert all(
        (home / name).exists()
        for name in ("runs/mine-2/results.csv", "discovered/run/run.json", "mine.onnx")
    )


def test_the_python_example(home):
    code = blocks("docs/python.md", "python")[0]
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=home, env=environment(), capture_output=True, text=True
    )
    assert done.returncode == 0 and "wheels" in done.stdout, done.stderr


def test_the_vocabulary_page(server, tmp_path):
    (tmp_path / "classes.txt").write_text("cat\nbus\n")
    (tmp_path / "animals.csv").write_text("class,fur\ncat,1\ntrout,0\n")
    (tmp_path / "edits.yaml").write_text(blocks("docs/vocabulary.md", "yaml")[0])
    versions = {}
    for words in commands("docs/vocabulary.md"):
        llm = server.flags * (words[0] in ASKING)
        result = run_small([versions.get(word, word) for word in words], tmp_path, *llm)
        if "classes.txt" in words and result["version"]:
            versions["EDITED" if "--edits" in words else "VOCAB"] = result["version"]
    assert versions["VOCAB"] != versions["EDITED"] and (tmp_path / "map.html").exists()


@pytest.mark.slow
@pytest.mark.detectron2
def test_the_reproducing_page(scenes, tmp_path):
    voc, classes = tmp_path / "data/VOCdevkit/VOC2007", load_benchmark("voc-10-10").known(2)
    for folder in ("JPEGImages", "Annotations", "ImageSets/Main"):
        (voc / folder).mkdir(parents=True)
    box = "<bndbox><xmin>{0}</xmin><ymin>{0}</ymin><xmax>200</xmax><ymax>200</ymax></bndbox>"
    for number, split in enumerate(("trainval", "test")):
        shutil.copy(scenes / f"images/test-00{number}.jpg", voc / f"JPEGImages/{split}.jpg")
        objects = "".join(
            f"<object><name>{name}</name>{box.format(5 * i + 1)}</object>"
            for i, name in enumerate(classes)
        )
        (voc / f"Annotations/{split}.xml").write_text(f"<annotation>{objects}</annotation>")
        (voc / f"ImageSets/Main/{split}.txt").write_text(split)
    quicker = ["train.steps=2", "train.rate=0.0001", "objects.edge_steps=0"]
    results = [
        run_small(words, tmp_path, *quicker * (words[0] != "detector.evaluate"))
        for words in commands("docs/reproducing.md")
    ]
    assert len(results[0]["tasks"]) == 2 and results[-1]["protocol"] == "11-point"
    table = (tmp_path / "runs/ipow/results.csv").read_text()
    assert all(task["vocab"].rpartition("/")[2] in table for task in results[0]["tasks"])


def test_the_example_benchmark_file(tmp_path):
    (tmp_path / "b.yaml").write_text(blocks("docs/formats.md", "yaml")[0])
    assert load_benchmark(tmp_path / "b.yaml").known(2) == ("car", "ute", "dog")


def test_links_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("detector/*/README.md")]:
        for target, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", page.read_text()):
            file = page.parent / (target or page.name)
            assert file.exists() and (not anchor or anchor in anchors(file)), (page, target, anchor)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_modules_that_the_manual_names_exist():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for path in re.findall(r"`(\w+/[\w/]+\.py)`", page.read_text()):
            assert (ROOT / path).is_file(), (page.name, path)
