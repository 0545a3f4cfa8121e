"""What `--benchmark` can name: a built-in benchmark, a file, or a data set's folder."""

from pathlib import Path

from concepts.benchmark import Benchmark, built_in_names, load_benchmark
from detector.data.formats import ultralytics
from detector.data.formats.folders import describe_folder
from owod_common.files import cache_root

SAMPLE = "sample"


def open_benchmark(name: str, data_root: Path) -> Benchmark:
    path = Path(name)
    if name == SAMPLE:
        from detector.data.sample.scenes import ensure_scenes

        ensure_scenes(cache_root() / SAMPLE)
        return load_benchmark(SAMPLE, cache_root())
    if name in built_in_names() or not (path.is_dir() or ultralytics.is_data_file(path)):
        return load_benchmark(name, data_root)
    return describe_folder(path)
