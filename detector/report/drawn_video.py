"""An MP4 that any player shows. It is made from pixels and times alone, so it has no metadata."""

from fractions import Fraction
from pathlib import Path

import av
from PIL import Image, ImageOps

LONGEST_SIDE = 1920
TICKS = 90_000  # in a second
BT709 = 1


class DrawnVideo:
    def __init__(self, path: Path, size: tuple[int, int]) -> None:
        """`size` is the first frame's. H.264 needs even sides, so an odd one gains a pixel."""
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = av.open(path, "w", options={"movflags": "+faststart"})
        # Without B-frames each packet is one frame, in order, and can be given its own length.
        options = {"preset": "superfast", "crf": "23", "bf": "0"}
        self._stream = self._file.add_stream("libx264", options=options)
        shrink = min(1, LONGEST_SIDE / max(size))
        width, height = (2 * -(-max(1, round(side * shrink)) // 2) for side in size)
        self._size = width, height
        codec = self._stream.codec_context
        codec.width, codec.height, codec.pix_fmt = *self._size, "yuv420p"
        codec.colorspace = codec.color_primaries = codec.color_trc = BT709
        codec.time_base = self._stream.time_base = Fraction(1, TICKS)
        self._tick = -1
        self._held: av.Packet | None = None

    def add(self, image: Image.Image, time: float) -> None:
        if max(abs(own - side) for own, side in zip(image.size, self._size)) <= 1:
            image = image.crop((0, 0, *self._size))
        else:  # the video changed its size on the way
            image = ImageOps.pad(image, self._size)
        frame = av.VideoFrame.from_image(image).reformat(
            format="yuv420p", dst_colorspace="ITU709", dst_color_range="MPEG"
        )
        frame.pts = self._tick = max(self._tick + 1, round(time * TICKS))
        frame.time_base = Fraction(1, TICKS)
        self._encode(frame)

    def close(self, end: float) -> None:
        """The last frame stays until `end`, so the video is as long as its source."""
        with self._file:
            self._encode(None)
            self._release(round(end * TICKS))

    def _encode(self, frame: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(frame):
            self._release(packet.pts or 0)
            self._held = packet

    def _release(self, until: int) -> None:
        if self._held is not None:
            self._held.duration = max(1, until - (self._held.pts or 0))
            self._file.mux(self._held)
