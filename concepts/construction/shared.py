"""IPOW Algorithm 2: attributes that classes share, selected for coverage and diversity."""

import math
from collections.abc import Sequence

import numpy as np

from concepts.construction import phrases
from concepts.construction.discriminative import BY_DEFINITION
from concepts.construction.draft import Draft

PER_CLASS = 3
FULL_BUDGET_CLASSES = 80
PARTNERS = 1


def budget(limit: int, classes: int) -> int:
    """How much of K this many classes use; the rest is room for later tasks."""
    return min(limit, max(math.ceil(limit * math.sqrt(classes / FULL_BUDGET_CLASSES)), 10))


def pairs_to_ask(said_of: Sequence[Sequence[str]], first_new: int) -> list[tuple[int, int]]:
    """Each new class with the classes described most like it. Unlike pairs share little."""
    overlap = phrases.overlap(said_of)
    np.fill_diagonal(overlap, -1)
    partners = np.argsort(-overlap, 1, kind="stable")[:, : min(PARTNERS, len(overlap) - 1)].tolist()
    return sorted(
        {(min(a, b), max(a, b)) for a in range(first_new, len(overlap)) for b in partners[a]}
    )


def select_shared(draft: Draft, said_of: Sequence[Sequence[str]], count: int) -> None:
    """Add concepts greedily: first until each class has a few, then up to `count` in all."""
    texts, table = list(draft.columns), draft.table()
    has = table > 0  # (classes, attributes)
    classes, holders = len(table), has.sum(0)
    is_open = (holders >= min(2, classes)) & ((holders < classes) | (classes <= 3))
    is_open &= np.array([BY_DEFINITION not in text for text in texts], dtype=bool)
    clarity = np.tanh(np.abs(table) / 2).mean(0)
    # Cells that the model also volunteered are the ones to trust.
    said = np.array([np.isin(texts, own) for own in said_of]).reshape(has.shape)
    merit = clarity**2 * (0.5 + (said & has).sum(0) / np.maximum(holders, 1))
    identities = [phrases.identity(text) for text in texts]
    covered, likeness = np.zeros(classes), np.zeros(len(texts))

    def account(j: int) -> None:
        overlap = (has & has[:, [j]]).sum(0) / np.maximum((has | has[:, [j]]).sum(0), 1)
        nested = np.array(
            [words <= identities[j] or words >= identities[j] for words in identities]
        )
        is_open[nested & (overlap >= 0.5)] = False  # "four wheels" beside "wheels"
        is_open[j] = False
        np.maximum(likeness, overlap, out=likeness)
        covered[:] += has[:, j]

    for text in draft.shared:
        account(texts.index(text))
    while is_open.any():
        short = covered < PER_CLASS
        helps = is_open & has[short].any(0)
        if not helps.any() and len(draft.shared) >= count:
            break
        need = short + 1 / (1 + covered)
        gain = merit * (1 - 0.6 * likeness) * (need @ has) / np.maximum(holders, 1) ** 0.75
        best = int(np.where(helps if helps.any() else is_open, gain, -np.inf).round(9).argmax())
        draft.shared.append(texts[best])
        account(best)
