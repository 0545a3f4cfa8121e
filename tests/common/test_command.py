import pytest

from tests.support import attempt, command

SCRIPT = """\
import logging, warnings
from owod_common.command import JsonFlag, finish, run

def main(as_json: JsonFlag = False):
    {}
    finish({{"done": True}}, "", as_json=as_json)

run(main)
"""
MESHGRID = "torch.meshgrid: in an upcoming release"


def quiet_command(folder, statement):
    (folder / "noisy.py").write_text(SCRIPT.format(statement))
    return command("noisy", cwd=folder)


@pytest.mark.parametrize(
    "statement",
    [
        "warnings.warn('some weights are random')",
        "logging.warning('some weights are random')",
        f"warnings.warn_explicit({MESHGRID!r}, RuntimeWarning, 'f.py', 1, 'torch.functional')",
    ],
)
def test_a_warning_is_shown_and_fails_the_check_for_a_quiet_command(tmp_path, statement):
    with pytest.raises(AssertionError, match=r"Warning: torch|(Warning: |WARNING:root:)some"):
        quiet_command(tmp_path, statement)


def test_a_harmless_warning_is_not_shown(tmp_path):
    statement = f"warnings.warn_explicit({MESHGRID!r}, UserWarning, 'f.py', 1, 'torch.functional')"
    assert quiet_command(tmp_path, statement) == {"done": True}


INTERRUPTED = """\
import signal, torch
from owod_common.command import run

class Rows:
    def __len__(self):
        return 1

    def __getitem__(self, _):
        signal.raise_signal(signal.SIGINT)

def main():
    torch.tensor(Rows())  # which reports any failure to read a row as a ValueError

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job has none
run(main)
"""


def test_ctrl_c_inside_compiled_code_ends_the_command_quietly(tmp_path):
    (tmp_path / "busy.py").write_text(INTERRUPTED)
    ended = attempt("busy", cwd=tmp_path)
    assert (ended.returncode, ended.stderr.strip()) == (130, "")


LEAVING = """\
import atexit, sys, threading, types
from pathlib import Path
from concepts.llm.cache import AnswerCache, Entry
from owod_common.command import run
from owod_common.errors import UserError

class Slow:
    def __del__(self):
        print("taken apart")

def main(fail: bool = False):
    global kept
    sys.modules["torch"] = types.ModuleType("torch")
    kept = Slow(), AnswerCache(Path("answers"))
    kept[1].add([Entry("key", "", {})])
    threading.Timer(0.2, print, ["thread"]).start()
    if fail:
        raise UserError("no")

atexit.register(print, "handler")
run(main)
"""


@pytest.mark.parametrize(("flags", "status", "said"), [([], 0, ""), (["--fail"], 1, "error: no\n")])
def test_a_quick_exit_loses_nothing(tmp_path, flags, status, said):
    (tmp_path / "leaving.py").write_text(LEAVING)
    ended = attempt("leaving", *flags, cwd=tmp_path)
    assert (ended.returncode, ended.stdout, ended.stderr) == (status, "thread\nhandler\n", said)
    assert [path.name for path in (tmp_path / "answers").iterdir()] == ["cache.db"]
