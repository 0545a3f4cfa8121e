"""The automatic split that runs of release 0.1 were trained on, which they keep."""

from pathlib import Path

from msgspec import structs

from concepts.benchmark import Benchmark, Source
from detector.data.dataset import Dataset
from detector.data.labelled import LabelledImage
from detector.data.splitting import TEST_SHARE
from detector.runs.folder import SETTINGS, open_run
from owod_common.files import digest


class RankedSplit(Dataset):
    """It holds out an exact fifth, so a few images lie on the other side than they do today."""

    def _part(self, source: Source) -> list[LabelledImage]:
        if source.part == "rest":
            return super()._part(source)
        images = self._of_source(structs.replace(source, part=None))
        photos = [image.path.stem.split(".rf.")[0] for image in images]
        ranked = sorted(set(photos), key=digest)
        test = set(ranked[: max(1, round(TEST_SHARE * len(ranked)))])
        return [i for i, photo in zip(images, photos) if (photo in test) == (source.part == "test")]


def dataset_for(run: Path, benchmark: Benchmark) -> Dataset:
    """The benchmark's data, split as it is for the run in that folder, if there is one yet."""
    ranked = (run / SETTINGS).exists() and open_run(run, finished=False).settings.first_release
    return (RankedSplit if ranked else Dataset)(benchmark)
