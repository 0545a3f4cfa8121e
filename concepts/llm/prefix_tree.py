"""Run many prompts through a causal model while computing each shared token once.

The prompts form a tree. Its nodes are packed into one sequence, where each token keeps its own
position and attends to its ancestors alone, so the result is that of separate forward passes.
"""

import copy
import inspect
from collections.abc import Sequence
from typing import Any, Protocol

import torch
from torch import Tensor
from transformers.cache_utils import DynamicCache, DynamicLayer

from owod_common.errors import UserError

Tokens = Sequence[int]


class Branches(Protocol):
    """A batch of token sequences that can be extended one step at a time."""

    def extend(self, additions: dict[int, Tokens]) -> Tensor:
        """Append tokens to the numbered sequences; return their next-token logits in order."""


class Trunk:
    """The key-value cache of a prefix that every prompt of a template starts with."""

    def __init__(self, model: Any, tokens: Tokens) -> None:
        self.model = model
        self.length = len(tokens)
        ids = torch.tensor([tokens], device=model.device)
        self.cache = DynamicCache(config=model.config)
        # Sliding windows, recurrent layers and ALiBi go by packed order, not by a tree mask.
        self.can_branch = {"cache", "position_ids", "logits_to_keep"} <= set(
            inspect.signature(model.forward).parameters
        ) and all(type(layer) is DynamicLayer for layer in self.cache.layers)
        if self.can_branch:
            model(input_ids=ids, cache=self.cache, use_cache=True, logits_to_keep=1)


class PackedBranches:
    """Sequences that continue a trunk, packed as a tree."""

    def __init__(self, trunk: Trunk) -> None:
        self._trunk = trunk
        self._cache = copy.deepcopy(trunk.cache)  # a forward pass mutates it
        self._paths: dict[int, list[int]] = {}  # sequence -> its nodes
        self._size = 0

    def extend(self, additions: dict[int, Tokens]) -> Tensor:
        model, start = self._trunk.model, self._size
        children: dict[tuple[int, int], int] = {}
        tokens: list[int] = []
        ancestors: list[list[int]] = []
        for number, addition in additions.items():
            path = self._paths.get(number, [])
            for token in addition:
                edge = (path[-1] if path else -1, token)
                path = [*path, children.setdefault(edge, start + len(tokens))]
                if len(children) > len(tokens):
                    tokens.append(token)
                    ancestors.append(path)
            self._paths[number] = path
        self._size += len(tokens)

        offset = self._trunk.length
        depths = torch.tensor([len(path) for path in ancestors])
        mask = torch.zeros(len(tokens), offset + self._size, dtype=model.dtype)
        mask[:, offset:] = torch.finfo(model.dtype).min
        columns = torch.tensor([node for path in ancestors for node in path])
        mask[torch.repeat_interleave(depths), offset + columns] = 0
        tips = torch.tensor([self._paths[number][-1] - start for number in additions])
        output = model(
            input_ids=torch.tensor([tokens], device=model.device),
            position_ids=(offset + depths - 1)[None].to(model.device),
            attention_mask=mask[None, None].to(model.device),
            cache=self._cache,
            use_cache=True,
            logits_to_keep=tips.to(model.device),
        )
        return _checked(output.logits[0].float())


class PlainBranches:
    """One forward pass per sequence, for models whose layers ignore a tree mask."""

    def __init__(self, model: Any, prefix: Tokens) -> None:
        self._model = model
        self._prefix = list(prefix)
        self._sequences: dict[int, list[int]] = {}

    def extend(self, additions: dict[int, Tokens]) -> Tensor:
        rows = []
        for number, addition in additions.items():
            self._sequences[number] = [*self._sequences.get(number, self._prefix), *addition]
            ids = torch.tensor([self._sequences[number]], device=self._model.device)
            rows.append(self._model(input_ids=ids, use_cache=False).logits[0, -1].float())
        return _checked(torch.stack(rows))


def _checked(logits: Tensor) -> Tensor:
    """Some models overflow in fp16, and their answers would be cached as real ones."""
    if logits.isnan().any():
        raise UserError("the LLM's output is not a number; OWOD_FP32=1 runs it in full precision")
    return logits
