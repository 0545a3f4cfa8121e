"""Conventions of every command: flags from a signature, one-line errors, --json, progress."""

import ast
import dataclasses
import functools
import gc
import inspect
import json
import logging
import os
import sys
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from owod_common.errors import UserError

JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
DETECTRON2_HELP = (
    "this command needs Detectron2, which is not on PyPI. Use ./run in a checkout, or "
    "'conda install -c conda-forge detectron2', or build it from facebookresearch/detectron2"
)


def run(main: Callable[..., None]) -> None:
    """Run `main` as a command. OWOD_DEBUG=1 keeps library warnings and tracebacks."""
    gc.set_threshold(200_000)  # by default, a third of PyTorch's import goes to finding no garbage
    debug = bool(os.environ.get("OWOD_DEBUG"))
    if not debug:
        warnings.simplefilter("ignore")
        logging.disable(logging.WARNING)
        os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.command()(_with_flag_groups(main))
    try:
        app()
    except (UserError, OSError) as error:
        if debug:
            raise
        sys.exit("error: " + " ".join(str(error).split()))
    except ModuleNotFoundError as error:
        if (error.name or "").split(".")[0] not in ("detectron2", "fvcore"):
            raise
        sys.exit(f"error: {DETECTRON2_HELP}")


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


def _speaks() -> bool:
    """Under torchrun, the first process speaks for all."""
    return os.environ.get("RANK", "0") == "0"


def progress(items: Iterable[Any] | None, label: str, **options: Any) -> Any:
    """A progress bar on stderr; in a log file it writes seldom."""
    from tqdm import tqdm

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
