"""A vocabulary as text and as a page."""

from collections.abc import Sequence
from pathlib import Path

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
    title = f"Vocabulary {vocabulary.version}"
    write_page(
        Path(__file__).with_name("vocabulary.html"),
        path,
        title=title,
        vocabulary=vocabulary.document(),
    )
