"""The `local-llama` backend: a Hugging Face chat model on this machine."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from concepts.llm.backend import Values
from concepts.llm.cache import AnswerCache, Entry
from concepts.llm.prompts import Answer, Prompt
from owod_common import hub
from owod_common.files import MEGABYTE, digest

if TYPE_CHECKING:
    from concepts.llm.causal_model import CausalModel

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
NEW_TOKENS = {"description": 36, "facts": 56, "shared": 20, "discriminative": 12}
# Kept apart from the above, which every cache key covers, so that stored answers stay valid.
MORE_NEW_TOKENS = {"parts": 26, "sense": 5, "realm": 1}


class LocalBackend:
    reads_logits = True

    def __init__(self, model: str, revision: str | None, device: str, cache: AnswerCache) -> None:
        self._name, self._device = model, device
        if Path(model).is_dir():
            model, self._revision = Path(model).resolve().name, _fingerprint(Path(model))
        else:
            self._revision = _commit(model, revision, cache)
        self._asked_revision = revision if hub.downloaded(self._name, revision) else self._revision
        self.identity = {"backend": "local-llama", "model": model, "revision": self._revision}
        self.settings: dict[str, Any] = {"decoding": "greedy", "new_tokens": NEW_TOKENS}

    @cached_property
    def model(self) -> "CausalModel":
        folder = hub.model_folder(self._name, self._asked_revision)
        from concepts.llm.causal_model import CausalModel

        return CausalModel(self._name, folder, self._device)

    def answer(self, prompt: Prompt, questions: Sequence[Values]) -> Iterator[dict[int, Answer]]:
        rendered = [prompt.render(values) for values in questions]
        field = prompt.schema["properties"][prompt.field]
        kind = field["type"]
        batches: Iterator[dict[int, Any]]
        if kind == "number":
            batches = self.model.log_odds(rendered, field["words"])
        else:
            batches = self.model.complete(rendered, (NEW_TOKENS | MORE_NEW_TOKENS)[prompt.name])
        for batch in batches:
            yield {
                i: {prompt.field: _listed(v) if kind == "array" else v} for i, v in batch.items()
            }


def _listed(line: object) -> list[str]:
    return [part.strip() for part in str(line).split(",")]


def _commit(model: str, revision: str | None, cache: AnswerCache) -> str:
    """The model's commit. It travels with exported answers, for those who lack the model."""
    key = digest(["revision", model, revision])
    folder = hub.downloaded(model, revision)
    if not folder and (recorded := cache.lookup([key])[0]):
        return str(recorded["revision"])
    commit = (folder or hub.model_folder(model, revision, files=["config.json"])).name
    cache.add([Entry(key, f"revision of {model}", {"revision": commit})])
    return commit


def _fingerprint(folder: Path) -> str:
    """Stands in for a local folder's revision. It samples big files, to stay quick."""
    summary = hashlib.sha256()
    for path in sorted(path for pattern in hub.MODEL_FILES for path in folder.glob(pattern)):
        size = path.stat().st_size
        summary.update(f"{path.name} {size}".encode())
        with path.open("rb") as file:
            for start in range(0, size, max(MEGABYTE // 16, size // 512)):
                file.seek(start)
                summary.update(file.read(MEGABYTE // 16))
    return summary.hexdigest()[:16]
