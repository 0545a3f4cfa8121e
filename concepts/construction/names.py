"""What a class's own name says of its looks: `black-rook` is black, and `white-rook` is not."""

import re
from collections.abc import Mapping, Sequence

from concepts.construction import phrases
from concepts.construction.lexicon import COLOURS, IDIOMS, MATERIALS, STATED_BY

# These are nouns too, as in "orange tree" and "paper clip".
_AMBIGUOUS = MATERIALS - {"plastic", "ceramic", "leather"} | {"orange"}


def plain_name(label: str, glosses: Mapping[str, str]) -> str:
    return glosses.get(label) or " ".join(label.replace("_", " ").split()) or label


def stated_cells(labels: Sequence[str], glosses: Mapping[str, str]) -> dict[str, dict[int, bool]]:
    """For each attribute that a name states, whether it is on the classes whose names settle it."""
    qualities = _qualities(labels, glosses)
    cells: dict[str, dict[int, bool]] = {}
    for own in qualities:
        for word in own:
            text = phrases.quality(word)
            cells[text] = {
                index: text in map(phrases.quality, other)
                for index, other in enumerate(qualities)
                if any(_family(word) == _family(rival) for rival in other)
            }
    names = [" ".join(_words(label, glosses)) for label in labels]
    for index, name in enumerate(names):
        clause = re.search(r"\b(with|without|no) (.+)", name)
        if clause and (part := phrases.clean(clause[2])):
            # The class `helmet`, beside `no-helmet`, has one.
            bare = {other: True for other, text in enumerate(names) if text == clause[2]}
            cells.setdefault(part, {}).update(bare | {index: clause[1] == "with"})
    return {text: stated for text, stated in cells.items() if any(stated.values())}


def subject_names(labels: Sequence[str], glosses: Mapping[str, str]) -> list[str]:
    """Classes that differ only in colour are one subject, so no other difference is made up."""
    colours = [[word for word in own if word in COLOURS] for own in _qualities(labels, glosses)]
    rests = [
        " ".join(word for word in _words(label, glosses) if word not in own) if own else None
        for label, own in zip(labels, colours)
    ]
    return [
        rest if rest and rests.count(rest) > 1 else plain_name(label, glosses)
        for label, rest in zip(labels, rests)
    ]


def _words(label: str, glosses: Mapping[str, str]) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", plain_name(label, glosses))
    return re.findall(r"[^\W_]+", spaced.casefold())


def _family(word: str) -> str:
    """Words of one family exclude each other in names."""
    if word in COLOURS:
        return "colour"
    return "material" if phrases.quality(word) in MATERIALS else "marking"


def _qualities(labels: Sequence[str], glosses: Mapping[str, str]) -> list[list[str]]:
    """Each name's words for a colour, a material or a marking that are meant literally."""
    names = [_words(label, glosses) for label in labels]
    found = [
        []
        if IDIOMS.search(" ".join(words))
        else [w for w in words if len(words) > 1 and w in {*COLOURS, *MATERIALS, *STATED_BY}]
        for words in names
    ]
    rests = [[word for word in words if word not in own] for words, own in zip(names, found)]

    def contrasted(index: int, word: str) -> bool:
        return any(
            rest == rests[index] and _family(other) == _family(word) and other != word
            for rest, own in zip(rests, found)
            for other in own
        )

    return [
        [word for word in own if word not in _AMBIGUOUS or contrasted(index, word)]
        for index, own in enumerate(found)
    ]
