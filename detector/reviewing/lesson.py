"""detector.teach as a subprocess, whose progress the page shows."""

import json
import os
import pty
import re
import subprocess
import sys
import tempfile
import termios
import threading
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import IO, Any

from detector.discovery.folder import Discovery
from detector.reviewing.history import History
from detector.runs.folder import WEIGHTS
from owod_common.errors import UserError
from owod_common.files import read_text, write_file

MOST_BYTES, MOST_LINES = 200_000, 200


class Lesson:
    """The runs are DISCOVERY/run, run-2 and so on, and the latest finished one counts."""

    def __init__(self, discovery: Discovery, flags: Sequence[str]) -> None:
        self._discovery, self._flags = discovery, flags
        self._process: subprocess.Popen[bytes] | None = None
        self._writing: Path | None = None
        self._log, self._failed = b"", False

    def taught(self) -> Path | None:
        runs = {
            int(found[1] or 1): path
            for path in self._discovery.path.glob("run*")
            if (found := re.fullmatch(r"run(?:-(\d+))?", path.name)) and path != self._writing
            if (path / WEIGHTS).exists()
        }
        return runs[max(runs)] if runs else None

    def start(self) -> None:
        if self._writing:
            raise UserError("it is being taught already")
        folder, run, last = self._discovery.path, self._discovery.run, self.taught()
        first = int(last.name.partition("-")[2] or 1) if last else 1
        places = (folder / ("run" if n == 1 else f"run-{n}") for n in count(first))
        out = next(place for place in places if not place.exists())
        words = [folder, *(["--from", run] if run else []), "--out", out, "--json", *self._flags]
        # On a terminal the progress bars move all the time; in a pipe, twice a minute.
        ours, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (24, 80))
        printed = tempfile.TemporaryFile()  # noqa: SIM115 (the thread closes it)
        self._process = subprocess.Popen(
            [sys.executable, "-m", "detector.teach", *map(str, words)],
            stdin=subprocess.DEVNULL,
            stdout=printed,
            stderr=theirs,
        )
        os.close(theirs)
        self._writing, self._log, self._failed = out, b"", False
        arguments = self._process, ours, printed, out
        threading.Thread(target=self._follow, args=arguments, daemon=True).start()

    def stop(self) -> None:
        if self._process:
            self._process.terminate()

    def status(self) -> dict[str, Any]:
        running, run = bool(self._writing), self.taught()
        text = re.sub(r"\x1b\[[0-9;]*[A-Za-z]", "", self._log.decode(errors="replace"))
        # A progress bar rewrites its line.
        lines = (line.rstrip().rpartition("\r")[2] for line in text.split("\n"))
        told = run and self._summary_of(run).exists() and read_text(self._summary_of(run), 1)
        return {
            "running": running,
            "failed": self._failed,
            "log": list(filter(None, lines))[-MOST_LINES:],
            "run": str(run) if run else None,
            "summary": told or "",
        }

    def _summary_of(self, run: Path) -> Path:
        return History(self._discovery.path).folder / f"{run.name}.txt"

    def _follow(
        self, process: "subprocess.Popen[bytes]", terminal: int, printed: IO[bytes], out: Path
    ) -> None:
        try:
            with suppress(OSError):  # how Linux says that the other end has closed
                while chunk := os.read(terminal, 65536):
                    self._log = (self._log + chunk)[-MOST_BYTES:]
            self._failed = bool(code := process.wait())
            if code < 0:
                self._log += b"\nStopped."
            elif not code:
                printed.seek(0)
                write_file(self._summary_of(out), str(json.load(printed).get("summary") or ""))
        finally:
            os.close(terminal)
            printed.close()
            self._writing = None
