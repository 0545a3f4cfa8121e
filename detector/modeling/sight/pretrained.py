"""What was fitted once and ships with the package: see detector/pretrained/README.md."""

import json
from collections.abc import Sequence
from pathlib import Path

import safetensors
from torch import Tensor, nn

from detector.modeling.sight.maps import TextSpace, Trunk
from detector.modeling.sight.ownership import Ownership

FILE = Path(__file__).parents[2] / "pretrained" / "sight.safetensors"
SURE_NAME = 0.6


class Namer(nn.Module):
    """Everyday nouns for a box, from its mean token. The last output stands for none of them."""

    def __init__(self, token_width: int, nouns: Sequence[str]) -> None:
        super().__init__()
        self.nouns = nouns
        self.layers = nn.Sequential(
            nn.LayerNorm(token_width),
            nn.Dropout(0.2),
            nn.Linear(token_width, 384),
            nn.GELU(),
            nn.Linear(384, len(nouns) + 1),
        )

    def forward(self, looks: Tensor) -> Tensor:
        """(N,) the index of each box's noun, or -1 where it is unsure."""
        belief, index = self.layers(looks).softmax(-1)[:, :-1].max(1)
        return index.masked_fill(belief < SURE_NAME, -1)


class Pretrained(nn.Module):
    def __init__(self, teacher: str, token_width: int, text_width: int, nouns: list[str]) -> None:
        super().__init__()
        self.teacher = teacher
        self.trunk, self.text_space = Trunk(token_width), TextSpace(text_width)
        self.ownership, self.namer = Ownership(token_width), Namer(token_width, nouns)


def load_pretrained(backbone_hash: str | None) -> Pretrained | None:
    """None for any backbone but the one that it was fitted on."""
    with safetensors.safe_open(FILE, "pt") as file:
        about = json.loads(file.metadata()["about"])
        if about.pop("backbone") != backbone_hash:
            return None
        model = Pretrained(**about)
        model.load_state_dict({name: file.get_tensor(name) for name in model.state_dict()})
    return model.requires_grad_(False).eval()
