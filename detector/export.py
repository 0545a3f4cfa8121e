"""Write a quick-recipe detector as ONNX."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from detector.settings.flags import Display
from owod_common.command import JsonFlag, finish, run


def main(
    display: Display,
    folder: Annotated[
        Path | None, Argument(metavar="[RUN]", help="[default: the starter model]")
    ] = None,
    out: Annotated[Path, Option(help="The file to write.")] = Path("detector.onnx"),
    as_json: JsonFlag = False,
) -> None:
    """Export one graph from an image to its final boxes, with the names as metadata.

    \b
    Example: python -m detector.export runs/mine/task1 --out mine.onnx
    """
    from detector.inference.onnx_graph import export
    from detector.runs.folder import STARTER, open_run
    from owod_common.outputs import replacing_file

    trained = open_run(folder or STARTER)
    with replacing_file(out, "detector.export") as draft:
        export(trained, draft, display)
    finish({"path": out}, f"Wrote {out}", as_json=as_json)


if __name__ == "__main__":
    run(main)
