"""Name unknown objects, correct the model and teach it, in one local page."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from detector.discover import DISTANCE, MIN_SIZE, Distance, MinSize, Nouns, Stride, Suggest
from detector.settings.flags import Device, Display, Model
from owod_common.command import JsonFlag, finish, note, run
from owod_common.errors import UserError


def main(
    folder: Annotated[
        Path, Argument(exists=True, help="Photos and videos, one video, or a discovery of them.")
    ],
    display: Display,
    teach_flags: Annotated[
        list[str] | None, Argument(metavar="[-- FLAG...]", help="Passed on to detector.teach.")
    ] = None,
    model: Model = None,
    out: Annotated[
        Path | None, Option(help="Where your work is saved [default: reviews/FOLDER].")
    ] = None,
    port: Annotated[
        int | None, Option(min=0, max=65535, help="[default: 8377, or else a free one]")
    ] = None,
    browser: Annotated[bool, Option(help="Open the page, when run in a terminal.")] = True,
    also: Annotated[
        list[Path] | None,
        Option(exists=True, file_okay=False, help="A folder that links in FOLDER may lead to."),
    ] = None,
    distance: Distance = DISTANCE,
    min_size: MinSize = MIN_SIZE,
    suggest: Suggest = True,
    nouns: Nouns = None,
    stride: Stride = None,
    device: Device = "auto",
    as_json: JsonFlag = False,
) -> None:
    """Serve the page on this machine until Ctrl-C. The same command carries on where you left off.

    \b
    Example: python -m detector.review new-photos/ --model runs/mine/task1
    """
    import signal
    import sys
    from contextlib import closing

    from detector.discovery.frames import as_photos
    from detector.reviewing import rounds, server
    from detector.reviewing.pictures import Pictures
    from detector.workflows.photos import find_sources

    if teach_flags and Path(teach_flags[0]).is_dir():
        raise UserError(f"give one folder of photos, not {teach_flags[0]} as well")
    discovery = rounds.chosen_discovery(folder, model, out)
    within = [discovery.images, *(also or ())]
    photos = as_photos(find_sources([discovery.images]), discovery, stride, within)
    pictures = Pictures(discovery, photos, also or ())
    for remark in pictures.remarks:
        note(remark)
    teaching = ["--device", device] * (device != "auto") + (teach_flags or [])
    options = rounds.Options(display, device, distance, min_size, suggest, nouns, teaching)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that teaching is stopped too
    with (
        closing(server.listen(port)) as listener,
        rounds.opened(discovery, pictures, options) as review,
    ):
        url = "http://{}:{}/".format(*listener.getsockname())
        text = f"Review at {url}\nYour work is saved in {discovery.path}. Ctrl-C stops the server."
        finish({"url": url, "path": discovery.path}, text, as_json=as_json)
        sys.stdout.flush()
        if browser and sys.stdout.isatty():
            server.open_browser(url)
        server.serve(review, listener)


if __name__ == "__main__":
    run(main)
