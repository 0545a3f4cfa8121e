from pathlib import Path

from owod_common.command import list_commands

list_commands("concepts", Path(__file__).parent, ["build", "show", "diff", "grade", "answers"])
