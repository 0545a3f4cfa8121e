"""Batched Yes/No scoring and greedy completion with a Hugging Face causal model."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

import transformers

from concepts.llm.few_rows import avoid_mkl
from concepts.llm.prefix_tree import Branches, PackedBranches, PlainBranches, Trunk
from owod_common.errors import UserError
from owod_common.hardware import compact_dtype, keep_freed_memory, pick_device

Rendered = tuple[str, str, str]  # instruction, examples, question
Batch = dict[int, list[int]]  # a question's position -> its tokens
BATCH_TOKENS = 768  # enough to fill matrix products; attention within a batch grows as its square


class CausalModel:
    def __init__(self, name: str, folder: Path, device_name: str = "auto") -> None:
        device = pick_device(device_name)
        keep_freed_memory()
        transformers.logging.disable_progress_bar()
        try:
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
            self.model = transformers.AutoModelForCausalLM.from_pretrained(
                folder, dtype=compact_dtype(device), use_safetensors=True
            ).to(device)
        except (OSError, ValueError) as error:
            raise UserError(
                f"{name!r} is not a causal language model with safetensors weights: {error}"
            ) from None
        avoid_mkl(self.model.requires_grad_(False))
        if not self.tokenizer.chat_template:
            raise UserError(f"{name!r} has no chat template; choose an instruction-tuned model")

    def log_odds(
        self, questions: Sequence[Rendered], words: list[str]
    ) -> Iterator[dict[int, float]]:
        """How much likelier the first word is than the second, as each question's next word."""
        yes, no = (self._tokens(f"? {word}")[len(self._tokens("?"))] for word in words)
        for branches, batch in self._batches(questions, new_tokens=0):
            logits = branches.extend(dict(batch))
            odds = (logits[:, yes] - logits[:, no]).nan_to_num(0).tolist()
            yield {number: round(value, 3) for number, value in zip(batch, odds)}

    def complete(self, questions: Sequence[Rendered], new_tokens: int) -> Iterator[dict[int, str]]:
        """Each question's line, carried on greedily to its end."""
        special = set(self.tokenizer.all_special_ids)
        for branches, batch in self._batches(questions, new_tokens // 4):
            lines: Batch = {number: [] for number in batch}
            unfinished = batch
            for _ in range(new_tokens):
                chosen = branches.extend(dict(unfinished)).argmax(1).tolist()
                for number, token in zip(unfinished, chosen):
                    lines[number].append(token)
                unfinished = {
                    number: [token]
                    for number, token in zip(unfinished, chosen)
                    if token not in special and "\n" not in self.tokenizer.decode([token])
                }
                if not unfinished:
                    break
            texts = {
                number: self.tokenizer.decode(line, skip_special_tokens=True).split("\n")[0].strip()
                for number, line in lines.items()
            }
            # A line that ran out of tokens ends in half a phrase.
            yield {
                n: text.rsplit(",", 1)[0] if n in unfinished else text for n, text in texts.items()
            }

    def prefix_tokens(self, instruction: str, examples: str) -> list[int]:
        """The instruction as the user's turn, with the examples opening the model's reply."""
        marker = "OWOD-INSTRUCTION"
        frame = self.tokenizer.apply_chat_template(
            [{"role": "user", "content": marker}],
            tokenize=False,
            add_generation_prompt=True,
            enable_thinking=False,
            date_string="1 Jan 2025",  # some templates print today's date
        )
        before, after = self.tokenizer(frame.split(marker), add_special_tokens=False).input_ids
        return [*before, *self._tokens(instruction), *after, *self._tokens(examples)]

    def _tokens(self, text: str) -> list[int]:
        """Plain text: a class named like a control token does not become one."""
        encoded = self.tokenizer(text, add_special_tokens=False, split_special_tokens=True)
        return list(encoded.input_ids)

    def _batches(
        self, questions: Sequence[Rendered], new_tokens: int
    ) -> Iterator[tuple[Branches, Batch]]:
        """Sorted, so that questions with one beginning meet. A resumed build, which asks only
        the rest, then forms the same batches and so rounds in the same way."""
        order = sorted(range(len(questions)), key=questions.__getitem__)
        for head, numbers in groupby(order, key=lambda number: questions[number][:2]):
            start = self._starter(self.prefix_tokens(*head))
            batch: Batch = {}
            size, previous = 0, list[int]()
            for number in numbers:
                tokens = self._tokens(questions[number][2])
                if size >= BATCH_TOKENS:
                    yield start(), batch
                    batch, size, previous = {}, 0, []
                size += len(tokens) - _common_length(previous, tokens) + new_tokens
                batch[number] = previous = tokens
            yield start(), batch

    def _starter(self, prefix: list[int]) -> Callable[[], Branches]:
        trunk = Trunk(self.model, prefix)
        if trunk.can_branch:
            return lambda: PackedBranches(trunk)
        return lambda: PlainBranches(self.model, prefix)


def _common_length(a: list[int], b: list[int]) -> int:
    return next((i for i, (x, y) in enumerate(zip(a, b)) if x != y), min(len(a), len(b)))
