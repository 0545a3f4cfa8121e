"""The artifact between the two stages: its content, its version and how it is read."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors
import safetensors.numpy
from msgspec import Struct

from concepts.benchmark import Benchmark
from owod_common.errors import UserError, listing
from owod_common.files import digest, read_json, read_text, staged, write_file

FORMAT = 1
SHIPPED = Path(__file__).parent.parent / "vocab"
SCHEMA = Path(__file__).parent / "vocabulary.schema.json"
TEXT_FILE, EMBEDDINGS_FILE = "vocab.json", "embeddings.safetensors"
LATEST, AS_SHIPPED = "latest.txt", "shipped.txt"
EARLIER = "shipped-earlier.txt"  # the versions that earlier releases shipped, newest first


class Concept(Struct, frozen=True):
    text: str
    classes: tuple[str, ...]  # those that have it
    confidence: tuple[int, ...]  # for each class of the vocabulary, in percent, that it has it


class Discriminative(Concept, frozen=True):
    pairs: tuple[tuple[str, str], ...]  # (has it, lacks it)


class Vocabulary(Struct, frozen=True, dict=True):
    parent: str | None
    lineage: tuple[str, ...]  # the versions of all earlier tasks, oldest first
    classes: tuple[str, ...]
    task_sizes: tuple[int, ...]  # how many classes each task brought
    discriminative: tuple[Discriminative, ...]
    shared: tuple[Concept, ...]
    provenance: dict[str, Any]

    @cached_property
    def version(self) -> str:
        return digest({"format": FORMAT, **msgspec.to_builtins(self)})[:12]

    @property
    def task(self) -> int:
        return len(self.task_sizes)

    def document(self) -> dict[str, Any]:
        return {"format": FORMAT, "version": self.version, **msgspec.to_builtins(self)}

    def holders(self, concepts: tuple[Concept, ...]) -> np.ndarray:
        """Which class has which concept: bool (classes, concepts)."""
        rows = [[name in concept.classes for concept in concepts] for name in self.classes]
        return np.array(rows, dtype=bool)

    def unseparated(self) -> list[tuple[str, str]]:
        covered = {frozenset(pair) for concept in self.discriminative for pair in concept.pairs}
        return [pair for pair in combinations(self.classes, 2) if frozenset(pair) not in covered]


@dataclass(frozen=True)
class Embeddings:
    """Unit CLIP vectors. `centre` is the mean over fixed texts, so it is the same in every task."""

    discriminative: np.ndarray  # (concepts, width)
    shared: np.ndarray  # (concepts, width)
    centre: np.ndarray  # (width,)

    def seal(self, version: str) -> str:
        """Ties these numbers to one version, so that a changed or swapped file shows."""
        arrays = (self.discriminative, self.shared, self.centre)
        return hashlib.sha256(version.encode() + b"".join(a.tobytes() for a in arrays)).hexdigest()


@dataclass(frozen=True)
class Pinned:
    """A stored version, checked."""

    path: Path
    vocabulary: Vocabulary
    embeddings: Embeddings


def find_vocabulary(reference: str | Path) -> Path:
    """A version's folder, from its path or from an id under ./vocab or among the shipped ones."""
    path = Path(reference)
    for folder in (path, path.parent if path.name == TEXT_FILE else path / "vocab"):
        if (folder / TEXT_FILE).is_file():
            return folder
    if str(reference).isalnum():
        for root in (Path("vocab"), SHIPPED):
            for found in sorted(root.glob(f"*/task*/{reference}/{TEXT_FILE}")):
                return found.parent
    inside = sorted(found.parent for found in path.glob(f"*/{TEXT_FILE}"))
    hint = f"; it holds {listing(inside)}" if inside else ""
    raise UserError(f"{reference} is neither a vocabulary's folder nor a known version id{hint}")


