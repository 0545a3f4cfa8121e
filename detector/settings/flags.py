"""The flags that several commands share."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

DEFAULT_METHOD, DEFAULT_RECIPE = "ipow", "quick"

BenchmarkFlag = Annotated[
    str, Option(help="A built-in name, a benchmark file or a data set's folder.")
]
DataRoot = Annotated[Path, Option(help="Where a built-in benchmark's data lies.")]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.")]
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
        Option(help=f"quick, accurate, paper or a file [default: as before, or {DEFAULT_RECIPE}]."),
    ] = None
    seed: Annotated[
        int | None, Option(min=0, max=2**31, help="[default: the previous run's, or 0]")
    ] = None
    strict: Annotated[
        bool,
        Option(
            "--strict",
            help="No shipped weights or teacher's boxes, as in research benchmarks.",
        ),
    ] = False
    device: Device = "auto"


@dataclass(frozen=True)
class Display:
    """Which boxes a person is shown. What is left out is as the run has it."""

    known_threshold: Annotated[
        float | None, Option(min=0, max=1, help="The least known score [default: the run's].")
    ] = None
    unknown_threshold: Annotated[
        float | None, Option(min=0, max=1, help="The least unknown score [default: the run's].")
    ] = None
    max_unknown: Annotated[
        int | None, Option(min=0, help="Unknown boxes per photo [default: all, if calibrated].")
    ] = None


@dataclass(frozen=True)
class Thresholds:
    known_threshold: float
    unknown_threshold: float
    max_unknown: int | None
    apart: float = 0  # a box inside a known one is no part of it, below this share of its area
    seniority: tuple[int, ...] = ()  # by class; of two labels for one object, the lower stays

    def under(self, display: Display | None) -> "Thresholds":
        given = vars(display or Display())
        return replace(self, **{name: value for name, value in given.items() if value is not None})
