"""Time and peak memory of each command, at a usual size and at ten times that."""

import os
import subprocess
import sys
from itertools import islice, product
from pathlib import Path
from typing import Annotated

import msgspec
from typer import Option

from detector.data.sample.scenes import write_scenes
from detector.discovery.naming import NOUNS
from owod_common.command import run
from owod_common.files import read_lines

SMALL_LLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
COCO_IMAGES, COCO_BOXES = 118_287, 860_001
BENCHMARK = "tasks: [{{classes: [car, bicycle, cat, bird], train: [{{annotations: {}}}]}}]\n"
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


def start_up(out: Path) -> None:
    for module in ("concepts.build", "detector.pipeline", "detector.predict"):
        measure(f"`{module} --help`", "-m", module, "--help")
    write_scenes(out / "one", {"test": 1})
    photo = out / "one/images/test-000.jpg"
    measure(
        "`detector.predict`, one photo", "-m", "detector.predict", photo, "--out", out / "one/out"
    )
    measure(
        "Python: import, load and one photo",
        "-c",
        f"from detector import Detector; Detector.load()({str(photo)!r})",
    )
    measure("`detector.export`", "-m", "detector.export", "--out", out / "starter.onnx")


def classes(out: Path, count: int) -> None:
    names = (f"{size}{noun}" for size, noun in product(("", "toy "), read_lines(NOUNS, 1)))
    (out / f"{count}.txt").write_text("\n".join(islice(names, count)))
    flags = [
        "--classes",
        out / f"{count}.txt",
        "--model",
        SMALL_LLM,
        "--cache",
        out / f"cache{count}",
        "--out",
        out,
    ]
    for state in ("cold", "cached"):
        measure(
            f"`concepts.build`, {count} classes, 135M model, {state}",
            "-m",
            "concepts.build",
            *flags,
        )


def images(out: Path, count: int, overrides: list[str]) -> None:
    folder = out / f"scenes{count}"
    write_scenes(folder, {"train": count})
    (folder / "b.yaml").write_text(BENCHMARK.format("train.json"))
    benchmark = ["--benchmark", folder / "b.yaml"]
    measure(f"`detector.check`, {count} images", "-m", "detector.check", *benchmark)
    flags = [*benchmark, "--model", SMALL_LLM, "--out", folder / "runs", *overrides]
    measure(f"`detector.pipeline`, {count} images", "-m", "detector.pipeline", *flags)
    flags = ["--model", folder / "runs/task1", folder / "images", "--out", folder / "out"]
    measure(f"`detector.predict` and report, {count} images", "-m", "detector.predict", *flags)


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
    measure(
        "`detector.check`, a file the size of COCO train",
        "-m",
        "detector.check",
        "--benchmark",
        out / "coco/b.yaml",
    )


def main(
    parts: Annotated[str, Option(help="Which to measure.")] = "start,classes,images,annotations",
    patches: Annotated[int, Option(help="backbone.patches for the image counts.")] = 900,
    epochs: float = 1,
    out: Path = Path("runs/scale"),
) -> None:
    """Print a table of seconds and gigabytes. The images are generated scenes."""
    out.mkdir(parents=True)
    os.environ["OWOD_CACHE"] = str(out.resolve() / "cache")
    print("| | seconds | peak GB |\n|---|---|---|")
    if "start" in parts:
        start_up(out)
    if "annotations" in parts:
        annotations(out)
    for count in (20, 200) if "classes" in parts else ():
        classes(out, count)
    for count in (1000, 10_000) if "images" in parts else ():
        images(
            out,
            count,
            [f"backbone.patches={patches}", f"train.epochs={epochs}", "train.min_steps=0"],
        )


if __name__ == "__main__":
    run(main)
