"""A new version of a vocabulary, which differs from it by some edits and has the same parent."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from msgspec import structs

from concepts.construction import discriminative
from concepts.construction.draft import CERTAIN, Draft
from concepts.construction.editor import Editor
from concepts.construction.edits import Cells, Edits, edit_log, edit_provenance, summary
from concepts.construction.inversion import invert
from concepts.construction.names import subject_names
from concepts.construction.storage import store
from concepts.construction.subjects import describe
from concepts.llm.oracle import Oracle
from concepts.vocabulary import Pinned, Vocabulary, load_vocabulary
from owod_common.errors import UserError


def amend(pinned: Pinned, edits: Edits, folder: Path) -> Pinned:
    """Store the edited vocabulary as `folder/<version>`, or return `pinned` if nothing changes.

    No LLM is asked, and CLIP loads only for a new text, which automatic drops and cells never need.
    Automatic edits are skipped where they would undo a reviewer's, drop an inherited concept, or
    leave two classes alike. `edit_log(result.vocabulary)[-1]` is what was done.
    """
    vocabulary = revise(pinned.vocabulary, edits, count_inherited(pinned))
    return pinned if vocabulary is pinned.vocabulary else store(vocabulary, folder, like=pinned)


def revise(
    vocabulary: Vocabulary, edits: Edits, inherited: Sequence[int], oracle: Oracle | None = None
) -> Vocabulary:
    draft = Draft.extending(vocabulary, vocabulary.classes)
    draft.inherited = inherited
    _add_columns(vocabulary, draft, edits, oracle)
    done = Editor(vocabulary, draft, edits).apply()
    if not done:
        return vocabulary
    for text in done.cells:
        draft.reconsider(text)
    discriminative.separate_pairs(draft)
    defined = vocabulary.provenance.get("by_definition", [])
    defined = [text for text in defined if text in draft.discriminative]
    if not edits.automatic:
        glosses = vocabulary.provenance.get("glosses", {})
        defined += discriminative.complete(draft, subject_names(draft.classes, glosses))
    provenance = vocabulary.provenance | {"by_definition": defined}
    provenance |= edit_provenance([*edit_log(vocabulary), done])
    separating, shared = draft.concepts()
    return structs.replace(
        vocabulary, discriminative=separating, shared=shared, provenance=provenance
    )


def count_inherited(pinned: Pinned) -> list[int]:
    """How many discriminative and shared concepts are the parent's.

    For a version that does not record it, and whose parent is not found, the most that it can be.
    """
    vocabulary = pinned.vocabulary
    if "inherited" in vocabulary.provenance:
        return list(vocabulary.provenance["inherited"])
    if not vocabulary.parent:
        return [0, 0]
    with suppress(UserError):
        beside = pinned.path.parent.parent.glob(f"task*/{vocabulary.parent}")
        parent = load_vocabulary(next(beside, vocabulary.parent)).vocabulary
        return [len(parent.discriminative), len(parent.shared)]
    old = set(vocabulary.classes[: -vocabulary.task_sizes[-1]])
    return [
        max((i for i, concept in enumerate(group, 1) if old & set(concept.classes)), default=0)
        for group in (vocabulary.discriminative, vocabulary.shared)
    ]


def _add_columns(vocabulary: Vocabulary, draft: Draft, edits: Edits, oracle: Oracle | None) -> None:
    """Invert the added concepts, except those whose classes the edits list in full."""
    renamed = summary(edit_log(vocabulary)).rename
    for text in edits.add:
        # A file that adds a concept and renames it may be applied a second time.
        if text not in draft.columns and not (text in renamed and text in edits.rename):
            listed = edits.cells.get(text, Cells()).only is not None
            draft.columns[text] = np.full(len(draft.classes), -CERTAIN if listed else np.nan)
    if not np.isnan(draft.table()).any():
        return
    if not oracle:
        raise UserError("with no LLM, an added concept needs its classes under 'cells', as 'only'")
    about = vocabulary.provenance
    subjects = describe(oracle, draft.classes, about["glosses"], about["domain"])
    table = invert(oracle, subjects, list(draft.columns), draft.table())
    draft.columns = dict(zip(draft.columns, table.T))
