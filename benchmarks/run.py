#!/usr/bin/env python3
"""Times accy beside its peers, and writes KIND.json, .md and .svg. Fails if accy did not run, or was wrong."""

import argparse
import datetime
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import Callable

import charts
import report
import sides
import sweep
import workloads
from program import Program, Result, take_turns

BUILD = Path(__file__).resolve().parent.parent / "build"
GPU_CACHE_BYTES = 128 << 20  # No smaller than the L2 cache of any GPU that is measured.
# The workloads whose first size measures each roof.
ROOFS = {"memory": "saxpy", "f32": "matmul", "f64": "matmul_f64", "f16": "matmul_bf16", "tf32": "matmul_tf32"}
STARTED = time.monotonic()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("kind", choices=["cpu", "gpu"])
    add("--group", choices=[*workloads.GROUPS, workloads.SWEEP], help="only the cases of this group")
    add("--cases", default="", metavar="REGEX", help="only these, such as 'softmax|sum 67108864'")
    add("--sides", default="", metavar="REGEX", help="only these, such as 'accy' or '^(?!accy)'")
    add("--peers", type=Path, metavar="JSON", help="take the peers that are not run from an earlier record")
    add("--accy", type=Path, default=BUILD / "dev/benchmarks/accy_bench", help="accy's side, already built")
    add("--out", type=Path, default=BUILD / "results", help="the folder for the record, the table and the chart")
    add("--cache", type=Path, default=BUILD / "peers", help="the folder for compiled peers, which may be kept")
    add("--threads", type=int, default=len(os.sched_getaffinity(0)))
    add("--seconds", type=float, default=0.12, help="to spend on each turn of a side at a case; a sixth in the sweep")
    add("--turns", type=int, default=1, help="of each side at each case, for a machine whose speed changes")
    add("--seed", type=int, default=0, help="of the sweep's shapes and layouts")
    add("--scaling", action="store_true", help="time accy's CPU side on 1, 2, 4 and so on up to --threads threads")
    add("--shrink", type=int, default=1, metavar="N", help="divide sizes by N squared, to try the benchmarks quickly")
    add("--compile-only", action="store_true", help="fill the folder for compiled peers, and time nothing")
    arguments = parser.parse_args()
    if min(arguments.threads, arguments.seconds, arguments.turns, arguments.shrink) <= 0:
        parser.error("--threads, --seconds, --turns and --shrink must be positive")
    if arguments.scaling and arguments.kind != "cpu":
        parser.error("--scaling is for the CPU")
    return arguments


def cpu_cache_bytes() -> int:
    """All caches of the cores that this process may use, each counted once."""
    sizes = {}
    for cpu in os.sched_getaffinity(0):
        for cache in Path(f"/sys/devices/system/cpu/cpu{cpu}/cache").glob("index*"):
            sizes[cache.name, (cache / "shared_cpu_list").read_text()] = (cache / "size").read_text().strip()
    return sum(int(size.removesuffix("K")) << 10 for size in sizes.values()) or 256 << 20


def machine_name(kind: str) -> str:
    if kind == "gpu":
        try:
            query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
            return subprocess.check_output(query, text=True).splitlines()[0]
        except (OSError, subprocess.CalledProcessError):
            return "An unknown GPU"
    found = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return found[1] if found else "An unknown CPU"


def add_earlier_peers(record: report.Record, earlier: report.Record) -> None:
    if any(earlier[key] != record[key] for key in ("kind", "machine", "threads")):
        sys.exit(f"--peers is from {earlier['machine']} with {earlier['threads']} threads, not {record['machine']}")
    record["peers_from"] = earlier.get("peers_from", earlier["date"])
    for name, case in record["cases"].items():
        results = earlier["cases"].get(name, {}).get("sides", {})
        case["sides"] |= {side: result for side, result in results.items() if not side.startswith("accy")}


def choose_cases(options: argparse.Namespace) -> tuple[list[workloads.Case], dict[str, workloads.Case]]:
    """Those that are asked for, and those that measure their roofline."""
    cache_bytes = cpu_cache_bytes() if options.kind == "cpu" else GPU_CACHE_BYTES
    table = workloads.all_cases(options.kind, cache_bytes, options.seconds, options.shrink)
    drawn = sweep.all_cases(options.kind, cache_bytes, options.seconds / 6, options.shrink, options.seed)
    firsts = {case.workload: case for case in reversed(table)}
    if options.scaling and not options.cases:
        table, drawn = [case for case in table if case is firsts[case.workload]], []
    cases = [case for case in table + drawn if re.search(options.cases, case.name)]
    cases = [case for case in cases if options.group in (None, case.group)]
    needed = {"memory", *(case.arithmetic for case in cases if case.multiply_adds)}
    return cases, {what: firsts[name] for what, name in ROOFS.items() if what in needed and not options.scaling}


