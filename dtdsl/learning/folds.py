"""Inner folds. They follow from what rows hold, so the order of the table does not matter."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from dtdsl import threads
from dtdsl.data.table import Floats
from dtdsl.learning.problem import mixed
from dtdsl.learning.records import Array
from dtdsl.learning.sample import Sample

Result = TypeVar("Result")

FEWEST_TO_HOLD_OUT = 10  # rows, or groups of rows
_THREADED_CELLS = 1 << 15


def can_hold_out(sample: Sample) -> bool:
    groups = sample.problem.groups
    units = sample.rows if groups is None else np.unique(groups[sample.rows])
    return len(units) >= FEWEST_TO_HOLD_OUT


def inner_folds(sample: Sample, count: int) -> Array:
    """Each row's fold, or -1 outside the sample. Classes are dealt evenly; groups stay whole."""
    problem, rows = sample.problem, sample.rows
    prints = problem.fingerprints[rows] + sample.weights[rows].astype(np.float32).view(np.uint32)
    labels, unit = problem.labels[rows], np.arange(len(rows))
    if problem.groups is not None:
        names, unit = np.unique(problem.groups[rows], return_inverse=True)
        row_prints, prints = prints, np.zeros(len(names), np.uint64)
        row_labels, labels = labels, np.zeros(len(names), labels.dtype)
        np.add.at(prints, unit, row_prints)
        np.maximum.at(labels, unit, row_labels)
    dealt = np.empty(len(prints), np.int32)
    dealt[np.lexsort((_scattered(prints), labels))] = np.arange(len(prints)) % count
    folds = np.full(len(sample.weights), -1, np.int32)
    folds[rows] = dealt[unit]
    return folds


def _scattered(prints: Array) -> Array:
    """Copies of a row get unrelated hashes. Dealt in turn, they would make the folds alike, and
    a tree that had learned the noise of some folds would do well on the others.
    """
    order = np.argsort(prints)
    ordered, hashes = prints[order], np.empty_like(prints)
    copy_numbers = np.arange(len(prints)) - ordered.searchsorted(ordered)
    hashes[order] = ordered + copy_numbers.astype(np.uint64)
    return mixed(hashes)


def cross_validate(
    sample: Sample, count: int, score: Callable[[Sample, Floats], Result], used: int | None = None
) -> list[Result]:
    """`score` of each fold's training sample and the weights of its held-out rows.

    With `used`, only so many of the folds are scored.
    """
    dealt = inner_folds(sample, count)

    def one_fold(fold: int) -> Result:
        held = dealt == fold
        return score(Sample(sample.problem, sample.weights * ~held), sample.weights * held)

    # A large table's folds take turns, sharing the threads, so that one sorted copy is in memory.
    cells = len(sample.rows) * len(sample.problem.columns)
    in_parallel = sample.problem.is_small and cells >= _THREADED_CELLS
    return list((threads.each if in_parallel else map)(one_fold, range(used or count)))
