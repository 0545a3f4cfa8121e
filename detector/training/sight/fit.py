"""Fitting a task's sight, step by step."""

from collections.abc import Sequence
from itertools import groupby, islice

import torch
from torch import Tensor

from detector.modeling.backbones.encoders import Encoder
from detector.modeling.backbones.teacher import Teacher, spoken_names
from detector.modeling.sight.maps import TextSpace
from detector.modeling.sight.model import BY_POINTS, BY_TEACHER, UNCHECKED, Sight
from detector.modeling.sight.pretrained import Pretrained, load_pretrained
from detector.training.examples import Example
from detector.training.sight import student
from detector.training.sight.decision import fit_decision
from detector.training.sight.findings import Findings, examine, is_blind
from detector.training.sight.marks import Marked, choose_specimens, mark
from detector.training.sight.owners import fit_ownership
from detector.training.sight.prototypes import steadied

TRIAL = 20  # objects of each class


def consult(teacher: Teacher, sight: Sight, examples: Sequence[Example]) -> list[Marked]:
    """A teacher that makes nothing of each class's first objects is not shown the rest."""
    names = spoken_names(sight.vocabulary)
    specimens = choose_specimens(examples, sight.settings.crops)
    first = [s for _, own in groupby(specimens, lambda s: s.label) for s in islice(own, TRIAL)]
    marked = mark(teacher, first, sight.texts, names)
    if len(first) == len(specimens) or is_blind(marked):
        return marked
    return mark(teacher, specimens, sight.texts, names)


def fit_sight(
    sight: Sight, examples: Sequence[Example], encoder: Encoder, *, strict: bool
) -> Findings | None:
    """Returns what the teacher found of the vocabulary, if there is a teacher."""
    settings, rows, is_new = sight.settings, sight.rows, not sight.fitted
    shipped = None if strict else load_pretrained(encoder.weights_hash)
    if is_new and shipped:
        sight.ownership.load_state_dict(shipped.ownership.state_dict())
        sight.trunk.load_state_dict(shipped.trunk.state_dict())
    elif is_new:
        student.standardise(sight.trunk, examples, encoder)
    if is_new:
        fit_ownership(sight.ownership, examples, encoder, settings.steps // (8 if shipped else 2))
    known_rows, findings = rows.source != UNCHECKED, None
    if settings.teacher:
        teacher = Teacher(settings.teacher, sight.fitted.device)
        marked = consult(teacher, sight, examples)
        findings = examine(marked, sight)
        start = _first_readouts(teacher, sight.texts, shipped).to(rows.readouts)
        _fit_maps(sight, marked, findings, start, encoder)
    fit_decision(sight, examples, encoder, known_rows)
    sight.fitted.fill_(True)
    return findings


def _first_readouts(teacher: Teacher, texts: Sequence[str], shipped: Pretrained | None) -> Tensor:
    """Each concept's map starts from its text."""
    vectors = teacher.texts(texts)
    if shipped and shipped.teacher == teacher.name:
        return shipped.text_space(vectors)
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.default_generator.manual_seed(0)
        return TextSpace(vectors.shape[1])(vectors)


def _fit_maps(
    sight: Sight, marked: Sequence[Marked], findings: Findings, start: Tensor, encoder: Encoder
) -> None:
    """While the classes that a map was learned on are not all at hand, it stays as it is, and so
    does the trunk under it."""
    rows, device = sight.rows, start.device
    absent = (sight.holders & ~findings.present[:, None].to(device)).any(0)
    had = rows.source == BY_TEACHER
    kept = had & (absent | ~findings.visible.to(device))
    learned = findings.visible.to(device) & ~kept & (rows.source != BY_POINTS)
    if not learned.any():
        return
    lessons = student.lessons_from(marked, sight.ownership, encoder).of(learned)
    labels = torch.tensor([own.specimen.label for own in marked], device=device)
    gains = (findings.holders / findings.scales).to(device)[labels][:, learned]
    readouts = torch.where(had[:, None], rows.readouts, start)[learned]
    parameters = [readouts, *(() if kept.any() else sight.trunk.parameters())]
    student.distil(sight.trunk, lambda: readouts, parameters, lessons, gains, sight.settings.steps)
    rows.readouts[learned], rows.filters[learned] = steadied(
        sight.trunk, readouts, lessons, labels, gains > 0
    )
    rows.source[learned] = BY_TEACHER
