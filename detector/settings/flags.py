"""The flags that several commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

DEFAULT_METHOD, DEFAULT_RECIPE = "ipow", "quick"

BenchmarkFlag = Annotated[
    str, Option(help="A built-in name, a benchmark file or a data set's folder.")
]
DataRoot = Annotated[Path, Option(help="Where a built-in benchmark's data lies.")]
Device = Annotated[str, Option(help="auto, cpu, cuda or cuda:N.")]
Model = Annotated[Path | None, Option(help="A run folder [default: the starter model].")]
Overrides = Annotated[
    list[str] | None, Argument(metavar="[KEY=VALUE]...", help="Settings to change.")
]


@dataclass(frozen=True)
class Training:
    method: Annotated[
        Literal["ipow", "orthogonal", "combined"] | None,
        Option(help=f"[default: the previous run's, or {DEFAULT_METHOD}]"),
    ] = None
    recipe: Annotated[
        str | None,
        Option(help=f"quick, paper or a file [default: the previous run's, or {DEFAULT_RECIPE}]."),
    ] = None
    seed: Annotated[
        int | None, Option(min=0, max=2**31, help="[default: the previous run's, or 0]")
    ] = None
    strict: Annotated[
        bool,
        Option("--strict", help="Use no shipped weights. Built-in research benchmarks imply it."),
    ] = False
    device: Device = "auto"


@dataclass(frozen=True)
class Display:
    """Which boxes a person is shown. Benchmarks do not use these."""

    known_threshold: Annotated[float, Option(min=0, max=1, help="The least known score.")] = 0.4
    unknown_threshold: Annotated[float, Option(min=0, max=1, help="The least unknown score.")] = 0.4
    max_unknown: Annotated[int, Option(min=0, help="Unknown boxes per photo.")] = 5
