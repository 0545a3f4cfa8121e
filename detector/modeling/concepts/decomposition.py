"""IPOW's split of a RoI feature z into discriminative, shared and background parts."""

import torch
from torch import Tensor, nn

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


class BackgroundSpace(nn.Module):
    """Eq. 21: the principal components of background RoIs."""

    centre: Tensor  # (width,)
    basis: Tensor  # (width, rank)

    def __init__(self, width: int, rank: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("basis", torch.zeros(width, min(rank, width)))

    def fit(self, z: Tensor) -> None:
        centre, basis = principal_components(z, self.basis.shape[1])
        self.centre.copy_(centre)
        self.basis.copy_(basis)


def principal_components(z: Tensor, rank: int) -> tuple[Tensor, Tensor]:
    """The mean of the rows, and the `rank` directions in which they vary most."""
    centre = z.sum(0) / max(len(z), 1)
    centred = (z - centre).cpu().double()  # not every GPU has fp64
    basis = torch.linalg.eigh(centred.T @ centred).eigenvectors[:, -rank:]
    return centre, basis.float().to(z.device)


def background_score(z: Tensor, centre: Tensor, basis: Tensor) -> Tensor:
    """Eq. 22: the reconstruction error, relative to the feature's magnitude."""
    offset = (z - centre) / z.norm(dim=-1, keepdim=True).clamp(min=1e-12)
    return (offset - offset @ basis @ basis.T).norm(dim=-1).clamp(max=1)
