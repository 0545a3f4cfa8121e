"""The detectors that a user could download instead, as functions from a photo to scored boxes."""

from collections.abc import Sequence
from pathlib import Path

import torch
import transformers
from torchvision.ops import batched_nms

from concepts.benchmark import load_benchmark
from detector.data.images import read_image
from detector.data.views import Photo, size_of
from detector.inference.selection import UNKNOWN_LABEL, Selected
from detector.modeling.backbones.teacher import Teacher
from detector.modeling.common import boxes as B
from detector.modeling.common.batch import Evidence
from owod_common import hub
from owod_common.hardware import fast_dtype

OWL_VIT, DETR = "google/owlvit-base-patch32", "facebook/detr-resnet-50"
CPU = torch.device("cpu")


def _selected(boxes: torch.Tensor, labels: torch.Tensor, scores: torch.Tensor) -> Selected:
    return Selected(boxes, labels, scores, Evidence(scores[:, None]))


class OwlVit:
    """Given the classes' names, and for unknown objects the everyday things that are not those."""

    def __init__(self, names: Sequence[str]) -> None:
        self.teacher = Teacher(OWL_VIT, CPU)
        self.classes, self.things = (
            self.teacher.texts([f"a {n}" for n in names]),
            self.teacher.things(),
        )

    def __call__(self, photo: Path) -> Selected:
        glance = self.teacher.survey(photo)
        known, labels = glance.scores(self.classes).max(1)
        anything = glance.scores(self.things).amax(1)
        labels = torch.cat([labels, torch.full_like(labels, UNKNOWN_LABEL)])
        scores = torch.cat([known, anything * (anything > 1.2 * known)])
        boxes = (glance.boxes.clamp(0, 1) * torch.tensor(size_of(photo) * 2)).repeat(2, 1)
        kept = batched_nms(boxes, scores, labels + 1, 0.5)
        return _selected(boxes[kept], labels[kept], scores[kept])


class Detr:
    """It was trained on COCO's 80 classes, so nothing there is unknown to it."""

    def __init__(self, classes: Sequence[str]) -> None:
        folder, aliases = hub.model_folder(DETR), load_benchmark("m-owodb").aliases
        model = transformers.DetrForObjectDetection.from_pretrained(folder).eval()
        self.model = model.to(fast_dtype(CPU), memory_format=torch.channels_last)
        size = {"shortest_edge": 600, "longest_edge": 1000}
        self.prepare = transformers.AutoImageProcessor.from_pretrained(folder, size=size)
        numbers = {aliases.get(name, name): n for n, name in model.config.id2label.items()}
        self.columns = [numbers[name] for name in classes]

    @torch.no_grad()
    def __call__(self, photo: Photo) -> Selected:
        image = read_image(photo) if isinstance(photo, Path) else photo
        pixels = self.prepare(image, return_tensors="pt").pixel_values.to(self.model.dtype)
        outputs = self.model(pixels.contiguous(memory_format=torch.channels_last))
        scores, labels = outputs.logits[0].float().softmax(1)[:, self.columns].max(1)
        boxes = B.around(*outputs.pred_boxes[0].float().split(2, 1)).clamp(0, 1)
        return _selected(boxes * torch.tensor(image.size * 2), labels, scores)
