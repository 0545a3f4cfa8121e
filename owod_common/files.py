"""Bounded reads and all-or-nothing writes."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import platformdirs

from owod_common.errors import UserError

MEGABYTE = 2**20


def cache_root() -> Path:
    return Path(os.environ.get("OWOD_CACHE") or platformdirs.user_cache_path("owod-concepts"))


def digest(value: object) -> str:
    """The SHA-256 of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_bytes(path: Path, megabytes: int) -> bytes:
    if not path.is_file():
        raise UserError(f"{path}: no such file")
    if path.stat().st_size > megabytes * MEGABYTE:
        raise UserError(f"{path} is larger than the limit of {megabytes} MB")
    return path.read_bytes()


def read_text(path: Path, megabytes: int) -> str:
    try:
        return read_bytes(path, megabytes).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError(
            f"{path} is not UTF-8 text (byte {error.start}); save it as UTF-8"
        ) from None


def read_lines(path: Path, megabytes: int) -> list[str]:
    """The lines that hold something, without surrounding spaces."""
    return [text for line in read_text(path, megabytes).splitlines() if (text := line.strip())]


def read_json[T](path: Path, shape: type[T], megabytes: int) -> T:
    try:
        return msgspec.json.decode(read_text(path, megabytes), type=shape, strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UserError(f"{path}: {error}") from None


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yield a path to fill, as a file or a folder; it becomes `target` only once it is whole.

    A file that it replaces passes on its mode.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield draft
        if target.is_file():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise UserError(f"cannot write {target}: {error.strerror or error}") from error
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        draft.unlink(missing_ok=True)


def write_file(path: Path, content: str | bytes, *, durable: bool = True) -> None:
    """Replace a file in one step. A durable write also survives a power cut."""
    with staged(path) as draft, draft.open("wb") as file:
        file.write(content.encode(errors="replace") if isinstance(content, str) else content)
        if durable:
            file.flush()
            os.fsync(file.fileno())


def write_json(path: Path, value: Any) -> None:
    write_file(path, msgspec.json.format(msgspec.json.encode(value), indent=1) + b"\n")
