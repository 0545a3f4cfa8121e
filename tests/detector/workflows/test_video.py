"""A real model on videos of the generated scenes."""

import json
import os
import shutil
import signal
import weakref
from collections import defaultdict
from math import prod
from pathlib import Path

import av
import numpy as np
import pytest
import typer
from PIL import Image

from detector import Detector
from detector import predict as command
from detector.data import videos
from detector.modeling.quick.scale import ObjectScale
from detector.settings.flags import Display
from detector.workflows.given_boxes import read_given
from detector.workflows.photos import find_sources
from detector.workflows.predict_photos import predict
from owod_common.errors import UserError
from tests.support import ROOT
from tests.videos import SECRET, panned, played, write_video

TIMES = [0, 100, 150, 400, 500, 900, 950, 1000, 1100, 1200]


@pytest.fixture(scope="module")
def frames(scenes, detector):
    """Of odd sides, with a known and an unknown object."""
    photos = sorted((scenes / "images").glob("test-*"))
    photo = next(p for p in photos if {"unknown"} < set(detector(p).labels))
    return [image.crop((0, 0, 351, 263)) for image in panned(photo, len(TIMES), 2)]


@pytest.fixture(scope="module")
def clip(frames, tmp_path_factory):
    """As a phone that is held upright stores it."""
    stored = [image.rotate(90, expand=True) for image in frames]
    path = tmp_path_factory.mktemp("holiday") / "clip #1.MOV"
    return write_video(path, stored, times=TIMES, turn=(-90, False), movflags="+faststart")


@pytest.fixture(scope="module")
def done(detector, clip):
    return predict(detector, find_sources([clip.parent]), clip.parent / "out")


@pytest.fixture
def run_command(detector, monkeypatch, capsys):
    monkeypatch.setattr(Detector, "load", lambda *_, **__: detector)

    def call(source, out, **flags):
        status = 0
        try:
            command.main([source], Display(), out=out, as_json=True, **flags)
        except typer.Exit as ended:
            status = ended.exit_code
        return status, json.loads(capsys.readouterr().out)

    return call


@pytest.fixture
def ctrl_c(detector, monkeypatch):
    """Pressed twice while the model looks at its second frame."""
    look, calls = detector.engine.look, []

    def interrupted(*arguments, **options):
        calls.append(None)
        for _ in range(2 * (len(calls) == 2)):
            os.kill(os.getpid(), signal.SIGINT)
        return look(*arguments, **options)

    monkeypatch.setattr(detector.engine, "look", interrupted)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job has none
    yield
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


def test_detections_are_upright_timed_and_steady(done, detector, frames):
    records, labels = json.loads(done.detections.read_text()), defaultdict(set)
    assert done.images == len(TIMES) and done.known + done.unknown == len(records)
    assert {(r["image_id"], r["file"]) for r in records} == {("clip #1", "clip #1.MOV")}
    assert {(r["frame"], round(1000 * r["time"])) for r in records} == set(enumerate(TIMES))
    for record in records:
        labels[record["track"]].add(record["category"])
        assert prod(record["evidence"]["factors"].values()) == pytest.approx(
            record["score"], abs=1e-4
        )
    assert all(len(own) == 1 for own in labels.values())
    box = detector(frames[0])[0]
    first = next(r for r in records if r["category"] == box.label)
    assert first["bbox"][:2] == pytest.approx(box.xyxy[:2], abs=8)
    assert sum(r["track"] == first["track"] for r in records) == len(TIMES)


def test_each_object_is_reported_once_with_a_crop_of_its_best_frame(done, frames, page):
    records, objects = (json.loads(path.read_text()) for path in (done.detections, done.objects))
    assert sorted(o["track"] for o in objects) == sorted({r["track"] for r in records})
    unknown = [own for own in objects if own["category"] == "unknown"]
    assert len(unknown) == done.videos[0].unknown and max(own["frames"] for own in unknown) > 5
    for own in objects:
        mine = [record for record in records if record["track"] == own["track"]]
        assert (own["first"]["frame"], own["frames"]) == (mine[0]["frame"], len(mine))
        assert any(record.items() <= own.items() for record in mine)
        (x, y, width, height), crop = own["bbox"], Image.open(done.report.parent / own["crop"])
        cut = frames[own["frame"]].crop((x, y, x + width, y + height)).resize(crop.size)
        assert np.abs(np.asarray(cut, int) - np.asarray(crop)).mean() < 10

    page.goto(done.report.as_uri())
    assert page.get_attribute(".video a", "href") == "drawn/clip%20%231.mp4"
    page.select_option("#label", "unknown")
    assert page.locator("img.crop").count() == len(unknown)
    page.locator(".box").first.press("Enter")
    assert "no known class" in page.inner_text("#why")


def test_the_outputs_hold_nothing_private_and_are_not_read_back(done, clip):
    drawn, _ = played(done.report.parent / done.videos[0].drawn)
    assert [round(1000 * time) for time, _ in drawn] == TIMES and drawn[0][1].size == (352, 264)
    assert SECRET.encode() in clip.read_bytes()
    for path in done.report.parent.rglob("*.*"):
        content = path.read_bytes() if path.is_file() else b""
        assert not any(text.encode() in content for text in (SECRET, clip.parent.name)), path
    assert find_sources([clip.parent]) == [clip]


