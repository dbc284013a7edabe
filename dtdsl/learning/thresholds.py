"""Where a threshold goes in the gap between two training values."""

from __future__ import annotations

from functools import lru_cache


@lru_cache(maxsize=4096)
def threshold_between(low: float, high: float) -> float:
    """The shortest decimal in the middle half of the gap: nearest the midpoint, then lower."""
    # The ends count as the decimals that people see, scaled to whole numbers with whole quarters.
    (below, low_scale), (above, high_scale) = _decimal(low), _decimal(high)
    scale = min(low_scale, high_scale) - 2
    below, above = below * 10 ** (low_scale - scale), above * 10 ** (high_scale - scale)
    first, middle, last = (3 * below + above) // 4, (below + above) // 2, (below + 3 * above) // 4
    if first <= 0 <= last:
        return 0.0

    # Any step wider than the stretch has at most one multiple in it, and this step finds that too.
    step = 10 ** len(str(last - first))
    while last // step * step < first:
        step //= 10
    if abs(middle) < step:
        step //= 10  # beside a power of ten, 0.9 is as short as 1
    under = middle // step * step
    fitting = (whole for whole in (under, under + step) if first <= whole <= last)
    best = min(fitting, key=lambda whole: abs(whole - middle))
    threshold = float(f"{best}e{scale}")
    return threshold if low <= threshold < high else low


def _decimal(value: float) -> tuple[int, int]:
    """The digits and the power of ten of a float, as Python prints it."""
    digits, _, exponent = repr(value).partition("e")
    whole, _, fraction = digits.partition(".")
    return int(whole + fraction), int(exponent or 0) - len(fraction)
