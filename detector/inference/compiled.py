"""A run's ONNX graph, kept in the cache: it answers a photo before PyTorch would have loaded."""

import os
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np

from detector.data.views import Photo, read_view, size_of
from detector.inference.readings import ConceptMap, Legend, Readings
from detector.modeling.common.patches import ample_side
from detector.runs.folder import SETTINGS, WEIGHTS, Run
from owod_common.command import announce
from owod_common.errors import UserError
from owod_common.files import cache_root, digest, file_digest

PHOTOS = 32  # for more, PyTorch is worth its start
MOST_KEPT = 3  # graphs, of about 100 MB each
PACKAGE = Path(__file__).parents[1]
SOURCES = ("modeling/**/*.py", "inference/*.py", "pretrained/*.safetensors")


def photo_allowance() -> int:
    """How many photos a graph answers."""
    if not (given := os.environ.get("OWOD_ONNX_PHOTOS", str(PHOTOS))).isdecimal():
        raise UserError("OWOD_ONNX_PHOTOS must be a whole number, 0 or more")
    return int(given)


class Compiled:
    def __init__(self, run: Run, file: Path) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # it reports to its makers otherwise
        import onnxruntime

        options = onnxruntime.SessionOptions()
        # Optimising takes as long as it saves on a dozen photos.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        with suppress(ValueError):
            options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS", 0))
        self.run = run
        self._session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
        about = self._session.get_modelmeta().custom_metadata_map
        self.legend = msgspec.json.decode(about["legend"], type=Legend)

    def detect(self, photo: Photo, *, tiled: bool) -> Readings | None:
        """None for a photo that calls for tiles."""
        announce("device: cpu (ONNX Runtime, for a few photos)")
        size, patches = size_of(photo), self.run.settings.config.backbone.patches
        frame = np.array([0, 0, *size], dtype=np.float32)
        image = np.asarray(read_view(photo, ample_side(patches)))
        names = (output.name for output in self._session.get_outputs())
        columns = dict(zip(names, self._session.run(None, {"image": image, "size": frame[2:]})))
        patch, scale = float(columns.pop("patch")), self.legend.scale
        if tiled and scale and scale.next_step(columns["boxes"], columns["labels"], patch):
            return None
        return Readings(size, columns, [ConceptMap(own, frame) for own in columns.pop("maps", ())])


def compiled(run: Run) -> Compiled | None:
    """The run's graph, which is made on first use. None for a run that no graph gives the boxes of,
    and on a machine with a GPU."""
    config = run.settings.config
    whole = config.calibrated and not config.clusters and not config.second_opinion
    if not (whole and config.method == "ipow" and photo_allowance()):
        return None
    sources = sorted(path for pattern in SOURCES for path in PACKAGE.glob(pattern))
    key = digest(list(map(file_digest, [run.path / SETTINGS, run.path / WEIGHTS, *sources])))
    file = cache_root() / "graphs" / f"{key[:32]}.onnx"
    # Both libraries raise errors of many kinds. PyTorch then answers, or names what is wrong.
    with suppress(Exception):
        os.utime(file)
        return Compiled(run, file)
    with suppress(Exception):
        from detector.inference.onnx_graph import compile_run

        if compile_run(run, file):
            for old in sorted(file.parent.glob("*.onnx"), key=os.path.getmtime)[:-MOST_KEPT]:
                old.unlink(missing_ok=True)
            return Compiled(run, file)
    return None
