"""The peers PyTorch and torch.compile. Usage: torch_side.py cpu|cuda eager|compiled|flash|cudnn

Answers cases as harness/harness.hpp describes. The last two modes are eager, with attention held to one back end.
"""

import contextlib
import ctypes
import functools
import math
import statistics
import sys
import time
from typing import Callable, Iterator

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from workloads import BLUR_WEIGHTS, DIFFUSIVITY, EPSILON, HARRIS_SENSITIVITY, INTEREST_RATE, SAXPY_SCALE
from workloads import SWEEP, VOLATILITY, Case, Operand

TOLERANCE = 1e-4
SAMPLES_OF_ONE_TURN, SAMPLES_OF_EACH_TURN = 9, 3
DTYPES = {"f32": torch.float32, "bf16": torch.bfloat16, "f16": torch.float16, "f64": torch.float64}

Function = Callable[..., tuple[Tensor, ...]]


def black_scholes(spot: Tensor, strike: Tensor, years: Tensor) -> tuple[Tensor, ...]:
    def normal(d: Tensor) -> Tensor:
        return 0.5 + 0.5 * torch.erf(d * 0.5**0.5)

    spread = VOLATILITY * torch.sqrt(years)
    discounted = strike * torch.exp(-INTEREST_RATE * years)
    d1 = torch.log(spot / discounted) / spread + 0.5 * spread
    call = spot * normal(d1) - discounted * normal(d1 - spread)
    return call, call - spot + discounted


def residual_rms_norm(x: Tensor, residual: Tensor, weight: Tensor) -> tuple[Tensor, ...]:
    added = x + residual
    return added, functional.rms_norm(added, weight.shape, weight, EPSILON)


def shifted(x: Tensor, axis: int, step: int) -> Tensor:
    """The neighbours at that distance, with the edge repeated. Inductor folds the indices into its loads."""
    count = x.shape[axis]
    return x.index_select(axis, (torch.arange(count, device=x.device) + step).clamp(0, count - 1)) if step else x


def blur(x: Tensor) -> tuple[Tensor, ...]:
    for axis in (1, 0):
        x = sum([weight * shifted(x, axis, k - 2) for k, weight in enumerate(BLUR_WEIGHTS)])
    return (x,)


def harris(x: Tensor) -> tuple[Tensor, ...]:
    def at(image: Tensor, i: int, j: int) -> Tensor:
        return image[i : image.shape[0] - 2 + i, j : image.shape[1] - 2 + j]

    def box(image: Tensor) -> Tensor:
        return sum([at(image, i, j) for i in range(3) for j in range(3)])

    dx = (at(x, 0, 2) - at(x, 0, 0) + 2 * (at(x, 1, 2) - at(x, 1, 0)) + at(x, 2, 2) - at(x, 2, 0)) * (1 / 12)
    dy = (at(x, 2, 0) - at(x, 0, 0) + 2 * (at(x, 2, 1) - at(x, 0, 1)) + at(x, 2, 2) - at(x, 0, 2)) * (1 / 12)
    xx, yy, xy = box(dx * dx), box(dy * dy), box(dx * dy)
    return (xx * yy - xy * xy - HARRIS_SENSITIVITY * (xx + yy) * (xx + yy),)


def stencil_3d(x: Tensor) -> tuple[Tensor, ...]:
    around = sum([shifted(x, axis, step) for axis in range(3) for step in (-1, 1)])
    return (x + DIFFUSIVITY * (around - 6 * x),)


def matmul(a: Tensor, b: Tensor) -> tuple[Tensor, ...]:
    return (a @ b,)


def matmul_gelu(a: Tensor, b: Tensor, bias: Tensor) -> tuple[Tensor, ...]:
    return (functional.gelu(torch.addmm(bias, a, b), approximate="tanh"),)


