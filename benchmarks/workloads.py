"""The workloads, their sizes and their operands, which every side takes from here."""

import math
from dataclasses import dataclass
from typing import Callable

Shape = tuple[int, ...]

# harness/case.hpp has the same constants.
SAXPY_SCALE = 0.5
EPSILON = 1e-5
INTEREST_RATE = 0.02
VOLATILITY = 0.3
BLUR_WEIGHTS = (0.0625, 0.25, 0.375, 0.25, 0.0625)
HARRIS_SENSITIVITY = 0.04
DIFFUSIVITY = 0.1
FORMAT_BYTES = {"f32": 4, "bf16": 2, "f16": 2, "f64": 8}


@dataclass(frozen=True)
class Operand:
    """An array of floats, or of 32-bit integers. One that is read starts out uniform from `low` to `high`."""

    shape: Shape
    low: float = -1
    high: float = 1
    read: bool = True
    written: bool = False
    integer: bool = False
    format: str = "f32"
    # In elements. Without them it is row-major.
    strides: Shape = ()
    offset: int = 0

    def __post_init__(self) -> None:
        if not self.strides:
            object.__setattr__(self, "strides", tuple(math.prod(self.shape[k + 1 :]) for k in range(len(self.shape))))

    @property
    def bytes(self) -> int:
        """Of its distinct elements."""
        return FORMAT_BYTES[self.format] * math.prod(n for n, stride in zip(self.shape, self.strides) if stride)

    @property
    def span(self) -> int:
        """The elements of its memory, gaps included."""
        return self.offset + sum((n - 1) * stride for n, stride in zip(self.shape, self.strides)) + 1


def output(*shape: int, integer: bool = False, format: str = "f32") -> Operand:
    return Operand(shape, read=False, written=True, integer=integer, format=format)


def integers(count: int, below: int) -> Operand:
    return Operand((count,), 0, below, integer=True)


@dataclass(frozen=True)
class Workload:
    sizes: list[Shape]
    operands: Callable[..., list[Operand]]
    # Whether the time is that of the call rather than of the work, so that operands stay in cache.
    measures_launch: bool = False
    # If a GPU takes other sizes than the CPU. Either list may be empty.
    gpu_sizes: list[Shape] | None = None
    # Whether each launch reads its operands thousands of times, so that it does not matter where they start.
    rereads: bool = False


def _saxpy(n: int) -> list[Operand]:
    return [Operand((n,)), Operand((n,), written=True)]


_LONG = [(1 << 26,), (50_000_017,)]
_SQUARE = [(8192, 8192), (6007, 9001)]
_ROWS = [(4096, 4096), (4097, 1001), (64, 1 << 20), (1 << 20, 64)]

_ARRAYS = {
    "saxpy": Workload(_LONG, _saxpy),
    "bias_gelu": Workload(_SQUARE, lambda r, c: [Operand((r, c), -4, 4), Operand((c,)), output(r, c)]),
    "black_scholes": Workload(
        [(1 << 24,), (12_500_003,)],
        lambda n: [Operand((n,), 5, 30), Operand((n,), 1, 100), Operand((n,), 0.25, 10), output(n), output(n)],
    ),
    "sum": Workload(_LONG, lambda n: [Operand((n,)), output()]),
    "column_sum": Workload(_SQUARE, lambda r, c: [Operand((r, c)), output(c)]),
    "transpose_add": Workload(_SQUARE, lambda r, c: [Operand((r, c)), Operand((c, r)), output(c, r)]),
    "softmax": Workload(_ROWS, lambda r, c: [Operand((r, c), -4, 4), output(r, c)]),
    "layer_norm": Workload(_ROWS, lambda r, c: [Operand((r, c), -1, 3), Operand((c,)), Operand((c,)), output(r, c)]),
    "residual_rms_norm": Workload(
        _ROWS, lambda r, c: [Operand((r, c)), Operand((r, c)), Operand((c,)), output(r, c), output(r, c)]
    ),
    "warm_launch": Workload([(16,)], _saxpy, measures_launch=True),
}

_SCANS = [(1 << 24,), (1 << 26,), (12_500_003,)]
_IMAGES = [(4096, 4096), (3001, 4999)]

