"""Every method, under every recipe, must learn a few real photos by heart."""

from pathlib import Path
from typing import Annotated

from typer import Option

from concepts.benchmark import Benchmark, Source, Task, load_benchmark
from concepts.vocabulary import Pinned, shipped
from detector.data.dataset import Dataset
from detector.data.labelled import LabelledImage
from detector.evaluation.leaks import HeldOut
from detector.evaluation.model_pass import evaluate_run
from detector.evaluation.protocols import PROTOCOLS
from detector.inference.engine import Engine
from detector.settings.config import Config, load_config
from detector.training.task import train_task
from owod_common.command import run

PHOTOS = 4
COMMON = ["backbone.flip=false", "train.mosaics=", "train.batch=1", "train.warmup=20"]
SETTINGS = {
    "quick": ["train.steps=300"],
    # Small pictures and a high rate bring the paper's models within reach of a CPU.
    "paper": ["backbone.train_sides=160", "backbone.test_side=160", "train.drops="],
    "ipow paper": ["train.steps=200", "train.rate=0.004", "train.clip=10", "rois.sampled=128"],
    "cascade paper": [
        *("train.steps=800", "train.rate=0.0001", "cascade.stages=3", "cascade.grid=8"),
        *("cascade.dynamic=8", "cascade.feedforward=256", "cascade.size=4"),
    ],
}


class Few(Dataset):
    """The same few photos to train and to test on."""

    def training(self, task: int, classes: object = None) -> list[LabelledImage]:
        images = (image.keeping(self.benchmark.known(1)) for image in super().test())
        return [image for image in images if image.names and not image.difficult.any()][:PHOTOS]

    def test(self) -> list[LabelledImage]:
        return self.training(1)


def learned(dataset: Dataset, pinned: Pinned, config: Config, out: Path) -> float:
    """The mAP of a new run on a data set whose test images are its training images."""
    engine = Engine(train_task(dataset, 1, pinned, config, out))
    found = evaluate_run(engine, dataset, PROTOCOLS["default"], HeldOut(dataset.test()))
    return found.scored.metrics.map_known or 0.0


def overfit(voc: Path, method: str, recipe: str, out: Path) -> float:
    classes, pinned = (
        load_benchmark("voc-10-10").known(1),
        shipped(load_benchmark("voc-10-10"), 1),
    )
    assert pinned
    source = (Source(".", split="trainval"),)
    dataset = Few(
        Benchmark(name="few", tasks=(Task(classes),), test=source, root=str(voc), origin=str(voc))
    )
    own = SETTINGS.get(f"{'ipow' if method == 'ipow' else 'cascade'} {recipe}", [])
    if (method, recipe) == (
        "combined",
        "quick",
    ):  # with 216 boxes, too few start near a small object
        own = ["cascade.boxes=500", "cascade.grid=8"]
    config = load_config(method, recipe, 0, [*COMMON, *SETTINGS[recipe], *own])
    return learned(dataset, pinned, config, out / f"{method}-{recipe}")


def main(
    voc: Annotated[Path, Option(help="A VOC 2007 folder.")], out: Path = Path("runs/overfit")
) -> None:
    """Print the mAP of each method and recipe on the photos that it was trained on."""
    for recipe in ("quick", "paper"):
        for method in ("ipow", "orthogonal", "combined"):
            print(f"{method} {recipe}: {overfit(voc, method, recipe, out):.1f}", flush=True)


if __name__ == "__main__":
    run(main)
