"""GPT-2's architecture, without biases in its linear layers or dropout."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from curriculum_pipeline.probe.presets import Preset


class Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.before_attention, self.before_mlp = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.attention_out = nn.Linear(width, 3 * width, bias=False), nn.Linear(width, width, bias=False)
        self.mlp_in, self.mlp_out = nn.Linear(width, 4 * width, bias=False), nn.Linear(4 * width, width, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        qkv = self.qkv(self.before_attention(x)).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        # On a CPU, attention's backward pass is three times slower in bfloat16.
        with torch.autocast("cpu", enabled=False):
            query, key, value = qkv.float() if x.is_cpu else qkv
            attended = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        x = x + self.attention_out(attended.transpose(1, 2).flatten(2))
        return x + self.mlp_out(functional.gelu(self.mlp_in(self.before_mlp(x))))


class GPT(nn.Module):
    def __init__(self, preset: Preset, classes: int) -> None:
        super().__init__()
        # A GPU's matrix kernels are far faster on multiples of 64. The spare rows are never a target.
        self.tokens = nn.Embedding(-(-classes // 64) * 64, preset.width)
        self.positions = nn.Embedding(preset.context, preset.width)
        self.blocks = nn.Sequential(*(Block(preset.width, preset.heads) for _ in range(preset.layers)))
        self.norm = nn.LayerNorm(preset.width)
        for name, weight in self.named_parameters():
            if weight.dim() == 2:
                nn.init.normal_(weight, std=0.02 / (2 * preset.layers) ** 0.5 if "_out" in name else 0.02)

    def forward(self, inputs: Tensor, targets: Tensor) -> Tensor:
        """The mean loss, in nats."""
        x = self.blocks(self.tokens(inputs) + self.positions.weight[: inputs.shape[1]])
        logits = functional.linear(self.norm(x), self.tokens.weight)
        return functional.cross_entropy(logits.flatten(0, 1), targets.flatten())
