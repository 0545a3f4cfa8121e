"""Count a benchmark's labels and list its problems."""

from dataclasses import asdict
from pathlib import Path

from detector.settings.flags import BenchmarkFlag, DataRoot
from owod_common.command import JsonFlag, finish, run
from owod_common.errors import UserError


def main(
    benchmark: BenchmarkFlag, data_root: DataRoot = Path("data"), as_json: JsonFlag = False
) -> None:
    """Read every label and image, as training does first, and write nothing. Errors give a
    non-zero status.

    \b
    Example: python -m detector.check --benchmark my-dataset/
    """
    from detector.data.benchmarks import open_benchmark
    from detector.data.dataset import Dataset
    from detector.data.survey import survey

    chosen = open_benchmark(benchmark, data_root)
    found = survey(Dataset(chosen), len(chosen.tasks))
    problems = [f"error: {e}" for e in found.errors] + [f"note: {w}" for w in found.warnings]
    lines = [f"task {number}: {counts}" for number, counts in enumerate(found.tasks, 1)]
    lines += [f"test: {found.test or 'none'}", *(problems or ["No problems."])]
    finish(asdict(found) | {"problems": problems}, "\n".join(lines), as_json=as_json)
    if found.errors:
        raise UserError(f"{len(found.errors)} to fix before training; the first: {found.errors[0]}")


if __name__ == "__main__":
    run(main)
