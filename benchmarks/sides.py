"""Builds and runs the sides of a comparison, each a program that answers cases on its standard input."""

import importlib.util
import os
import platform
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Iterator

from workloads import Case

HERE = Path(__file__).resolve().parent
CXX = os.environ.get("CXX", "g++")
CASE_TIMEOUT = 120  # Seconds.

Result = dict[str, float | str]


@dataclass
class Side:
    name: str
    command: list[str]
    build: list[list[str]] = field(default_factory=list)
    # Why it cannot run, once that is known.
    missing: str = ""
    version: str = ""


def environment(threads: int, cache: Path) -> dict[str, str]:
    """The same threads for all. Freed memory stays mapped, so that no side pays for page faults on each call."""
    defaults = {"TORCHINDUCTOR_VEC_ISA_OK": "1", "TORCHINDUCTOR_COMPILE_THREADS": "1", "THP_MEM_ALLOC_ENABLE": "1"}
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    fixed = {name: str(threads) for name in ("ACCY_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS")}
    fixed |= {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 40)}
    return defaults | inherited | fixed | {"TORCHINDUCTOR_CACHE_DIR": str(cache / "inductor")}


def _harness_objects(cache: Path) -> dict[Path, str]:
    return {source: str(cache / f"{source.stem}.o") for source in sorted((HERE / "harness").glob("*.cpp"))}


def _cpu_peer(name: str, source: str, cache: Path, flags: list[str], libraries: list[str]) -> Side:
    program = str(cache / source)
    if platform.machine() == "x86_64":
        flags = [*flags, "-mprefer-vector-width=512"]
    compile_flags = ["-std=c++20", "-O3", "-march=native", "-DNDEBUG", "-fopenmp", f"-I{HERE}", *flags]
    compile_step = [CXX, *compile_flags, "-c", str(HERE / "peers" / f"{source}.cpp"), "-o", f"{program}.o"]
    link_step = [CXX, "-fopenmp", f"{program}.o", *_harness_objects(cache).values(), *libraries, "-o", program]
    return Side(name, [program], [compile_step, link_step])


def _cuda_peer(cache: Path) -> Side:
    program = str(cache / "cuda")
    compile_step = ["nvcc", "-std=c++20", "-O3", "-arch=native", f"-I{HERE}", "-c", str(HERE / "peers" / "cuda.cu")]
    link_step = ["nvcc", "-arch=native", f"{program}.o", *_harness_objects(cache).values(), "-lcuda", "-o", program]
    return Side("CUDA C++", [program], [[*compile_step, "-o", f"{program}.o"], link_step])


def _torch_peer(name: str, device: str, mode: str) -> Side:
    missing = "" if importlib.util.find_spec("torch") else f"{sys.executable} has no PyTorch"
    return Side(name, [sys.executable, str(HERE / "torch_side.py"), device, mode], missing=missing)


def all_sides(kind: str, accy: Path, cache: Path) -> list[Side]:
    devices = ["cpu"] if kind == "cpu" else ["cuda", "vulkan"]
    sides = [Side(f"accy {device}", [str(accy), device]) for device in devices]
    if kind == "cpu":
        sides += [
            _cpu_peer("Eigen", "eigen", cache, ["-idirafter", "/usr/include/eigen3"], []),
            _cpu_peer("OpenMP loops", "loops", cache, ["-ffast-math"], []),
            _cpu_peer("oneDNN", "onednn", cache, [], ["-ldnnl"]),
        ]
    else:
        sides.append(_cuda_peer(cache))
    return [*sides, _torch_peer("torch.compile", devices[0], "compiled"), _torch_peer("PyTorch", devices[0], "eager")]


def _attempt(command: list[str]) -> str:
    """Gives the reason why the command failed, or nothing."""
    try:
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    except OSError as error:
        return str(error)
    lines = done.stderr.splitlines() or [f"{command[0]} failed"]
    return "" if done.returncode == 0 else next((line for line in lines if "error" in line), lines[0])


def prepare(sides: list[Side], cases: list[Case], jobs: int, cache: Path, env: dict[str, str]) -> None:
    """Does all compiling at once, before anything is timed."""
    built = [side for side in sides if side.build]
    with ThreadPoolExecutor(jobs) as pool:
        steps = [
            [CXX, "-std=c++20", "-O3", "-march=native", "-ffp-contract=off", f"-I{HERE}", "-c", str(source), "-o", to]
            for source, to in _harness_objects(cache).items()
        ]
        harness = [pool.submit(_attempt, step) for step in steps if built]

        def build(side: Side) -> None:
            compile_step, link_step = side.build
            side.missing = _attempt(compile_step) or "".join(job.result() for job in harness) or _attempt(link_step)

        def precompile(side: Side, share: list[Case]) -> None:
            worker = Side(side.name, [*side.command[:-1], "precompile"])
            list(run(worker, share, env | {"OMP_WAIT_POLICY": "passive"}))

        started = [pool.submit(build, side) for side in built]
        workers = min(len(cases), max(1, jobs - len(built)))
        for side in sides:
            if side.command[-1] == "compiled" and not side.missing:
                started += [pool.submit(precompile, side, cases[k::workers]) for k in range(workers)]
        for job in started:
            job.result()
    # The workers tuned Triton's kernels on a GPU that they shared. The timed run must tune them again, alone.
    for choice in cache.glob("inductor/**/*.best_config"):
        choice.unlink()


def _ask(side: Side, process: subprocess.Popen[str], case: Case) -> list[str] | None:
    """The words of the answer, or None if the program died or hung."""
    assert process.stdin and process.stdout
    watchdog = threading.Timer(CASE_TIMEOUT, process.kill)
    watchdog.start()
    try:
        os.write(process.stdin.fileno(), f"{case.to_line()}\n".encode())
        for line in process.stdout:
            kind, _, rest = line.strip().partition(" ")
            if kind == "version":
                side.version = rest
            if kind == "result":
                return rest.split()
    except BrokenPipeError:
        pass
    finally:
        watchdog.cancel()
    return None


def run(side: Side, cases: list[Case], env: dict[str, str]) -> Iterator[tuple[Case, Result]]:
    """A program that dies loses one case and is started again. One that exits with an error at once is missing."""
    waiting = list(cases)
    while waiting and not side.missing:
        with tempfile.TemporaryFile("w+", errors="replace") as log:
            pipe = subprocess.PIPE
            try:
                process = subprocess.Popen(side.command, stdin=pipe, stdout=pipe, stderr=log, text=True, env=env)
            except OSError as error:
                side.missing = str(error)
                return
            with process:
                while waiting and (words := _ask(side, process, waiting[0])):
                    case = waiting.pop(0)
                    if words[0] == "timed":
                        yield case, {"nanoseconds": float(words[1]), "error": float(words[2])}
                    elif words[0] == "failed":
                        yield case, {"failure": " ".join(words[1:])}
            log.seek(0)
            complaints = log.read().strip()
        if complaints and (side.name.startswith("accy") or waiting):
            print(complaints[-4000:], file=sys.stderr)
        if waiting:
            reason = f"ended with status {process.returncode}: {complaints.rpartition(chr(10))[2]}"
            if process.returncode > 0 and len(waiting) == len(cases):
                side.missing = reason
            else:
                yield waiting.pop(0), {"failure": reason}
