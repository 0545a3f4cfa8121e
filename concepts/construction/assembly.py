"""One task's vocabulary, from its parent's: propose, invert, select, edit."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from concepts.benchmark import Benchmark
from concepts.construction import discriminative, phrases, shared
from concepts.construction.candidates import Candidates
from concepts.construction.draft import CERTAIN, Draft
from concepts.construction.edits import Edits, apply_edits, recorded_edits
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
    edits: Edits | None = None,
) -> Vocabulary:
    classes, first_new = benchmark.known(task), len(parent.classes) if parent else 0
    subjects = describe(oracle, classes, benchmark.glosses, benchmark.domain)
    record = recorded_edits(parent.provenance if parent else {})
    draft = Draft.extending(parent, classes)
    candidates = Candidates(subjects, [*record.drop, *record.rename, *draft.columns])

    _propose(oracle, subjects, draft, candidates, first_new)
    discriminative.separate_pairs(draft, candidates.said_of)
    shared.select_shared(draft, candidates.said_of, shared.budget(limit, len(classes)))
    if edits:
        # Edits follow the selection, so that each one changes little besides what it names.
        _add_columns(oracle, subjects, draft, edits)
        apply_edits(draft, edits, record)
        for text in set(draft.discriminative) - draft.inherited:
            if not (draft.columns[text] > 0).any():
                del draft.discriminative[text]
        kept, least = len(parent.shared) if parent else 0, min(2, len(classes))
        draft.shared[kept:] = [
            t for t in draft.shared[kept:] if (draft.columns[t] > 0).sum() >= least
        ]
        discriminative.separate_pairs(draft, candidates.said_of, sparing=True)
        shared.select_shared(draft, candidates.said_of, 0)
    defined = discriminative.complete(draft, [subject.name for subject in subjects])

    provenance = settings(oracle, benchmark, task, limit)
    provenance["by_definition"] = [
        *(parent.provenance["by_definition"] if parent else ()),
        *defined,
    ]
    provenance["edits"] = msgspec.json.decode(msgspec.json.encode(record))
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


def _add_columns(oracle: Oracle, subjects: Sequence[Subject], draft: Draft, edits: Edits) -> None:
    """Invert the added concepts, except those whose classes the edits list in full."""
    texts = [text for text in dict.fromkeys(edits.add) if text not in draft.columns]
    for text in texts:
        listed = text in edits.cells and edits.cells[text].only is not None
        draft.columns[text] = np.full(len(subjects), -CERTAIN if listed else np.nan)
    table = invert(oracle, subjects, list(draft.columns), draft.table())
    draft.columns = dict(zip(draft.columns, table.T))
