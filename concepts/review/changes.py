"""What differs between two vocabularies."""

from dataclasses import dataclass, field

from concepts.vocabulary import Concept, Vocabulary
from owod_common.errors import listing

KINDS = ("discriminative", "shared")


@dataclass(frozen=True)
class Change:
    kind: str
    text: str
    was: str | None  # its former text, if it was renamed
    gained: list[str]  # classes
    lost: list[str]
    pairs_added: list[tuple[str, str]]
    pairs_removed: list[tuple[str, str]]

    def __str__(self) -> str:
        parts = [f"was {self.was!r}"] * bool(self.was)
        parts += [
            f"{verb} {listing(names, 20)}"
            for verb, names in (("gained", self.gained), ("lost", self.lost))
            if names
        ]
        if self.pairs_added or self.pairs_removed:
            parts.append(f"pairs +{len(self.pairs_added)} -{len(self.pairs_removed)}")
        return f"~ {self.kind}: {self.text} ({'; '.join(parts)})"


@dataclass(frozen=True)
class Difference:
    added: dict[str, list[str]] = field(default_factory=dict)  # by kind, and "classes"
    removed: dict[str, list[str]] = field(default_factory=dict)
    changed: list[Change] = field(default_factory=list)

    def __str__(self) -> str:
        signed = (("+", self.added), ("-", self.removed))
        lines = [
            f"{sign} {kind}: {text}"
            for sign, kinds in signed
            for kind in kinds
            for text in kinds[kind]
        ]
        return "\n".join([*lines, *map(str, self.changed)]) or "The same classes and concepts."


def compare(old: Vocabulary, new: Vocabulary) -> Difference:
    found = Difference(
        {"classes": _only(new.classes, old.classes)}, {"classes": _only(old.classes, new.classes)}
    )
    renames = new.provenance.get("edits", {}).get("rename", {})
    for kind in KINDS:
        after: dict[str, Concept] = {concept.text: concept for concept in getattr(new, kind)}
        found.removed[kind] = []
        texts = {concept.text for concept in getattr(old, kind)}
        for before in getattr(old, kind):
            renamed = renames.get(before.text)
            now = after.pop(before.text, None) or (
                None if renamed in texts else after.pop(renamed, None)
            )
            if now is None:
                found.removed[kind].append(before.text)
                continue
            pairs = [getattr(concept, "pairs", ()) for concept in (now, before)]
            was = before.text if before.text != now.text else None
            lists = (
                _only(now.classes, before.classes),
                _only(before.classes, now.classes),
                _only(*pairs),
                _only(*pairs[::-1]),
            )
            if was or any(lists):
                found.changed.append(Change(kind, now.text, was, *lists))
        found.added[kind] = list(after)
    return found


def _only(these: tuple, others: tuple) -> list:
    excluded = set(others)
    return [item for item in these if item not in excluded]
