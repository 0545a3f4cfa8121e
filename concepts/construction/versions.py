"""Builds versions into a folder, each on top of the previous task's."""

from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec import structs

from concepts.benchmark import Benchmark
from concepts.construction.assembly import construct, settings
from concepts.construction.edits import Edits
from concepts.construction.embeddings import embed_vocabulary
from concepts.llm.oracle import Oracle
from concepts.vocabulary import (
    LATEST,
    SCHEMA,
    Pinned,
    Vocabulary,
    latest,
    load_vocabulary,
    save_vocabulary,
    task_folder,
)
from owod_common.errors import UserError
from owod_common.files import write_file


@dataclass(frozen=True)
class Builder:
    oracle: Oracle
    benchmark: Benchmark
    out: Path = Path("vocab")
    limit: int = 100

    def build(
        self, task: int, edits: Edits | None = None, parent: Vocabulary | None = None
    ) -> Pinned:
        """Build and store a task's vocabulary, after any earlier ones that are missing."""
        parent = self._parent(task, parent)
        if task > 1 and not parent:
            parent = self.build(task - 1, _lenient(edits)).vocabulary
        vocabulary = construct(
            self.oracle, self.benchmark, task, parent, limit=self.limit, edits=edits
        )
        folder = task_folder(self.out, self.benchmark, task) / vocabulary.version
        if folder.exists():
            pinned = load_vocabulary(folder)
        else:
            _validate(vocabulary)
            embeddings = embed_vocabulary(vocabulary, self.oracle.cache)
            pinned = save_vocabulary(vocabulary, embeddings, folder)
        write_file(folder.parent / LATEST, vocabulary.version + "\n")
        return pinned

    def ensure(self, task: int, edits: Edits | None, parent: Vocabulary | None) -> Pinned:
        """The task's latest version, which a person may have reviewed, or else a new one."""
        found = None if edits else self._reusable(task)
        if found and found.vocabulary.parent == (parent.version if parent else None):
            return found
        return self.build(task, _lenient(edits), parent)

    def rehearse(
        self, task: int, edits: Edits | None = None, parent: Vocabulary | None = None
    ) -> Vocabulary:
        """Ask what `build` would ask, and store no version."""
        parent = self._parent(task, parent)
        if task > 1 and not parent:
            parent = self.rehearse(task - 1, edits)
        return construct(
            self.oracle, self.benchmark, task, parent, limit=self.limit, edits=_lenient(edits)
        )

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
        if not found:
            return None
        wanted = settings(self.oracle, self.benchmark, task, self.limit)
        recorded = found.vocabulary.provenance
        same = all(recorded.get(key) == value for key, value in wanted.items())
        if (
            not same
            and recorded.get("edits")
            and recorded["llm"]["model"] != wanted["llm"]["model"]
        ):
            raise UserError(
                f"{found.path} has edits and was built with {recorded['llm']['model']}; extend it "
                "with --parent, or start afresh with another --out"
            )
        return found if same or recorded.get("edits") else None


def _lenient(edits: Edits | None) -> Edits | None:
    """An edit may concern a concept that only a later task brings."""
    return edits and structs.replace(edits, skip_unmatched=True)


def _validate(vocabulary: Vocabulary) -> None:
    import jsonschema

    document = msgspec.json.decode(msgspec.json.encode(vocabulary.document()))
    jsonschema.Draft202012Validator(msgspec.json.decode(SCHEMA.read_bytes())).validate(document)
