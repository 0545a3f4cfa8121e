"""How well a backend's inversion agrees with a class × attribute table."""

import csv
import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from concepts.benchmark import Benchmark, Task, checked
from concepts.construction.inversion import invert
from concepts.construction.subjects import describe
from concepts.llm.oracle import Oracle
from owod_common.errors import UserError
from owod_common.files import read_text

_CELLS = {"1": True, "0": False, "1.0": True, "0.0": False, "true": True, "false": False}
_CELLS |= {"yes": True, "no": False}


@dataclass(frozen=True)
class Truth:
    classes: tuple[str, ...]
    attributes: tuple[str, ...]
    has: np.ndarray  # bool (classes, attributes)


@dataclass(frozen=True)
class Grade:
    f1: float  # over all cells
    auc: float | None  # mean over the attributes that some classes have and some lack
    predicted: dict[str, list[str]]


def read_truth(path: Path) -> Truth:
    text = read_text(path, 5)
    try:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=max(",;\t", key=text.count))
        rows = [[cell.strip() for cell in row] for row in reader if "".join(row).strip()]
    except csv.Error as error:
        raise UserError(f"{path}: {error}") from None
    columns = [j for j, name in enumerate(rows[0]) if j and name] if rows else []
    if len(rows) < 2 or not columns:
        raise UserError(f"{path}: the first row must name the attributes, and each other a class")
    attributes = tuple(" ".join(rows[0][j].split()) for j in columns)
    if len(set(attributes)) < len(attributes):
        raise UserError(f"{path}: the first row names an attribute twice")
    has = np.zeros((len(rows) - 1, len(columns)), dtype=bool)
    for i, row in enumerate(rows[1:]):
        for k, j in enumerate(columns):
            cell = row[j] if j < len(row) else ""
            if cell.lower() not in _CELLS:
                raise UserError(f"{path}: {row[0]!r} × {attributes[k]!r} is {cell!r}, not 0 or 1")
            has[i, k] = _CELLS[cell.lower()]
    classes = checked(Benchmark(tasks=(Task(tuple(row[0] for row in rows[1:])),)), path).known(1)
    return Truth(classes, attributes, has)


def grade(oracle: Oracle, truth: Truth, domain: str = "") -> Grade:
    from sklearn.metrics import f1_score, roc_auc_score

    table = invert(oracle, describe(oracle, truth.classes, {}, domain), truth.attributes)
    areas = [
        roc_auc_score(has, odds) for has, odds in zip(truth.has.T, table.T) if 0 < has.mean() < 1
    ]
    return Grade(
        f1=float(f1_score(truth.has.ravel(), table.ravel() > 0, zero_division=0)),
        auc=float(np.mean(areas)) if areas else None,
        predicted={
            attribute: [name for name, odds in zip(truth.classes, column) if odds > 0]
            for attribute, column in zip(truth.attributes, table.T)
        },
    )
