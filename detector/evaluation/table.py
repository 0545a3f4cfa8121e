"""The papers' table: one row for each task."""

import csv
import io
from collections.abc import Mapping, Sequence

from detector.evaluation.metrics import Metrics

Row = Mapping[str, object]


def columns(metrics: Metrics) -> dict[str, str]:
    def shown(value: float | None) -> str:
        return "" if value is None else f"{value:.1f}"

    return {
        "mAP previous": shown(metrics.map_previous),
        "mAP current": shown(metrics.map_current),
        "mAP both": shown(metrics.map_known),
        "U-Recall": shown(metrics.u_recall),
        "U-Recall@10": shown(metrics.u_recall_10),
        "U-AP": shown(metrics.u_ap),
        "WI": f"{metrics.wi:.4f}",
        "A-OSE": str(metrics.a_ose),
        "protocol": metrics.protocol,
    }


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
