"""The papers' table: one row for each task."""

import csv
import io
from collections.abc import Mapping, Sequence

from detector.evaluation.metrics import Metrics

Row = Mapping[str, object]


def columns(metrics: Metrics) -> dict[str, str]:
    def shown(value: float | None) -> str:
        return "" if value is None else f"{value:.1f}"

    coco = {
        "AP 0.5": metrics.ap50,
        "AP 0.75": metrics.ap75,
        "AP small": metrics.ap_small,
        "AP medium": metrics.ap_medium,
        "AP large": metrics.ap_large,
    }
    return {
        "mAP previous": shown(metrics.map_previous),
        "mAP current": shown(metrics.map_current),
        "mAP both": shown(metrics.map_known),
        "AP 0.5:0.95": shown(metrics.map_coco),
        **{name: shown(value) for name, value in coco.items() if metrics.protocol == "coco"},
        "U-Recall": shown(metrics.u_recall),
        "U-Recall@10": shown(metrics.u_recall_10),
        "U-AP": shown(metrics.u_ap),
        "WI": f"{metrics.wi:.4f}",
        "A-OSE": str(metrics.a_ose),
        "shown precision": shown(metrics.shown_known_precision),
        "shown recall": shown(metrics.shown_known_recall),
        "shown U-precision": shown(metrics.shown_unknown_precision),
        "shown U-recall": shown(metrics.shown_unknown_recall),
        "protocol": metrics.protocol,
        "left out": str(metrics.left_out),
    }


def remarks(metrics: Metrics) -> list[str]:
    """What a reader of the figures must know about the test set."""
    lines, count = [], metrics.left_out
    if count:
        images = "1 test image was" if count == 1 else f"{count} test images were"
        lines.append(f"{images} trained on, and so left out of the scoring.")
    if tasks := ", ".join(map(str, metrics.unrecorded_tasks)):
        lines.append(
            "It is not known whether a scored image was trained on: the run has no record of the "
            f"images of task {tasks}, so only those that its benchmark lists were compared."
        )
    return lines


def markdown(rows: Sequence[Row]) -> str:
    cells = [list(rows[0]), *([str(value) for value in row.values()] for row in rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells)]
    cells.insert(1, ["-" * width for width in widths])
    return "".join(f"| {' | '.join(map(str.ljust, line, widths))} |\n" for line in cells)


def comma_separated(rows: Sequence[Row]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()
