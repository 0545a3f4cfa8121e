"""Batches for a GPU, formed from the images that several threads ask for at once."""

import threading
from collections.abc import Callable
from concurrent.futures import Future

import torch
from torch import Tensor

_turn = threading.Lock()  # a process has one GPU


class Batched:
    """Whoever gets the network's turn takes along the waiting images of the same shape."""

    def __init__(self, network: Callable[[Tensor], Tensor]) -> None:
        self._network = network
        self._waiting: dict[Future[Tensor], Tensor] = {}

    def __call__(self, image: Tensor) -> Tensor:
        answer = Future[Tensor]()
        self._waiting[answer] = image
        with _turn:
            if not answer.done():
                alike = [k for k, own in self._waiting.copy().items() if own.shape == image.shape]
                try:
                    outputs = self._network(torch.stack([self._waiting[key] for key in alike]))
                finally:  # after an error the others are still waiting, and take their own turns
                    del self._waiting[answer]
                for key, output in zip(alike, outputs):
                    self._waiting.pop(key, None)
                    key.set_result(output)
        return answer.result()
