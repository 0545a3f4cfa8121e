"""Ctrl-C as a request to stop reading, so that what was seen can still be written."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

SIGNALS = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, n)]


@contextmanager
def stop_requests() -> Iterator[Callable[[], bool]]:
    """Yields whether one has come. A second does no more: a camera's frames cannot be had again."""
    received: list[int] = []
    with ExitStack() as handlers:
        for number in SIGNALS if threading.current_thread() is threading.main_thread() else ():
            if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN:  # as by nohup
                before = signal.signal(number, lambda own, _: received.append(own))
                handlers.callback(signal.signal, number, before)
        yield lambda: bool(received)
