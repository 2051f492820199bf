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


@dataclass(frozen=True)
class Operand:
    """A contiguous array of f32, or of 32-bit integers. One that is read starts out uniform from `low` to `high`."""

    shape: Shape
    low: float = -1
    high: float = 1
    read: bool = True
    written: bool = False
    integer: bool = False


def output(*shape: int, integer: bool = False) -> Operand:
    return Operand(shape, read=False, written=True, integer=integer)


def integers(count: int, below: int) -> Operand:
    return Operand((count,), 0, below, integer=True)


@dataclass(frozen=True)
class Workload:
    sizes: list[Shape]
    operands: Callable[..., list[Operand]]
    # Whether the time is that of the call rather than of the work, so that operands stay in cache.
    measures_launch: bool = False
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

# A peer serves whole groups, and is compiled only if a case of one of them is chosen.
GROUPS = {"arrays": _ARRAYS, "algorithms": _ALGORITHMS}


@dataclass(frozen=True)
class Case:
    """One workload at one size."""

    name: str
    workload: str
    operands: list[Operand]
    sets: int
    seconds: float

    @property
    def group(self) -> str:
        return next(name for name, members in GROUPS.items() if self.workload in members)

    @property
    def bytes_moved(self) -> int:
        return sum(4 * math.prod(each.shape) * (each.read + each.written) for each in self.operands)

    def to_line(self) -> str:
        words: list[object] = [self.workload, self.sets, self.seconds]
        for each in self.operands:
            words += [int(each.read), int(each.written), int(each.integer), each.low, each.high]
            words += [len(each.shape), *each.shape]
        return " ".join(map(str, words))

    @staticmethod
    def from_line(line: str) -> "Case":
        workload, sets, seconds, *words = line.split()
        operands = []
        while words:
            read, written, integer, low, high, rank, *words = words
            shape, words = tuple(map(int, words[: int(rank)])), words[int(rank) :]
            operands.append(Operand(shape, float(low), float(high), read == "1", written == "1", integer == "1"))
        return Case(workload, workload, operands, int(sets), float(seconds))


def all_cases(cache_bytes: int, seconds: float, shrink: int = 1) -> list[Case]:
    """Each case has enough sets of operands to fill the cache three times. Shrunk ones are only for trying things."""
    cases = []
    for name, workload in (item for members in GROUPS.values() for item in members.items()):
        for size in workload.sizes:
            if not workload.measures_launch:
                size = tuple(max(2, int(extent / shrink ** (2 / len(size)))) for extent in size)
            operands = workload.operands(*size)
            held = sum(4 * math.prod(each.shape) for each in operands)
            rotates = not (workload.measures_launch or workload.rereads)
            sets = math.ceil(3 * cache_bytes / shrink**2 / held) if rotates else 1
            cases.append(Case(f"{name} {'x'.join(map(str, size))}", name, operands, sets, seconds))
    return cases
