"""Group the unknown objects of unlabelled photos and videos."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from detector.settings.flags import Device, Display, Model
from owod_common.command import JsonFlag, finish, progress, run

DISTANCE, MIN_SIZE = 0.5, 5
Distance = Annotated[float, Option(min=0, max=2, help="Lower gives smaller, purer groups.")]
MinSize = Annotated[int, Option(min=1, help="The fewest boxes in a group.")]
Suggest = Annotated[bool, Option(help="Suggest names, with CLIP.")]
Stride = Annotated[
    int | None, Option(min=1, help="Take every Nth frame of a video [default: one a second].")
]
Nouns = Annotated[Path | None, Option(help="Names to choose from, one on each line.")]


def main(
    folder: Annotated[Path, Argument(exists=True, help="Photos and videos, or one video.")],
    display: Display,
    model: Model = None,
    out: Annotated[Path, Option(help="Where the groups go.")] = Path("discovered"),
    distance: Distance = DISTANCE,
    min_size: MinSize = MIN_SIZE,
    suggest: Suggest = True,
    nouns: Nouns = None,
    stride: Stride = None,
    device: Device = "auto",
    as_json: JsonFlag = False,
) -> None:
    """Write a sheet of crops for each group, COCO pre-annotations, and a file for their names.

    \b
    Example: python -m detector.discover new-photos/ --model runs/mine/task1
    """
    from detector.data.own_results import ANNOTATIONS, DISCOVER
    from detector.discovery import sheets
    from detector.discovery.finds import Finds
    from detector.discovery.folder import NAMES, PAGE, Discovery
    from detector.discovery.frames import as_photos
    from detector.discovery.naming import Namer
    from detector.discovery.tree import Tree
    from detector.inference.engine import Engine
    from detector.runs.folder import STARTER, open_run
    from detector.workflows.photos import find_sources
    from owod_common.outputs import Outputs

    discovery = Discovery.of(out, model, folder)
    sources = find_sources([discovery.images])
    with Outputs(out, DISCOVER).replacing(sheets.files_at_stake(out)) as draft:
        opened = open_run(model or STARTER)
        namer = Namer(nouns, opened.pinned.vocabulary) if suggest else None
        paths = as_photos(sources, discovery, stride)
        finds = Finds(opened, folder, display)
        if unseen := finds.unseen(paths):
            looking = finds.look(unseen, Engine(opened, device, cached=True))
            list(progress(looking, "looking", total=len(unseen)))
        tree = Tree(finds.of(paths), finds.file)
        groups = tree.groups(distance, min_size)
        summaries = sheets.write_groups(groups, tree, finds, namer, discovery, draft)
    files = {"report": out / PAGE, "annotations": out / ANNOTATIONS, "names": out / NAMES}
    text = (
        f"{len(groups)} groups in {len(paths)} photos. Name and teach them in a page, with: "
        f"python -m detector.review {out}\nOr look at {files['report']}, write their names in "
        f"{files['names']}, then run: python -m detector.teach {out}"
    )
    finish({"groups": summaries, **files}, text, as_json=as_json)


if __name__ == "__main__":
    run(main)
