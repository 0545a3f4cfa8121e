"""One task's vocabulary, from its parent's: propose, invert, select."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from concepts.benchmark import Benchmark
from concepts.construction import discriminative, phrases, shared
from concepts.construction.candidates import Candidates
from concepts.construction.draft import Draft
from concepts.construction.edits import edit_log, edit_provenance, summary
from concepts.construction.embeddings import ENCODER
from concepts.construction.inversion import invert
from concepts.construction.subjects import Subject, describe
from concepts.llm.oracle import Oracle
from concepts.vocabulary import Vocabulary

# Every candidate is put to every class, so these set the cost of a build.
FIRST_CANDIDATES, CANDIDATES_PER_CLASS, MOST_CANDIDATES = 30, 3, 200


def settings(oracle: Oracle, benchmark: Benchmark, task: int, limit: int) -> dict[str, Any]:
    """The inputs that a vocabulary records, apart from its edits."""
    known = benchmark.known(task)
    return {
        **oracle.provenance,
        "encoder": ENCODER,
        "domain": benchmark.domain,
        "glosses": {name: benchmark.glosses[name] for name in known if name in benchmark.glosses},
        "shared_limit": limit,
    }


def construct(
    oracle: Oracle,
    benchmark: Benchmark,
    task: int,
    parent: Vocabulary | None,
    *,
    limit: int = 100,
) -> Vocabulary:
    classes, first_new = benchmark.known(task), len(parent.classes) if parent else 0
    subjects = describe(oracle, classes, benchmark.glosses, benchmark.domain)
    record = summary(edit_log(parent))
    draft = Draft.extending(parent, classes)
    candidates = Candidates(subjects, [*record.drop, *record.rename, *draft.columns])

    _propose(oracle, subjects, draft, candidates, first_new)
    discriminative.separate_pairs(draft, candidates.said_of)
    shared.select_shared(draft, candidates.said_of, shared.budget(limit, len(classes)))
    defined = discriminative.complete(draft, [subject.name for subject in subjects])

    provenance = settings(oracle, benchmark, task, limit)
    provenance["by_definition"] = [
        *(parent.provenance["by_definition"] if parent else ()),
        *defined,
    ]
    provenance["inherited"] = [len(parent.discriminative), len(parent.shared)] if parent else [0, 0]
    provenance |= edit_provenance(edit_log(parent))
    return Vocabulary(
        parent.version if parent else None,
        (*parent.lineage, parent.version) if parent else (),
        classes,
        (*(parent.task_sizes if parent else ()), len(classes) - first_new),
        *draft.concepts(),
        provenance,
    )


def _propose(
    oracle: Oracle,
    subjects: Sequence[Subject],
    draft: Draft,
    candidates: Candidates,
    first_new: int,
) -> None:
    """Fill the draft's table with the parent's concepts and with new candidates."""

    def ask_pairs(prompt: str, pairs: list[tuple[int, int]]) -> list[list[str]]:
        return oracle.ask(prompt, [subjects[a].values(other=subjects[b].name) for a, b in pairs])

    for index, subject in enumerate(subjects):
        candidates.hear(index, phrases.listed_in(subject.looks, subject.facts))
    pairs = shared.pairs_to_ask(candidates.said_of, first_new)
    for pair, answer in zip(pairs, ask_pairs("shared", pairs)):
        for index in pair:
            candidates.hear(index, answer)
    candidates.generalise()

    new_classes = len(subjects) - first_new
    count = CANDIDATES_PER_CLASS * new_classes + (5 if first_new else FIRST_CANDIDATES)
    unasked = np.full(len(subjects), np.nan)
    draft.columns.update(
        dict.fromkeys(candidates.take_best(min(count, MOST_CANDIDATES), first_new), unasked)
    )
    table = invert(oracle, subjects, list(draft.columns), draft.table())

    pairs = discriminative.pairs_to_ask(table, first_new)
    answers = zip(pairs, ask_pairs("discriminative", pairs))
    heard = [text for (a, _), answer in answers for text in candidates.hear(a, answer)[:1]]
    draft.columns.update(dict.fromkeys(candidates.take(heard, MOST_CANDIDATES), unasked))
    table = invert(oracle, subjects, list(draft.columns), draft.table())
    draft.columns = dict(zip(draft.columns, table.T))
