"""The words of a model that sees concepts: only what is plainly on the object is stated."""

from concepts.vocabulary import Vocabulary
from detector.inference.explanation import (
    APPEARANCE,
    MOST_FIRED,
    MOST_REASONS,
    PRESENT,
    Explainer,
    Explanation,
    Part,
    largest_first,
)
from detector.inference.readings import EVIDENCE, Legend, Row

SURE, HIDDEN = 0.8, 0.15  # to be stated in a sentence


class SightExplainer(Explainer):
    def __init__(self, vocabulary: Vocabulary, trained: Vocabulary, legend: Legend) -> None:
        super().__init__(vocabulary, trained, legend)
        self._seen = legend.seen or []
        self._columns = [own.column for own in self._seen]
        self._holders = {own.text: own.holders for own in self._seen}

    def _observe(self, told: Explanation, row: Row) -> None:
        places = row["places"].tolist() if self._seen else []
        found = zip(self.texts, row[f"{EVIDENCE}seen"][self._columns].tolist(), places)
        ranked = sorted(found, key=lambda own: -own[1])
        told.parts = {text: Part(round(p, 4), (x, y)) for text, p, (x, y) in ranked}
        told.seen = [text for text, part in told.parts.items() if part.p >= PRESENT]

    def _shares(self, told: Explanation, row: Row) -> dict[str, float]:
        assert told.margin is not None
        if row["rival"] < 0:  # concepts tell classes apart, and there is only one
            return {APPEARANCE: told.margin}
        shares = dict(zip(self.texts, row["shares"][self._columns].tolist()))
        return shares | {APPEARANCE: float(row["appearance"])}

    def _typical(self, told: Explanation, row: Row, rival: int) -> list[str]:
        """Where some of a class's concepts can be seen, the others are the vague ones."""
        sees_some = any(holders[row["labels"]] for holders in self._holders.values())
        return [] if sees_some else super()._typical(told, row, rival)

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

    def _stranger(self, told: Explanation, row: Row, nearest: int) -> list[str]:
        # A concept that one class alone has is learned as that class's look: any cup on a table
        # would show a tablecloth.
        general = [text for text in told.seen if sum(self._holders[text]) > 1]
        told.fired = {text: told.parts[text].p for text in general[:MOST_FIRED]}
        stated = [text for text, p in told.fired.items() if p >= SURE]
        # An absence is worth stating only of something that is otherwise like the class.
        if sum(self._holders[text][nearest] for text in stated) >= 2:
            usual = {own.text: own.usual[nearest] for own in self._seen}
            told.lacks = {
                text: told.parts[text].p
                for text, often in largest_first(usual).items()
                if often >= PRESENT and told.parts[text].p <= HIDDEN
            }
        return stated[:MOST_REASONS]
