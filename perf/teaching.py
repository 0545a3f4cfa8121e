"""What a few photos teach, how long it takes, and what the earlier classes lose."""

import random
import shutil
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Option

from concepts.benchmark import load_benchmark
from detector.data.dataset import Dataset
from detector.data.formats.coco import write_coco
from detector.data.labelled import LabelledImage
from detector.evaluation.detections import DetectionTable
from detector.evaluation.model_pass import as_table
from detector.evaluation.protocols import PROTOCOLS
from detector.evaluation.scoring import score_detections
from detector.evaluation.shown import EVERY_BOX
from detector.evaluation.table import markdown
from detector.inference.engine import Engine
from detector.runs.folder import STARTER, open_run
from owod_common.command import note, run
from owod_common.processes import spread
from perf.jobs import result_of

PHOTOS = 5


def examples(pool: Sequence[LabelledImage], names: Sequence[str], seed: int, out: Path) -> Path:
    """A labelled folder: five photos of each class, with that class's boxes alone."""
    chosen: dict[Path, LabelledImage] = {}
    for name in names:
        showing = [i for i in pool if name in np.array(i.names)[~i.difficult]]
        for image in random.Random(seed).sample(showing, PHOTOS):
            own = image.keeping([name])
            chosen[own.path] = chosen.get(own.path, own).merged(own)
    out.mkdir(parents=True)
    rows = [
        (Path(shutil.copy(path, out)).name, (i.width, i.height), [*zip(i.names, i.boxes.tolist())])
        for path, i in chosen.items()
    ]
    write_coco(out / "labels.json", rows)
    return out


def taught(folder: Path, start: Path, *flags: object) -> tuple[Path, float]:
    """The new run, and the command's seconds, from empty caches."""
    with tempfile.TemporaryDirectory() as cache:
        began, out = time.perf_counter(), folder.with_name(f"{folder.name}-run")
        words = [folder, "--from", start, "--out", out, *flags]
        note(result_of("detector.teach", *words, OWOD_CACHE=cache)["summary"])
        return out, time.perf_counter() - began


def figures(path: Path, test: Sequence[LabelledImage], old: int) -> dict[str, str]:
    engine = Engine(open_run(path), cached=True)
    classes = engine.run.pinned.vocabulary.classes

    def look(number: int) -> list[DetectionTable]:
        found = engine.look(test[number].path).candidates
        both = engine.select(found), engine.shown(found, engine.thresholds())
        return [as_table(own, number, len(classes)) for own in both]

    tables = map(DetectionTable.joined, zip(*spread(look, range(len(test)), "scoring")))
    every, shown = (
        score_detections(table, test, classes, old, rules)
        for table, rules in zip(tables, (PROTOCOLS["default"], replace(EVERY_BOX, name="default")))
    )
    row, labels = dict[str, str](), shown.matches.detections.labels
    for name, first, end in (("old", 0, old), ("new", old, len(classes))):
        rows = (labels >= first) & (labels < end)
        there = (shown.truth.labels >= first) & (shown.truth.labels < end) & ~shown.truth.ignored
        right, wrong = shown.matches.true[rows].sum(), shown.matches.false[rows].sum()
        ap = every.metrics.map_previous if name == "old" else every.metrics.map_current
        values = {"mAP": ap, "recall": 100 * right / max(1, there.sum())}
        values["precision"] = 100 * right / max(1, right + wrong)
        row |= {f"{name} {k}": "" if ap is None else f"{v:.1f}" for k, v in values.items()}
    return row


def main(
    data: Annotated[Path, Option(help="The folder that holds everyday/ and blood-cells/.")],
    model: Annotated[Path, Option(help="A run of task 1 of voc-10-10.yaml.")],
    vocab: Annotated[str, Option(help="The vocabulary of its task 2.")],
    out: Path = Path("runs/teaching"),
    draws: int = 3,
    only: Annotated[list[str] | None, Option(help="Any of: ten chain blood times.")] = None,
) -> None:
    """Recall and precision are of the boxes that are shown by default."""
    voc = Dataset(load_benchmark(data / "everyday/voc-10-10.yaml"))
    pool, new, test, rows = voc.training(2), voc.benchmark.task(2).classes, voc.test(), []

    blood = Dataset(load_benchmark(data / "blood-cells/two-tasks.yaml"))
    names = blood.benchmark.known(2)

    def add(name: str, path: Path, old: int = 10) -> None:
        rows.append({"": name, **figures(path, test, old)})
        note(markdown(rows[-1:]))

    parts = only or ["ten", "chain", "blood", "times"]
    if {"ten", "chain"} & set(parts):
        add("task 1", model)
    for seed in range(draws * ("ten" in parts)):
        folder = examples(pool, new, seed, out / f"ten-{seed}")
        add(f"ten classes, draw {seed}", taught(folder, model, "--vocab", vocab)[0])
    if "chain" in parts:
        last = model
        for name in new[1:6]:
            last = taught(examples(pool, [name], 0, out / name), last)[0]
        add("five classes in turn", last)
    if "blood" in parts:
        add("the starter", STARTER, 20)
        cells = taught(examples(blood.training(1, names), names, 0, out / "blood"), STARTER)[0]
        add("taught blood cells", cells, 20)
        rows.append({"": "on their test images"} | figures(cells, blood.test(), 20))
    print(markdown(rows) if rows else "", end="")
    if "times" in parts:
        ten = taught(examples(pool, new, 0, out / "timed-ten"), model, "--vocab", vocab)[1]
        one = taught(examples(blood.training(1, names), names[-1:], 0, out / "timed-one"), STARTER)
        print(f"ten classes: {ten:.1f} s; one more for the starter, with the LLM: {one[1]:.1f} s")


if __name__ == "__main__":
    run(main)