def test_a_changed_crop_is_not_replaced(done, detector, clip, tmp_path):
    out = shutil.copytree(done.report.parent, tmp_path / "out")
    next(out.glob("crops/*")).write_text("mine")
    with pytest.raises(UserError, match=r"will not overwrite \S*crops"):
        predict(detector, [clip], out)


def test_a_folder_of_photos_and_broken_videos(run_command, clip, frames, tmp_path):
    content = clip.read_bytes()
    (tmp_path / "a.mov").write_bytes(content[: len(content) * 3 // 4])
    (tmp_path / "b.mp4").write_bytes(content[:20])
    frames[0].save(tmp_path / "a.jpg")
    status, told = run_command(tmp_path, tmp_path / "out", stride=4)
    ((video,), records) = told["videos"], json.loads(Path(told["detections"]).read_text())
    assert status == 0 and told["failed"] == ["b.mp4 is truncated or not a video"]
    assert {r.get("frame") for r in records} == {None, 0, 4} and told["images"] == 3
    assert "cut short" in video["problem"] and video["problem"] in Path(told["report"]).read_text()
    given = read_given(Path(told["detections"]), find_sources([tmp_path]))
    assert list(map(len, given.values())) == [sum("frame" not in r for r in records)]


def test_ctrl_c_leaves_whole_files_of_what_was_seen(run_command, frames, ctrl_c, tmp_path):
    status, told = run_command(write_video(tmp_path / "a.mp4", frames * 3), tmp_path / "out")
    records = json.loads(Path(told["detections"]).read_text())
    assert status == 130 and told["interrupted"] and 2 <= told["images"] < 15
    assert {record["frame"] for record in records} == set(range(told["images"]))
    drawn, length = played(tmp_path / "out/drawn/a.mp4")
    assert len(drawn) == told["images"] == round(10 * length)
    assert json.loads(Path(told["objects"]).read_text())
    assert "was interrupted" in Path(told["report"]).read_text()


def test_a_camera_is_watched_until_ctrl_c(run_command, frames, ctrl_c, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frames[0].save("view.png")
    endless = "movie=view.png,loop=-1:1,setpts=N/25/TB,realtime"
    monkeypatch.setattr(videos, "open_camera", lambda _: av.open(endless, format="lavfi"))
    status, told = run_command(Path("0"), Path("out"))
    assert status == 0 and told["images"] == len(played("out/drawn/camera-0.mp4")[0]) == 2
    objects = json.loads(Path(told["objects"]).read_text())
    assert {(own["image_id"], own["frames"]) for own in objects} == {("camera-0", 2)}
    with pytest.raises(UserError, match="give it alone"):
        find_sources([Path("0"), Path("view.png")])


def test_the_api_streams_a_video(detector, clip, done):
    records, pictures = json.loads(done.detections.read_text()), []
    for result in detector(clip):
        own = [(r["track"], r["category"]) for r in records if r["frame"] == result.frame]
        assert list(zip(result.tracks, result.labels)) == own
        pictures.append(weakref.ref(result.photo))
    assert len(pictures) == len(TIMES) and not any(picture() for picture in pictures[:-1])
    assert result.to_supervision().tracker_id.tolist() == result.tracks
    assert [result.frame for result in detector.video(clip, stride=6)] == [0, 6]
    for call in (lambda: detector([clip]), lambda: detector.video(clip, stride=0)):
        with pytest.raises(UserError, match=r"video|stride"):
            call()


def test_an_empty_scene_is_searched_by_tiles_twice_a_second(run, frames, tmp_path, monkeypatch):
    detector, views = Detector.load(run.path, device="cpu"), []
    closer, detector.engine.scale = detector.engine.closer, ObjectScale()
    detector.engine.scale.zoom.fill_(1.5)  # as if it had been trained on tiles

    def counted(photo, whole):
        scene = closer(photo, whole)
        views.append(len(scene.glimpses))
        return scene

    monkeypatch.setattr(detector.engine, "closer", counted)
    stills = [Image.new("RGB", frames[0].size, (128, 128, 128))] * 10 + frames[:2]
    results = list(detector.video(write_video(tmp_path / "a.mp4", stills)))
    assert len(views) == 4 and min(views) > 1  # frames 0, 5, 10 and 11
    assert [bool(result.labels) for result in results] == [False] * 10 + [True] * 2


def test_the_manuals_example(detector, clip, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(Detector, "load", lambda: detector)
    monkeypatch.chdir(tmp_path)
    shutil.copy(clip, "clip.mp4")
    exec((ROOT / "docs/video.md").read_text().partition("```python")[2].partition("```")[0])
    assert [line.split()[:2] for line in capsys.readouterr().out.splitlines()] == [
        ["0", "0.0"],
        ["5", "0.9"],
    ]