_ALGORITHMS = {
    "scan": Workload(_SCANS, lambda n: [Operand((n,)), output(n)]),
    "fused_scan": Workload(_SCANS, lambda n: [Operand((n,)), output(n)]),
    "recurrence": Workload(_SCANS, lambda n: [Operand((n,)), Operand((n,)), output(n)]),
    "blur": Workload(_IMAGES, lambda r, c: [Operand((r, c)), output(r, c)]),
    "harris": Workload(_IMAGES, lambda r, c: [Operand((r, c), -4, 4), output(r - 4, c - 4)]),
    "stencil_3d": Workload([(256, 256, 256), (199, 301, 251)], lambda *size: [Operand(size), output(*size)]),
    "histogram": Workload(_LONG, lambda n: [integers(n, 256), output(256, integer=True)]),
    "histogram_one_bin": Workload([(1 << 26,)], lambda n: [integers(n, 1), output(256, integer=True)]),
    "row_gather": Workload(
        [(1 << 20, 128), (500_009, 101)], lambda r, c: [Operand((r, c)), integers(r, r), output(r, c)]
    ),
    "mandelbrot": Workload(_IMAGES, lambda r, c: [output(r, c, integer=True)]),
    "n_body": Workload(
        [(1 << 15,), (25_013,)], lambda n: [*[Operand((n,))] * 3, Operand((n,), 0, 1), *[output(n)] * 3], rereads=True
    ),
    "sort": Workload([(1 << 24,), (12_500_003,)], lambda n: [integers(n, 1 << 32), output(n, integer=True)]),
}


def _product(format: str = "f32", bias: bool = False) -> Callable[..., list[Operand]]:
    """Sizes are rows, columns and depth."""

    def operands(m: int, n: int, k: int) -> list[Operand]:
        shapes = [(m, k), (k, n), (n,)][: 2 + bias]
        return [*(Operand(shape, format=format) for shape in shapes), output(m, n, format=format)]

    return operands


def _convolution(images: int, inputs: int, outputs: int, side: int, window: int) -> list[Operand]:
    window |= 1  # The border is padded evenly.
    filters = Operand((outputs, inputs, window, window))
    return [Operand((images, inputs, side, side)), filters, output(images, outputs, side, side)]


_RAGGED = (1000, 1001, 1003)
_CUBES = [(4096,) * 3, (8192,) * 3, (5000, 3016, 4104)]
_LAYERS = [(64, 64, 56, 3), (256, 256, 14, 3), (37, 75, 61, 5)]

_PRODUCTS = {
    "matmul": Workload([(1024,) * 3, (2048,) * 3, _RAGGED], _product(), gpu_sizes=[(4096,) * 3, _RAGGED]),
    "matmul_gelu": Workload([(1024,) * 3], _product(bias=True), gpu_sizes=[]),
    "matmul_f64": Workload([(1024,) * 3, _RAGGED], _product("f64"), gpu_sizes=[]),
    "matmul_bf16": Workload([], _product("bf16"), gpu_sizes=[*_CUBES, _RAGGED]),
    "matmul_bf16_gelu": Workload([], _product("bf16", bias=True), gpu_sizes=_CUBES),
    "matmul_f16": Workload([], _product("f16"), gpu_sizes=_CUBES[:1]),
    "matmul_tf32": Workload([], _product(), gpu_sizes=_CUBES),
    "matmul_tf32_gelu": Workload([], _product(bias=True), gpu_sizes=_CUBES),
    "matrix_vector": Workload(
        [*_SQUARE, (50257, 768), (768, 3072)], lambda r, c: [Operand((r, c)), Operand((c,)), output(r)]
    ),
    "vector_matrix": Workload(
        [*_SQUARE, (768, 2304), (3072, 768)], lambda r, c: [Operand((r,)), Operand((r, c)), output(c)]
    ),
    "few_rows": Workload([(8, 4096, 4096), (3, 3001, 5003)], _product()),
    "long_depth": Workload([(32, 32, 1 << 19), (13, 21, 700_001)], _product()),
    "batched": Workload(
        [(1 << 16, 16, 16, 16), (50_021, 13, 15, 11), (1 << 20, 4, 4, 4)],
        lambda b, m, n, k: [Operand((b, m, k)), Operand((b, k, n)), output(b, m, n)],
    ),
    "conv2d": Workload(
        [(8, *layer) for layer in _LAYERS], _convolution, gpu_sizes=[(32, *layer) for layer in _LAYERS]
    ),
}

_SUM_SHARE = 4096  # As in harness/workgroups.hpp.

_WORKGROUPS = {
    "tiled_transpose": Workload(_IMAGES, lambda r, c: [Operand((r, c)), output(c, r)], gpu_sizes=_SQUARE),
    "shared_histogram": Workload(
        [(1 << 24,), (12_500_003,)],
        lambda n: [integers(n, 256), Operand((256,), 0, 1, written=True, integer=True)],
        gpu_sizes=_LONG,
    ),
    "block_sum": Workload(_LONG, lambda n: [Operand((n,)), output(math.ceil(n / _SUM_SHARE))]),
    "tiled_n_body": Workload(
        [(1 << 13,), (6007,)], _ALGORITHMS["n_body"].operands, gpu_sizes=[(1 << 16,), (25_013,)], rereads=True
    ),
}


def _attention(format: str = "f32", decodes: bool = False) -> Callable[..., list[Operand]]:
    """Sizes are batch, heads, positions and features. Decoding has one query for all those keys."""

    def operands(batch: int, heads: int, positions: int, features: int) -> list[Operand]:
        keys = (batch, heads, positions, features)
        queries = (batch, heads, 1, features) if decodes else keys
        scored = [Operand(shape, -3, 3, format=format) for shape in (queries, keys)]
        return [*scored, Operand(keys, format=format), output(*queries, format=format)]

    return operands


