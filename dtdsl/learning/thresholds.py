"""Where a threshold goes in the gap between two training values."""

from __future__ import annotations

from decimal import Decimal
from functools import lru_cache


@lru_cache(maxsize=4096)
def threshold_between(low: float, high: float) -> float:
    """The shortest decimal in the middle half of the gap: nearest the midpoint, then lower."""
    # The ends count as the decimals that people see, scaled to whole numbers with whole quarters.
    ends = [Decimal(repr(end)).as_tuple() for end in (low, high)]
    scale = min(int(end.exponent) for end in ends) - 2
    below, above = (
        (-1) ** sign * int("".join(map(str, digits))) * 10 ** (int(exponent) - scale)
        for sign, digits, exponent in ends
    )
    first, middle, last = (3 * below + above) // 4, (below + above) // 2, (below + 3 * above) // 4
    if first <= 0 <= last:
        return 0.0

    def length(whole: int) -> int:
        return len(str(abs(whole)).rstrip("0"))

    # Any step wider than the stretch has at most one multiple in it, and this step finds that too.
    step = 10 ** len(str(last - first))
    while (lowest := -(-first // step) * step) > last:
        step //= 10
    fitting = list(range(lowest, last + 1, step))
    if length(lowest) == 1 or length(fitting[-1]) == 1:
        # Around a power of ten, 0.9 is as short as 1.
        fitting = list(range(-(-first * 10 // step) * step // 10, last + 1, max(step // 10, 1)))
    best = min(fitting, key=lambda whole: (length(whole), abs(whole - middle), whole))
    threshold = float(f"{best}e{scale}")
    return threshold if low <= threshold < high else low
