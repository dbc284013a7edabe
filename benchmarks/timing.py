"""Timing both sides in one run, and printing the result as a Markdown table."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

_LONG = 10.0  # seconds; a longer run is not repeated


class Timed(NamedTuple):
    seconds: float
    result: Any


def fastest(work: Callable[[], Any], repeats: int = 3) -> Timed:
    best = Timed(float("inf"), None)
    for _ in range(repeats):
        started = time.perf_counter()
        result = work()
        best = Timed(min(best.seconds, time.perf_counter() - started), result)
        if best.seconds > _LONG:
            break
    return best


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for cells in (header, ["---"] * len(header)):
        print("| " + " | ".join(cells) + " |")
    for cells in rows:
        print("| " + " | ".join(cells) + " |", flush=True)
    print()
