#!/usr/bin/env python3
"""Measures the JIT on each device, and writes jit.json, jit.md and a plot for each device. Fails if accy does."""

import argparse
import datetime
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import plot
import tables
from tables import Record

HERE = Path(__file__).resolve().parent
BUILD = HERE.parent.parent / "build"
PARTS = ["first-call", "specialization", "replay"]
ABSENT = 77


class Failure(Exception):
    def __init__(self, reason: str, status: int = 1):
        super().__init__(reason)
        self.status = status


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--devices", nargs="+", metavar="NAME", help="by default, those of cpu, cuda and vulkan that are found")
    add("--parts", nargs="+", choices=PARTS, default=PARTS)
    add("--seconds", type=float, default=2, help="the length of a replay")
    add("--launches", type=int, default=1_000_000, help="over which memory is watched")
    add("--threads", type=int, default=len(os.sched_getaffinity(0)))
    add("--no-peers", action="store_true")
    add("--accy", type=Path, default=BUILD / "dev/benchmarks/jit/accy_bench_jit", help="accy's side, already built")
    add("--out", type=Path, default=BUILD / "results", help="the folder for the results")
    add("--cache", type=Path, default=BUILD / "peers", help="the folder for compiled peers, which may be kept")
    arguments = parser.parse_args()
    if min(arguments.seconds, arguments.launches, arguments.threads) <= 0:
        parser.error("--seconds, --launches and --threads must be positive")
    return arguments


def execute(command: list, **variables: object) -> str:
    env = os.environ | {name: str(value) for name, value in variables.items()}
    try:
        done = subprocess.run([str(word) for word in command], capture_output=True, text=True, env=env, timeout=600)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Failure(str(error)) from error
    if done.returncode != 0:
        lines = done.stderr.strip().splitlines() or [f"ended with status {done.returncode}"]
        raise Failure(next((line for line in lines if "error" in line), lines[-1]), done.returncode)
    if "ACCY_LOG" in env:
        sys.stderr.write(done.stderr)
    return done.stdout


def results_of(command: list, **variables: object) -> list[Record]:
    return [json.loads(line) for line in execute(command, **variables).splitlines()]


def build_peer(source: str, cache: Path) -> Path:
    compiler = os.environ.get("CXX", "g++")
    loops = ["-O3", "-march=native", "-ffast-math", "-fopenmp"]
    loops += ["-mprefer-vector-width=512"] if os.uname().machine == "x86_64" else []
    halide = sorted(Path("/usr/include").glob("halide[0-9]*"))[-1:]
    halide_flags = [f"-I{halide[0]}", f"-lHalide{halide[0].name.removeprefix('halide')}"] if halide else ["-lHalide"]
    compiler, *flags = {
        "loops.cpp": [compiler, *loops],
        "halide.cpp": [compiler, *halide_flags],
        "cuda.cu": ["nvcc", "-O3", "-arch=native", "--use_fast_math"],
    }[source]
    program = cache.resolve() / f"jit_{Path(source).stem}"
    sources = [HERE / "peers" / source, Path(__file__), *HERE.glob("*.hpp")]
    if not program.exists() or any(path.stat().st_mtime > program.stat().st_mtime for path in sources):
        cache.mkdir(parents=True, exist_ok=True)
        execute([compiler, "-std=c++20", sources[0], *flags, "-o", program])
    return program


