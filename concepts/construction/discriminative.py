"""IPOW Algorithm 1: for each pair of classes, an attribute that one has and the other lacks."""

from collections.abc import Sequence

import numpy as np

from concepts.construction.draft import CERTAIN, Draft
from concepts.construction.inversion import similarity

CLEAR_MARGIN = 1.0
ENOUGH_MARGIN = 2.5  # beyond this, other merits decide
SAID_BONUS, REUSE_BONUS = 1.0, 0.5
OWN_PARTS, RIVALS = 4, 3
BY_DEFINITION = "-like shape"


def margins(table: np.ndarray, has: int) -> np.ndarray:
    """How surely each attribute is on class `has` and not on each other: (classes, attributes)."""
    return np.minimum(table[has], -table)


def pairs_to_ask(table: np.ndarray, first_new: int) -> list[tuple[int, int]]:
    """The table settles most pairs. The LLM is asked about each new class and its nearest
    neighbour, and about the pairs that the table separates worst."""
    count = len(table)
    if count < 2:
        return []
    nearest = similarity(table).argmax(1)
    pairs = [(a, int(nearest[a])) for a in range(first_new, count)]
    best = np.array([margins(table, a).max(1, initial=-CERTAIN) for a in range(count)])
    weak = sorted(
        (max(best[a, b], best[b, a]), a, b) for a in range(first_new, count) for b in range(a)
    )
    for margin, a, b in weak[: count - first_new]:
        if margin < CLEAR_MARGIN:
            pairs += [(a, b), (b, a)]
    return list(dict.fromkeys(pairs))


def separate_pairs(draft: Draft, said_of: Sequence[Sequence[str]] = ()) -> None:
    """Give each ordered pair its clearest attribute, keeping the choices that still hold."""
    for text, pairs in draft.discriminative.items():
        has = draft.columns[text] > 0
        pairs[:] = [(a, b) for a, b in pairs if has[a] and not has[b]]
    done = {pair for pairs in draft.discriminative.values() for pair in pairs}
    texts, table = list(draft.columns), draft.table()
    in_use = np.array([text in draft.discriminative for text in texts], dtype=bool)
    for a in range(len(table) if texts else 0):
        said = np.isin(texts, said_of[a] if said_of else [])
        for b, margin in enumerate(margins(table, a)):
            if (a, b) in done or margin.max() <= 0:
                continue
            bonus = (SAID_BONUS * said + REUSE_BONUS * in_use) * np.minimum(margin, 1)
            merit = np.minimum(margin, ENOUGH_MARGIN) + bonus + 0.01 * margin
            best = int(np.where(margin > 0, merit, -np.inf).argmax())
            in_use[best] = True
            draft.discriminative.setdefault(texts[best], []).append((a, b))


def add_own_parts(draft: Draft, said_of: Sequence[Sequence[str]], first_new: int) -> None:
    """Give each new class the rarest parts that were said of it, against its nearest rivals.

    One attribute separates a pair on paper, but any one part may be hidden in a photo.
    """
    if not draft.columns:
        return
    likeness = similarity(draft.table())
    for a in range(first_new, len(said_of)):
        own = [text for text in said_of[a] if text in draft.columns and draft.columns[text][a] > 0]
        for text in sorted(own, key=lambda text: len(draft.holders(text)))[:OWN_PARTS]:
            nearest = np.argsort(-likeness[a], kind="stable").tolist()
            if rivals := [(a, b) for b in nearest if draft.columns[text][b] <= 0][:RIVALS]:
                pairs = draft.discriminative.setdefault(text, [])
                pairs += [pair for pair in rivals if pair not in pairs]


def complete(draft: Draft, names: Sequence[str]) -> list[str]:
    """Where the LLM found no difference, fall back on a concept that is true by definition."""
    if len(names) == 1:  # no pairs: what tells the class from the background is all it has
        for text, column in draft.columns.items():
            if column[0] > 0 and len(draft.discriminative) < 8:
                draft.discriminative.setdefault(text, [])
    done = {frozenset(pair) for pairs in draft.discriminative.values() for pair in pairs}
    defined = []
    for a, name in enumerate(names):
        # Classes of one name share the concept; a second one tells them apart if nothing else does.
        for text, holders in (
            (f"{name}{BY_DEFINITION}", [b for b, other in enumerate(names) if other == name]),
            (f"{name}{BY_DEFINITION} ({draft.classes[a]})", [a]),
        ):
            lacking = [b for b in range(a) if frozenset((a, b)) not in done]
            bare = not any(draft.columns[other][a] > 0 for other in draft.discriminative)
            pairs = [(h, b) for h in holders for b in range(len(names)) if b not in holders]
            if text not in draft.columns and (bare or set(lacking) - set(holders)):
                draft.columns[text] = np.where(
                    np.isin(range(len(names)), holders), CERTAIN, -CERTAIN
                )
                draft.discriminative[text] = pairs
                done.update(map(frozenset, pairs))
                defined.append(text)
    return defined
