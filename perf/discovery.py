"""How pure the discovered groups are, and what a task trained on them alone is worth."""

import shutil
from collections import Counter
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Option

from detector.data.dataset import Dataset
from detector.evaluation.matching import MIN_IOU, paired_iou
from detector.evaluation.table import markdown
from detector.runs.folder import open_run
from owod_common.command import run
from owod_common.yaml_files import write_yaml
from perf.jobs import result_of

LEAST_BOXES, LEAST_PURITY = 10, 0.7


def main(
    model: Annotated[Path, Option(help="A run of task 1 of a benchmark with two tasks.")],
    out: Path = Path("runs/discovery"),
) -> None:
    """The labels stand in for the person who names groups. They give no box to training."""
    dataset = Dataset(open_run(model).benchmark())
    classes, later = dataset.benchmark.known(2), dataset.benchmark.task(2).classes
    images = {image.id: image for task in (1, 2) for image in dataset.training(task, classes)}
    (out / "photos").mkdir(parents=True)
    for image in images.values():
        shutil.copy(image.path, out / "photos")
    groups = result_of(
        "detector.discover", out / "photos", "--model", model, "--out", out / "groups"
    )["groups"]

    names, rows = {}, list[dict[str, object]]()
    for group in groups:
        shown: Counter[str] = Counter()
        for found in group["boxes"]:
            image, (x, y, width, height) = images[found["image_id"]], found["bbox"]
            overlap = paired_iou(np.array([x, y, x + width, y + height]), image.boxes)
            shown.update({name for name, iou in zip(image.names, overlap) if iou > MIN_IOU})
        name, count = max(((name, shown[name]) for name in later), key=lambda item: item[1])
        good = group["size"] >= LEAST_BOXES and count >= LEAST_PURITY * group["size"]
        if group["size"] >= LEAST_BOXES and count > group["size"] / 2:  # a person would name these
            names[group["id"]] = name
            rows.append(
                {
                    "class": name,
                    "boxes": group["size"],
                    "purity": f"{count / group['size']:.2f}",
                    "counts": good,
                    "suggested": group["name"],
                }
            )
    print(markdown(rows))
    print(
        f"{len({row['class'] for row in rows if row['counts']})} of {len(later)} classes",
        flush=True,
    )

    write_yaml(out / "groups" / "names.yaml", names)
    metrics = result_of("detector.teach", out / "groups")["metrics"]
    print({name: metrics[name] for name in ("map_previous", "map_current", "ap")})


if __name__ == "__main__":
    run(main)
