"""The sides of a comparison, and how each is built."""

import hashlib
import importlib.util
import os
import platform
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from program import Program
from workloads import SWEEP, Case

HERE = Path(__file__).resolve().parent
CXX = os.environ.get("CXX", "g++")
CASES_PER_WORKER = 32  # Fewer of the sweep's cases compile in the time that it takes to open a GPU.


@dataclass
class Side:
    name: str
    command: list[str]
    # Commands, of which the last links with the harness.
    build: list[list[str]] = field(default_factory=list)
    # The groups of workloads that it serves, if not all.
    groups: tuple[str, ...] = ()
    # Why it is not there or could not be built.
    missing: str = ""

    def share_of(self, cases: list[Case]) -> list[Case]:
        return [case for case in cases if not self.groups or case.group in self.groups]


def environment(threads: int, cache: Path) -> dict[str, str]:
    """The same threads for all. Freed memory stays mapped, so that no side pays for page faults on each call."""
    defaults = {"TORCHINDUCTOR_VEC_ISA_OK": "1", "TORCHINDUCTOR_COMPILE_THREADS": "1", "THP_MEM_ALLOC_ENABLE": "1"}
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    fixed = {name: str(threads) for name in ("ACCY_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "HL_NUM_THREADS")}
    fixed |= {"POCL_MAX_PTHREAD_COUNT": str(threads), "POCL_CACHE_DIR": str(cache / "pocl")}
    fixed |= {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 40)}
    return defaults | inherited | fixed | {"TORCHINDUCTOR_CACHE_DIR": str(cache / "inductor")}


def _harness_objects(cache: Path) -> dict[Path, str]:
    return {source: str(cache / f"{source.stem}.o") for source in sorted((HERE / "harness").glob("*.cpp"))}


def _cpu_peer(name: str, group: str, source: str, cache: Path, flags: list[str], libraries: list[str]) -> Side:
    program = str(cache / f"{group}_{source.replace('/', '_')}")
    if platform.machine() == "x86_64":
        flags = [*flags, "-mprefer-vector-width=512"]
    compile_flags = ["-std=c++20", "-O3", "-march=native", "-DNDEBUG", "-fopenmp", f"-I{HERE}", *flags]
    compile_step = [CXX, *compile_flags, "-c", str(HERE / "peers" / f"{source}.cpp"), "-o", f"{program}.o"]
    link_step = [CXX, "-fopenmp", f"{program}.o", *_harness_objects(cache).values(), *libraries, "-o", program]
    return Side(name, [program], [compile_step, link_step], (group,))


def _halide_peer(cache: Path) -> Side:
    """Its pipelines are compiled ahead of time for HL_TARGET and kept, so running them needs no Halide."""
    source = HERE / "peers" / "halide" / "pipelines.cpp"
    folder = cache / f"halide-{hashlib.sha256(source.read_bytes()).hexdigest()[:12]}"
    archives = [folder / f"{name}.a" for name in ("blur", "harris", "stencil_3d")]
    side = _cpu_peer("Halide", "algorithms", "halide/main", cache, [f"-I{folder}"], [*map(str, archives), "-ldl"])
    if not all(archive.exists() for archive in archives):
        generator = str(cache / "halide_pipelines")
        headers = max(Path("/usr/include").glob("halide[0-9]*"), default=Path("/usr/include/halide"))
        library = f"-l{headers.name.capitalize()}"
        build = [CXX, "-std=c++20", "-idirafter", str(headers), str(source), library, "-o", generator]
        side.build[:0] = [build, [generator, str(folder)]]
    return side


def _openblas_peer(cache: Path) -> Side:
    """NumPy's own copy if there is one, which is newer than most systems'. Its names and integers differ."""
    numpy = importlib.util.find_spec("numpy")
    copies = sorted(Path(numpy.origin).parent.parent.glob("numpy.libs/libscipy_openblas64_*")) if numpy else []
    if not copies:
        return _cpu_peer("OpenBLAS", "products", "openblas", cache, [], ["-lopenblas"])
    libraries = [str(copies[0]), f"-Wl,-rpath,{copies[0].parent}"]
    return _cpu_peer("OpenBLAS", "products", "openblas", cache, ["-DFROM_NUMPY"], libraries)


def _cuda_peer(name: str, group: str, source: str, cache: Path, library: str = "-lcuda") -> Side:
    program = str(cache / source)
    flags = ["-std=c++20", "-O3", "-arch=native", "--use_fast_math", f"-I{HERE}"]
    compile_step = ["nvcc", *flags, "-c", str(HERE / "peers" / f"{source}.cu")]
    link_step = ["nvcc", "-arch=native", f"{program}.o", *_harness_objects(cache).values(), library, "-o", program]
    return Side(name, [program], [[*compile_step, "-o", f"{program}.o"], link_step], (group,))


def _torch_peer(name: str, device: str, mode: str) -> Side:
    missing = "" if importlib.util.find_spec("torch") else f"{sys.executable} has no PyTorch"
    groups = ("arrays", "products", "attention", *(() if device == "cpu" else ("algorithms",)))
    if mode == "eager":
        groups += (SWEEP,)
    if mode in ("flash", "cudnn"):
        groups = ("attention",)
    return Side(name, [sys.executable, str(HERE / "torch_side.py"), device, mode], groups=groups, missing=missing)


def all_sides(kind: str, accy: Path, cache: Path) -> list[Side]:
    devices = ["cpu"] if kind == "cpu" else ["cuda", "vulkan"]
    sides = [Side(f"accy {device}", [str(accy), device]) for device in devices]
    if kind == "cpu":
        sides += [
            _cpu_peer("Eigen", "arrays", "eigen", cache, ["-idirafter", "/usr/include/eigen3"], []),
            _cpu_peer("OpenMP loops", "arrays", "loops", cache, ["-ffast-math"], []),
            _cpu_peer("oneDNN", "arrays", "onednn", cache, [], ["-ldnnl"]),
            _cpu_peer("OpenMP loops", "algorithms", "loops_algorithms", cache, ["-ffast-math"], []),
            _cpu_peer("Parallel STL", "algorithms", "standard", cache, [], ["-ltbb"]),
            _halide_peer(cache),
            _openblas_peer(cache),
            _cpu_peer("Eigen", "products", "eigen_products", cache, ["-idirafter", "/usr/include/eigen3"], []),
            _cpu_peer("oneDNN", "products", "onednn", cache, [], ["-ldnnl"]),
            _cpu_peer("PoCL", "workgroups", "opencl", cache, [], ["-lOpenCL"]),
            _cpu_peer("OpenMP loops", SWEEP, "loops_sweep", cache, ["-ffast-math"], []),
        ]
    else:
        sides += [
            _cuda_peer("CUDA C++", "arrays", "cuda", cache),
            _cuda_peer("CUDA C++", "algorithms", "cuda_algorithms", cache),
            _cuda_peer("cuBLASLt", "products", "cublaslt", cache, "-lcublasLt"),
            _cuda_peer("CUDA C++", "workgroups", "cuda_workgroups", cache),
            _torch_peer("FlashAttention-2", "cuda", "flash"),
            _torch_peer("cuDNN", "cuda", "cudnn"),
        ]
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
            *compile_steps, link_step = side.build
            failure = next(filter(None, map(_attempt, compile_steps)), "")
            side.missing = failure or "".join(job.result() for job in harness) or _attempt(link_step)

        def precompile(side: Side, share: list[Case]) -> None:
            program = Program(side.command, env | {"OMP_WAIT_POLICY": "passive"})
            for case in share:
                program.ask(replace(case, seconds=0))
            program.close()

        started = [pool.submit(build, side) for side in built]
        for side in sides:
            own = side.share_of(cases) if side.command[-1] == "compiled" and not side.missing else []
            workers = min(len(own), max(1, jobs - len(built)))
            if side.name.startswith("accy"):
                own = [case for case in cases if case.group == SWEEP]
                workers = min(len(own) // CASES_PER_WORKER, jobs)
            started += [pool.submit(precompile, side, own[k::workers]) for k in range(workers)]
        for job in started:
            job.result()
    # The workers tuned Triton's kernels on a GPU that they shared. The timed run must tune them again, alone.
    for choice in cache.glob("inductor/**/*.best_config"):
        choice.unlink()
