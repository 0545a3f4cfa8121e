"""A box's evidence, put into words.

The papers' concepts are learned from the classes that have them and say nothing of one object, so
they are worded as typical of the class. `observations` adds what a model sees.
"""

from collections.abc import Sequence

from msgspec import Struct
from torch import Tensor

from concepts.vocabulary import Concept, Vocabulary
from detector.modeling.common.batch import Evidence
from detector.modeling.concepts.model import ConceptModel
from detector.modeling.quick.lessons import EXAMPLES
from detector.modeling.sight.pretrained import Namer

Places = Sequence[Sequence[int]]  # x and y, for each concept that can be seen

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
    """For a model that sees no concepts. Evidence is one box's row."""

    def __init__(
        self, vocabulary: Vocabulary, model: ConceptModel, namer: Namer | None, trained: Vocabulary
    ) -> None:
        """`trained` is the vocabulary of the model's heads, which a taught run has outgrown."""
        self.vocabulary, self.model, self.namer, self.trained = vocabulary, model, namer, trained
        names = (*vocabulary.classes, *vocabulary.provenance["glosses"].values())
        self._known_names = {part for name in names for part in name.casefold().split(" or ")}
        self.texts: Sequence[str] = ()  # the concepts that it can see
        # Those that the scores depend on, each with its field and column in the evidence.
        self.deciding = [
            (concept.text, kind, column)
            for kind in ("discriminative", "shared")
            for column, concept in enumerate(getattr(trained, kind) if getattr(model, kind) else ())
        ]

    def __call__(
        self,
        evidence: Evidence,
        label: int,
        factors: dict[str, float],
        places: Places,
    ) -> Explanation:
        """A negative label means unknown."""
        told, logits = Explanation("", factors), self._logits(evidence)
        self._observe(told, evidence, places)
        if EXAMPLES in factors:
            told.typical = self._typical(told, label, -1)
            told.summary = (
                f"{a(self.vocabulary.classes[label])}: {LIKE_EXAMPLES}{self._aside(told, label)}"
            )
            return told
        own = label if label >= 0 else int(logits[1:].argmax())
        if label >= 0:
            self._known(told, evidence, logits, own)
        else:
            self._unknown(told, evidence, own)
        if evidence.familiarity is not None:
            told.familiarity = round(float(evidence.familiarity[own]), 3)
        for name in ("background", "objectness"):
            if (value := getattr(evidence, name)) is not None:
                setattr(told, name, round(float(value), 3))
        return told

    def _known(self, told: Explanation, evidence: Evidence, logits: Tensor, label: int) -> None:
        classes, name = self.vocabulary.classes, self.vocabulary.classes[label]
        others = [(value, c) for c, value in enumerate(logits[1:].tolist()) if c != label]
        rival = max(others)[1] if others else -1
        told.runner_up = (*classes, BACKGROUND)[rival]
        told.margin = round(float(logits[label + 1] - logits[rival + 1]), 5)
        shares = self._shares(told, evidence, label, rival)
        told.shares = largest_first(shares, digits=6)
        told.typical = self._typical(told, label, rival)
        told.summary = a(name) + f", not {a(told.runner_up)}" * bool(others)
        if reasons := self._reasons(told, label, rival):
            told.summary += f": {', '.join(reasons)}"
        if reasons in ([], [APPEARANCE]):
            told.summary += self._aside(told, label)

    def _aside(self, told: Explanation, label: int) -> str:
        """What can still be said where no concept is a reason."""
        name, typical = self.vocabulary.classes[label], ", ".join(told.typical[:MOST_REASONS])
        return typical and f"; typical of {a(name)} (unchecked): {typical}"

    def _unknown(self, told: Explanation, evidence: Evidence, nearest: int) -> None:
        told.nearest = self.vocabulary.classes[nearest]
        if self.namer and evidence.looks is not None:
            told.suggestion = self.namer(evidence.looks, self._known_names)
        stated = self._stranger(told, evidence, nearest)
        told.summary = "an unknown object" + f" with {', '.join(stated)}" * bool(stated)
        if told.suggestion:
            told.summary += f"; perhaps {a(told.suggestion)}"
        elif told.lacks:
            hidden = ", ".join(list(told.lacks)[:2])
            told.summary += f"; nearest to {a(told.nearest)}, but not visible: {hidden}"

    def _logits(self, evidence: Evidence) -> Tensor:
        return evidence.logits

    def _observe(self, told: Explanation, evidence: Evidence, places: Places) -> None:
        """Fill in what is seen on the object."""

    def _shares(
        self, told: Explanation, evidence: Evidence, label: int, rival: int
    ) -> dict[str, float]:
        name, vocabulary = self.vocabulary.classes[label], self.vocabulary
        held = {concept.text for concept in vocabulary.shared if name in concept.classes}
        active = _by_text(self.trained.shared, evidence.shared)
        told.shared = largest_first({text: active[text] for text in active if text in held})
        if evidence.discriminative is None:
            return {}
        shares = self.model.bottleneck.shares(evidence.discriminative, label + 1, rival + 1)
        return _by_text(self.trained.discriminative, shares)

    def _typical(self, told: Explanation, label: int, rival: int) -> list[str]:
        """Of the concepts that the model uses and does not see, those that tell the two apart."""
        telling = [
            concept.text
            for concept in (
                self.vocabulary.discriminative if told.shares or EXAMPLES in told.factors else ()
            )
            if concept.confidence[label] >= SURE_CELL
            and (rival < 0 or concept.confidence[rival] < 50)
            and concept.text not in (*told.parts, *self.vocabulary.provenance["by_definition"])
        ]
        return sorted(telling, key=lambda text: -told.shares.get(text, 0))

    def _reasons(self, told: Explanation, label: int, rival: int) -> list[str]:
        return []

    def _stranger(self, told: Explanation, evidence: Evidence, nearest: int) -> list[str]:
        """Fill in what an unknown box shows, and return what may be stated of it."""
        active = largest_first(_by_text(self.trained.shared, evidence.shared))
        told.fired = {text: p for text, p in list(active.items())[:MOST_FIRED] if p > PRESENT}
        return []


def a(noun: str) -> str:
    """With its article. An abbreviation goes by the name of its first letter: an RBC."""
    vowels = "AEFHILMNORSX" if noun[:2].isupper() else "aeiouAEIOU"
    return f"{'an' if noun[0] in vowels else 'a'} {noun}"


def _by_text(concepts: Sequence[Concept], values: Tensor | None) -> dict[str, float]:
    return dict(zip((c.text for c in concepts), [] if values is None else values.tolist()))


def largest_first(values: dict[str, float], digits: int = 3) -> dict[str, float]:
    return {text: round(v, digits) for text, v in sorted(values.items(), key=lambda i: -i[1])}
