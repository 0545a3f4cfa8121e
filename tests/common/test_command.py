import pytest

from tests.support import command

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