PRODUCTS: dict[str, Function] = {
    **{f"matmul{kind}": matmul for kind in ("", "_f64", "_bf16", "_f16", "_tf32")},
    **{f"matmul{kind}_gelu": matmul_gelu for kind in ("", "_bf16", "_tf32")},
    **dict.fromkeys(("matrix_vector", "vector_matrix", "few_rows", "long_depth", "batched"), matmul),
    "conv2d": lambda x, filters: (functional.conv2d(x, filters, padding=filters.shape[-1] // 2),),
}


def attention(q: Tensor, k: Tensor, v: Tensor) -> tuple[Tensor, ...]:
    return (functional.scaled_dot_product_attention(q, k, v),)


def causal_attention(q: Tensor, k: Tensor, v: Tensor) -> tuple[Tensor, ...]:
    return (functional.scaled_dot_product_attention(q, k, v, is_causal=True),)


ATTENTION: dict[str, Function] = {
    **dict.fromkeys(("attention", "attention_bf16", "decode", "decode_bf16"), attention),
    **dict.fromkeys(("attention_causal", "attention_bf16_causal"), causal_attention),
}
BACK_ENDS = {"flash": SDPBackend.FLASH_ATTENTION, "cudnn": SDPBackend.CUDNN_ATTENTION}


def like(x: Tensor) -> Tensor:
    """Row-major, as the results of every side are."""
    return torch.empty_like(x, memory_format=torch.contiguous_format)


# Each is one call. Operands come without an innermost axis of 1, which would hide that the second is the last.
ANY_LAYOUT: dict[str, Function] = {
    "map_add": lambda a, b: (torch.add(a, b, out=like(a)),),
    "map_gelu": lambda x: (functional.gelu(x, approximate="tanh", out=like(x)),),
    "reduce_sum": lambda x: (x.sum(1),),
    "reduce_max": lambda x: (x.amax(1),),
    "reduce_var": lambda x: (x.var(1, correction=0),),
    "row_softmax": lambda x: (x.softmax(1),),
    "row_layer_norm": lambda x: (functional.layer_norm(x, x.shape[1:], eps=EPSILON),),
    "scan_sum": lambda x: (x.cumsum(1),),
    "product": matmul,
}

# Each takes the operands that are read and gives those that are written.
FUNCTIONS: dict[str, Function] = {
    "saxpy": lambda x, y: (y.add_(x, alpha=SAXPY_SCALE),),
    "bias_gelu": lambda x, bias: (functional.gelu(x + bias, approximate="tanh"),),
    "black_scholes": black_scholes,
    "sum": lambda x: (x.sum(),),
    "column_sum": lambda x: (x.sum(0),),
    "transpose_add": lambda a, b: ((b + a.t()).contiguous(),),
    "softmax": lambda x: (x.softmax(-1),),
    "layer_norm": lambda x, weight, bias: (functional.layer_norm(x, weight.shape, weight, bias, EPSILON),),
    "residual_rms_norm": residual_rms_norm,
    "scan": lambda x: (x.cumsum(0),),
    "fused_scan": lambda x: (0.5 * (x * x * x).cumsum(0).abs(),),
    "blur": blur,
    "harris": harris,
    "stencil_3d": stencil_3d,
    "row_gather": lambda table, rows: (table.index_select(0, rows),),
    **PRODUCTS,
    **ATTENTION,
    **ANY_LAYOUT,
}

# In the others a row of the result needs only that row of the inputs, so checking some rows is cheap.
ACROSS_ROWS = {"sum", "column_sum", "transpose_add", "scan", "fused_scan", "blur", "harris", "stencil_3d", "row_gather"}
ACROSS_ROWS |= {*PRODUCTS, "product"}


def tolerance(case: Case) -> float:
    coarse = "tf32" in case.workload or case.operands[0].format in ("bf16", "f16")
    return 1e-2 if coarse else TOLERANCE


@functools.cache
def noise(device: str, count: int) -> Tensor:
    return torch.rand(count, device=device)


def make_memory(operand: Operand, number: int, device: str) -> Tensor:
    """A window of one random sequence, since the CPU is slow to draw them."""
    window = noise(device, (1 << (operand.span - 1).bit_length()) + 1024)[101 * number :][: operand.span]
    values = (window * (operand.high - operand.low)).add_(operand.low).to(DTYPES[operand.format])
    return values.int().clamp_(max=int(operand.high) - 1) if operand.integer else values


def make_sets(case: Case, device: str) -> list[list[Tensor]]:
    sets: list[list[Tensor]] = [[] for _ in range(case.sets)]
    for number, operand in enumerate(each for each in case.operands if each.read):
        memory = make_memory(operand, number, device)
        for inputs in sets:
            view = (memory.clone() if inputs is not sets[0] else memory).as_strided(
                operand.shape, operand.strides, operand.offset
            )
            inputs.append(view.squeeze(0 if case.workload == "product" else 2) if case.group == SWEEP else view)
    return sets


def check(case: Case, function: Function, inputs: list[Tensor]) -> float:
    """Compares with the eager function in double precision, and gives the worst error relative to a typical result."""
    whole = inputs[0].shape
    rows = ... if case.workload in ACROSS_ROWS else slice(None, None, max(1, (whole[0] - 1) // 7))
    parts = [x[rows] if x.shape == whole else x for x in inputs]
    if case.workload in ATTENTION:
        rows = (-1, slice(None, None, max(1, whole[1] - 1)))
        parts = [x[rows] for x in inputs]
    with sdpa_kernel(SDPBackend.MATH):
        wanted = FUNCTIONS[case.workload](*(x.double() if x.is_floating_point() else x for x in parts))
    worst = 0.0
    for got, want in zip(function(*inputs), wanted, strict=True):
        scale = math.sqrt(inputs[0].numel()) if want.dim() == 0 else want.abs().mean() + 1e-30
        if case.workload in ("reduce_sum", "scan_sum"):
            scale = math.sqrt(whole[1])
        error = ((got[rows] - want).abs_() / want.abs().add_(scale)).max().item()
        if not (error <= tolerance(case) and got.sum(dtype=torch.float32).isfinite()):
            raise ArithmeticError(f"the result is not finite, or off by {error}")
        worst = max(worst, error)
    return worst


def host_seconds(launch: Callable[[], None], count: int) -> float:
    start = time.perf_counter()
    for _ in range(count):
        launch()
    return time.perf_counter() - start


def device_seconds(launch: Callable[[], None], count: int, head_start: float) -> float:
    """The GPU spins while Python fills its queue, so launches run back to back as those of a C++ side do."""
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    fastest_clock = 3e9
    torch.cuda._sleep(int(head_start * fastest_clock))
    start.record()
    host_seconds(launch, count)
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / 1e3


def turns_in_nanoseconds(case: Case, function: Function, sets: list[list[Tensor]]) -> Iterator[float]:
    # Holding each set's last results makes the allocator rotate through outputs too.
    results: list[object] = [None] * case.sets
    turn = 0

    def launch() -> None:
        nonlocal turn
        results[turn] = None
        results[turn] = function(*sets[turn])
        turn = (turn + 1) % case.sets

    host_seconds(launch, case.sets + 1)
    if sets[0][0].is_cuda:
        torch.cuda.synchronize()
        python_each = host_seconds(launch, 8) / 8
        longest_batch = 128 if case.queued else 256  # The driver's queue must hold it all.

        def sample(count: int) -> float:
            return device_seconds(launch, count, 1.25 * python_each * count + 2e-4) / count
    else:
        longest_batch = sys.maxsize

        def sample(count: int) -> float:
            return host_seconds(launch, count) / count

    samples = SAMPLES_OF_ONE_TURN if case.turns == 1 else SAMPLES_OF_EACH_TURN
    batch = min(longest_batch, math.ceil(case.seconds / samples / sample(2)))
    while True:
        yield 1e9 * statistics.median(sample(batch) for _ in range(samples))
        sample(batch)  # Other sides have had the cores and the caches.


def answer(case: Case, device: str, mode: str) -> str:
    """Sends the replies of all turns but the last, and gives that one."""
    if case.workload not in FUNCTIONS or (mode in BACK_ENDS and case.operands[0].format == "f32"):
        return "absent"
    function = FUNCTIONS[case.workload]
    torch.backends.cuda.matmul.allow_tf32 = "tf32" in case.workload
    if mode == "compiled":
        torch.compiler.reset()  # Workloads share functions, and each may be compiled only a few times.
        function = torch.compile(function, dynamic=False, fullgraph=True)
    if case.seconds == 0:
        read = [(x.shape, torch.int32 if x.integer else DTYPES[x.format]) for x in case.operands if x.read]
        function(*(torch.ones(shape, dtype=dtype, device=device) for shape, dtype in read))
        return "absent"
    sets = make_sets(case, device)
    with sdpa_kernel(BACK_ENDS[mode]) if mode in BACK_ENDS else contextlib.nullcontext():
        error = check(case, function, sets[0])
        times = turns_in_nanoseconds(case, function, sets)
        for _ in range(case.turns - 1):
            print("result timed", next(times), error, flush=True)
            if not sys.stdin.readline():
                return "failed the next turn never came"
        return f"timed {next(times)} {error}"


def main() -> None:
    device, mode = sys.argv[1:]
    torch.set_grad_enabled(False)
    torch.manual_seed(1)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    torch.ones(1, device=device)  # A missing GPU ends the side, rather than failing each case.
    print("version", torch.__version__, flush=True)
    for line in sys.stdin:
        try:
            reply = answer(Case.from_line(line), device, mode)
        except Exception as error:  # One case must not lose the rest.
            reply = "failed " + " ".join(f"{type(error).__name__}: {error}".split())[:300]
        # The other sides need the memory.
        torch.cuda.empty_cache()
        ctypes.CDLL(None).malloc_trim(0)
        print("result", reply, flush=True)


if __name__ == "__main__":
    main()
