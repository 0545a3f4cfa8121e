"""An LLM behind the answer cache: each question is asked once, ever."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from concepts.llm.backend import Backend, Values
from concepts.llm.cache import AnswerCache, Entry
from concepts.llm.prompts import Prompt, load_prompt
from owod_common.command import progress
from owod_common.errors import UserError
from owod_common.files import digest

_FIELD_TYPES = {"string": str, "number": float, "array": list[str]}


class Oracle:
    def __init__(self, backend: Backend, cache: AnswerCache, prompts: Path | None = None) -> None:
        self.backend, self.cache = backend, cache
        by_cell = ("sense", "realm", "inversion", "inversion_check")
        inversion = by_cell if backend.reads_logits else ("inversion_list",)
        names = ("description", "facts", "parts", "shared", "discriminative", *inversion)
        self.prompts = {name: load_prompt(name, prompts) for name in names}
        self.own_prompts = prompts is not None
        self.calls = 0  # questions that the cache did not answer

    @property
    def provenance(self) -> dict[str, Any]:
        prompts = {name: prompt.digest for name, prompt in self.prompts.items()}
        return {"llm": self.backend.identity, "prompts": prompts}

    def ask(self, name: str, questions: Sequence[Values]) -> list[Any]:
        """For each question, the value of its answer's one field."""
        prompt = self.prompts[name]
        setting = digest([self.backend.identity, self.backend.settings, prompt.digest]).encode()
        texts = [msgspec.json.encode(values) for values in questions]
        keys = [hashlib.sha256(setting + text).hexdigest()[:32] for text in texts]
        answers = dict(zip(keys, self.cache.lookup(keys)))
        missing = {key: values for key, values in zip(keys, questions) if answers[key] is None}
        if missing:
            self.calls += len(missing)
            answers.update(self._fetch(prompt, missing))
        shape = _FIELD_TYPES[prompt.schema["properties"][prompt.field]["type"]]
        try:  # imported answers have not been validated yet
            return [msgspec.convert((answers[key] or {}).get(prompt.field), shape) for key in keys]
        except msgspec.ValidationError as error:
            raise UserError(f"{self.cache.folder} holds a damaged {name} answer: {error}") from None

    def _fetch(self, prompt: Prompt, missing: dict[str, Values]) -> dict[str, Any]:
        keys, questions = list(missing), list(missing.values())
        with progress(None, f"{prompt.name} questions", total=len(keys)) as bar:
            for batch in self.backend.answer(prompt, questions):
                self.cache.add(
                    [Entry(keys[i], _about(prompt, questions[i]), batch[i]) for i in batch]
                )
                bar.update(len(batch))
        # Read back, because a build that runs beside this one may have answered first.
        return dict(zip(keys, self.cache.lookup(keys)))


def _about(prompt: Prompt, values: Values) -> str:
    subjects = (values[key] for key in ("name", "other", "attribute") if key in values)
    return f"{prompt.name}: {' / '.join(subjects)}"
