"""Who made each of a vocabulary's corrections."""

from collections import defaultdict
from dataclasses import dataclass, field

from concepts.construction.edits import Logged, edit_log
from concepts.vocabulary import Vocabulary


@dataclass
class Authors:
    """Of the edits to one concept."""

    concept: list[str] = field(default_factory=list)  # as "Ada: added"
    cells: dict[str, str] = field(default_factory=dict)  # by class, whoever ruled on it last


def author(entry: Logged) -> str:
    if entry.automatic:
        return f"{entry.source} (automatic)" if entry.source else "an unnamed program"
    return entry.source or "an unnamed source"


def authors(vocabulary: Vocabulary) -> defaultdict[str, Authors]:
    """By each concept's present text."""
    found: defaultdict[str, Authors] = defaultdict(Authors)
    for entry in edit_log(vocabulary):
        known = vocabulary.classes[: sum(vocabulary.task_sizes[: entry.task])]
        for text in entry.drop:
            found.pop(text, None)
        for old, new in entry.rename.items():
            renamed = found.setdefault(new, found.pop(old, Authors()))
            renamed.concept.append(f"{author(entry)}: renamed from “{old}”")
        for text in entry.add:
            found[entry.rename.get(text, text)].concept.append(f"{author(entry)}: added")
        for text, cells in entry.cells.items():
            ruled = dict.fromkeys(cells.stated(known), author(entry))
            found[entry.rename.get(text, text)].cells |= ruled
    return found
