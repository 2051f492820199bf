"""Turns a run's record into a Markdown table of ratios against the fastest peer."""

from typing import Any

Record = dict[str, Any]


def duration(nanoseconds: float) -> str:
    for unit, size in (("ms", 1e6), ("µs", 1e3)):
        if nanoseconds >= size:
            return f"{nanoseconds / size:.4g} {unit}"
    return f"{nanoseconds:.3g} ns"


def _row(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def markdown(record: Record) -> str:
    """The ratio is the peer's time over accy's. Further accy devices are set against the first."""
    first, *others = ["accy cpu"] if record["kind"] == "cpu" else ["accy cuda", "accy vulkan"]
    head = ["Case", first, "GB/s", "Fastest peer", "Its time", "Ratio"]
    for name in others:
        head += [name, f"Of {first}"]
    lines = [f"{record['machine']}, {record['threads']} threads, {record['date']}", ""]
    lines += [_row(head), _row(["---"] * len(head))]
    notes = [f"- {name} did not run: {reason}" for name, reason in record["missing"].items()]
    if "peers_from" in record:
        notes.append(f"- Times of sides that were not run are from an earlier run: {record['peers_from']}")

    for name, case in record["cases"].items():
        times = {side: result["nanoseconds"] for side, result in case["sides"].items() if "nanoseconds" in result}
        failures = {side: result["failure"] for side, result in case["sides"].items() if "failure" in result}
        notes += [f"- {side} failed on {name}: {failure}" for side, failure in failures.items()]
        peer = min((side for side in times if not side.startswith("accy")), key=times.__getitem__, default="")

        def time(side: str) -> str:
            return duration(times[side]) if side in times else "failed" if side in failures else ""

        def ratio(over: str, under: str) -> str:
            return f"{times[over] / times[under]:.2f}" if over in times and under in times else ""

        speed = f"{case['bytes'] / times[first]:.0f}" if first in times else ""
        cells = [name, time(first), speed, peer, time(peer), ratio(peer, first)]
        for side in others:
            cells += [time(side), ratio(first, side)]
        lines.append(_row(cells))
    return "\n".join([*lines, "", *notes]).rstrip() + "\n"
