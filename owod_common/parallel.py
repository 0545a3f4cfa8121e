"""Working on several images at once."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

MOST_WORKERS = 4  # beyond this they queue for the interpreter


def threaded[T, R](function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Map in order. One image's layers are too small to keep several cores busy, so the cores are
    shared out among images. The first runs alone, and loads whatever loads on first use. So do
    all until one has loaded PyTorch."""
    waiting = iter(items)
    for item in waiting:
        yield function(item)
        if sys.modules.get("torch"):
            break
    else:
        return
    import torch

    cores = torch.get_num_threads()
    workers = min(cores, MOST_WORKERS)
    if workers == 1:
        yield from map(function, waiting)
        return
    running: deque[Future[R]] = deque()
    gpu = torch.cuda.current_device() if torch.cuda.is_initialized() else None

    def prepare() -> None:
        torch.set_num_threads(cores // workers)
        if gpu is not None:  # a new thread would start on the first GPU
            torch.cuda.set_device(gpu)

    try:
        with ThreadPoolExecutor(workers, initializer=prepare) as pool:
            for item in waiting:
                running.append(pool.submit(function, item))
                if len(running) > 2 * workers:
                    yield running.popleft().result()
            yield from (future.result() for future in running)
    finally:
        torch.set_num_threads(cores)


def read_ahead[T, R](
    read: Callable[[T], R], batches: Iterable[Sequence[T]], workers: int
) -> Iterator[list[R]]:
    """Each batch, read while those before it are in use. Decoding releases the interpreter, so
    threads will do, and unlike a DataLoader's processes they need no shared memory."""
    if not workers:
        yield from (list(map(read, batch)) for batch in batches)
        return
    started: deque[Iterator[R]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        for batch in batches:
            started.append(pool.map(read, batch))
            if len(started) > max(2, workers // len(batch)):
                yield list(started.popleft())
        yield from map(list, started)
