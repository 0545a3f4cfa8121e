"""The `quick` recipe's frozen backbone."""

import threading
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional as F

from detector.modeling.common.layers import cast_for_inference, normalised
from owod_common.hub import load_whole

_loading = threading.Lock()  # transformers patches global state while it loads
_last = threading.local()  # the queries and keys of the layer that ran last


def _attention(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, *_: Any, **__: Any
) -> tuple[Tensor, None]:
    """Attention that leaves its queries and keys behind. All are (images, heads, tokens, width)."""
    _last.query, _last.key = query, key
    if query.is_cuda or query.dtype == torch.float32:
        return F.scaled_dot_product_attention(query, key, value).transpose(1, 2), None
    # In bf16 on a CPU, plain products of one head at a time are twice as fast as the fused kernel.
    images = zip(query * query.shape[-1] ** -0.5, key, value)
    mixed = [torch.stack([(q @ k.T).softmax(-1) @ v for q, k, v in zip(*own)], 1) for own in images]
    return torch.stack(mixed), None


transformers.AttentionInterface.register("owod", _attention)


class Dinov2(nn.Module):
    def __init__(self, folder: Path, device: torch.device, dtype: torch.dtype) -> None:
        super().__init__()
        # Loading in bf16 would change the default dtype of every thread meanwhile.
        with _loading:
            self.model = load_whole(
                transformers.AutoModel, folder, dtype=torch.float32, attn_implementation="owod"
            )
        self.to(device, dtype).requires_grad_(False).eval()
        cast_for_inference(self, dtype)

    def forward(self, pixels: Tensor) -> Tensor:
        """(images, height, width, 3) pixels to grids of the neck's `parts`, and then saliency."""
        config = self.model.config
        inputs = normalised(pixels).permute(0, 3, 1, 2).to(self.model.dtype)
        first = 1 + getattr(config, "num_register_tokens", 0)
        outputs = self.model(inputs, output_hidden_states=True)
        tokens = outputs.last_hidden_state[:, first:]
        # The last layer knows what a patch is; earlier ones know better where an edge lies.
        layers = [outputs.hidden_states[config.num_hidden_layers * n // 3] for n in (1, 2)]
        earlier = [F.layer_norm(own[:, first:].float(), [config.hidden_size]) for own in layers]
        query, keys = _last.query[:, :, :1].float(), _last.key[:, :, first:].float()
        # Where the class token looks, relative to an even gaze.
        gaze = (query @ keys.transpose(2, 3) * keys.shape[-1] ** -0.5).softmax(-1).mean(1)
        saliency = ((gaze / gaze.mean(2, keepdim=True) + 0.05).log() / 2).transpose(1, 2)
        keys = keys.transpose(1, 2).flatten(2)
        keys = keys - keys.mean(1, keepdim=True)
        features = torch.cat([tokens.float(), keys, *earlier, saliency], 2)
        rows, columns = (pixels.shape[axis] // config.patch_size for axis in (1, 2))
        return features.reshape(pixels.shape[0], rows, columns, -1)
