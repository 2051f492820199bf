#!/usr/bin/env python3
"""GPT-2 with a static cache under torch.compile's reduce-overhead mode. It prints what accy's side does.

Usage: torch_side.py DEVICE FOLDER ROUNDS STEPS TOKEN...
"""

import json
import sys
import time
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch.nn import functional


class Decoder(torch.nn.Module):
    """Keeps its token, position and cache on the device, so that a step is one CUDA graph with no input to copy."""

    def __init__(self, folder: Path, capacity: int):
        super().__init__()
        config = json.loads((folder / "config.json").read_text())
        self.layers, self.heads, self.epsilon = config["n_layer"], config["n_head"], config["layer_norm_epsilon"]
        for name, value in load_file(folder / "model.safetensors").items():
            is_dense = value.dim() == 2 and name.startswith("h.")
            value = value.T.contiguous() if is_dense else value.clone()
            self.register_parameter(name.replace(".", "_"), torch.nn.Parameter(value, requires_grad=False))
        shape = 1, self.heads, capacity, config["n_embd"] // self.heads
        for layer in range(self.layers):
            self.register_buffer(f"keys_{layer}", torch.zeros(shape))
            self.register_buffer(f"values_{layer}", torch.zeros(shape))
        self.register_buffer("places", torch.arange(capacity))
        self.register_buffer("text", torch.zeros(capacity + 1, dtype=torch.long))
        self.register_buffer("position", torch.zeros(1, dtype=torch.long))

    def norm(self, name: str, x: torch.Tensor) -> torch.Tensor:
        gain, shift = getattr(self, f"{name}_weight"), getattr(self, f"{name}_bias")
        return functional.layer_norm(x, gain.shape, gain, shift, self.epsilon)

    def dense(self, name: str, x: torch.Tensor) -> torch.Tensor:
        return functional.linear(x, getattr(self, f"{name}_weight"), getattr(self, f"{name}_bias"))

    def forward(self) -> None:
        x = self.wte_weight[self.text[self.position]] + self.wpe_weight[self.position]
        seen = (self.places <= self.position).view(1, 1, 1, -1)
        for layer in range(self.layers):
            keys, values = getattr(self, f"keys_{layer}"), getattr(self, f"values_{layer}")
            projected = self.dense(f"h_{layer}_attn_c_attn", self.norm(f"h_{layer}_ln_1", x))
            query, key, value = projected.view(3, 1, self.heads, 1, -1)
            keys[:, :, self.position] = key
            values[:, :, self.position] = value
            mixed = functional.scaled_dot_product_attention(query, keys, values, seen)
            x = x + self.dense(f"h_{layer}_attn_c_proj", mixed.reshape(1, -1))
            inner = self.dense(f"h_{layer}_mlp_c_fc", self.norm(f"h_{layer}_ln_2", x))
            x = x + self.dense(f"h_{layer}_mlp_c_proj", functional.gelu(inner, approximate="tanh"))
        self.position += 1
        self.text[self.position] = functional.linear(self.norm("ln_f", x), self.wte_weight).argmax(-1)


@torch.no_grad()
def main() -> None:
    device, folder = sys.argv[1], Path(sys.argv[2])
    rounds, steps, *prompt = map(int, sys.argv[3:])
    decoder = Decoder(folder, len(prompt) + steps).to(device)
    step = torch.compile(decoder, mode="reduce-overhead", fullgraph=True)

    # The first round compiles, and is not counted.
    for index in range(rounds + 1):
        decoder.position.zero_()
        for position, token in enumerate(prompt):
            decoder.text[position] = token
            step()
        if rounds == 0:
            return
        decoder.position.item()
        start = time.perf_counter()
        for _ in range(steps):
            step()
        tokens = decoder.text[len(prompt) :].tolist()
        if index > 0:
            print((time.perf_counter() - start) / steps, *tokens, flush=True)


if __name__ == "__main__":
    main()
