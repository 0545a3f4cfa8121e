"""What a build would cost, found by running it with stand-in answers that are never stored."""

import os
import random
import string
from pathlib import Path
from typing import Any

from concepts.llm.backend import Backend, Values
from concepts.llm.cache import AnswerCache
from concepts.llm.oracle import Oracle
from concepts.llm.prompts import Prompt

CHARACTERS_PER_TOKEN = 4


class CountingOracle(Oracle):
    """Later questions depend on earlier answers, so the counts are estimates."""

    def __init__(self, backend: Backend, cache: AnswerCache, prompts: Path | None = None) -> None:
        super().__init__(backend, cache, prompts)
        self.input_tokens = self.output_tokens = 0
        self._previous = ""
        self._invented: dict[str, Any] = {}

    def _fetch(self, prompt: Prompt, missing: dict[str, Values]) -> dict[str, Any]:
        for key, values in missing.items():
            if key in self._invented:
                self.calls -= 1
                continue
            answer = self._invented[key] = {prompt.field: _stand_in(prompt, key, values)}
            self.input_tokens += self._characters(prompt, values) // CHARACTERS_PER_TOKEN
            if prompt.field != "log_odds":  # logits are read, and nothing is written
                self.output_tokens += len(str(answer)) // CHARACTERS_PER_TOKEN
        return self._invented

    def _characters(self, prompt: Prompt, values: Values) -> int:
        """A local model does not read again what a question shares with the one before."""
        text, before = "".join(prompt.render(values)), self._previous
        self._previous = text if self.backend.reads_logits else ""
        return len(text) - len(os.path.commonprefix([text, before]))


def _stand_in(prompt: Prompt, key: str, values: Values) -> Any:
    chance = random.Random(key)
    words = ["".join(chance.choices(string.ascii_lowercase, k=9)) for _ in range(6)]
    if prompt.name == "realm":
        return chance.choice(["animal", "vehicle", "object"])
    return {
        "description": ", ".join(words),
        "attributes": words[: 1 if prompt.name == "discriminative" else 3],
        "log_odds": chance.gauss(-1, 3),
        "classes": [name for name in values.get("names", ()) if chance.random() < 0.3],
    }[prompt.field]
