"""How pure the discovered groups are, and what marking the worst as junk removes."""

import shutil
from collections import Counter
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Option

from detector.data.dataset import Dataset
from detector.discovery.marks import NOT_AN_OBJECT
from detector.evaluation.matching import MIN_IOU, paired_iou
from detector.evaluation.model_pass import evaluate_run
from detector.evaluation.protocols import PROTOCOLS
from detector.evaluation.table import markdown
from detector.inference.engine import Engine
from detector.runs.folder import open_run
from owod_common.command import run
from owod_common.yaml_files import write_yaml
from perf.jobs import result_of

LEAST_BOXES, LEAST_PURITY = 10, 0.7
JUNK_GROUPS, JUNK_PURITY = 10, 0.15


def main(
    model: Annotated[Path, Option(help="A run of task 1 of a benchmark with two tasks.")],
    out: Path = Path("runs/discovery"),
) -> None:
    """The labels stand in for the person who names groups."""
    dataset = Dataset(open_run(model).benchmark())
    classes, later = dataset.benchmark.known(2), dataset.benchmark.task(2).classes
    images = {image.id: image for task in (1, 2) for image in dataset.training(task, classes)}
    (out / "photos").mkdir(parents=True)
    for image in images.values():
        shutil.copy(image.path, out / "photos")
    groups = result_of(
        "detector.discover", out / "photos", "--model", model, "--out", out / "groups"
    )["groups"]

    junk, rows = [], list[dict[str, object]]()
    for group in groups:
        shown: Counter[str] = Counter()
        for found in group["boxes"]:
            image, (x, y, width, height) = images[found["image_id"]], found["bbox"]
            overlap = paired_iou(np.array([x, y, x + width, y + height]), image.boxes)
            shown.update({name for name, iou in zip(image.names, overlap) if iou > MIN_IOU})
        name, count = max(((name, shown[name]) for name in later), key=lambda item: item[1])
        if shown.total() < JUNK_PURITY * group["size"]:
            junk.append((group["size"], group["id"]))
        elif group["size"] >= LEAST_BOXES:
            purity = count / group["size"]
            row = {"class": name, "boxes": group["size"], "purity": f"{purity:.2f}"}
            rows.append(row | {"counts": purity >= LEAST_PURITY, "suggested": group["name"]})
    good = {row["class"] for row in rows if row["counts"]}
    print(markdown(rows) if rows else "", end="")
    print(f"{len(good)} of {len(later)} classes, in {len(groups)} groups", flush=True)

    marked = {name: NOT_AN_OBJECT for _, name in sorted(junk)[-JUNK_GROUPS:]}
    write_yaml(out / "groups" / "names.yaml", marked)
    taught = result_of("detector.teach", out / "groups")["path"]
    for name, path in (("before", model), (f"after {len(marked)} junk groups", Path(taught))):
        figures = evaluate_run(Engine(open_run(path), cached=True), dataset, PROTOCOLS["default"])
        own = figures.scored.metrics
        right = round((own.shown_unknown_boxes or 0) * (own.shown_unknown_precision or 0) / 100)
        wrong = (own.shown_unknown_boxes or 0) - right
        print(f"{name}: {wrong} false and {right} right unknown boxes; mAP {own.map_known:.1f}")


if __name__ == "__main__":
    run(main)
