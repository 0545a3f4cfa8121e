"""Ending a command without waiting for the interpreter to take itself apart."""

import atexit
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress


@contextmanager
def quick_exit() -> Iterator[None]:
    """Collecting PyTorch's objects takes seconds, and the system frees them anyway. Threads are
    still waited for, and exit handlers still run."""
    try:
        yield
    except SystemExit as end:
        if "torch" in sys.modules:
            status = end.code if isinstance(end.code, int) else int(end.code is not None)
            atexit.register(_leave, status)  # the last to register is the first to run
        raise


def _leave(status: int) -> None:
    atexit.unregister(_leave)
    atexit._run_exitfuncs()
    with suppress(OSError):  # the interpreter then reports the output that was lost
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)
