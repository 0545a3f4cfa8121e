from pathlib import Path

from owod_common.command import list_commands

COMMANDS = [
    "pipeline",
    "check",
    "train",
    "evaluate",
    "predict",
    "point",
    "discover",
    "review",
    "teach",
    "export",
]
list_commands("detector", Path(__file__).parent, COMMANDS)
