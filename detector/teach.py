"""Teach a run new classes, corrections and things to ignore, from a few boxes."""

import tempfile
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from concepts.llm.options import LlmOptions
from detector.settings.flags import Overrides, Training
from owod_common.command import JsonFlag, finish, note, run
from owod_common.errors import UserError


def main(
    folder: Annotated[
        Path,
        Argument(exists=True, metavar="DISCOVERY|LABELLED_FOLDER", help="What to learn from."),
    ],
    training: Training,
    llm: LlmOptions,
    overrides: Overrides = None,
    out: Annotated[
        Path | None, Option(help="The new run [default: DISCOVERY/run, or runs/FOLDER-taught].")
    ] = None,
    source: Annotated[
        Path | None, Option("--from", help="The run [default: the discovery's, or the starter].")
    ] = None,
    vocab: Annotated[
        str | None, Option(help="A version with the new classes, in place of asking the LLM.")
    ] = None,
    export: Annotated[
        list[Path] | None, Option(help="An export of CVAT or Label Studio, if not in DISCOVERY.")
    ] = None,
    full: Annotated[
        bool, Option("--full", help="Train a next task, with the earlier photos. Takes minutes.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Learn in seconds, with none of the run's earlier photos, and keep its classes.

    \b
    Example: python -m detector.teach discovered/
             python -m detector.teach five-kites/ --from runs/mine/task1 --out runs/kites
    """
    import msgspec

    from detector.discovery.decisions import read_decisions
    from detector.discovery.folder import NAMES, is_discovery, open_discovery
    from detector.discovery.labelled_folder import read_labelled
    from detector.runs.claim import check_new
    from detector.runs.folder import STARTER, choose_config, open_run
    from detector.workflows import teach_run
    from detector.workflows.next_vocabulary import next_vocabulary

    discovered = is_discovery(folder)
    previous = open_run(source or (discovered and open_discovery(folder).run) or STARTER)
    known, config = previous.pinned.vocabulary.classes, previous.settings.config
    if discovered:
        decisions, out = read_decisions(folder, known, export or ()), out or folder / "run"
    else:
        decisions = read_labelled(folder, known)
        out = out or Path("runs", f"{decisions.images.name}-taught")
    if not decisions:
        raise UserError(f"no group has a name yet; write them in {folder / NAMES}")
    if training.strict and config.assisted:
        raise UserError(f"{previous.path} started from shipped weights, so it cannot be strict")

    wanted = choose_config(training, overrides or (), previous)
    needed = full or config.backbone.kind != "dinov2"
    changed = msgspec.structs.replace(wanted, seed=config.seed) != config
    if (needed or changed) and teach_run.earlier_photos(previous):
        from detector.workflows.retrain import retrain
        from detector.workflows.task_chain import summary

        workspace = folder if discovered else out.with_name(f"{out.name}-task")
        stage, benchmark = retrain(
            previous, decisions, wanted, llm, vocab, workspace, out, training.device
        )
        text, metrics = summary([stage]), msgspec.to_builtins(stage.metrics)
        result = {"vocab": stage.vocab, "benchmark": benchmark.origin, "metrics": metrics}
    elif needed:
        raise UserError(
            f"training would forget the classes of {previous.path}, since their photos are not "
            "where its benchmark file says. Put the run back beside its data"
            + ", or teach without --full"
            * (config.backbone.kind == "dinov2")
        )
    else:
        if changed:
            note("The settings are for training, which needs the run's earlier photos: ignored.")
        text = "It has been taught this already."
        if not teach_run.already_taught(previous, decisions, out):
            check_new(out)
            teach_run.check_teachable(previous)
            with tempfile.TemporaryDirectory() as scratch:
                pinned = next_vocabulary(previous.pinned, decisions, llm, vocab, Path(scratch))
                text = teach_run.teach(previous, decisions, pinned, out, training.device)
        result = {"vocab": open_run(out).pinned.path, "benchmark": None, "metrics": None}
    result |= {"path": out, "summary": text.strip()}
    finish(result, f"{text.strip()}\nRun: {out}", as_json=as_json)


if __name__ == "__main__":
    run(main)
