"""Video files and cameras, as upright RGB frames. PyAV is imported when one is opened."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from queue import Empty, Queue
from typing import TYPE_CHECKING

from PIL import Image

from detector.data.decoding import Decoder, Frames, Timed
from owod_common.command import note
from owod_common.errors import UserError

if TYPE_CHECKING:
    from av.container import InputContainer

SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".wmv", ".flv", ".ogv", ".mxf"}
    | {".mpg", ".mpeg", ".ts", ".mts", ".m2ts", ".h264", ".h265", ".hevc", ".mjpeg", ".y4m"}
)
# Whatever its name, a file may be a playlist, which FFmpeg would follow to other files and hosts.
FORMATS = (
    "mov,matroska,avi,asf,flv,ogg,mxf,mpeg,mpegts,mpegvideo,m4v,h264,hevc,mjpeg,jpeg_pipe,"
    "yuv4mpegpipe,gif"
)


@dataclass(frozen=True)
class Still:
    number: int  # among all the video's frames, from 0
    time: float  # seconds from the first frame
    image: Image.Image


def is_camera(source: Path) -> bool:
    if str(source).isascii() and str(source).isdigit():
        return not source.exists()
    return str(source).startswith(("/dev/video", "/dev/v4l/"))


def is_video(source: Path) -> bool:
    return source.suffix.lower() in SUFFIXES or is_camera(source)


class Video:
    """It can be read once. One that is damaged gives what it has, and then has a `problem`."""

    def __init__(self, source: Path, stopped: Callable[[], bool] = lambda: False) -> None:
        import av.logging

        av.logging.set_level(None)  # PyAV's default, which importing torchvision changes
        self.source, self.live, self._stopped = source, is_camera(source), stopped
        self._decoder = Decoder(open_camera(source) if self.live else _open_file(source), source)
        # In frames and in seconds, where the file says.
        self.length, self.seconds = (
            self._decoder.stream.frames or None,
            self._decoder.stated or None,
        )
        self.read, self.end = 0, 0.0  # the frames and seconds that have gone by
        self.problem: str | None = None

    def stills(self, stride: int = 1, every: float = 0) -> Iterator[Still]:
        """At least `stride` frames and `every` seconds apart. A camera does not wait: what goes
        by while the caller is busy is dropped."""
        frames, due = self._decoder.frames(), (0, 0.0)
        with closing(_latest(frames, self._stopped) if self.live else frames) as arriving:
            for number, start, end, frame in arriving:
                if self._stopped():
                    return
                self.read, self.end = number + 1, end
                if number >= due[0] and start >= due[1]:
                    due = number + stride, start + every - 1e-3
                    yield Still(number, start, self._decoder.displayed(frame))
        if self._stopped():
            return
        if not self.read:
            raise UserError(f"{self.source} has no frame that can be decoded")
        self.problem = "stopped sending frames" if self.live else self._decoder.problem()
        if self.problem:
            note(f"note: {self.source} {self.problem}")


def _open_file(path: Path) -> "InputContainer":
    import av

    options = {"format_whitelist": FORMATS, "protocol_whitelist": "file"}
    try:
        return av.open(path, "r", options=options)
    except FileNotFoundError:
        raise UserError(f"{path}: no such video") from None
    except PermissionError:
        raise UserError(f"{path} may not be read") from None
    except av.FFmpegError as error:
        raise UserError(f"{path} is truncated or not a video ({error.strerror})") from None


def open_camera(source: Path) -> "InputContainer":
    import av

    try:
        if sys.platform == "darwin":
            return av.open(str(source), "r", "avfoundation", {"framerate": "30"})
        return av.open(source if source.is_absolute() else f"/dev/video{source}", "r", "v4l2")
    except (av.FFmpegError, ValueError) as error:
        cause = getattr(error, "strerror", "cameras are read on Linux and macOS")
        raise UserError(f"cannot open camera {source}: {cause}") from None


def _latest(frames: Frames, stopped: Callable[[], bool]) -> Frames:
    """A thread keeps reading, since frames that wait in the driver's queue grow stale."""
    waiting: Queue[Timed] = Queue(1)
    done = threading.Event()

    def read() -> None:
        for frame in frames:
            if done.is_set():
                break
            with suppress(Empty):
                waiting.get_nowait()
            waiting.put(frame)
        frames.close()

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    try:
        while not stopped() and (reader.is_alive() or not waiting.empty()):
            with suppress(Empty):
                yield waiting.get(timeout=0.1)
    finally:
        done.set()
        reader.join(1)  # it releases the camera, unless that hangs
