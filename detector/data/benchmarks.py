"""What `--benchmark` can name: a built-in benchmark, a file, or a data set's folder."""

from pathlib import Path

from concepts.benchmark import Benchmark, built_in_names, load_benchmark
from detector.data.formats.folders import benchmark_from_folder
from owod_common.files import cache_root

SAMPLE = "sample"


def open_benchmark(name: str, data_root: Path, file_for_folder: Path | None = None) -> Benchmark:
    """A folder's benchmark file is written to `file_for_folder`, or else under ./runs."""
    if name == SAMPLE:
        from detector.data.sample.scenes import ensure_scenes

        ensure_scenes(cache_root() / SAMPLE)
        return load_benchmark(SAMPLE, cache_root())
    if name not in built_in_names() and Path(name).is_dir():
        default = Path("runs") / Path(name).resolve().name / "benchmark.yaml"
        return benchmark_from_folder(Path(name), file_for_folder or default)
    return load_benchmark(name, data_root)
