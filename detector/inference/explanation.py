"""A box's evidence, put into words.

The papers' concepts are learned from the classes that have them and say nothing of one object, so
they are worded as typical of the class. `observations` adds what a model sees.
"""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from concepts.vocabulary import Concept, Vocabulary
from detector.inference.readings import EVIDENCE, KNOWN_FACTOR, UNKNOWN_FACTOR, Legend, Row, under

BACKGROUND, APPEARANCE = "no known class", "overall appearance"
LIKE_EXAMPLES = "like the examples that were taught"
PRESENT = 0.5
SURE_CELL = 80  # percent, for a concept to be called typical
MOST_REASONS, MOST_FIRED = 3, 8


class Part(Struct, frozen=True):
    p: float  # that it is visible on this object
    at: tuple[int, int]  # its likeliest place, in pixels of the upright original


class Explanation(Struct, omit_defaults=True):
    """Activations run from 0 to 1. A method without concepts fills in the scores alone."""

    summary: str
    factors: dict[str, float] = {}  # their product is the score
    parts: dict[str, Part] = {}  # every concept that the model can see, likeliest first
    seen: list[str] = []  # those of them that are likelier visible than not
    # A known box:
    runner_up: str | None = None
    margin: float | None = None  # the class's logit less the runner-up's
    shares: dict[str, float] = {}  # they add up to the margin, largest first
    typical: list[str] = []  # the class's concepts that were not checked on this object
    shared: dict[str, float] = {}  # with no parts: the activations of the class's shared concepts
    # An unknown box:
    suggestion: str | None = None
    fired: dict[str, float] = {}  # the strongest seen concepts; with no parts, shared ones
    nearest: str | None = None
    lacks: dict[str, float] = {}  # what is usually seen on the nearest class, and not on this
    # Both:
    background: float | None = None  # how unlike the background the box is
    objectness: float | None = None
    familiarity: float | None = None  # how like the training boxes of its class, or of the nearest


class Explainer:
    """For a model that sees no concepts."""

    def __init__(self, vocabulary: Vocabulary, trained: Vocabulary, legend: Legend) -> None:
        """`trained` is the vocabulary of the model's heads, which a taught run has outgrown."""
        self.vocabulary, self.trained, self.legend = vocabulary, trained, legend
        names = (*vocabulary.classes, *vocabulary.provenance["glosses"].values())
        self._known_names = {part for name in names for part in name.casefold().split(" or ")}
        self.texts = [own.text for own in legend.seen or ()]  # the concepts that it can see

    def __call__(self, row: Row) -> Explanation:
        told, label, nearest = Explanation("", _factors(row)), row["labels"], row["nearest"]
        self._observe(told, row)
        if row.get("by_lesson"):
            told.typical = self._typical(told, row, -1)
            told.summary = (
                f"{a(self.vocabulary.classes[label])}: {LIKE_EXAMPLES}{self._aside(told, label)}"
            )
            return told
        if label >= 0:
            self._known(told, row, label)
        else:
            self._unknown(told, row, nearest)
        evidence = under(EVIDENCE, row)
        if "familiarity" in evidence:
            told.familiarity = round(float(evidence["familiarity"][nearest]), 3)
        for name in evidence.keys() & {"background", "objectness"}:
            setattr(told, name, round(float(evidence[name]), 3))
        return told

    def _known(self, told: Explanation, row: Row, label: int) -> None:
        classes, rival = self.vocabulary.classes, row["rival"]
        told.runner_up, told.margin = (*classes, BACKGROUND)[rival], round(float(row["margin"]), 5)
        told.shares = largest_first(self._shares(told, row), digits=6)
        told.typical = self._typical(told, row, rival)
        told.summary = a(classes[label]) + (f", not {a(told.runner_up)}" if rival >= 0 else "")
        if reasons := self._reasons(told, label, rival):
            told.summary += f": {', '.join(reasons)}"
        if reasons in ([], [APPEARANCE]):
            told.summary += self._aside(told, label)

    def _aside(self, told: Explanation, label: int) -> str:
        """What can still be said where no concept is a reason."""
        name, typical = self.vocabulary.classes[label], ", ".join(told.typical[:MOST_REASONS])
        return typical and f"; typical of {a(name)} (unchecked): {typical}"

    def _unknown(self, told: Explanation, row: Row, nearest: int) -> None:
        told.nearest = self.vocabulary.classes[nearest]
        noun = (*self.legend.nouns, None)[row.get("noun", -1)]
        told.suggestion = None if noun in self._known_names else noun  # it has ruled those out
        stated = self._stranger(told, row, nearest)
        told.summary = "an unknown object" + f" with {', '.join(stated)}" * bool(stated)
        if told.suggestion:
            told.summary += f"; perhaps {a(told.suggestion)}"
        elif told.lacks:
            hidden = ", ".join(list(told.lacks)[:2])
            told.summary += f"; nearest to {a(told.nearest)}, but not visible: {hidden}"

    def _observe(self, told: Explanation, row: Row) -> None:
        """Fill in what is seen on the object."""

    def _shares(self, told: Explanation, row: Row) -> dict[str, float]:
        name, vocabulary = self.vocabulary.classes[row["labels"]], self.vocabulary
        held = {concept.text for concept in vocabulary.shared if name in concept.classes}
        active = _by_text(self.trained.shared, row.get(f"{EVIDENCE}shared"))
        told.shared = largest_first({text: active[text] for text in active if text in held})
        return _by_text(self.trained.discriminative, row.get("shares"))

    def _typical(self, told: Explanation, row: Row, rival: int) -> list[str]:
        """Of the concepts that the model uses and does not see, those that tell the two apart."""
        telling = [
            concept.text
            for concept in (
                self.vocabulary.discriminative if told.shares or row.get("by_lesson") else ()
            )
            if concept.confidence[row["labels"]] >= SURE_CELL
            and (rival < 0 or concept.confidence[rival] < 50)
            and concept.text not in (*told.parts, *self.vocabulary.provenance["by_definition"])
        ]
        return sorted(telling, key=lambda text: -told.shares.get(text, 0))

    def _reasons(self, told: Explanation, label: int, rival: int) -> list[str]:
        return []

    def _stranger(self, told: Explanation, row: Row, nearest: int) -> list[str]:
        """Fill in what an unknown box shows, and return what may be stated of it."""
        active = largest_first(_by_text(self.trained.shared, row.get(f"{EVIDENCE}shared")))
        told.fired = {text: p for text, p in list(active.items())[:MOST_FIRED] if p > PRESENT}
        return []


def _factors(row: Row) -> dict[str, float]:
    known = row["labels"] >= 0
    factors = under(KNOWN_FACTOR if known else UNKNOWN_FACTOR, row)
    shown = {name: float(f"{value:.6g}") for name, value in factors.items()}
    # A taught run has two kinds of known score, and the other's factors are 1.
    return {n: v for n, v in shown.items() if v != 1} if known and "by_lesson" in row else shown


def a(noun: str) -> str:
    """With its article. An abbreviation goes by the name of its first letter: an RBC."""
    vowels = "AEFHILMNORSX" if noun[:2].isupper() else "aeiouAEIOU"
    return f"{'an' if noun[0] in vowels else 'a'} {noun}"


def _by_text(concepts: Sequence[Concept], values: np.ndarray | None) -> dict[str, float]:
    return dict(zip((c.text for c in concepts), [] if values is None else values.tolist()))


def largest_first(values: dict[str, float], digits: int = 3) -> dict[str, float]:
    return {text: round(v, digits) for text, v in sorted(values.items(), key=lambda i: -i[1])}
