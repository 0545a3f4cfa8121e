"""Clicked concepts and vocabulary cells, in the files of detector.point and concepts.build."""

import os
from pathlib import Path
from typing import Any

from concepts.construction.edits import Cells, Edits
from concepts.vocabulary import Vocabulary
from detector.discovery.folder import EDITS, POINTS, Discovery
from detector.reviewing.history import Clicked, History
from owod_common.errors import UserError
from owod_common.yaml_files import read_yaml


def read_points(discovery: Discovery) -> dict[str, list[Clicked]]:
    file = discovery.path / POINTS
    return read_yaml(file, dict[str, list[Clicked]]) if file.exists() else {}


def points_on(discovery: Discovery, photo: Path) -> list[dict[str, Any]]:
    return [
        {"concept": concept, "at": point.at}
        for concept, points in read_points(discovery).items()
        for point in points
        if Path(os.path.normpath(discovery.path / point.image)) == photo
    ]


def set_point(
    discovery: Discovery, concept: str, photo: Path, at: tuple[float, float], *, there: bool
) -> str:
    others = [
        point
        for point in read_points(discovery).get(concept, [])
        if (Path(os.path.normpath(discovery.path / point.image)), point.at) != (photo, at)
    ]
    points = others + [Clicked(os.path.relpath(photo, discovery.path), at)] * there
    title = f"Pointed at “{concept}”" if there else f"Removed a point of “{concept}”"
    History(discovery.path).change(title, "points", {concept: points or None})
    return title


def read_cells(discovery: Discovery, vocabulary: Vocabulary) -> dict[str, dict[str, bool]]:
    """For each concept, what has been ruled of which class."""
    file = discovery.path / EDITS
    cells = read_yaml(file, Edits).cells if file.exists() else {}
    return {text: own.stated(vocabulary.classes) for text, own in cells.items()}


def cells_by_doubt(discovery: Discovery, vocabulary: Vocabulary) -> list[dict[str, Any]]:
    """The least certain first. Among equals, what a class has says more than what it lacks."""
    ruled = read_cells(discovery, vocabulary)
    concepts = {own.text: own for own in (*vocabulary.discriminative, *vocabulary.shared)}
    cells = [
        (abs(confidence - 50), name not in concept.classes, text, name, confidence)
        for text, concept in concepts.items()
        for name, confidence in zip(vocabulary.classes, concept.confidence)
    ]
    return [
        {"concept": text, "name": name, "has": name in concepts[text].classes}
        | {"confidence": confidence, "ruled": ruled.get(text, {}).get(name)}
        for *_, text, name, confidence in sorted(cells)
    ]


def set_cell(
    discovery: Discovery, vocabulary: Vocabulary, concept: str, name: str, has: bool | None
) -> str:
    """None takes the ruling back."""
    texts = {own.text for own in (*vocabulary.discriminative, *vocabulary.shared)}
    if concept not in texts or name not in vocabulary.classes:
        raise UserError(f"the vocabulary has no cell for {name!r} and {concept!r}")
    ruled = read_cells(discovery, vocabulary).get(concept, {}) | {name: has}
    holders, others = ([n for n in ruled if ruled[n] is value] for value in (True, False))
    verb = {True: "has", False: "lacks", None: "is open again on"}[has]
    title = f"“{name}” {verb} “{concept}”"
    cells = Cells(holders, others) if holders or others else None
    History(discovery.path).change(title, "cells", {concept: cells})
    return title
