#!/usr/bin/env python3
"""Times GPT-2 small, one token at a time, on accy and under torch.compile. Fails unless all choose the same tokens."""

import argparse
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

import numpy
from safetensors.numpy import save_file

HERE = Path(__file__).resolve().parent
BUILD = HERE.parent.parent / "build"
sys.path.insert(0, str(HERE.parent))
from sides import environment

LAYERS, HEADS, WIDTH, CONTEXT, VOCABULARY = 12, 12, 768, 1024, 50257
PROMPT = [11, 2024, 307, 48000, 5, 913, 26000, 77]


def write_random_model(folder: Path) -> None:
    """The weights are large enough that the likeliest token changes from step to step."""
    generator = numpy.random.default_rng(1)

    def noise(*shape: int) -> numpy.ndarray:
        return (generator.random(shape, dtype=numpy.float32) - 0.5) * 0.2

    weights = {"wte.weight": noise(VOCABULARY, WIDTH), "wpe.weight": noise(CONTEXT, WIDTH) * 10}
    for norm in ["ln_f", *(f"h.{layer}.ln_{k}" for layer in range(LAYERS) for k in (1, 2))]:
        weights |= {f"{norm}.weight": 1 + noise(WIDTH), f"{norm}.bias": noise(WIDTH)}
    widths = {"attn.c_attn": (1, 3), "attn.c_proj": (1, 1), "mlp.c_fc": (1, 4), "mlp.c_proj": (4, 1)}
    for layer in range(LAYERS):
        for name, (inputs, outputs) in widths.items():
            weights[f"h.{layer}.{name}.weight"] = noise(inputs * WIDTH, outputs * WIDTH)
            weights[f"h.{layer}.{name}.bias"] = noise(outputs * WIDTH)
    folder.mkdir(parents=True, exist_ok=True)
    save_file(weights, folder / "model.safetensors")
    config = {"n_layer": LAYERS, "n_head": HEADS, "n_embd": WIDTH, "n_positions": CONTEXT, "vocab_size": VOCABULARY}
    (folder / "config.json").write_text(json.dumps(config | {"layer_norm_epsilon": 1e-5}))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("devices", nargs="+", help="accy's devices, such as 'cpu' or 'cuda vulkan'; PyTorch runs on the first")
    add("--steps", type=int, default=200, help="tokens to time in each round")
    add("--rounds", type=int, default=5)
    add("--accy", type=Path, default=BUILD / "dev/benchmarks/gpt2/accy_bench_gpt2", help="accy's side, already built")
    add("--cache", type=Path, default=BUILD / "peers", help="the folder for the weights and the compiled peer")
    add("--threads", type=int, default=len(os.sched_getaffinity(0)))
    add("--compile-only", action="store_true", help="fill that folder, and time nothing")
    options = parser.parse_args()
    if min(options.steps, options.rounds, options.threads) < 1 or len(PROMPT) + options.steps > CONTEXT:
        parser.error(f"each count must be positive, and --steps at most {CONTEXT - len(PROMPT)}")

    cache = options.cache.resolve()
    folder = cache / "random-gpt2"
    if not (folder / "config.json").exists():
        write_random_model(folder)
    env = environment(options.threads, cache)
    work = [str(word) for word in (folder, 0 if options.compile_only else options.rounds, options.steps, *PROMPT)]
    peer = [sys.executable, str(HERE / "torch_side.py"), options.devices[0], *work]
    if options.compile_only:
        return subprocess.call(peer, env=env | {"TORCHINDUCTOR_COMPILE_THREADS": str(options.threads)})

    texts = set()

    def measure(side: str, command: list[str], settings: dict[str, str]) -> float:
        rounds = [line.split() for line in subprocess.check_output(command, env=env | settings, text=True).splitlines()]
        texts.update(tuple(words[1:]) for words in rounds)
        times = sorted(float(words[0]) * 1e6 for words in rounds)
        print(f"{side}: {statistics.median(times):.0f} us a token ({times[0]:.0f} to {times[-1]:.0f})", flush=True)
        return statistics.median(times)

    own = [measure(f"accy {name}", [str(options.accy), *work], {"ACCY_DEVICE": name}) for name in options.devices]
    ratio = measure("torch.compile", peer, {}) / own[0]
    if len(texts) != 1:
        sys.exit("The sides chose different tokens:\n" + "\n".join(" ".join(text) for text in texts))
    print(f"Ratio {ratio:.2f}. All chose the same {options.steps + 1} tokens, {len(set(texts.pop()))} of them distinct.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
