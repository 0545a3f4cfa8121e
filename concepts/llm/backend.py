"""The LLM backends. Making one is cheap: a model loads only when a question misses the cache."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from concepts.llm.prompts import Answer, Prompt

Values = dict[str, Any]  # what fills a prompt's template


class Backend(Protocol):
    identity: dict[str, Any]  # recorded in the vocabulary
    settings: dict[str, Any]  # whatever else changes an answer; part of the cache key only
    reads_logits: bool  # inverts cell by cell, rather than with one list per attribute

    def answer(self, prompt: Prompt, questions: Sequence[Values]) -> Iterator[dict[int, Answer]]:
        """Yield valid answers, a batch at a time, by the question's position."""
