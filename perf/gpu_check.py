"""Check and time the real commands on a GPU. It downloads nothing: weights are random."""

import math
import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Annotated

import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from typer import Option

from detector.evaluation.table import markdown
from detector.runs.folder import CHECKPOINT
from detector.runs.weights import load_tensors
from detector.settings.flags import Overrides
from owod_common.command import note, run
from owod_common.errors import UserError
from owod_common.hardware import pick_device
from perf.jobs import command_line
from perf.stand_ins import random_backbones, relabelled_scenes

COMMON = ["train.steps=40", "train.later_steps=4", "train.batch=2", "train.micro_batch=2"]
SETTINGS = {  # by recipe, and by method and recipe
    "quick": ["sight.teacher=", "sight.steps=40"],  # the teacher would be a download
    "ipow paper": ["train.rate=0.002"],  # the paper's rate is for 16 images
}


@dataclass
class Case:
    """One check's commands, and what they showed."""

    folder: Path
    device: str
    benchmark: Path
    vocabularies: list[Path]
    backbones: dict[str, Path]
    overrides: list[str]
    timeout: float
    seen: list[str] = field(default_factory=list)

    def training(self, method: str, recipe: str, out: str, *more: object) -> list[object]:
        own = [*SETTINGS.get(recipe, ()), *SETTINGS.get(f"{method} {recipe}", ())]
        return [
            *("detector.train", "--benchmark", self.benchmark, "--vocab", self.vocabularies[0]),
            *("--method", method, "--recipe", recipe, "--out", self.folder / out),
            *(f"backbone.weights={self.backbones[recipe]}", *COMMON, *own, *self.overrides, *more),
        ]

    def call(self, label: str, *words: object, stop_at: Path | None = None) -> None:
        """Run a command to its end, or kill it as soon as `stop_at` exists."""
        log, start = self.folder / f"{label}.log", time.monotonic()
        line = command_line(str(words[0]), *words[1:], "--device", self.device)
        with (
            log.open("w") as stderr,
            subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=stderr) as process,
        ):
            while process.poll() is None:
                if stop_at and stop_at.exists():
                    process.kill()
                elif time.monotonic() - start > self.timeout:
                    process.terminate()  # which torchrun passes on
                time.sleep(0.01)
        said = log.read_text(errors="replace")
        self.seen.append(f"{label} {time.monotonic() - start:.0f} s")
        if not (stop_at.exists() if stop_at else process.returncode == 0):
            raise UserError(f"{label} ended with status {process.returncode}:\n{said[-2500:]}")
        if f"device: {self.device.partition(':')[0]}" not in said:
            raise UserError(f"{label} did not run on {self.device}:\n{said[-2500:]}")
        for warning in (text for text in said.splitlines() if "warn" in text.lower()):
            note(f"{self.folder.name}, {label}: {warning}")

    def losses(self, out: str) -> dict[int, float]:
        """The total loss at each step that the last command in a run folder logged."""
        last = max((self.folder / out / "events").iterdir(), key=os.path.getmtime)
        log = EventAccumulator(str(last)).Reload()
        terms = [log.Scalars(tag) for tag in log.Tags()["scalars"] if tag != "train/rate"]
        if len(points := terms[0]) > 1:
            pace = (points[-1].wall_time - points[0].wall_time) / (points[-1].step - points[0].step)
            self.seen[-1] += f" ({pace:.3f} s a step)"
        return {row[0].step: sum(point.value for point in row) for row in zip(*terms)}


def two_tasks(method: str, recipe: str, case: Case) -> None:
    """The second task brings pseudo-labels, exemplars and calibration into play."""
    case.call("train", *case.training(method, recipe, "first"))
    losses, second = list(case.losses("first").values()), case.folder / "second"
    case.seen.append(f"loss {losses[0]:.2f} to {losses[-1]:.2f}")
    later = ["--task", 2, "--vocab", case.vocabularies[1], "--from", case.folder / "first"]
    case.call("task 2", *case.training(method, recipe, second.name, *later))
    case.call("evaluate", "detector.evaluate", second)
    photo, out = case.benchmark.parent / "images/test-000.jpg", case.folder / "predictions"
    case.call("predict", "detector.predict", photo, "--model", second, "--out", out)
    if len(losses) > 1 and not losses[-1] < losses[0]:
        raise UserError("the loss did not fall")


