"""One task's vocabulary, from its parent's: propose, invert, select."""

from typing import Any

from concepts.benchmark import Benchmark
from concepts.construction import discriminative, names, shared
from concepts.construction.draft import Draft
from concepts.construction.edits import edit_log, edit_provenance, summary
from concepts.construction.embeddings import ENCODER
from concepts.construction.proposal import Proposal
from concepts.construction.subjects import describe
from concepts.llm.oracle import Oracle
from concepts.vocabulary import Vocabulary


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
    inherited_shapes = parent.provenance.get("by_definition", []) if parent else []
    proposal = Proposal(oracle, subjects, draft, [*record.drop, *record.rename])
    shapes = [subject.name + discriminative.BY_DEFINITION for subject in subjects]
    proposal.settle({t: {i: t == own for i, own in enumerate(shapes)} for t in inherited_shapes})
    named = proposal.settle(names.stated_cells(classes, benchmark.glosses))
    proposal.fill(first_new)

    for text in named:
        if text not in draft.shared and len(draft.holders(text)) < len(classes):
            draft.include(text)
    discriminative.add_own_parts(draft, proposal.said_of, first_new)
    discriminative.separate_pairs(draft, proposal.said_of)
    shared.select_shared(draft, proposal.said_of, shared.budget(limit, len(classes)))
    defined = discriminative.complete(draft, [subject.name for subject in subjects])

    provenance = settings(oracle, benchmark, task, limit)
    provenance["by_definition"] = [*inherited_shapes, *defined]
    provenance["inherited"] = list(draft.inherited)
    provenance |= edit_provenance(edit_log(parent))
    return Vocabulary(
        parent.version if parent else None,
        (*parent.lineage, parent.version) if parent else (),
        classes,
        (*(parent.task_sizes if parent else ()), len(classes) - first_new),
        *draft.concepts(),
        provenance,
    )
