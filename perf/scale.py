"""Time and peak memory of each command, at a usual size and at ten times that."""

import os
import random
import subprocess
import sys
from itertools import islice, product
from pathlib import Path
from typing import Annotated

import msgspec
from typer import Option

from detector.data.formats.coco import write_coco
from detector.data.sample.scenes import scene, write_scenes
from detector.discovery.naming import NOUNS
from detector.runs.folder import STARTER
from owod_common.command import run
from owod_common.files import read_lines, write_json
from perf.jobs import result_of

PARTS = "start,annotations,classes,images,reports"
SMALL_LLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
COCO_IMAGES, COCO_BOXES = 118_287, 860_001
BENCHMARK = "tasks: [{{classes: [car, bicycle, cat, bird], train: [{{annotations: {}}}]}}]\n"
TEST_SET = "test: [{annotations: test.json}]\n"
API = """
import collections, pathlib, sys, detector
collections.deque(detector.Detector.load(sys.argv[1]).map(pathlib.Path(sys.argv[2]).iterdir()), 0)
"""
# A child's peak memory starts at its parent's, so a small process stands between.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6)
"""


def measure(name: str, *arguments: object) -> None:
    command = [sys.executable, "-c", LAUNCHER, sys.executable, *map(str, arguments)]
    seconds, gigabytes = map(float, subprocess.check_output(command).split())
    print(f"| {name} | {seconds:.2f} | {gigabytes:.2f} |", flush=True)


def command(module: str, size: str, *arguments: object) -> None:
    measure(f"`{module}`, {size}", "-m", module, *arguments)


def start_up(out: Path) -> None:
    for module in ("concepts.build", "detector.pipeline", "detector.predict"):
        command(module, "its help", "--help")
    command("detector.export", "the starter", "--out", out / "starter.onnx")


def first_reports(out: Path, data: Path | None) -> None:
    """At the default settings and from empty caches, so the LLM's time counts."""
    for name, source in {"the demo": "sample", **({data.name: data} if data else {})}.items():
        os.environ["OWOD_CACHE"] = str(out.resolve() / f"{name} cache")
        command("detector.pipeline", name, "--benchmark", source, "--out", out / name)


def classes(out: Path, count: int) -> None:
    names = (f"{size}{noun}" for size, noun in product(("", "toy "), read_lines(NOUNS, 1)))
    file, size = out / f"classes{count}.txt", f"{count} classes"
    file.write_text("\n".join(islice(names, count)))
    cache, home = ["--cache", out / f"answers{count}"], out / f"vocab{count}"
    flags = ["--classes", file, "--model", SMALL_LLM, *cache, "--out", home]
    for state in ("cold", "cached"):
        command("concepts.build", f"{size}, {state}", *flags)
    version = next(home.rglob("vocab.json")).parent
    command("concepts.show", size, version, "--html", out / f"vocab{count}.html")
    command("concepts.diff", size, version, version)
    command("concepts.answers", size, "export", out / f"answers{count}.jsonl", *cache)


def images(out: Path, count: int, overrides: list[str]) -> None:
    """Each size has its own cache, since the smaller's scenes are among the larger's."""
    folder = out / f"scenes{count}"
    os.environ["OWOD_CACHE"] = str(folder.resolve() / "cache")
    trained = training(folder, count, overrides)
    photos, size = folder / "images", f"{count} images"
    command("detector.predict", size, photos, "--model", trained, "--out", folder / "predicted")
    measure(f"`Detector.map`, {size}", "-c", API, trained, photos)
    command("detector.discover", size, photos, "--model", trained, "--out", folder / "groups")
    teaching(folder, count // 5, trained)


def training(folder: Path, count: int, overrides: list[str]) -> Path:
    write_scenes(folder, {"train": count - count // 5, "test": count // 5})
    (folder / "b.yaml").write_text(BENCHMARK.format("train.json") + TEST_SET)
    benchmark, size, out = ["--benchmark", folder / "b.yaml"], f"{count} images", folder / "run"
    command("detector.check", size, *benchmark)
    vocab = result_of("concepts.build", *benchmark, "--model", SMALL_LLM, "--out", folder / "vocab")
    command("detector.train", size, *benchmark, "--vocab", vocab["path"], "--out", out, *overrides)
    command("detector.evaluate", f"{count // 5} images", out)
    return out


def teaching(folder: Path, count: int, trained: Path) -> None:
    """Teach `trained` the cars of new scenes, and the starter a point on each."""
    lesson, labelled, points = folder / "lesson", [], []
    lesson.mkdir()
    for number in range(count):
        (image, objects), name = scene(random.Random(number)), f"{number}.jpg"
        image.save(lesson / name)
        cars = [(label, box) for label, box in objects if label == "car"]
        labelled.append((name, image.size, cars))
        middles = [((x0 + x1) / 2, (y0 + y1) / 2) for _, (x0, y0, x1, y1) in cars]
        points += [{"image": f"lesson/{name}", "at": middle} for middle in middles]
    write_coco(lesson / "train.json", labelled)
    write_json(file := folder / "points.yaml", {"wheels": points})
    size = f"{count} images with {len(points)} cars"
    command("detector.teach", size, lesson, "--from", trained, "--out", folder / "taught")
    command("detector.point", size, file, "--from", STARTER, "--out", folder / "pointed")


def annotations(out: Path) -> None:
    """As many images, boxes and polygon bytes as COCO's training file."""
    write_scenes(out / "coco", {"seed": 2})
    sources = sorted((out / "coco/images").iterdir())
    for number in range(COCO_IMAGES):
        (out / f"coco/images/{number}.jpg").symlink_to(sources[number % 2].name)
    shape = {"bbox": [10, 20, 100, 80], "segmentation": [[123.45] * 60]}
    content = {
        "images": [
            {"id": n, "file_name": f"{n}.jpg", "width": 352, "height": 264}
            for n in range(COCO_IMAGES)
        ],
        "annotations": [
            {"id": n, "image_id": n % COCO_IMAGES, "category_id": n % 4, **shape}
            for n in range(COCO_BOXES)
        ],
        "categories": [
            {"id": n, "name": name} for n, name in enumerate(("car", "bicycle", "cat", "bird"))
        ],
    }
    (out / "coco/big.json").write_bytes(msgspec.json.encode(content))
    del content
    (out / "coco/b.yaml").write_text(BENCHMARK.format("big.json"))
    command("detector.check", "as large as COCO train", "--benchmark", out / "coco/b.yaml")


def main(
    parts: Annotated[str, Option(help="Which to measure.")] = PARTS,
    data: Annotated[Path | None, Option(help="A labelled folder to take to its report.")] = None,
    usual_classes: int = 10,
    usual_images: Annotated[int, Option(min=20)] = 100,
    patches: Annotated[int, Option(help="backbone.patches for the image counts.")] = 900,
    out: Path = Path("runs/scale"),
) -> None:
    """Print a table of seconds and gigabytes. The image counts train for one epoch."""
    out.mkdir(parents=True)
    os.environ["OWOD_CACHE"] = str(out.resolve() / "cache")
    print("| | seconds | peak GB |\n|---|---|---|")
    if "start" in parts:
        start_up(out)
    if "annotations" in parts:
        annotations(out)
    for count in (usual_classes, 10 * usual_classes) if "classes" in parts else ():
        classes(out, count)
    for count in (usual_images, 10 * usual_images) if "images" in parts else ():
        images(out, count, [f"backbone.patches={patches}", "train.epochs=1", "train.min_steps=0"])
    if "reports" in parts:
        first_reports(out, data)


if __name__ == "__main__":
    run(main)