def loader(case: Case) -> None:
    """At a rate of 0 the losses depend on the images alone, even where a GPU's sums vary."""
    totals = []
    for workers in (0, 4):
        name, still = f"{workers} workers", ["train.rate=0", f"train.workers={workers}"]
        case.call(name, *case.training("ipow", "paper", name, *still))
        totals.append(sum(case.losses(name).values()))
    if not math.isclose(*totals, rel_tol=1e-3):
        raise UserError(f"the loss depends on train.workers: {totals}")


def resume(method: str, recipe: str, case: Case) -> None:
    training = case.training(method, recipe, "run", "train.checkpoint_every=10")
    case.call("killed", *training, stop_at=case.folder / "run" / CHECKPOINT)
    reached = int(load_tensors(case.folder / "run" / CHECKPOINT)["step"])
    case.call("resumed", *training)
    if min(case.losses("run")) <= reached:
        raise UserError(f"it did not carry on from step {reached}")


def two_processes(method: str, recipe: str, case: Case) -> None:
    if case.device == "cuda" and torch.cuda.device_count() == 1:
        case.device = "cuda:0"
        case.seen.append("sharing one GPU")

    def torchrun() -> list[object]:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            address = ["--master-addr", "127.0.0.1", "--master-port", probe.getsockname()[1]]
        return ["torch.distributed.run", "--nproc-per-node", 2, *address, "-m"]

    case.call("train", *torchrun(), *case.training(method, recipe, "run"))
    case.losses("run")
    case.call("evaluate", *torchrun(), "detector.evaluate", case.folder / "run")


CHECKS: dict[str, Callable[[Case], None]] = {
    **{
        f"{method}-{recipe}": partial(two_tasks, method, recipe)
        for recipe in ("quick", "paper")
        for method in ("ipow", "orthogonal", "combined")
    },
    "loader": loader,
    "resume-quick": partial(resume, "orthogonal", "quick"),
    "resume-paper": partial(resume, "ipow", "paper"),
    "two-processes": partial(two_processes, "ipow", "quick"),
}


def outcome(name: str, case: Case) -> dict[str, str]:
    case.folder.mkdir()
    try:
        CHECKS[name](case)
    except Exception as error:  # the other checks go on
        note(f"{name} FAILED: {error}")
        return {"check": name, "result": "FAILED", "seen": ", ".join(case.seen)}
    note(f"{name} passed: {', '.join(case.seen)}")
    return {"check": name, "result": "passed", "seen": ", ".join(case.seen)}


def main(
    overrides: Overrides = None,
    device: Annotated[str, Option(help="cpu checks the script itself.")] = "cuda",
    only: Annotated[list[str] | None, Option(help=f"Any of {', '.join(CHECKS)}.")] = None,
    jobs: Annotated[int, Option(min=1, help="Checks at once; they slow each other.")] = 1,
    timeout: Annotated[float, Option(help="Seconds for one command.")] = 600,
) -> None:
    """Train, evaluate and predict with every method and recipe; load, resume, use two processes.

    \b
    Example: python -m perf.gpu_check --jobs 10
    """
    if strange := set(only or ()) - set(CHECKS):
        raise UserError(f"there is no check {strange.pop()!r}; choose from {', '.join(CHECKS)}")
    names, kind = list(dict.fromkeys(only or CHECKS)), pick_device(device).type
    with tempfile.TemporaryDirectory() as temporary, ThreadPoolExecutor(jobs) as pool:
        folder, threads = Path(temporary), max(1, torch.get_num_threads() // jobs)
        os.environ.update(
            OWOD_CACHE=str(folder / "cache"), HF_HUB_OFFLINE="1", OMP_NUM_THREADS=str(threads)
        )
        os.environ.setdefault("GLOO_SOCKET_IFNAME", socket.if_indextoname(1))  # the loopback
        shared = (*relabelled_scenes(folder / "data"), random_backbones(folder), overrides or [])
        device = kind if device == "auto" else device
        cases = [Case(folder / name, device, *shared, timeout) for name in names]
        rows = list(pool.map(outcome, names, cases))
    print(markdown(rows))
    if failed := [row["check"] for row in rows if row["result"] != "passed"]:
        raise UserError(f"these checks failed: {', '.join(failed)}")


if __name__ == "__main__":
    run(main)
