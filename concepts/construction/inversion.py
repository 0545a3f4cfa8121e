"""Attribute inversion (IPOW Algorithm 2, lines 10-13): which classes have which attribute.

Tables are (classes, attributes) arrays of log-odds; a class has an attribute where it is positive.
"""

from collections.abc import Sequence

import numpy as np

from concepts.construction.phrases import stems
from concepts.construction.subjects import Subject
from concepts.llm.oracle import Oracle

STATED = 4.0  # the log-odds of a list answer, which gives no confidence of its own
# The calibration, chosen on two grading tables (see docs/vocabulary.md):
UNDECIDED = (-2.5, 3.5)  # first answers in this range are asked again in other words
CLASS_BIAS = 0.3  # share of a class's leaning towards Yes that is removed
ATTRIBUTE_BIAS = 0.2  # the same for an attribute
NEIGHBOUR_SHARE = 0.25  # weight of the answers of similar classes
YES_BIAS = 0.45
MOST_SETTLED = 5.5  # a certain cell sways its neighbours no more than a confident answer


def invert(
    oracle: Oracle,
    subjects: Sequence[Subject],
    attributes: Sequence[str],
    settled: np.ndarray | None = None,
) -> np.ndarray:
    """Fill a table. Cells that are not NaN in `settled` are kept, and are not asked about."""
    if settled is None:
        settled = np.full((len(subjects), len(attributes)), np.nan)
    is_open = np.isnan(settled)
    if not is_open.any():
        return settled
    if not oracle.backend.reads_logits:
        return np.where(is_open, _ask_lists(oracle, subjects, attributes, is_open), settled)
    known = np.clip(settled, -MOST_SETTLED, MOST_SETTLED) + YES_BIAS
    raw = np.where(is_open, _ask_cells(oracle, subjects, attributes, is_open), known)
    return np.where(is_open, calibrate(raw).round(3), settled)


def calibrate(raw: np.ndarray) -> np.ndarray:
    """The model ranks cells well but says Yes too readily, for some rows and columns more so."""
    table = raw - CLASS_BIAS * (raw.mean(1, keepdims=True) - raw.mean())
    if min(table.shape) >= 8:  # a smaller table does not show which classes are alike
        likeness = similarity(table)
        weights = np.exp(8 * likeness)
        neighbours = weights @ table / weights.sum(1, keepdims=True)
        # A class that resembles no other borrows nothing.
        share = NEIGHBOUR_SHARE * np.clip(2 * likeness.max(1, keepdims=True), 0, 1)
        table = (1 - share) * table + share * neighbours
    level = (table.mean(0) + np.sort(table, axis=0)[-2:].mean(0)) / 2
    return table - ATTRIBUTE_BIAS * np.maximum(level, 0) - YES_BIAS


def similarity(table: np.ndarray) -> np.ndarray:
    """The cosine between classes' rows; -inf on the diagonal."""
    rows = table - table.mean(0)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9
    likeness = rows @ rows.T
    np.fill_diagonal(likeness, -np.inf)
    return likeness.round(6)


def _ask_cells(
    oracle: Oracle, subjects: Sequence[Subject], attributes: Sequence[str], wanted: np.ndarray
) -> np.ndarray:
    def ask(prompt: str, cells: np.ndarray) -> np.ndarray:
        questions = [
            subjects[i].values(
                looks=subjects[i].looks, facts=subjects[i].facts, attribute=attributes[j]
            )
            for i, j in np.argwhere(cells).tolist()
        ]
        return np.clip(oracle.ask(prompt, questions), -20, 20)

    table = np.zeros(wanted.shape)
    table[wanted] = ask("inversion", wanted)
    undecided = wanted & (table > UNDECIDED[0]) & (table < UNDECIDED[1])
    table[undecided] = (table[undecided] + ask("inversion_check", undecided)) / 2
    return table


def _ask_lists(
    oracle: Oracle, subjects: Sequence[Subject], attributes: Sequence[str], wanted: np.ndarray
) -> np.ndarray:
    columns = np.flatnonzero(wanted.any(0)).tolist()
    questions = [
        {
            "names": list(
                dict.fromkeys(s.name for s, asked in zip(subjects, wanted[:, j]) if asked)
            ),
            "attribute": attributes[j],
            "domain": subjects[0].domain,
        }
        for j in columns
    ]
    table = np.full(wanted.shape, -STATED)
    exact = {subject.name for subject in subjects}
    for j, named in zip(columns, oracle.ask("inversion_list", questions)):
        # Line 12: names outside the known classes are left out; case and plurals are forgiven.
        loose = {stems(name) for name in named if name not in exact} - {()}
        table[[s.name in named or stems(s.name) in loose for s in subjects], j] = STATED
    return table
