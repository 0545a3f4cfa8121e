"""Group the unknown objects of unlabelled photos."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from detector.settings.flags import Device, Display, Model
from owod_common.command import JsonFlag, finish, run

DISTANCE = 0.5


def main(
    folder: Annotated[Path, Argument(exists=True, file_okay=False, help="The photos.")],
    display: Display,
    model: Model = None,
    out: Annotated[Path, Option(help="Where the groups go.")] = Path("discovered"),
    distance: Annotated[
        float, Option(min=0, max=2, help="Lower gives smaller, purer groups.")
    ] = DISTANCE,
    min_size: Annotated[int, Option(min=1, help="The fewest boxes in a group.")] = 5,
    suggest: Annotated[bool, Option(help="Suggest names, with CLIP.")] = True,
    nouns: Annotated[Path | None, Option(help="Names to choose from, one on each line.")] = None,
    device: Device = "auto",
    as_json: JsonFlag = False,
) -> None:
    """Write a sheet of crops for each group, COCO pre-annotations, and a file for their names.

    \b
    Example: python -m detector.discover new-photos/ --model runs/mine/task1
    """
    from detector.data.own_results import DISCOVER
    from detector.discovery import grouping, sheets
    from detector.discovery.naming import Namer
    from detector.inference.engine import Engine
    from detector.runs.folder import STARTER, open_run
    from detector.workflows.photos import find_photos
    from owod_common.outputs import Outputs

    paths = find_photos([folder])
    with Outputs(out, DISCOVER).replacing(sheets.files_at_stake(out)) as draft:
        engine = Engine(open_run(model or STARTER), device, cached=True)
        namer = Namer(nouns) if suggest else None
        groups = grouping.group(grouping.find_unknowns(engine, paths, display), distance, min_size)
        summaries = sheets.write_groups(groups, engine, namer, folder, model, out, draft)
    files = {
        "report": out / sheets.PAGE,
        "annotations": out / sheets.ANNOTATIONS,
        "names": out / sheets.NAMES,
    }
    text = (
        f"{len(groups)} groups in {len(paths)} photos. Look at {files['report']}, name those worth "
        f"keeping in {files['names']}, then run: python -m detector.teach {out}"
    )
    finish({"groups": summaries, **files}, text, as_json=as_json)


if __name__ == "__main__":
    run(main)