def new_record(
    options: argparse.Namespace, threads: int, cases: list[workloads.Case], roofs: dict[str, workloads.Case]
) -> report.Record:
    """A case that is also run for the roofline has one entry, in both places."""
    entries = {
        case.name: {
            "group": case.group,
            "bytes": case.bytes_moved,
            "multiply_adds": case.multiply_adds,
            "arithmetic": case.arithmetic,
            "sets": case.sets,
            "sides": {},
        }
        for case in (*cases, *roofs.values())
    }
    return {
        "kind": options.kind,
        "machine": machine_name(options.kind),
        "threads": threads,
        "date": datetime.datetime.now(datetime.timezone.utc).strftime("%Y-%m-%d %H:%M UTC"),
        "versions": {},
        "missing": {},
        "roofs": {what: entries[case.name] for what, case in roofs.items()},
        "cases": {case.name: entries[case.name] for case in cases},
    }


def progress(what: str) -> None:
    print(f"[{time.monotonic() - STARTED:5.1f} s] {what}", file=sys.stderr, flush=True)


def end_turn(record: report.Record, side: sides.Side, program: Program, result: Result, is_last: bool) -> bool:
    """Notes what the program has said of itself. False if the side is accy's, and failed."""
    if program.missing:
        record["missing"][side.name] = program.missing
    if program.version:
        record["versions"][side.name] = program.version
    status, complaints = program.close() if is_last else (0, "")
    if not side.name.startswith("accy"):
        return True
    if complaints:
        print(complaints[-4000:], file=sys.stderr)
    return not ("failure" in result or program.missing or status)


def measure(
    record: report.Record,
    chosen: list[sides.Side],
    cases: list[workloads.Case],
    roofs: dict[str, workloads.Case],
    env: dict[str, str],
    turns: int,
    save: Callable[[], None],
) -> bool:
    """Fills in the record, and says whether accy's sides all ran and were right."""
    entries = record["cases"] | {case.name: record["roofs"][what] for what, case in roofs.items()}
    cases = cases + [case for case in roofs.values() if case not in cases]
    record["missing"] |= {side.name: side.missing for side in chosen if side.missing}
    programs = [(side, Program(side.command, env), side.share_of(cases)) for side in chosen if not side.missing]
    sound, saved = True, time.monotonic()
    try:
        for case in cases:
            serving = [(side, program, share) for side, program, share in programs if case in share]
            results = take_turns([program for _, program, _ in serving], case, turns)
            entries[case.name]["sides"] |= {side.name: each for (side, _, _), each in zip(serving, results) if each}
            for (side, program, share), result in zip(serving, results):
                sound &= end_turn(record, side, program, result, case is share[-1])
            if time.monotonic() > saved + 5:  # A run that is cut short keeps most of what it has.
                save()
                saved = time.monotonic()
                progress(case.name)
    finally:
        for _, program, _ in programs:
            program.close()
    save()
    return sound


def main() -> int:
    options = parse_arguments()
    cache = options.cache.resolve()
    cases, roofs = choose_cases(options)
    chosen = sides.all_sides(options.kind, options.accy.resolve(), cache)
    wanted = "^accy" if options.scaling else options.sides
    chosen = [side for side in chosen if re.search(wanted, side.name) and side.share_of(cases)]
    if not cases or not chosen:
        sys.exit("no side that is chosen runs a case that is chosen")

    fewer = [1 << k for k in range((options.threads - 1).bit_length())] if options.scaling else []
    records = [new_record(options, threads, cases, roofs) for threads in (*fewer, options.threads)]
    if options.peers:
        add_earlier_peers(records[-1], json.loads(options.peers.read_text()))
    for folder in (cache, options.out):
        folder.mkdir(parents=True, exist_ok=True)
    stem = options.out / (f"{options.kind}-scaling" if options.scaling else options.kind)
    subject, table, chart = (
        (records, report.scaling_markdown, charts.scaling)
        if options.scaling
        else (records[0], report.markdown, charts.ratios)
    )

    def save() -> None:
        files = {".json": json.dumps(subject, indent=1), ".md": table(subject), ".svg": chart(subject)}
        for suffix, text in files.items():
            stem.with_suffix(suffix).write_text(text.rstrip() + "\n", encoding="utf-8")

    sides.prepare(chosen, cases, len(os.sched_getaffinity(0)), cache, sides.environment(options.threads, cache))
    progress("compiled")
    if options.compile_only:
        for side in chosen:
            progress(f"{side.name}: {side.missing or 'ready'}")
        return int(any(side.missing for side in chosen))
    sound = [
        measure(each, chosen, cases, roofs, sides.environment(each["threads"], cache), options.turns, save)
        for each in records
    ]
    print(table(subject), end="")
    return int(not all(sound))


if __name__ == "__main__":
    sys.exit(main())
