"""Speed, as ratios to stock Detectron2 Faster R-CNN timed in the same run."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
from typer import Option

from concepts.benchmark import load_benchmark
from concepts.vocabulary import load_vocabulary
from detector.data.dataset import Dataset
from detector.data.images import read_image
from detector.evaluation.table import markdown
from detector.inference.api import Detector
from detector.inference.selection import Suppression, select
from detector.modeling.backbones.resnet import load_imagenet
from detector.modeling.common.batch import Batch, Sample
from detector.modeling.common.layers import freeze
from detector.modeling.methods import build_model
from detector.settings.config import load_config
from detector.training.examples import Example
from detector.training.loop import Trainer
from owod_common.command import note, run
from owod_common.hardware import fast_dtype, keep_freed_memory, mixed_precision
from perf.baselines import StockFasterRCNN
from perf.jobs import side_by_side

CPU = torch.device("cpu")
WEIGHTS = "timm/resnet50.tv_in1k"
STEP_IMAGES = 2


def sized(example: Example, width: int, height: int) -> Sample:
    pixels = torch.from_numpy(np.array(read_image(example.path).resize((width, height))))
    boxes = torch.from_numpy(example.boxes) * torch.tensor([width, height] * 2)
    return Sample(pixels, (width, height), boxes=boxes, labels=torch.from_numpy(example.labels))


def paper_jobs(
    method: str, vocab: str, photo: Sample, batch: list[Sample]
) -> dict[str, Callable[[], object]]:
    config = load_config(
        method, "paper", 0, [f"train.batch={len(batch)}", f"train.micro_batch={len(batch)}"]
    )
    frozen, learning = (build_model(config, load_vocabulary(vocab), 0) for _ in range(2))
    for model in (frozen, learning):
        load_imagenet(model.get_submodule("backbone.fpn.bottom_up"), WEIGHTS)
    freeze(frozen, fast_dtype(CPU))
    trainer = Trainer(learning, config.train, 0, Path(), CPU)

    def detect() -> None:
        with torch.no_grad(), mixed_precision(CPU):
            found = frozen.detect(Batch.of([photo], CPU))
        select(found, Suppression(config.nms, config.unknown_nms, config.voting))

    return {
        f"{method} inference": detect,
        f"{method} step": lambda: trainer.update(learning, batch, 1e-6),
    }


def cold_training(benchmark: Path, vocab: str, out: Path) -> float:
    with tempfile.TemporaryDirectory() as cache:
        command = [
            "-m",
            "detector.train",
            "--benchmark",
            str(benchmark),
            "--vocab",
            vocab,
            "--out",
            str(out),
        ]
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, *command], env=os.environ | {"OWOD_CACHE": cache}, check=True
        )
        return time.perf_counter() - start


def main(
    benchmark: Annotated[Path, Option(help="voc-10-10.yaml, with its data.")],
    vocab: Annotated[str, Option(help="Its vocabulary for task 1.")],
    out: Annotated[Path, Option(help="Where the timed run is trained.")] = Path("runs/speed"),
    rounds: int = 5,
) -> None:
    """Print the speed table. If --out holds a run already, training is not timed again."""
    keep_freed_memory()  # the stock model gains from this too
    training = None if out.exists() else cold_training(benchmark, vocab, out)
    dataset = Dataset(load_benchmark(benchmark))
    examples = [Example.of(image, dataset.benchmark.known(1)) for image in dataset.training(1)]
    photo, batch = (
        sized(examples[0], 800, 600),
        [replace(sized(e, 640, 480), seed=1) for e in examples[:STEP_IMAGES]],
    )
    stock, detector, paths = (
        StockFasterRCNN(WEIGHTS),
        Detector.load(out, device="cpu"),
        (image.path for image in dataset.test()),
    )
    jobs: dict[str, Callable[[], object]] = {
        "stock inference": lambda: stock.detect(photo),
        "stock step": lambda: stock.step(batch),
        "one": lambda: [detector(next(paths)) for _ in range(4)],
        "folder": lambda: list(detector.map([next(paths) for _ in range(13)])),
    }
    jobs |= paper_jobs("ipow", vocab, photo, batch) | paper_jobs("orthogonal", vocab, photo, batch)
    t = side_by_side(jobs, rounds)
    note(json.dumps(t))
    infer, step = t["stock inference"], t["stock step"]
    measured = [
        ("`quick` prediction, one photo a call", t["one"] / 4, infer, 4),
        ("`quick` prediction, per photo of a list", t["folder"] / 13, infer, 4),
        ("`quick` training, cold cache; stock: 150 images", training, 150 * step / STEP_IMAGES, 1),
        ("IPOW `paper` inference", t["ipow inference"], infer, 2),
        ("IPOW `paper` training step", t["ipow step"], step, 2),
        ("`orthogonal` `paper` inference", t["orthogonal inference"], infer, 1 / 4.5),
        ("`orthogonal` `paper` training step", t["orthogonal step"], step, 1 / 1.4),
    ]
    rows = [
        {
            "": name,
            "ours, s": f"{ours:.3g}",
            "baseline, s": f"{theirs:.3g}",
            "times faster": f"{theirs / ours:.2f}",
        }
        | {"target": f"{target:.2f}", "met": "yes" if theirs / ours >= target else "no"}
        for name, ours, theirs, target in measured
        if ours
    ]
    print(markdown(rows))


if __name__ == "__main__":
    run(main)
