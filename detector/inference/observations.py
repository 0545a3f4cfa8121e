"""The words of a model that sees concepts: only what is plainly on the object is stated."""

from torch import Tensor

from concepts.vocabulary import Vocabulary
from detector.inference.explanation import (
    APPEARANCE,
    MOST_FIRED,
    MOST_REASONS,
    PRESENT,
    Explainer,
    Explanation,
    Part,
    Places,
    largest_first,
)
from detector.modeling.common.batch import Evidence
from detector.modeling.concepts.model import ConceptModel
from detector.modeling.sight.model import Sight
from detector.modeling.sight.pretrained import Namer

SURE, HIDDEN = 0.8, 0.15  # to be stated in a sentence


class SightExplainer(Explainer):
    def __init__(
        self,
        vocabulary: Vocabulary,
        model: ConceptModel,
        namer: Namer | None,
        trained: Vocabulary,
        sight: Sight,
    ) -> None:
        super().__init__(vocabulary, model, namer, trained)
        self.sight, self.rows = sight, sight.rows.source.nonzero()[:, 0]
        self.texts = [sight.texts[row] for row in self.rows.tolist()]
        self.deciding = [(sight.texts[row], "seen", row) for row in self.rows.tolist()]
        self._holders = dict(zip(self.texts, sight.holders.T[self.rows].tolist()))

    def _logits(self, evidence: Evidence) -> Tensor:
        assert evidence.seen is not None
        return self.sight.decide(evidence.logits[None], evidence.seen[None])[0]

    def _observe(self, told: Explanation, evidence: Evidence, places: Places) -> None:
        assert evidence.seen is not None
        found = sorted(
            zip(self.texts, evidence.seen[self.rows].tolist(), places), key=lambda r: -r[1]
        )
        told.parts = {text: Part(round(p, 4), (x, y)) for text, p, (x, y) in found}
        told.seen = [text for text, part in told.parts.items() if part.p >= PRESENT]

    def _shares(
        self, told: Explanation, evidence: Evidence, label: int, rival: int
    ) -> dict[str, float]:
        assert evidence.seen is not None and told.margin is not None
        if rival < 0:  # concepts tell classes apart, and there is only one
            return {APPEARANCE: told.margin}
        shares, appearance = self.sight.shares(evidence.logits, evidence.seen, label, rival)
        return dict(zip(self.texts, shares[self.rows].tolist())) | {APPEARANCE: float(appearance)}

    def _typical(self, told: Explanation, label: int, rival: int) -> list[str]:
        """Where some of a class's concepts can be seen, the others are the vague ones."""
        sees_some = any(holders[label] for holders in self._holders.values())
        return [] if sees_some else super()._typical(told, label, rival)

    def _reasons(self, told: Explanation, label: int, rival: int) -> list[str]:
        """What is plainly there, speaks for the class, and is not the rival's as well."""
        shown = self._shown(told, label)
        if rival < 0:
            return shown[:MOST_REASONS] or [APPEARANCE]
        telling = {
            t: s for t, s in told.shares.items() if t in shown and not self._holders[t][rival]
        }
        least = max(0.2, 0.15 * max(telling.values(), default=0))
        named = [text for text, share in telling.items() if share >= least][:MOST_REASONS]
        outweighed = told.shares[APPEARANCE] > sum(telling[text] for text in named)
        return named + [APPEARANCE] * (outweighed or not named)

    def _aside(self, told: Explanation, label: int) -> str:
        shown = ", ".join(self._shown(told, label)[:MOST_REASONS])
        return f"; visible: {shown}" if shown else super()._aside(told, label)

    def _shown(self, told: Explanation, label: int) -> list[str]:
        return [t for t in told.seen if told.parts[t].p >= SURE and self._holders[t][label]]

    def _stranger(self, told: Explanation, evidence: Evidence, nearest: int) -> list[str]:
        told.fired = {text: told.parts[text].p for text in told.seen[:MOST_FIRED]}
        stated = [text for text, p in told.fired.items() if p >= SURE]
        # An absence is worth stating only of something that is otherwise like the class.
        if sum(self._holders[text][nearest] for text in stated) >= 2:
            usual = dict(zip(self.texts, self.sight.rows.usual[self.rows, nearest].tolist()))
            told.lacks = {
                text: told.parts[text].p
                for text, often in largest_first(usual).items()
                if often >= PRESENT and told.parts[text].p <= HIDDEN
            }
        return stated[:MOST_REASONS]