def load_vocabulary(reference: str | Path) -> Pinned:
    folder = find_vocabulary(reference)
    remedy = "restore the folder, or delete it and build it again"
    document = read_json(folder / TEXT_FILE, dict, 200)
    if document.get("format") != FORMAT:
        raise UserError(
            f"{folder} has format {document.get('format')!r}, and this release reads format "
            f"{FORMAT}; upgrade owod-concepts"
        )
    if digest({k: v for k, v in document.items() if k != "version"})[:12] != document.get(
        "version"
    ):
        raise UserError(
            f"{folder / TEXT_FILE} was edited in place: its content does not match its version. "
            f"Make changes with concepts.build --edits, and {remedy}"
        )
    try:
        vocabulary = msgspec.convert(document, Vocabulary)
        with safetensors.safe_open(folder / EMBEDDINGS_FILE, "numpy") as file:
            embeddings = Embeddings(*map(file.get_tensor, ("discriminative", "shared", "centre")))
            if (file.metadata() or {}).get("seal") != embeddings.seal(vocabulary.version):
                raise ValueError("not the embeddings of this version")
    except msgspec.ValidationError as error:
        raise UserError(f"{folder / TEXT_FILE}: {error}; {remedy}") from None
    except (safetensors.SafetensorError, OSError, ValueError) as error:
        raise UserError(
            f"{folder / EMBEDDINGS_FILE} is truncated or damaged ({error}); {remedy}"
        ) from None
    return Pinned(folder, vocabulary, embeddings)


def task_folder(root: Path, benchmark: Benchmark, task: int) -> Path:
    return root / benchmark.folder_name / f"task{task}"


def latest(root: Path, benchmark: Benchmark, task: int) -> Pinned | None:
    """The version of a task that was built last under `root`, if it has the task's classes."""
    return _named(LATEST, root, benchmark, task) or _named(AS_SHIPPED, root, benchmark, task)


def shipped(benchmark: Benchmark, task: int, parent: str | None = None) -> Pinned | None:
    """The version that comes with the package, whatever has been built beside it since.

    With `parent`, the one that extends that version, which may be an earlier release's.
    """
    found = _named(AS_SHIPPED, SHIPPED, benchmark, task)
    if not found or parent in (None, found.vocabulary.parent):
        return found
    earlier = task_folder(SHIPPED, benchmark, task) / EARLIER
    for version in read_text(earlier, 1).split() if earlier.exists() else ():
        child = load_vocabulary(earlier.parent / version)
        if (child.vocabulary.parent, child.vocabulary.classes) == (parent, benchmark.known(task)):
            return child
    return None


def next_version(root: Path, benchmark: Benchmark, task: int, parent: str | None) -> Pinned | None:
    """The version for a run that starts from one pinned to `parent`: the latest under `root` if
    it extends `parent`, else a shipped one that does."""
    found = latest(root, benchmark, task)
    return (
        found if found and found.vocabulary.parent == parent else shipped(benchmark, task, parent)
    )


def _named(pointer: str, root: Path, benchmark: Benchmark, task: int) -> Pinned | None:
    folder = task_folder(root, benchmark, task)
    if not (folder / pointer).exists():
        return None
    version = folder / read_text(folder / pointer, 1).strip()
    found = load_vocabulary(version) if version.is_dir() else None
    return found if found and found.vocabulary.classes == benchmark.known(task) else None


def save_vocabulary(vocabulary: Vocabulary, embeddings: Embeddings, folder: Path) -> Pinned:
    """Write a version, whole or not at all. One that is already there is left as it is."""
    metadata = {"seal": embeddings.seal(vocabulary.version)}
    try:
        with staged(folder) as draft:
            write_file(draft / TEXT_FILE, _layout(vocabulary.document()))
            write_file(draft / EMBEDDINGS_FILE, safetensors.numpy.save(vars(embeddings), metadata))
    except UserError:
        if not (folder / TEXT_FILE).exists():
            raise
    return load_vocabulary(folder)


def _layout(document: dict[str, Any]) -> str:
    """JSON with one concept on each line, so that a diff shows one concept per change."""

    def line(value: object) -> str:
        return json.dumps(value, ensure_ascii=False)

    fields = []
    for key, value in document.items():
        if key in ("discriminative", "shared") and value:
            text = "[\n  " + ",\n  ".join(map(line, value)) + "\n ]"
        elif key == "provenance":
            text = (
                "{\n  " + ",\n  ".join(f"{line(k)}: {line(v)}" for k, v in value.items()) + "\n }"
            )
        else:
            text = line(value)
        fields.append(f" {line(key)}: {text}")
    return "{\n" + ",\n".join(fields) + "\n}\n"
