"""How each rule of a tree did."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtdsl.data.table import Table
from dtdsl.engine.compiled import Compiled
from dtdsl.engine.predictions import UNDECIDED, Predictions
from dtdsl.evaluation.estimates import Estimate, Estimator
from dtdsl.language import nodes as n
from dtdsl.language import walk
from dtdsl.language.printer import print_expression
from dtdsl.language.values import show_value


@dataclass(frozen=True)
class RuleResult:
    """A leaf. Entries without a line hold the other rows, so that `rows` adds up to the table."""

    line: int | None
    text: str  # its branch, as in `elif age < 18 -> "no"`
    label: n.Value | None
    reason: str | None
    rows: int  # that reached this leaf and no other
    right: int
    accuracy: Estimate
    shared_rows: int = 0  # that reached it among others, because a condition was unknown
    depth: int = 0  # the number of decisions around its own

    @property
    def fired(self) -> bool:
        return bool(self.rows or self.shared_rows)

    def to_json(self) -> dict[str, Any]:
        names = ("line", "text", "label", "reason", "rows", "right", "shared_rows", "fired")
        return {name: getattr(self, name) for name in names} | {"accuracy": self.accuracy.to_json()}


class RuleTally:
    """Counts the rows of each leaf, a batch at a time."""

    def __init__(self, compiled: Compiled) -> None:
        self._compiled = compiled
        # After the leaves: an unwritten `else`, then several ways undecided and decided.
        self._size = len(compiled.checked.leaves) + 3
        self._rows, self._right, self._shared = np.zeros((3, self._size), np.int64)

    def add(self, table: Table, predictions: Predictions, is_right: NDArray[np.bool_]) -> None:
        several = np.flatnonzero(predictions.leaf < 0)
        place = predictions.leaf.copy()
        place[several] = self._size - 1 - (predictions.codes[several] == UNDECIDED)
        self._rows += np.bincount(place, minlength=self._size)
        self._right += np.bincount(place[is_right], minlength=self._size)
        if len(several):
            reached = self._compiled.visits(table.take(several)).leaves
            self._shared += np.bincount(reached, minlength=self._size)

    def results(self, estimator: Estimator) -> tuple[RuleResult, ...]:
        checked = self._compiled.checked
        found = []
        counts = zip(self._rows.tolist(), self._right.tolist(), self._shared.tolist(), strict=True)
        undecided = Estimate(None, reason="it decides nothing")
        branches = _branches(checked.model.body)
        for leaf, (start, depth) in zip(checked.leaves, branches, strict=True):
            rows, right, shared = next(counts)
            label = None if isinstance(leaf.label, n.NoLabel) else leaf.label
            accuracy = undecided if label is None else estimator.proportion(right, rows)
            line, text = leaf.span and leaf.span.line, f"{start}-> {show_value(leaf.label)}"
            found.append(
                RuleResult(line, text, label, leaf.reason, rows, right, accuracy, shared, depth)
            )
        for text, (rows, right, _) in zip(_WITHOUT_A_LEAF, counts, strict=True):
            if rows:
                decides = text == _WITHOUT_A_LEAF[-1]
                accuracy = estimator.proportion(right, rows) if decides else undecided
                found.append(RuleResult(None, text, None, None, rows, right, accuracy))
        return tuple(found)


_WITHOUT_A_LEAF = (
    "no rule applies",
    "unknown condition: undecided",
    "unknown condition: several rules decide",
)


def _branches(body: n.Block) -> list[tuple[str, int]]:
    """For each leaf, the words that lead to it, and how deep its decision is."""
    starts = {}
    for block, depth in walk.blocks(body):
        for index, branch in enumerate(block.branches if isinstance(block, n.Decision) else ()):
            if isinstance(branch.body, n.Leaf):
                start = "else"
                if branch.condition is not None:
                    start = f"{'elif' if index else 'if'} {print_expression(branch.condition)}"
                starts[id(branch.body)] = f"{start} ", depth
    return [starts.get(id(leaf), ("", 0)) for leaf in walk.leaves(body)]
