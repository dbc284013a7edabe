"""Thresholds of tools that cast a value to 32 bits before they compare it."""

from __future__ import annotations

import math

import numpy as np


def boundary(threshold: float) -> float:
    """The largest 64-bit float that, cast to 32 bits, is at most the threshold."""
    below = np.float32(threshold)
    if float(below) > threshold:
        below = np.nextafter(below, np.float32(-np.inf))
    halfway = (float(below) + float(np.nextafter(below, np.float32(np.inf)))) / 2
    return halfway if np.float32(halfway) == below else math.nextafter(halfway, -math.inf)


def rounded(value: float) -> float:
    return float(np.float32(value))