class DeviceRun:
    """The measurements of one device. Each has a new process, and an empty cache unless it is about a filled one."""

    def __init__(self, name: str, options: argparse.Namespace):
        self.name, self.options = name, options
        self.backend = name.partition(":")[0]
        self.record: Record = {"failures": [], "missing": []}
        self.peers: dict[str, Path] = {}

    def accy(self, *words: object, cache: str = "", threads: int = 0) -> list[Record]:
        with tempfile.TemporaryDirectory() as empty:
            # The drivers' own caches would make a cold call warm.
            variables = {"CUDA_CACHE_PATH": f"{cache or empty}/cuda", "XDG_CACHE_HOME": cache or empty}
            variables |= {"ACCY_CACHE_DIR": cache or empty, "ACCY_THREADS": threads or self.options.threads}
            return results_of([self.options.accy.resolve(), self.name, *words], **variables)

    def peer(self, source: str, *words: object) -> list[Record]:
        threads = self.options.threads
        try:
            if source in self.peers:
                # Two of OpenMP's spinning threads on one core would cost a time slice for each launch.
                variables = {"OMP_NUM_THREADS": threads, "OMP_PROC_BIND": "true", "HL_NUM_THREADS": threads}
                return results_of([self.peers[source], *words], **variables)
        except Failure as failure:
            self.record["missing"].append(f"{source}: {failure}")
        return []

    def wanted_peers(self) -> list[str]:
        peers = {("cpu", "first-call"): "halide.cpp", ("cpu", "specialization"): "loops.cpp"}
        peers[("cuda", "specialization")] = "cuda.cu"
        keys = [] if self.options.no_peers else [(self.backend, part) for part in self.options.parts]
        return [peers[key] for key in keys if key in peers]

    def build(self, source: str) -> None:
        try:
            self.peers[source] = build_peer(source, self.options.cache)
        except Failure as failure:
            self.record["missing"].append(f"{source}: {failure}")

    def size(self, for_each_thread: int, on_a_gpu: int) -> int:
        on_cores = self.backend == "cpu" or self.record["memory"]["emulated"]
        return for_each_thread * self.options.threads if on_cores else on_a_gpu

    def memory(self) -> None:
        launches = self.options.launches if "replay" in self.options.parts else 1
        self.record["memory"] = self.accy("memory", launches)[0]

    def first_call(self) -> None:
        runs: dict[str, list[Record]] = {"cold": [], "disk": [], "halide": []}
        started = time.monotonic()
        while not runs["cold"] or len(runs["cold"]) < 5 and time.monotonic() - started < self.options.seconds / 2:
            with tempfile.TemporaryDirectory() as cache:
                runs["cold"] += self.accy("first-call", cache=cache)
                runs["disk"] += self.accy("first-call", cache=cache)
            runs["halide"] += self.peer("halide.cpp")
        self.record["first_call"] = runs
        if any(run["compiles"] or run["nvrtc_loaded"] for run in runs["disk"]):
            raise Failure("a process with a filled cache compiled, or loaded NVRTC")

    def specialization(self) -> None:
        size = self.size(50_021, 2_500_009)
        rows = {row["workload"]: row for row in self.accy("specialization", size)}
        for row in self.peer("loops.cpp", size) + self.peer("cuda.cu", size):
            rows[row["workload"]] |= row
        self.record["specialization"] = list(rows.values())

    def replay(self) -> None:
        size, seconds = self.size(16_001, 6_000_011), self.options.seconds
        threads = max(self.options.threads - 1, 1)  # One core is free for the compiler.
        runs = {"off": self.accy("replay", size, seconds, "off", threads=threads)[0]}
        with tempfile.TemporaryDirectory() as cache:
            runs["on"] = self.accy("replay", size, seconds, "on", cache=cache, threads=threads)[0]
            runs["on, next run"] = self.accy("replay", size, seconds / 4, "on", cache=cache, threads=threads)[0]
        for run in runs.values():
            summarize(run)
        self.record["replay"] = {"size": size, "threads": threads, "seconds": seconds, "runs": runs}
        picture = plot.latency_svg(
            self.record["memory"]["device"], seconds, {mode: runs[mode] for mode in ("off", "on")}
        )
        (self.options.out / tables.plot_name(self.name)).write_text(picture, encoding="utf-8")

    def attempt(self, part: str) -> None:
        try:
            getattr(self, part.replace("-", "_"))()
        except Failure as failure:
            is_optional = failure.status == ABSENT and not self.options.devices
            self.record["missing" if is_optional else "failures"].append(f"{part}: {failure}")


def summarize(run: Record) -> None:
    """Replaces the requests of a replay with their totals, and with the median and p99 of 60 periods."""
    starts, latencies = run.pop("start_s"), run.pop("latency_us")

    def p99(values: list[float]) -> float:
        return sorted(values)[round(0.99 * (len(values) - 1))]

    length = max(starts[-1], 1e-9) / 60
    periods: dict[int, list[float]] = {}
    for start, latency in zip(starts, latencies):
        periods.setdefault(min(int(start / length), 59), []).append(latency)
    run |= {"requests_per_s": 1e6 / statistics.fmean(latencies), "median_us": statistics.median(latencies)}
    run |= {"p99_us": p99(latencies), "longest_us": max(latencies)}
    run["periods"] = [[(k + 0.5) * length, statistics.median(values), p99(values)] for k, values in periods.items()]


def main() -> int:
    options = parse_arguments()
    options.out.mkdir(parents=True, exist_ok=True)
    runs = [DeviceRun(name, options) for name in options.devices or ["cpu", "cuda", "vulkan"]]
    date = datetime.datetime.now(datetime.timezone.utc).strftime("%Y-%m-%d %H:%M UTC")
    record = {"date": date, "threads": options.threads, "devices": {run.name: run.record for run in runs}}
    started = time.monotonic()

    def save(progress: str) -> None:
        """A run that is cut short keeps what it has."""
        (options.out / "jit.json").write_text(json.dumps(record, indent=1) + "\n")
        (options.out / "jit.md").write_text(tables.markdown(record), encoding="utf-8")
        print(f"[{time.monotonic() - started:5.1f} s] {progress}", file=sys.stderr, flush=True)

    # None of this is timed, so it is done at once. Watching memory also finds out which devices there are.
    with ThreadPoolExecutor(options.threads) as pool:
        jobs = [pool.submit(run.build, source) for run in runs for source in run.wanted_peers()]
        jobs += [pool.submit(run.attempt, "memory") for run in runs]
        for job in jobs:
            job.result()
    save("peers and memory")
    for run in runs:
        for part in options.parts if "memory" in run.record else []:
            run.attempt(part)
            save(f"{run.name}: {part}")
    print(tables.markdown(record), end="")
    return int(any(run.record["failures"] for run in runs))


if __name__ == "__main__":
    sys.exit(main())
