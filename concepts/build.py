"""Build a task's vocabulary."""

from pathlib import Path
from typing import Annotated

from typer import Option

from concepts.llm.options import LlmOptions
from owod_common.command import JsonFlag, finish, run
from owod_common.errors import UserError


def main(
    llm: LlmOptions,
    task: Annotated[int, Option(help="Missing earlier tasks are built first.")] = 1,
    benchmark: Annotated[str | None, Option(help="A name or file [default: m-owodb].")] = None,
    classes: Annotated[Path | None, Option(help="A text file with a class on each line.")] = None,
    out: Annotated[Path, Option(help="Where versions are stored.")] = Path("vocab"),
    edits: Annotated[Path | None, Option(help="A YAML file of corrections.")] = None,
    parent: Annotated[str | None, Option(help="The version to extend [default: latest].")] = None,
    base: Annotated[
        str | None, Option(help="The version that --edits changes [default: latest, or shipped].")
    ] = None,
    shared: Annotated[int, Option(min=1, help="K, the budget of shared concepts.")] = 100,
    dry_run: Annotated[bool, Option("--dry-run", help="Estimate the cost only.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Ask an LLM for discriminative and shared visual attributes, and store them as a version.

    \b
    Example: python -m concepts.build --task 2 --backend local-llama
    """
    from concepts.benchmark import load_benchmark, load_class_list
    from concepts.construction.edits import load_edits
    from concepts.construction.versions import Builder
    from concepts.llm.estimate import CountingOracle
    from concepts.vocabulary import load_vocabulary

    if classes and benchmark:
        raise UserError("give --classes or --benchmark, not both")
    chosen = load_class_list(classes) if classes else load_benchmark(benchmark or "m-owodb")
    corrections = load_edits(edits, chosen.known(len(chosen.tasks))) if edits else None
    if base and (parent or not edits):
        raise UserError("--base goes with --edits, and keeps its own parent")
    extended = load_vocabulary(parent).vocabulary if parent else None
    edited = load_vocabulary(base) if base else None
    oracle = llm.oracle(CountingOracle if dry_run else None)
    builder = Builder(oracle, chosen, out, shared)
    if isinstance(oracle, CountingOracle):
        builder.rehearse(task, corrections, extended, edited)
        asked, read, written = oracle.calls, oracle.input_tokens, oracle.output_tokens
        finish(
            {"path": None, "version": None, "llm_calls": 0, "questions": asked}
            | {"input_tokens": read, "output_tokens": written},
            f"About {asked:,} new questions: {read:,} tokens in, {written:,} out.",
            as_json=as_json,
        )
        return
    pinned = builder.build(task, corrections, extended, edited)
    built = pinned.vocabulary
    finish(
        {"path": pinned.path, "version": built.version, "llm_calls": oracle.calls},
        f"{pinned.path}: {len(built.classes)} classes, {len(built.discriminative)} discriminative "
        f"and {len(built.shared)} shared concepts; {oracle.calls} questions asked.",
        as_json=as_json,
    )


if __name__ == "__main__":
    run(main)
