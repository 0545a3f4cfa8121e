"""Videos in a discovery: from their frames to what teach is given."""

import io
import json
import shutil
import zipfile

import pytest
from PIL import Image

from detector import discover
from detector.data.formats.annotations import ImageFolder
from detector.discovery.decisions import read_decisions
from detector.discovery.folder import Discovery
from detector.discovery.frames import as_photos
from detector.discovery.next_task import new_labels
from detector.reviewing import server
from detector.settings.flags import Display
from detector.workflows.photos import find_sources
from owod_common.errors import UserError
from tests.videos import write_video

CUT = {"distance": 2, "least": 1}


@pytest.fixture
def mixed(photos, tmp_path):
    """A photo, a broken video, and a video that rests on each of three scenes for a second."""
    (folder := tmp_path / "mixed").mkdir()
    first, *others = sorted(photos.iterdir())[:4]
    shutil.copy(first, folder / "walk.jpg")
    write_video(folder / "walk.mp4", (Image.open(path) for path in others for _ in range(10)))
    (folder / "broken.mov").write_text("no video")
    return folder


def test_frames_are_new_views_and_are_kept_apart_from_the_users_files(mixed, tmp_path):
    discovery, sources = Discovery.of(mixed / "found", None, mixed), find_sources([mixed])
    photo, *frames = as_photos(sources, discovery)
    assert photo.name == "walk.jpg" and [int(f.stem[-6:]) for f in frames] == [0, 10, 20]
    assert [discovery.photo(discovery.name_of(p)) for p in (photo, *frames)] == [photo, *frames]
    assert find_sources([mixed]) == sources and as_photos(sources, discovery) == [photo, *frames]
    assert [int(f.stem[-6:]) for f in as_photos(sources, discovery, 25)[1:]] == [0, 10, 20, 25]

    write_video(mixed / "walk.mp4", [Image.open(photo)])
    _, new = as_photos(sources, discovery)
    assert new not in frames and all(frame.exists() for frame in frames)
    with pytest.raises(UserError, match="neither a folder nor a video"):
        as_photos([photo], Discovery.of(tmp_path, None, photo))


@pytest.mark.parametrize("given", [".", "walk.mp4"])
def test_named_groups_of_a_video_reach_teach(given, mixed, run, tmp_path):
    flags = {"model": run.path, "out": tmp_path / "found", "suggest": False, "device": "cpu"}
    discover.main(mixed / given, Display(unknown_threshold=0.1), distance=2, min_size=1, **flags)
    (tmp_path / "found/names.yaml").write_text("group-01: yak")
    decisions = read_decisions(tmp_path / "found")
    paths = {photo.path for photo in decisions.photos}
    assert len({path for path in paths if path.parent.name == "video-frames"}) >= 2
    _, labels = new_labels(decisions, tmp_path / "found", ())
    names = [image["file_name"] for image in json.loads(labels.read_text())["images"]]
    assert set(map(ImageFolder(decisions.images).find, names)) == paths


@pytest.mark.parametrize("tool", ["cvat", "label-studio"])
def test_a_review_shows_frames_and_takes_them_back_from_a_tool(tool, mixed, reviewed, tmp_path):
    (mixed / "link.mp4").symlink_to(shutil.copy(mixed / "walk.mp4", tmp_path / "private.mp4"))
    own = server.make_app(reviewed(folder=mixed)).test_client()
    names = own.get("/1/photos").json["items"]
    assert len(names) == 4 and "link.mp4" in own.get("/1/status").json["remarks"][0]
    assert all(own.get("/1/picture", query_string={"name": n}).status_code == 200 for n in names)
    bundle = zipfile.ZipFile(
        io.BytesIO(own.get("/1/bundle", query_string=CUT | {"tool": tool}).data)
    )
    labels = bundle.read(bundle.namelist()[0]).replace(b'"group-01"', b'"gnu"')
    (tmp_path / "work/export.json").write_bytes(labels)
    decisions = read_decisions(tmp_path / "work")
    assert decisions.classes == ("gnu",)
    assert sum(photo.path.parent.name == "video-frames" for photo in decisions.photos) >= 2
