"""A vocabulary under construction."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from concepts.vocabulary import Concept, Discriminative, Vocabulary

CERTAIN = 10.0  # the log-odds of a cell that is stated and not estimated


@dataclass
class Draft:
    classes: tuple[str, ...]
    columns: dict[str, np.ndarray] = field(default_factory=dict)  # attribute -> log-odds per class
    discriminative: dict[str, list[tuple[int, int]]] = field(default_factory=dict)
    shared: list[str] = field(default_factory=list)
    inherited: Sequence[int] = (0, 0)  # how many of each list, at its head, are the parent's

    @classmethod
    def extending(cls, parent: Vocabulary | None, classes: tuple[str, ...]) -> "Draft":
        """The parent's concepts, in their order, with NaN for each new class."""
        draft = cls(classes)
        if parent is None:
            return draft
        for concept in (*parent.discriminative, *parent.shared):
            share = np.clip(np.array(concept.confidence) / 100, 1e-9, 1 - 1e-9)
            odds = np.clip(np.log(share / (1 - share)), -CERTAIN, CERTAIN)
            unasked = np.full(len(classes) - len(share), np.nan)
            draft.columns[concept.text] = np.append(odds, unasked)
        index = {name: i for i, name in enumerate(classes)}
        for concept in parent.discriminative:
            draft.discriminative[concept.text] = [(index[a], index[b]) for a, b in concept.pairs]
        draft.shared = [concept.text for concept in parent.shared]
        draft.inherited = (len(parent.discriminative), len(parent.shared))
        return draft

    def table(self) -> np.ndarray:
        """(classes, attributes), in the order of `columns`."""
        return np.array(list(self.columns.values())).reshape(-1, len(self.classes)).T

    def holders(self, text: str) -> list[str]:
        return [name for name, odds in zip(self.classes, self.columns[text]) if odds > 0]

    def is_inherited(self, text: str) -> bool:
        lists = (list(self.discriminative), self.shared)
        return any(text in texts[:count] for texts, count in zip(lists, self.inherited))

    def include(self, text: str) -> None:
        """List a concept as shared, or as discriminative if one class alone has it."""
        holders = np.flatnonzero(self.columns[text] > 0).tolist()
        if len(holders) > 1:
            self.shared.append(text)
        elif holders:
            others = [(holders[0], b) for b in range(len(self.classes)) if b != holders[0]]
            self.discriminative.setdefault(text, others)

    def reconsider(self, text: str) -> None:
        """After its cells change, take a concept off the lists that it no longer fits.

        The parent's places are kept.
        """
        count = len(self.holders(text))
        if text in self.shared[self.inherited[1] :] and count < min(2, len(self.classes)):
            self.shared.remove(text)
            self.include(text)
        if not count and text in list(self.discriminative)[self.inherited[0] :]:
            del self.discriminative[text]

    def concepts(self) -> tuple[tuple[Discriminative, ...], tuple[Concept, ...]]:
        names = self.classes
        discriminative = tuple(
            Discriminative(
                *self._cells(text), tuple((names[a], names[b]) for a, b in sorted(pairs))
            )
            for text, pairs in self.discriminative.items()
        )
        return discriminative, tuple(Concept(*self._cells(text)) for text in self.shared)

    def _cells(self, text: str) -> tuple[str, tuple[str, ...], tuple[int, ...]]:
        column = self.columns[text]
        percent = np.rint(100 / (1 + np.exp(-column)))
        percent = np.where(column > 0, np.maximum(percent, 51), np.minimum(percent, 49))
        return text, tuple(self.holders(text)), tuple(int(value) for value in percent)
