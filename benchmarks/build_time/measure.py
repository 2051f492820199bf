#!/usr/bin/env python3
"""Measures what accy adds to a C++ build: its header beside Eigen's, and then one kernel, launched once.

Times are the compiler's CPU time for an object file at -O2, the least of several runs, so other load matters little.
"""

import argparse
import os
import resource
import shutil
import subprocess
from pathlib import Path

INCLUDE = Path(__file__).resolve().parents[2] / "include"
HEADER = "#include <accy/accy.hpp>\n"


def with_kernel(body: str) -> str:
    return f"""{HEADER}
using namespace accy;
constexpr auto k = kernel<"k(x, bias, y)", Math::fast>([](In<float, 2> x, In<float, 1> bias, Out<float, 2> y) {{
  {body}
}});
void run(const Tensor<float, 2>& x, const Tensor<float, 1>& bias, const Tensor<float, 2>& y) {{ k(x, bias, y); }}
"""


GELU = with_kernel("auto v = x + bias; y = 0.5f * v * (1 + tanh(0.7978846f * (v + 0.044715f * v * v * v)));")
NODES_300 = with_kernel("auto p = x + bias; for (int k = 0; k < 99; ++k) p = p * x + (k + 1); y = p;")


def seconds(compiler: str, source: str, includes: list[Path], runs: int) -> float:
    command = [compiler, "-std=c++20", "-O2", *(f"-I{folder}" for folder in includes), "-c", "-xc++", "-", "-o", os.devnull]
    times = []
    for _ in range(runs):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(command, input=source, text=True, check=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        times.append(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
    return min(times)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("compilers", nargs="*", default=[name for name in ("g++", "clang++-19") if shutil.which(name)])
    parser.add_argument("--eigen", type=Path, default=Path("/usr/include/eigen3"), help="the folder that holds Eigen/")
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    if not (options.eigen / "Eigen/Dense").exists():
        parser.error(f"there is no Eigen/Dense in {options.eigen}; install Eigen, or give --eigen")

    missed = False
    print("| Compiler | Cost | Seconds | Limit |\n|---|---|---|---|")
    for compiler in options.compilers:
        eigen, header, gelu, large = (
            seconds(compiler, source, [INCLUDE, options.eigen], options.runs)
            for source in ("#include <Eigen/Dense>\n", HEADER, GELU, NODES_300)
        )
        for cost, spent, limit in (
            ("`<accy/accy.hpp>`, against `<Eigen/Dense>`", header, eigen),
            ("A GELU kernel, beyond the header", gelu - header, 0.3),
            ("A kernel of 300 nodes, beyond the header", large - header, 1.0),
        ):
            missed |= spent > limit
            print(f"| {compiler} | {cost} | {spent:.2f} | {limit:.2f}{' (missed)' if spent > limit else ''} |")
    return int(missed)


if __name__ == "__main__":
    raise SystemExit(main())
