"""From a container's packets to frames as a player would show them."""

import math
import time
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from detector.data.images import MAX_PIXELS
from owod_common.errors import UserError

if TYPE_CHECKING:
    from av import Packet, VideoFrame
    from av.container import InputContainer

Timed = tuple[int, float, float, "VideoFrame"]  # its number, and its start and end in seconds
Frames = Generator[Timed, None, None]

USUAL_RATE = 25
SLACK = 0.1  # seconds by which a whole file may fall short of its stated length
HDR = (16, 18)  # FFmpeg's numbers for PQ and HLG, which is what phones record
# By the signs of a display matrix's upper left corner.
TURNS = {
    (0, 1, -1, 0): Image.Transpose.ROTATE_270,
    (0, -1, 1, 0): Image.Transpose.ROTATE_90,
    (-1, 0, 0, -1): Image.Transpose.ROTATE_180,
    (-1, 0, 0, 1): Image.Transpose.FLIP_LEFT_RIGHT,
    (1, 0, 0, -1): Image.Transpose.FLIP_TOP_BOTTOM,
    (0, 1, 1, 0): Image.Transpose.TRANSPOSE,
    (0, -1, -1, 0): Image.Transpose.TRANSVERSE,
}


class Decoder:
    def __init__(self, container: "InputContainer", source: Path) -> None:
        from av.stream import Disposition
        from av.video.reformatter import VideoReformatter

        moving = [
            stream
            for stream in container.streams.video
            if stream.codec_context and not stream.disposition & Disposition.attached_pic
        ]
        if not moving:
            container.close()
            raise UserError(f"{source} holds no video that can be decoded")
        best = container.streams.best("video")
        self._container, self.stream = container, next((s for s in moving if s is best), moving[0])
        self._pixel_shape, codec = (
            float(self.stream.sample_aspect_ratio or 1),
            self.stream.codec_context,
        )
        if (
            math.prod(_with_square_pixels(codec.width, codec.height, self._pixel_shape))
            > MAX_PIXELS
        ):
            container.close()
            raise UserError(f"{source} has more than the limit of {MAX_PIXELS:,} pixels")
        self._converter = VideoReformatter()  # kept, since its tables for HDR take seconds to make
        self._step = 1 / float(self.stream.average_rate or self.stream.guessed_rate or USUAL_RATE)
        stated = container.duration_estimation_method == "stream"
        self.stated = (container.duration or 0) / 1e6 * stated
        self._origin = min(0, container.start_time or 0) / 1e6
        self._reached, self._end, self._damaged = 0.0, 0.0, False

    def frames(self) -> Frames:
        """Times start at 0 and always rise, even where the file's are missing or start again."""
        start, shift = -1.0, 0.0
        with self._container:
            for number, frame in enumerate(self._decoded()):
                if frame.time is None:
                    start = self._end
                else:
                    if not number or frame.time + shift <= start:
                        shift = self._end - frame.time
                    start = frame.time + shift
                length = float(frame.duration * frame.time_base) if frame.time_base else 0
                self._end = start + (length or self._step)
                yield number, start, self._end, frame

    def displayed(self, frame: "VideoFrame") -> Image.Image:
        """Upright, with square pixels and in an ordinary screen's colours."""
        size = _with_square_pixels(frame.width, frame.height, self._pixel_shape)
        ordinary = 1 if frame.color_trc in HDR else None  # BT.709
        image = self._converter.reformat(
            frame, *size, "rgb24", dst_color_trc=ordinary, dst_color_primaries=ordinary
        ).to_image()
        if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
            return image
        corner = np.frombuffer(bytes(matrix), np.int32)[[0, 1, 3, 4]].astype(float)
        turn = TURNS.get(tuple(np.sign(corner) * (abs(corner) > abs(corner).max() / 2)))
        return image if turn is None else image.transpose(turn)

    def problem(self) -> str | None:
        """Once all frames are read. Sound counts too, since it may outlast the picture."""
        if self._reached - self._origin < self.stated - SLACK - self._step:
            return f"is cut short: {self._end:.1f} of its {self.stated:.1f} seconds were read"
        if self._damaged:
            return f"is damaged or cut short: the {self._end:.1f} seconds read may lack frames"
        return None

    def _decoded(self) -> Iterator["VideoFrame"]:
        from av import FFmpegError

        for packet in self._packets():
            try:
                frames = self.stream.decode(packet)
            except FFmpegError:
                frames, self._damaged = [], True
            self._damaged |= any(frame.is_corrupt or frame.decode_error_flags for frame in frames)
            yield from frames

    def _packets(self) -> Iterator["Packet | None"]:
        """The video's, and last None, which asks the decoder for the frames that it holds."""
        from av import FFmpegError

        while True:
            try:
                for packet in self._container.demux():
                    if packet.pts is not None:
                        end = (packet.pts + (packet.duration or 0)) * packet.time_base
                        self._reached = max(self._reached, float(end))
                    if packet.stream is self.stream and packet.size:
                        self._damaged |= packet.is_corrupt
                        yield packet
            except BlockingIOError:  # a camera's next frame is not there yet
                time.sleep(0.005)
                continue
            except FFmpegError:
                self._damaged = True
            yield None
            return


def _with_square_pixels(width: int, height: int, pixel_shape: float) -> tuple[int, int]:
    return round(width * max(pixel_shape, 1)), round(height / min(pixel_shape, 1))
