"""A vocabulary as text and as a page."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from concepts.construction.edits import edit_log
from concepts.review.authors import author, authors
from concepts.vocabulary import Vocabulary
from owod_common.errors import UserError, suggestion
from owod_common.pages import write_page


def overview(vocabulary: Vocabulary) -> str:
    lines = [
        f"{vocabulary.version}: task {vocabulary.task}, parent {vocabulary.parent or 'none'}",
        f"classes: {', '.join(vocabulary.classes)}",
    ]
    for kind in ("discriminative", "shared"):
        concepts = getattr(vocabulary, kind)
        lines += [f"\n{len(concepts)} {kind} concepts"]
        lines += [f"  {concept.text}: {', '.join(concept.classes)}" for concept in concepts]
    return "\n".join(lines)


def of_classes(vocabulary: Vocabulary, names: Sequence[str]) -> str:
    """One class's concepts, or what separates two classes and what they share."""
    for name in names:
        if name not in vocabulary.classes:
            raise UserError(
                f"{name!r} is not a class of this vocabulary{suggestion(name, vocabulary.classes)}"
            )
    lines = []
    for name in names:
        lines.append(f"{name} has")
        for concept in vocabulary.discriminative:
            unlike = [b for a, b in concept.pairs if a == name and (len(names) == 1 or b in names)]
            if unlike:
                lines.append(f"  {concept.text}, unlike {', '.join(unlike)}")
    lines.append(f"shared concepts of {' and '.join(names)}")
    columns = [vocabulary.classes.index(name) for name in names]
    for shared in vocabulary.shared:
        if set(names) <= set(shared.classes):
            lines.append(
                f"  {shared.text} ({', '.join(f'{shared.confidence[i]}%' for i in columns)})"
            )
    return "\n".join(lines)


def write_html(vocabulary: Vocabulary, path: Path) -> None:
    write_page(
        Path(__file__).with_name("vocabulary.html"),
        path,
        title=f"Vocabulary {vocabulary.version}",
        vocabulary=vocabulary,
        concepts=_rows(vocabulary),
        log=[(author(entry), entry) for entry in edit_log(vocabulary)],
    )


def _rows(vocabulary: Vocabulary) -> list[dict[str, Any]]:
    """One for each concept, though it may be of both kinds."""
    rows: dict[str, dict[str, Any]] = {}
    edited = authors(vocabulary)
    for kind in ("shared", "discriminative"):
        for concept in getattr(vocabulary, kind):
            row = {name: getattr(concept, name) for name in ("text", "classes", "confidence")}
            row["edits"] = edited[concept.text].concept
            row["authors"] = list(map(edited[concept.text].cells.get, vocabulary.classes))
            rows.setdefault(concept.text, row | {"kinds": []})["kinds"].append(kind)
    return list(rows.values())
