#!/usr/bin/env python3
"""Times accy beside its peers, and writes KIND.json and KIND.md. Fails if accy did not run, or gave a wrong result."""

import argparse
import datetime
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import report
import sides
import workloads

BUILD = Path(__file__).resolve().parent.parent / "build"
GPU_CACHE_BYTES = 128 << 20  # No smaller than the L2 cache of any GPU that is measured.


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("kind", choices=["cpu", "gpu"])
    add("--group", choices=workloads.GROUPS, help="only the cases of this group")
    add("--cases", default="", metavar="REGEX", help="only these, such as 'softmax|sum 67108864'")
    add("--sides", default="", metavar="REGEX", help="only these, such as 'accy' or '^(?!accy)'")
    add("--peers", type=Path, metavar="JSON", help="take the peers that are not run from an earlier record")
    add("--accy", type=Path, default=BUILD / "dev/benchmarks/accy_bench", help="accy's side, already built")
    add("--out", type=Path, default=BUILD / "results", help="the folder for the record and the table")
    add("--cache", type=Path, default=BUILD / "peers", help="the folder for compiled peers, which may be kept")
    add("--threads", type=int, default=len(os.sched_getaffinity(0)))
    add("--seconds", type=float, default=0.12, help="to spend timing each side of each case")
    add("--shrink", type=int, default=1, metavar="N", help="divide sizes by N squared, to try the benchmarks quickly")
    add("--compile-only", action="store_true", help="fill the folder for compiled peers, and time nothing")
    arguments = parser.parse_args()
    if min(arguments.threads, arguments.seconds, arguments.shrink) <= 0:
        parser.error("--threads, --seconds and --shrink must be positive")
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


def main() -> int:
    options = parse_arguments()
    cache = options.cache.resolve()
    cache_bytes = cpu_cache_bytes() if options.kind == "cpu" else GPU_CACHE_BYTES
    cases = workloads.all_cases(options.kind, cache_bytes, options.seconds, options.shrink)
    cases = [case for case in cases if re.search(options.cases, case.name) and options.group in (None, case.group)]
    chosen = sides.all_sides(options.kind, options.accy.resolve(), cache)
    chosen = [side for side in chosen if re.search(options.sides, side.name) and side.share_of(cases)]
    if not cases or not chosen:
        sys.exit("no side that is chosen runs a case that is chosen")

    record: report.Record = {
        "kind": options.kind,
        "machine": machine_name(options.kind),
        "threads": options.threads,
        "date": datetime.datetime.now(datetime.timezone.utc).strftime("%Y-%m-%d %H:%M UTC"),
        "versions": {},
        "missing": {},
        "cases": {case.name: {"bytes": case.bytes_moved, "sets": case.sets, "sides": {}} for case in cases},
    }
    if options.peers:
        add_earlier_peers(record, json.loads(options.peers.read_text()))
    for folder in (cache, options.out):
        folder.mkdir(parents=True, exist_ok=True)

    def save() -> None:
        (options.out / f"{options.kind}.json").write_text(json.dumps(record, indent=1) + "\n")
        (options.out / f"{options.kind}.md").write_text(report.markdown(record), encoding="utf-8")

    started = time.monotonic()

    def progress(what: str) -> None:
        print(f"[{time.monotonic() - started:5.1f} s] {what}", file=sys.stderr, flush=True)

    env = sides.environment(options.threads, cache)
    sides.prepare(chosen, cases, len(os.sched_getaffinity(0)), cache, env)
    progress("compiled")
    if options.compile_only:
        for side in chosen:
            progress(f"{side.name}: {side.missing or 'ready'}")
        return int(any(side.missing for side in chosen))
    failed = False
    for side in chosen:
        troubles = 0
        for case, result in sides.run(side, cases, env):
            record["cases"][case.name]["sides"][side.name] = result
            troubles += "failure" in result
            save()  # A run that is cut short keeps what it has.
        if side.missing:
            record["missing"][side.name] = side.missing
        if side.version:
            record["versions"][side.name] = side.version
        failed |= side.name.startswith("accy") and bool(troubles or side.missing)
        progress(f"{side.name}: {side.missing or f'done, {troubles} failed'}")
    save()
    print(report.markdown(record), end="")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
