"""The vocabulary that a teaching needs: the run's own, with new classes and corrected cells."""

from pathlib import Path

from concepts.benchmark import Benchmark, Task, checked
from concepts.construction.amendment import amend
from concepts.construction.edits import load_edits
from concepts.construction.versions import Builder
from concepts.llm.options import LlmOptions
from concepts.vocabulary import Pinned, Vocabulary, load_vocabulary
from detector.discovery.decisions import Decisions
from detector.runs.folder import STARTER
from detector.runs.lineage import tasks_of
from owod_common.errors import UserError, listing

# A new class is compared with the LLM's account of each old one. Whoever built a vocabulary has
# those in their cache, and the starter's users have not.
STARTER_ANSWERS = STARTER / "answers.jsonl"


def as_benchmark(vocabulary: Vocabulary, new: tuple[str, ...]) -> Benchmark:
    about = {key: vocabulary.provenance[key] for key in ("domain", "glosses")}
    return checked(
        Benchmark(name="taught", tasks=(*tasks_of(vocabulary), Task(new)), **about),
        Path("the labels"),
    )


def next_vocabulary(
    old: Pinned, decisions: Decisions, llm: LlmOptions, given: str | None, scratch: Path
) -> Pinned:
    """The LLM is asked only for new classes, and not at all if a version is `given`."""
    parent = old.vocabulary
    new = tuple(name for name in decisions.classes if name not in parent.classes)
    if given:
        pinned = load_vocabulary(given)
        classes, count = pinned.vocabulary.classes, len(parent.classes)
        if classes[:count] != parent.classes or set(classes[count:]) != set(new):
            raise UserError(
                f"vocabulary {pinned.vocabulary.version} must have the run's classes, and after "
                f"them just the new ones ({listing(new) or 'none'})"
            )
    elif new:
        oracle = llm.oracle()
        oracle.cache.import_from(STARTER_ANSWERS)
        builder = Builder(oracle, as_benchmark(parent, tuple(sorted(new))), scratch)
        pinned = builder.build(parent.task + 1, None, parent)
    else:
        pinned = old
    if not decisions.edits:
        return pinned
    return amend(pinned, load_edits(decisions.edits, pinned.vocabulary.classes), scratch)