_HEADS = [(1, 12, 1024, 64), (3, 5, 777, 80), (16, 12, 128, 64)]
_F32_HEADS = [(4, 16, 2048, 64), (3, 5, 777, 80)]
_BF16_HEADS = [(4, 32, 4096, 128), (3, 21, 3001, 128), (8, 12, 1024, 64), (2, 13, 5003, 80)]
_CACHES = [(1, 12, 1000, 64), (1, 32, 16384, 128), (5, 7, 3001, 80)]

_ATTENTION = {
    "attention": Workload(_HEADS, _attention(), gpu_sizes=_F32_HEADS, rereads=True),
    "attention_causal": Workload(_HEADS, _attention(), gpu_sizes=_F32_HEADS, rereads=True),
    "attention_bf16": Workload([], _attention("bf16"), gpu_sizes=_BF16_HEADS),
    "attention_bf16_causal": Workload([], _attention("bf16"), gpu_sizes=_BF16_HEADS),
    "decode": Workload(_CACHES, _attention(decodes=True), gpu_sizes=_CACHES[:1]),
    "decode_bf16": Workload([], _attention("bf16", decodes=True), gpu_sizes=[*_CACHES, (32, 32, 2048, 128)]),
}

# A peer serves whole groups, and is compiled only if a case of one of them is chosen.
GROUPS = {
    "arrays": _ARRAYS,
    "algorithms": _ALGORITHMS,
    "products": _PRODUCTS,
    "attention": _ATTENTION,
    "workgroups": _WORKGROUPS,
}
# The group whose cases sweep.py draws.
SWEEP = "sweep"


@dataclass(frozen=True)
class Case:
    """One workload at one size."""

    name: str
    workload: str
    operands: list[Operand]
    sets: int
    seconds: float
    # Whether to leave out the host's time for a launch on a GPU, as PyTorch's side always does.
    queued: bool = False
    turns: int = 1

    @property
    def group(self) -> str:
        return next((name for name, members in GROUPS.items() if self.workload in members), SWEEP)

    @property
    def arithmetic(self) -> str:
        """The kind of number that it multiplies."""
        return "tf32" if "tf32" in self.workload else self.operands[0].format.replace("bf16", "f16")

    @property
    def multiply_adds(self) -> int:
        """Of a product or an attention. Other workloads count none, and have only memory for a roof."""
        first, second, result = (self.operands[k].shape for k in (0, 1 % len(self.operands), -1))
        if self.group == "attention":
            return math.prod(first) * second[2] * (1 if "causal" in self.workload else 2)
        if self.workload == "conv2d":
            return math.prod(result) * math.prod(second[1:])
        return math.prod(result) * first[-1] if self.group == "products" or self.workload == "product" else 0

    @property
    def bytes_moved(self) -> int:
        return sum(each.bytes * (each.read + each.written) for each in self.operands)

    def to_line(self) -> str:
        words: list[object] = [self.workload, self.sets, self.seconds, int(self.queued), self.turns]
        for each in self.operands:
            words += [int(each.read), int(each.written), int(each.integer), list(FORMAT_BYTES).index(each.format)]
            words += [each.low, each.high, each.offset, len(each.shape), *each.shape, *each.strides]
        return " ".join(map(str, words))

    @staticmethod
    def from_line(line: str) -> "Case":
        workload, sets, seconds, queued, turns, *words = line.split()
        operands = []
        while words:
            read, written, integer, format, low, high, offset, rank, *words = words
            shape, strides = (tuple(int(words.pop(0)) for _ in range(int(rank))) for _ in range(2))
            flags = (word == "1" for word in (read, written, integer))
            name = list(FORMAT_BYTES)[int(format)]
            operands.append(Operand(shape, float(low), float(high), *flags, name, strides, int(offset)))
        return Case(workload, workload, operands, int(sets), float(seconds), queued == "1", int(turns))


def all_cases(kind: str, cache_bytes: int, seconds: float, shrink: int = 1) -> list[Case]:
    """Each case has enough sets of operands to fill the cache three times. Shrunk ones are only for trying things."""
    cases = []
    for name, workload in (item for members in GROUPS.values() for item in members.items()):
        for size in workload.sizes if kind == "cpu" or workload.gpu_sizes is None else workload.gpu_sizes:
            if not workload.measures_launch:
                size = tuple(max(min(extent, 2), int(extent / shrink ** (2 / len(size)))) for extent in size)
            operands = workload.operands(*size)
            held = sum(each.bytes for each in operands)
            rotates = not (workload.measures_launch or workload.rereads)
            sets = math.ceil(3 * cache_bytes / shrink**2 / held) if rotates else 1
            cases.append(Case(f"{name} {'x'.join(map(str, size))}", name, operands, sets, seconds))
    return cases
