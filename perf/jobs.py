"""Running the product's commands for a measurement."""

import json
import os
import subprocess
import sys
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
