"""Builds versions into a folder, each on top of the previous task's."""

from dataclasses import dataclass
from pathlib import Path

from msgspec import structs

from concepts.benchmark import Benchmark, built_in_names
from concepts.construction.amendment import count_inherited, revise
from concepts.construction.assembly import construct, settings
from concepts.construction.edits import Edits, edit_log
from concepts.construction.storage import store
from concepts.llm.oracle import Oracle
from concepts.vocabulary import LATEST, Pinned, Vocabulary, latest, shipped, task_folder
from owod_common.errors import UserError
from owod_common.files import write_file


@dataclass(frozen=True)
class Builder:
    oracle: Oracle
    benchmark: Benchmark
    out: Path = Path("vocab")
    limit: int = 100

    def build(
        self,
        task: int,
        edits: Edits | None = None,
        parent: Vocabulary | None = None,
        base: Pinned | None = None,
    ) -> Pinned:
        """Build and store a task's vocabulary, after any earlier ones that are missing.

        Edits change `base`, by default the task's present version, and add to the edits it has.
        """
        parent = self._parent(task, parent)
        base = self._base(task, edits, parent, base)
        if task > 1 and not parent and not base:
            parent = self.build(task - 1, _lenient(edits)).vocabulary
        folder = task_folder(self.out, self.benchmark, task)
        pinned = store(self._make(task, edits, parent, base), folder, self.oracle.cache, base)
        write_file(folder / LATEST, pinned.vocabulary.version + "\n")
        return pinned

    def ensure(self, task: int, edits: Edits | None, parent: Vocabulary | None) -> Pinned:
        """The task's latest version, which a person may have reviewed, or else a new one."""
        found = self._reusable(task) if edits is None else None
        if found and found.vocabulary.parent == (parent.version if parent else None):
            return found
        return self.build(task, _lenient(edits), parent)

    def rehearse(
        self,
        task: int,
        edits: Edits | None = None,
        parent: Vocabulary | None = None,
        base: Pinned | None = None,
    ) -> Vocabulary:
        """Ask what `build` would ask, and store no version."""
        parent = self._parent(task, parent)
        base = self._base(task, edits, parent, base)
        if task > 1 and not parent and not base:
            parent = self.rehearse(task - 1, edits)
        return self._make(task, _lenient(edits), parent, base)

    def _make(
        self, task: int, edits: Edits | None, parent: Vocabulary | None, base: Pinned | None
    ) -> Vocabulary:
        if base:
            return revise(base.vocabulary, edits or Edits(), count_inherited(base), self.oracle)
        vocabulary = construct(self.oracle, self.benchmark, task, parent, limit=self.limit)
        if edits is None:
            return vocabulary
        # The present version has another parent or other settings; its edits are made again.
        present = self._present(task)
        earlier = [e for e in edit_log(present.vocabulary if present else None) if e.task == task]
        for step in (*(_repeatable(entry, parent) for entry in earlier), edits):
            vocabulary = revise(vocabulary, step, vocabulary.provenance["inherited"], self.oracle)
        return vocabulary

    def _base(
        self, task: int, edits: Edits | None, parent: Vocabulary | None, chosen: Pinned | None
    ) -> Pinned | None:
        """The stored version that the edits change, unless the flags ask for a different one."""
        if chosen and chosen.vocabulary.classes != self.benchmark.known(task):
            raise UserError(f"{chosen.vocabulary.version} lacks the classes of task {task}")
        if chosen or edits is None:
            return chosen
        found = self._present(task)
        if not found or (parent and parent.version != found.vocabulary.parent):
            return None
        return found if self._serves(found) else None

    def _present(self, task: int) -> Pinned | None:
        found = latest(self.out, self.benchmark, task)
        if found or self.benchmark.origin not in built_in_names():
            return found
        found = shipped(self.benchmark, task)
        return found if found and self._serves(found) else None

    def _serves(self, found: Pinned) -> bool:
        """An upgrade may change the shipped prompts, which is no wish to build afresh."""
        return self._differences(found) <= (set() if self.oracle.own_prompts else {"prompts"})

    def _differences(self, found: Pinned) -> set[str]:
        wanted = settings(self.oracle, self.benchmark, found.vocabulary.task, self.limit)
        return {key for key in wanted if found.vocabulary.provenance.get(key) != wanted[key]}

    def _parent(self, task: int, chosen: Vocabulary | None) -> Vocabulary | None:
        """The chosen parent, or the latest one that was edited or has this build's settings."""
        self.benchmark.task(task)
        if chosen and (task == 1 or chosen.classes != self.benchmark.known(task - 1)):
            raise UserError(f"{chosen.version} lacks the classes of the task before task {task}")
        if chosen or task == 1:
            return chosen
        found = self._reusable(task - 1)
        return found.vocabulary if found else None

    def _reusable(self, task: int) -> Pinned | None:
        found = latest(self.out, self.benchmark, task)
        if not found or not self._differences(found):
            return found
        # Runs are pinned to what an earlier release, with its other set of prompts, built.
        if self._serves(found) and set(found.vocabulary.provenance["prompts"]) != set(
            self.oracle.prompts
        ):
            return found
        if not edit_log(found.vocabulary):
            return None
        model = found.vocabulary.provenance["llm"]["model"]
        if model != self.oracle.backend.identity["model"]:
            raise UserError(
                f"{found.path} has edits and was built with {model}; extend it "
                "with --parent, or start afresh with another --out"
            )
        return found


def _lenient(edits: Edits | None) -> Edits | None:
    """An edit may concern a concept that only a later task brings."""
    return edits and structs.replace(edits, skip_unmatched=True)


def _repeatable(entry: Edits, parent: Vocabulary | None) -> Edits:
    inherited = {c.text for c in (*parent.discriminative, *parent.shared)} if parent else set()
    drop = [text for text in entry.drop if text not in inherited]
    return structs.replace(entry, skip_unmatched=True, drop=drop)
