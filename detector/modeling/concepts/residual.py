"""IPOW's residual shared concepts (Eq. 17-20): a sparse autoencoder for what the LLM left out."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from detector.modeling.common.layers import image_mean

SPARSITY = 0.05


class ResidualConcepts(nn.Module):
    def __init__(self, named: Tensor, count: int) -> None:
        """`named` (K, width) are the directions of the LLM's shared concepts."""
        super().__init__()
        self.atoms = nn.Parameter(F.normalize(torch.randn(count, named.shape[1]), dim=1))  # D^r
        self.encode_named = nn.Parameter(0.1 * named)
        self.encode_residual = nn.Parameter(0.1 * self.atoms.detach())
        self.gate = nn.Parameter(torch.tensor([1.0, -3.0]))

    def forward(self, v: Tensor) -> Tensor:
        """The logit of the strongest residual concept, for unit vectors v."""
        cosine = (v @ F.normalize(self.atoms, dim=1).T).amax(-1)
        return 10 * self.gate[0] * cosine + self.gate[1]

    def losses(
        self, v: Tensor, named: Tensor, is_object: Tensor, counted: Tensor
    ) -> dict[str, Tensor]:
        atoms = F.normalize(self.atoms, dim=1)
        code = F.relu(v @ torch.cat([self.encode_named, self.encode_residual]).T)  # Eq. 17
        errors = reconstruction_error(v, code, torch.cat([named, atoms])) + SPARSITY * code.sum(-1)
        # Without labels of their own, they would fire on background as well, and swamp Eq. 24.
        gate = F.binary_cross_entropy_with_logits(self(v.detach()), is_object, reduction="none")
        return {
            "reconstruction": image_mean(errors, is_object),
            "alignment": alignment_loss(named, atoms, code, is_object),
            "residual_gate": image_mean(gate, counted),
        }


def reconstruction_error(v: Tensor, code: Tensor, dictionary: Tensor) -> Tensor:
    """Eq. 18-19."""
    return (v - code @ dictionary).square().sum(-1)


def alignment_loss(named: Tensor, atoms: Tensor, code: Tensor, weights: Tensor) -> Tensor:
    """Eq. 20, its first term per atom: residual concepts are new, yet as active as named ones."""
    overlap = (named @ atoms.T).square().sum() / len(atoms)
    energy = [part.norm(dim=-1) for part in code.split([len(named), len(atoms)], -1)]
    gap = ((energy[0] - energy[1]) * weights).sum(-1) / weights.sum(-1).clamp(min=1)
    return overlap + gap.abs().mean()
