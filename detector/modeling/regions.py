"""Label-free proposals: the boxes of the groups that neighbouring patches merge into."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from detector.modeling.common.layers import in_fp32
from detector.modeling.common.patches import PATCH, parts

COMPONENTS = 32
REGIONS = 200


@lru_cache(64)
def _neighbours(height: int, width: int) -> object:
    from sklearn.feature_extraction.image import grid_to_graph

    return grid_to_graph(height, width)


@in_fp32
def cluster_boxes(features: Tensor) -> Tensor:
    """The boxes (REGIONS, 4), in pixels, of Ward's last merges over a grid of frozen features."""
    from sklearn.cluster import ward_tree  # slow to import, and most predictions do without

    height, width = features.shape[:2]
    keys = F.normalize(parts(features)[..., 1, :].flatten(0, 1).float().cpu(), dim=1)
    basis = torch.randn(keys.shape[1], COMPONENTS + 8, generator=torch.Generator().manual_seed(0))
    for _ in range(2):  # a randomised PCA, seeded
        basis = torch.linalg.qr(keys.T @ (keys @ basis)).Q
    points = (keys @ basis[:, :COMPONENTS]).numpy()
    boxes = [(x, y, x + 1, y + 1) for y in range(height) for x in range(width)]
    if len(boxes) > 1:
        for left, right in ward_tree(points, connectivity=_neighbours(height, width))[0].tolist():
            a, b = boxes[left], boxes[right]
            boxes.append((min(a[0], b[0]), min(a[1], b[1]), max(a[2], b[2]), max(a[3], b[3])))
    distinct = np.array(list(dict.fromkeys(reversed(boxes))), dtype=np.float32)
    return torch.from_numpy(np.resize(distinct, (REGIONS, 4)) * PATCH)
