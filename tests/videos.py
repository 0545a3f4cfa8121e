"""Videos for the tests, made as cameras and editors make them."""

from fractions import Fraction

import av
import numpy as np
from PIL import Image

SECRET = "+51.5007-000.1246/"


def write_video(
    path, images, *, times=None, codec="libx264", turn=None, sound=0, tags=None, **options
):
    """`times` are in milliseconds; `turn` is (degrees, mirrored); `tags` are the codec's."""
    images = list(images)
    with av.open(path, "w", options=options) as file:
        file.metadata.update(location=SECRET, comment=SECRET)
        quality = {"crf": "12", "preset": "veryfast"} if codec == "libx264" else {}
        stream = file.add_stream(codec, 10, quality | {"g": "5"})
        coder = stream.codec_context
        coder.width, coder.height = images[0].size
        coder.pix_fmt = "yuv444p" if coder.width % 2 or coder.height % 2 else "yuv420p"
        if times:
            coder.time_base = Fraction(1, 1000)
        for name, value in (tags or {}).items():
            setattr(coder, name, value)
        if turn:
            stream.set_display_rotation(turn[0], hflip=turn[1])
        track = file.add_stream("aac", 8000, layout="mono") if sound else None
        for number, image in enumerate(images):
            frame = av.VideoFrame.from_image(image)
            matrix = "ITU709" if coder.colorspace == 1 else None
            frame = frame.reformat(format=coder.pix_fmt, dst_colorspace=matrix)
            frame.pts = times[number] if times else number
            frame.time_base = Fraction(1, 1000 if times else 10)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
        if track:
            silence = av.AudioFrame.from_ndarray(
                np.zeros((1, 8000 * sound), np.float32), "fltp", "mono"
            )
            silence.sample_rate, silence.pts = 8000, 0
            file.mux([*track.encode(silence), *track.encode()])
    return path


def panned(photo, count, step=3):
    """The photo slides to the right, by `step` pixels a frame."""
    image = Image.open(photo)
    wide = np.pad(np.asarray(image), ((0, 0), (count * step, 0), (0, 0)), "edge")
    starts = range(count * step, 0, -step)
    return [Image.fromarray(wide[:, start : start + image.width]) for start in starts]


def played(path):
    """(time, image) of each frame as it is stored, and the file's length in seconds."""
    with av.open(path) as file:
        return [
            (frame.time, frame.to_image()) for frame in file.decode(video=0)
        ], file.duration / 1e6
