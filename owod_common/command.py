"""Conventions of every command: flags from a signature, one-line errors, --json, progress."""

import ast
import dataclasses
import functools
import gc
import inspect
import json
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from tqdm import tqdm

from owod_common.errors import UserError
from owod_common.harmless import silence_harmless
from owod_common.leaving import quick_exit

JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
DETECTRON2_HELP = (
    "the paper recipe needs Detectron2, which is not on PyPI. Use ./run in a checkout, or "
    "'conda install -c conda-forge detectron2', or build it from facebookresearch/detectron2"
)
_announced: set[str] | None = None  # None outside a command


@quick_exit()
def run(main: Callable[..., None]) -> None:
    """Run `main` as a command. OWOD_DEBUG=1 keeps tracebacks, and harmless warnings too."""
    global _announced
    _announced = set()
    gc.set_threshold(200_000)  # by default, a third of PyTorch's import goes to finding no garbage
    tqdm.set_lock(threading.RLock())  # its own takes a helper process, which complains on a kill
    debug = bool(os.environ.get("OWOD_DEBUG"))
    if not debug:
        silence_harmless()
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.command()(_with_flag_groups(_ctrl_c_as_itself()(main)))
    try:
        app()
    except (UserError, OSError) as error:
        if debug:
            raise
        sys.exit("error: " + " ".join(str(error).split()))
    except ModuleNotFoundError as error:
        if (error.name or "").split(".")[0] not in ("detectron2", "fvcore"):
            raise
        if launcher := os.environ.get("OWOD_LAUNCHER"):  # ./run has an environment for that
            os.execv(launcher, [launcher, "--detectron2", "python", *sys.orig_argv[1:]])
        sys.exit(f"error: {DETECTRON2_HELP}")


@contextmanager
def _ctrl_c_as_itself() -> Iterator[None]:
    """Compiled code that is interrupted while it calls Python may raise an error of its own."""
    pressed = threading.Event()

    def interrupt(*_: object) -> None:
        pressed.set()
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # not in a background job
        signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    except Exception:
        if pressed.is_set():
            raise KeyboardInterrupt from None
        raise


def _with_flag_groups(main: Callable[..., None]) -> Callable[..., None]:
    """Spread each dataclass parameter into flags, so that commands can share groups of them."""
    parameters = inspect.signature(main).parameters.values()
    groups: dict[str, Any] = {
        p.name: p.annotation for p in parameters if dataclasses.is_dataclass(p.annotation)
    }
    flags = [p for p in parameters if p.name not in groups]
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}
    flags += [p for group in members.values() for p in group.values()]

    @functools.wraps(main)
    def spread(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{member: values.pop(member) for member in members[name]})
        main(**values)

    keywords = [p.replace(kind=p.KEYWORD_ONLY) for p in flags]
    spread.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    spread.__annotations__ = {p.name: p.annotation for p in flags}
    return spread


def finish(result: dict[str, Any], text: str, *, as_json: bool) -> None:
    """Print a command's outcome for a program or for a person."""
    if _speaks():
        print(json.dumps(result, default=os.fspath, allow_nan=False) if as_json else text)


def note(message: str) -> None:
    if _speaks():
        print(message, file=sys.stderr, flush=True)


def announce(message: str) -> None:
    """A note that a command gives once, and that a program which calls the library never sees."""
    if _announced is not None and message not in _announced and _speaks():
        _announced.add(message)
        tqdm.write(message, sys.stderr)  # a model may load while a progress bar is showing


def _speaks() -> bool:
    """Under torchrun, the first process speaks for all."""
    return os.environ.get("RANK", "0") == "0"


def progress(items: Iterable[Any] | None, label: str, **options: Any) -> Any:
    """A progress bar on stderr; in a log file it writes seldom."""
    interval = 0.2 if sys.stderr.isatty() else 30
    return tqdm(
        items, label, mininterval=interval, maxinterval=60, disable=not _speaks(), **options
    )


def list_commands(package: str, folder: Path, names: Iterable[str]) -> None:
    """Print each command with its module's first line, importing none of them."""
    print(f"usage: python -m {package}.<command> --help\n")
    for name in names:
        source = ast.parse((folder / f"{name}.py").read_text(encoding="utf-8"))
        print(f"  {package}.{name:10}{(ast.get_docstring(source) or '').splitlines()[0]}")
