"""Turns the record of the JIT's benchmarks into Markdown."""

import sys
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

sys.path.append(str(Path(__file__).resolve().parent.parent))
from report import table

Record = dict[str, Any]


def plot_name(device: str) -> str:
    return f"jit-{device.replace(':', '-')}.svg"


def _first_call(runs: Record) -> list[str]:
    def milliseconds(kind: str, key: str) -> float:
        return median(run[key] for run in runs[kind])

    rows = []
    for label, key in (("Cold", "first_ms"), ("Compiler already loaded", "second_ms")):
        own = milliseconds("cold", key)
        beside = (
            f"{own / milliseconds('halide', key):.2f} of Halide's {milliseconds('halide', key):.1f} ms"
            if runs["halide"]
            else ""
        )
        rows.append([label, f"{own:.1f}", beside])
    disk = milliseconds("disk", "first_ms")
    nvrtc = {kind: any(run["nvrtc_loaded"] for run in runs[kind]) for kind in ("cold", "disk")}
    note = f"; NVRTC {'was' if nvrtc['disk'] else 'not'} loaded" if nvrtc["cold"] else ""
    rows.append(["From the disk cache", f"{disk:.2f}", f"{disk / milliseconds('cold', 'first_ms'):.3f} of cold{note}"])
    return table([f"First call of a softmax (median of {len(runs['cold'])})", "ms", ""], rows)


def _specialization(workloads: list[Record]) -> list[str]:
    ratios = [("generic_ns", "specialized_ns"), ("constant_ns", "specialized_ns"), ("compiled_ns", "generic_ns")]
    rows = []
    for row in workloads:
        times = [
            f"{row[key] / 1e3:.1f}" if key in row else ""
            for key in ("generic_ns", "specialized_ns", "constant_ns", "compiled_ns")
        ]
        gains = [f"{row[over] / row[under]:.2f}" if over in row else "" for over, under in ratios]
        after = row["specialized_after_s"]
        rows.append([f"{row['workload']} {row['shape']}", *times, *gains, f"{after:.2f} s" if after >= 0 else "never"])
    mean = geometric_mean(row["generic_ns"] / row["specialized_ns"] for row in workloads)
    rows.append(["Geometric mean", "", "", "", "", f"{mean:.2f}", "", "", ""])
    header = ["Workload", "Generic µs", "Specialized µs", "Constant µs", "Compiled peer µs"]
    return table(
        [*header, "Generic / specialized", "Constant / specialized", "Peer / generic", "Specialized after"], rows
    )


def _replay(name: str, replay: Record, memory: Record) -> list[str]:
    off = replay["runs"]["off"]
    rows = [
        [
            mode,
            *(f"{run[key]:.0f} ({run[key] / off[key]:.2f}x)" for key in ("requests_per_s", "median_us", "p99_us")),
            f"{run['longest_us']:.0f}",
            f"{run['specialized_launches'] / run['launches']:.0%}",
            *(str(run[key]) for key in ("compiles", "disk_hits", "prefetches")),
        ]
        for mode, run in replay["runs"].items()
    ]
    header = ["Specialization", "Requests/s", "Median µs", "p99 µs", "Longest µs", "Specialized launches"]
    resident = memory["resident_mib"]
    fifths = ", ".join(f"{size:.1f}" for size in resident[len(resident) // 5 - 1 :: len(resident) // 5])
    return [
        f"A service's requests of up to {replay['size']:,} elements, for {replay['seconds']} s:\n",
        *table([*header, "Compiles", "Disk hits", "Prefetches"], rows),
        f"![Latency over time]({plot_name(name)})\n",
        f"Resident MiB after each fifth of {memory['launches']:,} launches, "
        f"with {memory['compiles']} compiles: {fifths}.\n",
    ]


def markdown(record: Record) -> str:
    lines = [f"# The JIT\n\n{record['date']}, {record['threads']} threads. Floating-point kernels use `Math::fast`.\n"]
    for name, device in record["devices"].items():
        memory = device.get("memory")
        lines.append(f"## {name}: {memory['device']}\n" if memory else f"## {name}\n")
        if memory and memory["emulated"]:
            lines.append("This is a software driver, whose timings mean nothing.\n")
        if "first_call" in device:
            lines += _first_call(device["first_call"])
        if "specialization" in device:
            lines += _specialization(device["specialization"])
        if "replay" in device:
            lines += _replay(name, device["replay"], memory)
        lines += [f"Not run: {reason}\n" for reason in device["missing"]]
        lines += [f"**Failed:** {reason}\n" for reason in device["failures"]]
    return "\n".join(lines)
