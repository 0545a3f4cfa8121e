"""A box's evidence, put into words."""

import torch
from msgspec import Struct
from torch import Tensor

from concepts.vocabulary import Concept, Vocabulary
from detector.modeling.common.batch import Evidence
from detector.modeling.concepts.model import ConceptModel

BACKGROUND = "no known class"
PRESENT = 0.5
MOST_FIRED, MOST_LACKING = 8, 5


class Explanation(Struct, omit_defaults=True):
    """Activations run from 0 to 1. A method without concepts fills in the scores alone."""

    summary: str
    # A known box:
    runner_up: str | None = None
    margin: float | None = None  # the class's logit less the runner-up's
    shares: dict[str, float] = {}  # each discriminative concept's part of the margin, largest first
    seen: list[str] = []  # those of them that are active; the others count by their absence
    shared: dict[str, float] = {}  # the class's shared concepts
    # An unknown box:
    fired: dict[str, float] = {}
    nearest: str | None = None
    lacks: dict[str, float] = {}  # the nearest class's concepts that the box does not show
    # Both:
    background: float | None = None  # how unlike the background the box is
    objectness: float | None = None
    familiarity: float | None = None  # how like the training boxes of its class, or of the nearest


class Explainer:
    def __init__(self, vocabulary: Vocabulary, model: ConceptModel) -> None:
        self.vocabulary, self.model = vocabulary, model

    def __call__(self, evidence: Evidence, label: int) -> Explanation:
        """`evidence` is one box's row; a negative label means unknown."""
        nearest = label if label >= 0 else int(evidence.logits[1:].argmax())
        familiarity = (
            None if evidence.familiarity is None else round(float(evidence.familiarity[nearest]), 3)
        )
        told = (
            self._known(evidence, label)
            if label >= 0
            else self._unknown(evidence, nearest, familiarity)
        )
        told.familiarity = familiarity
        for name in ("background", "objectness"):
            if (value := getattr(evidence, name)) is not None:
                setattr(told, name, round(float(value), 3))
        return told

    def _known(self, evidence: Evidence, label: int) -> Explanation:
        name, logits = self.vocabulary.classes[label], evidence.logits.clone()
        own, logits[label + 1] = float(logits[label + 1]), -torch.inf
        rival = int(logits.argmax())
        runner_up = (BACKGROUND, *self.vocabulary.classes)[rival]
        told = Explanation(
            f"{name}, rather than {runner_up}", runner_up, round(own - float(logits[rival]), 5)
        )
        told.shared = _named(self.vocabulary.shared, evidence.shared, name)
        if evidence.discriminative is not None:
            concepts = self.vocabulary.discriminative
            shares = self.model.bottleneck.shares(evidence.discriminative, label + 1, rival)
            told.shares = _named(concepts, shares, digits=6)
            told.seen = [
                t for t, a in _named(concepts, evidence.discriminative).items() if a > PRESENT
            ]
            # What the box shows makes a better reason than what it does not.
            best = [text for text, share in told.shares.items() if share > 0]
            reasons = [t for t in best if t in told.seen][:2] + [
                absent(t) for t in best if t not in told.seen
            ]
            told.summary += f": {', '.join(reasons[:3])}" * bool(reasons)
        return told

    def _unknown(self, evidence: Evidence, index: int, familiarity: float | None) -> Explanation:
        nearest = self.vocabulary.classes[index]
        active = _named(self.vocabulary.shared, evidence.shared)
        fired = dict([item for item in active.items() if item[1] > PRESENT][:MOST_FIRED])
        expected = _named(self.vocabulary.discriminative, evidence.discriminative, nearest)
        expected |= _named(self.vocabulary.shared, evidence.shared, nearest)
        missing = sorted((a, text) for text, a in expected.items() if a <= PRESENT)
        lacks = {text: a for a, text in missing[:MOST_LACKING]}
        summary = "an unknown object" + f" with {', '.join(list(fired)[:3])}" * bool(fired)
        reasons = [absent(text) for text in list(lacks)[:2]]
        if familiarity is not None and familiarity < PRESENT:
            reasons.append("unlike those seen in training")
        if reasons:
            article = "an" if nearest[0].lower() in "aeiou" else "a"
            summary += f"; not {article} {nearest}: {', '.join(reasons)}"
        else:
            summary += f"; nearest to {nearest}"
        return Explanation(
            summary, fired=fired or dict(list(active.items())[:3]), nearest=nearest, lacks=lacks
        )


def absent(text: str) -> str:
    return "no " + text.removeprefix("a ").removeprefix("an ")


def _named(
    concepts: tuple[Concept, ...], values: Tensor | None, holder: str | None = None, digits: int = 3
) -> dict[str, float]:
    """Values by concept, largest first; with `holder`, only the concepts that this class has."""
    pairs = zip(concepts, [] if values is None else values.tolist())
    kept = [
        (c.text, round(value, digits))
        for c, value in pairs
        if holder is None or holder in c.classes
    ]
    return dict(sorted(kept, key=lambda item: -item[1]))
