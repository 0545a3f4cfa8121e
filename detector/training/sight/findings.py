"""The teacher and the LLM check each other: which concepts can be seen, and on which classes.

Tables are (classes, concepts). A class's level is the upper quartile of its objects' best marks,
since a part is often hidden.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from detector.modeling.sight.model import Sight
from detector.training.sight.marks import Marked
from owod_common.command import note
from owod_common.errors import listing
from owod_common.yaml_files import write_yaml

FEWEST = 5  # objects, to say anything of a class
RECOGNISED = 0.1  # the level of a class's own name at which the teacher knows such things
LEVEL_IF_RECOGNISED, LEVEL_OTHERWISE = 0.025, 0.1
NEAR = 0.75  # of a level; more objects might lift a class the rest of the way
STANDS_OUT = 0.9  # a level must pass this share of the objects that lack the concept
DOMINANCE = 0.5  # below this, the marks are on something that another text describes better
FAINTEST = 0.15  # of the best class's level; a fainter class is not scaled up further
USUAL_LEVEL = 0.09
SURE_CELL = 80  # percent
USEFUL = 0.25  # where the teacher sees a smaller share of the concepts, it is the one at fault
HEADING = (
    "# What the teacher would change in this run's vocabulary. concepts.build --edits applies it.\n"
)


@dataclass(frozen=True)
class Findings:
    sight: Sight
    present: Tensor  # (classes,) enough of its objects were shown
    visible: Tensor  # (concepts,) the teacher finds it where the LLM expects it
    vague: Tensor  # (concepts,) it does not, though it sees those classes well
    wrong: Tensor  # the teacher contradicts the cell
    holders: Tensor  # the table as the teacher sees it, which the maps are fitted to
    scales: Tensor  # the score of a mark that counts as certain


def examine(marked: Sequence[Marked], sight: Sight) -> Findings:
    holders = sight.holders.cpu()
    groups = [_telling([m for m in marked if m.specimen.label == c]) for c in range(len(holders))]
    present = torch.tensor([len(group) >= FEWEST for group in groups])
    levels, dominance = torch.zeros(2, *holders.shape)
    recognised = torch.zeros_like(present)
    for label in present.nonzero()[:, 0].tolist():
        name, levels[label] = _levels(groups[label])
        recognised[label] = name >= RECOGNISED
        strong = torch.stack([m.scores[0] for m in groups[label]]) >= levels[label]
        dominant = torch.stack([m.dominance for m in groups[label]])
        dominance[label] = (dominant * strong).sum(0) / strong.sum(0)

    ranks = _ranks(levels, [m for group in groups for m in group], holders)
    least = torch.where(recognised, LEVEL_IF_RECOGNISED, LEVEL_OTHERWISE)[:, None]
    clear = (levels >= least) & (ranks >= STANDS_OUT) & (dominance >= DOMINANCE)
    visible, top = (clear & holders).any(0), (levels * holders).amax(0).clamp(min=1e-6)
    asked = (holders & present[:, None]).any(0)
    trusted = recognised[:, None] & (visible.sum() >= USEFUL * asked.sum())

    # The LLM's own doubt is needed to give a class a concept: the teacher sees legs on bicycles.
    confidence = torch.tensor([concept.confidence for concept in sight.concepts]).T
    gains = ~holders & clear & (confidence >= 30) & (levels >= 0.8 * top)
    faint = (levels < 0.04 * top) | ((ranks < 0.75) & (levels < 0.3 * top))
    turned = (gains | (holders & faint)) & visible & trusted
    # It also overlooks a bird's eyes. So a sure cell falls only where there is no trace.
    wrong = turned & ((confidence <= SURE_CELL) | gains | (levels < 0.015 * top))
    vague = ~visible & asked & (trusted | ~holders).all(0)
    scales = torch.where(trusted, torch.maximum(levels, FAINTEST * top), top)
    # Scaled alike, an udder would seem as common as a wheel, so half of the difference is kept.
    scales = scales * (USUAL_LEVEL / top).sqrt()
    return Findings(sight, present, visible, vague, wrong, holders ^ turned, scales)


def is_blind(marked: Sequence[Marked]) -> bool:
    """On no class does its name or any concept come near the level that would count."""
    for label in {m.specimen.label for m in marked}:
        name, levels = _levels(_telling([m for m in marked if m.specimen.label == label]))
        if name >= NEAR * RECOGNISED or (levels >= NEAR * LEVEL_OTHERWISE).any():
            return False
    return True


def _levels(own: Sequence[Marked]) -> tuple[Tensor, Tensor]:
    """Of one class: the level of its name, and of each concept."""
    names = torch.tensor([m.recognition for m in own])
    return names.quantile(0.75), torch.stack([m.scores[0] for m in own]).quantile(0.75, dim=0)


def _telling(own: list[Marked]) -> list[Marked]:
    """A rider's arms say nothing of horses, so objects that stand alone are preferred."""
    alone = [marked for marked in own if marked.specimen.alone]
    return alone if len(alone) >= 2 * FEWEST else own


def _ranks(levels: Tensor, marked: Sequence[Marked], holders: Tensor) -> Tensor:
    """The share of other classes' objects without the concept that score under each level."""
    labels = torch.tensor([m.specimen.label for m in marked])
    scores, ranks = torch.stack([m.scores[0] for m in marked]), []
    for label, level in enumerate(levels):
        lacking = ~holders[labels] & (labels != label)[:, None]
        ranks.append(1 - (lacking & (scores >= level)).sum(0) / lacking.sum(0).clamp(min=1))
    return torch.stack(ranks)


def as_edits(findings: Findings) -> dict[str, Any]:
    """In the form of the vocabulary builder's file of edits."""
    sight, cells = findings.sight, dict[str, dict[str, list[str]]]()
    for label, row in findings.wrong.nonzero().tolist():
        verb = "has" if findings.holders[label, row] else "lacks"
        named = cells.setdefault(sight.texts[row], {}).setdefault(verb, [])
        named.append(sight.vocabulary.classes[label])
    return {
        "source": f"{Path(sight.settings.teacher).name} on the training photos",
        "automatic": True,
        "drop": [text for text, vague in zip(sight.texts, findings.vague) if vague],
        "cells": cells,
    }


def report(findings: Findings, path: Path) -> None:
    """A run's vocabulary is pinned, so the findings only go into a file beside it."""
    sight, wrong = findings.sight, int(findings.wrong.sum())
    unchecked = [text for text, source in zip(sight.texts, sight.rows.source) if not source]
    write_yaml(path, as_edits(findings), f"{HEADING}# Unchecked: {json.dumps(unchecked)}\n")
    note(f"{len(sight.texts) - len(unchecked)} of {len(sight.texts)} concepts can be seen.")
    if unchecked:
        note(f"Unchecked, until detector.point teaches them: {listing(unchecked)}.")
    if wrong or findings.vague.any():
        note(f"The teacher doubts {wrong} cells and {int(findings.vague.sum())} concepts: {path}")
