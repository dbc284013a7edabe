"""Entropy and the measures built on it, in bits, from class counts."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

from dtdsl.diagnostics import DtdslError

Counts = Iterable[float] | Mapping[Any, float]


def entropy(counts: Counts) -> float:
    """The entropy of class counts or probabilities: `entropy([9, 5])` is 0.940."""
    parts = _numbers(counts)
    total = sum(parts)
    shares = (part / total for part in parts if part)
    return sum((-share * math.log2(share) for share in shares if share), 0.0)


def remainder(branches: Iterable[Counts]) -> float:
    """The entropy left after a split, given the class counts of each branch."""
    table = _table(branches)
    total = sum(map(sum, table))
    return sum(sum(branch) * entropy(branch) for branch in table) / total if total else 0.0


def gain(branches: Iterable[Counts], missing: float = 0) -> float:
    """The entropy that a split removes. As in C4.5, rows with the value `missing` gain nothing."""
    table = _table(branches)
    known, (unknown,) = sum(map(sum, table)), _numbers([missing])
    removed = max(entropy(map(sum, zip(*table, strict=True))) - remainder(table), 0.0)
    return removed * known / (known + unknown) if known else 0.0


def gain_ratio(branches: Iterable[Counts], missing: float = 0) -> float:
    """The gain over the entropy of the branches' sizes; 0 if all rows take one branch."""
    table = _table(branches)
    split_info = entropy([*map(sum, table), missing])
    return gain(table, missing) / split_info if split_info else 0.0


def _numbers(counts: Any) -> list[float]:
    given = counts.values() if isinstance(counts, Mapping) else counts
    parts: list[Any] = list(given) if isinstance(given, Iterable) else [None]
    if not all(isinstance(part, Real) and not part < 0 and part < 1e300 for part in parts):
        message = "counts are a list of numbers from 0 to 1e300, such as [9, 5]"
        raise DtdslError("bad-argument", message)
    return [float(part) for part in parts]


def _table(branches: Any) -> list[list[float]]:
    rows: list[Any] = list(branches) if isinstance(branches, Iterable) else [None]
    if all(isinstance(row, Mapping) for row in rows):
        labels = dict.fromkeys(label for row in rows for label in row)
        rows = [[row.get(label, 0) for label in labels] for row in rows]
    table = [_numbers(row) for row in rows]
    if len(set(map(len, table))) > 1:
        raise DtdslError("bad-argument", "each branch needs a count for every class")
    return table
