"""IPOW's split of a RoI feature z into discriminative, shared and background parts."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from detector.modeling.common.layers import orthonormal


class Decomposition(nn.Module):
    """Eq. 4-9. The bases are fixed, seeded and mutually orthogonal (Eq. 6)."""

    bases: Tensor  # (width of z, 2 * concept width): [Q_U, Q_V]

    def __init__(self, width: int, concept_width: int) -> None:
        super().__init__()
        self.register_buffer("bases", orthonormal(width, 2 * concept_width, seed=1))

    def forward(self, z: Tensor) -> tuple[Tensor, Tensor]:
        """u and v, each in its own basis."""
        u, v = (z @ self.bases).chunk(2, -1)
        return u, v

    def components(self, z: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Eq. 9: u, v and f_bg in the space of z."""
        u, v = (own @ basis.T for own, basis in zip(self(z), self.bases.chunk(2, -1)))
        return u, v, z - u - v


class BackgroundSpace(nn.Module):
    """Eq. 21: the principal directions of background RoIs."""

    moment: Tensor
    basis: Tensor  # (width, rank)

    def __init__(self, width: int, rank: int) -> None:
        super().__init__()
        self.register_buffer("moment", torch.zeros(width, width))
        self.register_buffer("basis", torch.zeros(width, min(rank, width)))

    @torch.no_grad()
    def observe(self, z: Tensor, is_background: Tensor) -> None:
        """Training passes by the RoIs anyway; the running mean favours the latest weights."""
        self.moment.lerp_(second_moment(z.flatten(0, -2), is_background.flatten()), 0.02)

    def fit(self) -> None:
        self.basis.copy_(principal_directions(self.moment, self.basis.shape[1]))


def second_moment(z: Tensor, weights: Tensor) -> Tensor:
    return (z * weights[:, None]).T @ z / weights.sum().clamp(min=1)


def principal_directions(moment: Tensor, rank: int) -> Tensor:
    return torch.linalg.eigh(moment.double()).eigenvectors[:, -rank:].float()


def background_score(z: Tensor, basis: Tensor) -> Tensor:
    """Eq. 22: the reconstruction error, relative to the feature's magnitude."""
    unit = F.normalize(z, dim=-1)
    return (unit - unit @ basis @ basis.T).norm(dim=-1)
