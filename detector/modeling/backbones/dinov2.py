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
    """Attention that leaves its queries and keys behind. All are (1, heads, tokens, width)."""
    _last.query, _last.key = query, key
    if query.is_cuda or query.dtype == torch.float32:
        return F.scaled_dot_product_attention(query, key, value).transpose(1, 2), None
    # In bf16 on a CPU, plain products of one head at a time are twice as fast as the fused kernel.
    heads = zip(query[0] * query.shape[-1] ** -0.5, key[0], value[0])
    return torch.stack([(q @ k.T).softmax(-1) @ v for q, k, v in heads], 1)[None], None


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
        """(height, width, 3) pixels to a grid of the neck's `parts`, and then saliency."""
        config = self.model.config
        inputs = normalised(pixels).permute(2, 0, 1)[None].to(self.model.dtype)
        first = 1 + getattr(config, "num_register_tokens", 0)
        outputs = self.model(inputs, output_hidden_states=True)
        tokens = outputs.last_hidden_state[0, first:]
        # The last layer knows what a patch is; earlier ones know better where an edge lies.
        layers = [outputs.hidden_states[config.num_hidden_layers * n // 3] for n in (1, 2)]
        earlier = [F.layer_norm(own[0, first:].float(), [config.hidden_size]) for own in layers]
        query, keys = _last.query[0, :, :1].float(), _last.key[0, :, first:].float()
        # Where the class token looks, relative to an even gaze.
        gaze = (
            (query @ keys.transpose(1, 2) * keys.shape[-1] ** -0.5)
            .softmax(-1)
            .mean(0)
            .transpose(0, 1)
        )
        saliency = (gaze / gaze.mean() + 0.05).log() / 2
        keys = keys.transpose(0, 1).flatten(1)
        features = torch.cat([tokens.float(), keys - keys.mean(0), *earlier, saliency], 1)
        return features.reshape(
            pixels.shape[0] // config.patch_size, pixels.shape[1] // config.patch_size, -1
        )
