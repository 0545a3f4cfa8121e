"""Running the product's commands for a measurement."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any


def command_line(module: str, *arguments: object) -> list[str]:
    return [sys.executable, "-m", module, *map(str, arguments), "--json"]


def result_of(module: str, *arguments: object, **environment: object) -> dict[str, Any]:
    """A command's JSON. Finished runs are reused, as they are for any user."""
    command = command_line(module, *arguments)
    variables = os.environ | {name: str(value) for name, value in environment.items()}
    return json.loads(
        subprocess.run(command, env=variables, stdout=subprocess.PIPE, check=True).stdout
    )


def side_by_side(jobs: dict[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Median seconds. The jobs take turns, so that a slow spell of the machine hits them all."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds + 1):
        for name, job in jobs.items():
            start = time.perf_counter()
            job()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(taken[1:]) for name, taken in times.items()}
