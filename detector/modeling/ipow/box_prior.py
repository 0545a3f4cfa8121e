"""IPOW's GMM proposals (Eq. 25): where objects of any class tend to be, and how large."""

import torch
from torch import Tensor, nn

from detector.modeling.common import boxes as B
from detector.modeling.common.batch import Batch

COMPONENTS = 16
DRAWS = 2000


class BoxPrior(nn.Module):
    """Holds fixed draws from the mixture: a test uses the first few, and training random ones."""

    draws: Tensor  # (DRAWS, 4) as fractions of the image

    def __init__(self, count: int) -> None:
        super().__init__()
        self.count = min(count, DRAWS)
        self.register_buffer("draws", torch.tensor([[0.25, 0.25, 0.75, 0.75]]).repeat(DRAWS, 1))

    def fit(self, boxes: Tensor, seed: int) -> None:
        """Fit on the centre and log size of `boxes`, which are fractions of their images."""
        from sklearn.mixture import GaussianMixture

        points = (
            torch.cat([B.centres(boxes), B.sides(boxes).log()], 1)
            .double()
            .repeat(1 + (len(boxes) < 2), 1)
        )
        components = max(1, min(COMPONENTS, len(points) // 20))
        mixture = GaussianMixture(components, reg_covar=1e-3, random_state=seed).fit(points.numpy())
        drawn = torch.from_numpy(mixture.sample(DRAWS)[0]).float()
        drawn = drawn[torch.randperm(DRAWS, generator=torch.Generator().manual_seed(seed))]
        self.draws.copy_(B.around(drawn[:, :2], drawn[:, 2:].exp()))

    def forward(self, batch: Batch) -> Tensor:
        if self.training:
            fractions = self.draws[(batch.uniform(self.count) * DRAWS).long()]
        else:
            fractions = self.draws[None, : self.count]
        return B.clipped(fractions * B.twice(batch.sizes), batch.sizes)
