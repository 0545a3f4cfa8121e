import json
import shutil

import pytest

from concepts import answers, show
from owod_common import outputs
from owod_common.errors import UserError
from owod_common.files import write_file
from owod_common.outputs import Outputs
from tests.support import FIXTURES


def write(folder, files, command="one"):
    with Outputs(folder, command).replacing(files) as draft:
        for name, text in files.items():
            write_file(draft / name, text)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and ".owod" not in str(path))
    return {str(path.relative_to(folder)): path.read_text() for path in files}


def test_own_files_are_replaced_or_removed_and_all_others_stay(tmp_path):
    write(tmp_path / "a", {"kept": "1", "in/stale": "1", "in/edited": "1"})
    out = (tmp_path / "a").rename(tmp_path / "moved")
    (out / "kept").chmod(0o640)
    (out / "in/edited").write_text("mine")
    (out / "in/notes").write_text("mine")
    write(out, {"kept": "2"})
    assert contents(out) == {"kept": "2", "in/edited": "mine", "in/notes": "mine"}
    assert (out / "kept").stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("other", ["edit", "user", "command", "link", "folder"])
def test_anything_else_is_refused_before_the_work(tmp_path, other):
    write(tmp_path, {"a": "1"})
    if other in ("edit", "link"):
        write(tmp_path, {"a": "1", "b": "1"})
        (tmp_path / "b").unlink()
    {
        "edit": lambda b: b.write_text("2"),
        "user": lambda b: b.write_text("1"),
        "command": lambda b: write(tmp_path, {"b": "1"}, "two"),
        "link": lambda b: b.symlink_to("a"),
        "folder": lambda b: b.mkdir(),
    }[other](tmp_path / "b")
    before = contents(tmp_path)
    with (
        pytest.raises(UserError, match=r"overwrite \S*/b:"),
        Outputs(tmp_path, "one").replacing("ab"),
    ):
        pytest.fail("the work began")
    assert contents(tmp_path) == before


def test_a_failure_or_an_edit_during_the_work_changes_nothing(tmp_path):
    write(tmp_path, {"a": "1", "b": "1"})
    with pytest.raises(KeyboardInterrupt), Outputs(tmp_path, "one").replacing("ab") as draft:
        write_file(draft / "a", "2")
        raise KeyboardInterrupt
    with pytest.raises(UserError), Outputs(tmp_path, "one").replacing("ab") as draft:
        for path in (draft / "a", draft / "b"):
            write_file(path, "2")
        write_file(tmp_path / "b", "mine")
    assert contents(tmp_path) == {"a": "1", "b": "mine"}


def test_a_command_stopped_between_two_files_can_run_again(tmp_path, monkeypatch):
    write(tmp_path, {"a": "1", "b": "1"})
    move = shutil.move

    def stop_at_b(source, target):
        if source.name == "b":
            raise KeyboardInterrupt
        move(source, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(outputs.shutil, "move", stop_at_b)
        write(tmp_path, {"a": "2", "b": "2"})
    assert contents(tmp_path) == {"a": "2", "b": "1"}
    write_file(tmp_path / ".owod/one.partial/left-by-a-kill", "x")
    write(tmp_path, {"a": "3", "b": "3"})
    assert contents(tmp_path) == {"a": "3", "b": "3"}


def test_a_receipt_removes_nothing_outside_its_folder(tmp_path):
    write(tmp_path / "out", {"a": "1"})
    (tmp_path / "thesis").write_text("1")
    receipt = tmp_path / "out/.owod/one.json"
    hashes = json.loads(receipt.read_text())["a"]
    receipt.write_text(json.dumps({"../thesis": hashes, str(tmp_path / "thesis"): hashes}))
    write(tmp_path / "out", {"b": "1"})
    assert (tmp_path / "thesis").exists()


@pytest.mark.parametrize(
    "command",
    [
        lambda file: show.main(str(FIXTURES / "format-1/run/vocab"), html=file),
        lambda file: answers.main("export", file, file.parent / "cache"),
    ],
    ids=["show", "answers"],
)
def test_single_files_follow_the_rule(tmp_path, command):
    for _ in range(2):
        command(tmp_path / "file")
    (tmp_path / "file").write_text("mine")
    with pytest.raises(UserError, match="will not overwrite"):
        command(tmp_path / "file")
    assert (tmp_path / "file").read_text() == "mine"
