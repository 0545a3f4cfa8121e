"""Videos as users save them."""

import time
from fractions import Fraction
from itertools import islice
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image, ImageOps

from detector.data import decoding, videos
from detector.data.videos import Video
from detector.report.drawn_video import DrawnVideo
from owod_common.errors import UserError
from tests.videos import played, write_video

CORNERS = np.array([[(220, 30, 30), (30, 200, 30)], [(30, 30, 220), (128, 128, 128)]], np.uint8)
CARD = Image.fromarray(CORNERS).resize((96, 64), Image.Resampling.NEAREST)


def noise(count):
    pixels = np.random.default_rng(0).integers(0, 255, (count, 64, 96, 3), np.uint8)
    return map(Image.fromarray, pixels)


def differs(a, b):
    assert a.size == b.size
    return np.median(np.abs(np.asarray(a, int) - np.asarray(b, int)).max(2))


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, -90])
def test_a_phones_rotation_is_applied(degrees, mirrored, tmp_path):
    (still,) = Video(write_video(tmp_path / "a.MOV", [CARD], turn=(degrees, mirrored))).stills()
    upright = CARD.rotate(degrees, expand=True)
    assert differs(still.image, ImageOps.mirror(upright) if mirrored else upright) < 5


@pytest.mark.parametrize(
    ("tags", "size"),
    [
        ({"colorspace": 1}, (96, 64)),
        ({"pix_fmt": "yuv420p10le"}, (96, 64)),
        ({"pix_fmt": "yuvj420p"}, (96, 64)),
        ({"sample_aspect_ratio": Fraction(4, 3)}, (128, 64)),
    ],
)
def test_colours_and_pixel_shapes_are_as_a_player_shows_them(tags, size, tmp_path):
    (still,) = Video(write_video(tmp_path / "a.mp4", [CARD], tags=tags)).stills()
    assert differs(still.image, CARD.resize(size)) < 5


def test_a_stride_keeps_the_frames_own_numbers_and_uneven_times(tmp_path):
    times = [500, 533, 600, 1400, 1410, 2500, 2600]
    video = Video(write_video(tmp_path / "a.mkv", noise(7), times=times))
    seen = [(still.number, round(still.time, 3)) for still in video.stills(3)]
    assert seen == [(0, 0), (3, 0.9), (6, 2.1)] and video.read == 7 and not video.problem


def test_times_rise_in_joined_files_and_in_bare_streams(tmp_path):
    for name in ("a.ts", "a.h264"):
        path = write_video(tmp_path / name, noise(5))
        path.write_bytes(2 * path.read_bytes())
        times = [still.time for still in Video(path).stills()]
        assert times == pytest.approx(np.arange(10) / 10)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", {"movflags": "+faststart"}),
        ("a.mp4", {"movflags": "frag_keyframe+empty_moov"}),
        ("a.mkv", {}),
        ("a.avi", {"codec": "mpeg4"}),
        ("a.webm", {"codec": "libvpx"}),
    ],
)
def test_a_cut_file_gives_what_it_has_and_says_so(name, options, tmp_path):
    path = write_video(tmp_path / name, noise(20), **options)
    whole = Video(path)
    assert len(list(whole.stills())) == 20 and not whole.problem
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 5])
    cut = Video(path)
    assert 3 < len(list(cut.stills())) < 20 and "cut short" in cut.problem


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_sound_that_outlasts_the_picture_is_no_fault(name, tmp_path):
    video = Video(write_video(tmp_path / name, noise(5), sound=3))
    assert len(list(video.stills())) == 5 and not video.problem


def test_what_cannot_be_read_is_named(tmp_path):
    whole = write_video(tmp_path / "whole.mp4", noise(9)).read_bytes()
    contents = {
        "no-index.mp4": whole[: len(whole) // 2],
        "empty.mov": b"",
        "code.ts": b"export const a = 1;\n",
        "playlist.mp4": b"ffconcat version 1.0\nfile whole.mp4\n",
    }
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
        with pytest.raises(UserError, match=f"{name} is truncated or not a video"):
            Video(tmp_path / name)
    with pytest.raises(UserError, match="no such video"):
        Video(tmp_path / "absent.mp4")
    with pytest.raises(UserError, match="cannot open camera 977"):
        Video(Path("977"))


def test_frames_have_the_limit_of_photos(tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "MAX_PIXELS", 96 * 64 - 1)
    with pytest.raises(UserError, match="limit of 6,143 pixels"):
        Video(write_video(tmp_path / "a.mp4", [CARD]))


def test_names_and_tags_are_only_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    content = write_video(tmp_path / "a.mp4", noise(2)).read_bytes().replace(b"+51.", b"\xe9\xff1.")
    for name in ("12:30 é %d.mp4", "caf\udce9.mp4"):
        Path(name).write_bytes(content)
        assert len(list(Video(Path(name)).stills())) == 2


def test_a_camera_does_not_wait_and_is_released(monkeypatch):
    camera = av.open("testsrc=size=64x48:rate=100,realtime", format="lavfi")
    monkeypatch.setattr(videos, "open_camera", lambda _: camera)
    numbers, stills = [], Video(Path("0")).stills()
    for still in islice(stills, 2):
        numbers.append(still.number)
        time.sleep(0.5)
    stills.close()
    assert numbers[1] > numbers[0] + 3
    with pytest.raises((ValueError, AssertionError), match=r"open|closed"):
        next(camera.demux())


@pytest.mark.parametrize(
    ("size", "stored"), [((95, 63), (96, 64)), ((1, 1), (2, 2)), ((3840, 40), (1920, 20))]
)
def test_a_drawn_video_keeps_times_and_colours(size, stored, tmp_path):
    video, card = DrawnVideo(tmp_path / "a.mp4", size), CARD.resize(size)
    for second in (0, 0.04, 1.5):
        video.add(card, second)
    video.close(4)
    frames, length = played(tmp_path / "a.mp4")
    assert [second for second, _ in frames] == [0, 0.04, 1.5] and length == 4
    assert frames[0][1].size == stored
    assert size == (1, 1) or differs(frames[2][1], CARD.resize(stored)) < 5
