"""No command loses a user's file or passes on what is private."""

import base64
import io
import json
import re
import shutil

import pytest
from PIL import Image

from concepts.benchmark import load_benchmark
from concepts.llm.options import LlmOptions
from detector import discover, export, predict, teach
from detector.data.dataset import Dataset
from detector.evaluation.leaks import held_out
from detector.runs.folder import open_run
from detector.settings.flags import Display, Training
from detector.workflows import task_chain
from detector.workflows.photos import find_photos, public_names
from owod_common.errors import UserError
from tests.support import made_up

EVERYTHING = Display(unknown_threshold=0)
SECRET = b"12 Privet Drive"


@pytest.fixture
def photos(project):
    (folder := project.path / "photos").mkdir()
    exif = Image.Exif()
    exif[0x010E] = SECRET.decode()
    picture = Image.open(project.image("test", 0))
    picture.save(folder / "a.jpg", comment=SECRET, exif=exif, xmp=SECRET, icc_profile=SECRET)
    return folder


def predicted(project, photos, out):
    flags = {"model": project.run, "out": out, "device": "cpu", "as_json": True}
    return project.call(predict.main, [photos], EVERYTHING, **flags)


def discovered(project, photos, out):
    flags = {"model": project.run, "out": out, "distance": 2, "min_size": 1, "suggest": False}
    return project.call(discover.main, photos, EVERYTHING, device="cpu", **flags)


def test_results_hold_no_metadata_and_no_absolute_path_and_are_not_photos(project, photos):
    (photos / "broken.jpg").write_text("no picture")
    for _ in range(2):
        assert predicted(project, photos, photos / "seen")["images"] == 1
    assert "in 2 photos" in discovered(project, photos, photos / "groups")
    assert [path.name for path in find_photos([photos])] == ["a.jpg", "broken.jpg"]
    assert "Skipped: broken.jpg is truncated" in (photos / "seen/report.html").read_text()

    pictures = []
    for path, content in project.files().items():
        if path.is_relative_to(project.run) or photos in path.parent.parents:
            assert str(project.path.parent.parent).encode() not in content, path
            embedded = re.findall(rb"image/jpeg;base64,([\w+/=]+)", content)
            pictures += [*map(base64.b64decode, embedded), *[content] * (path.suffix == ".jpg")]
    assert len(pictures) == 8  # the evaluation's 3; a drawn copy and a sheet, embedded too; a photo
    for picture in pictures:
        assert [name for name, _ in Image.open(io.BytesIO(picture)).applist] == ["APP0"]
        assert SECRET not in picture

    shutil.rmtree(photos / "seen/.owod")
    assert len(find_photos([photos])) == 2


def test_photos_of_one_name_stay_distinct(tmp_path):
    paths = [tmp_path / "a/x.jpg", tmp_path / "b/x.jpg"]
    assert list(public_names(paths).values()) == ["a/x.jpg", "b/x.jpg"]


@pytest.mark.parametrize("mine", [None, "report.html", "drawn/a.jpg"])
def test_predict_replaces_no_evaluation_and_no_file_of_the_user(project, photos, mine):
    out = project.path / "mine" if mine else project.run
    if mine:
        (out / "drawn").mkdir(parents=True)
        shutil.copy(photos / "a.jpg", out / mine)
    before = project.files()
    with pytest.raises(UserError, match="will not overwrite"):
        predicted(project, photos, out)
    assert project.files() == before


def test_a_users_own_folder_called_drawn_is_read(photos):
    photos = photos.rename(photos.with_name("drawn"))
    assert find_photos([photos.parent])[0] == photos / "a.jpg"


def test_discover_keeps_corrections_and_a_data_sets_labels(project, photos):
    out = project.path / "groups"
    discovered(project, photos, out)
    for folder in (out, photos):
        shutil.copy(project.path / "test.json", folder / "annotations.json")
        before = project.files()
        with pytest.raises(UserError, match=r"overwrite \S*annotations.json"):
            discovered(project, photos, folder)
        assert project.files() == before


def test_export_keeps_another_file(project):
    with pytest.raises(UserError, match="will not overwrite"):
        export.main(Display(), project.run, project.run / "model.safetensors")


def test_teach_changes_the_benchmark_only_on_success_and_remembers_the_images(
    project, photos, monkeypatch
):
    out, file = project.path / "groups", project.path / "b.yaml"
    file.write_text(
        file.read_text().replace("tasks: [{", "tasks:\n- {").replace("]}]\ntest", "]}\ntest")
    )
    file.chmod(0o600)
    shutil.copy(project.image("test", 1), photos / "a.jpg")
    discovered(project, photos, out)
    (out / "names.yaml").write_text("group-01: horse")
    parent, text = open_run(project.run).pinned, file.read_text()
    child = made_up((*parent.vocabulary.classes, "horse"), parent)
    monkeypatch.setattr(task_chain.Builder, "ensure", lambda *_: child)

    def taught(*overrides):
        flags = Training(device="cpu"), LlmOptions(), ["retention.revisit=0", *overrides]
        return project.call(teach.main, out, *flags, as_json=True)

    with pytest.raises(UserError, match="keep both"):
        taught("method=combined")
    assert file.read_text() == text

    whole = project.image("test", 2).read_bytes()
    project.image("test", 2).write_bytes(whole[:200])
    with pytest.raises(UserError, match=project.image("test", 2).name):
        taught()
    assert not (out / "run").exists()
    project.image("test", 2).write_bytes(whole)

    assert taught()["metrics"]["left_out"] == 1
    assert (
        load_benchmark(file).task(2).classes == ("horse",) and file.stat().st_mode & 0o777 == 0o600
    )
    # The first task's images are known to the second run wherever it goes, with neither in reach.
    moved = open_run((out / "run").rename(project.path.parent / "moved"))
    project.image("train", 0).replace(project.image("test", 0))
    shutil.rmtree(project.run)
    test = held_out(moved, Dataset(load_benchmark(file)))
    assert [image.path for image in test.images] == [project.image("test", 2)]
    assert json.loads((moved.path / "metrics.json").read_text())["unrecorded_tasks"] == []
