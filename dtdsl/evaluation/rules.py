"""How each rule of a tree did."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dtdsl.engine.predictions import UNDECIDED, Predictions
from dtdsl.evaluation.confusion import Codes
from dtdsl.evaluation.estimates import Estimate, Estimator
from dtdsl.language import nodes as n
from dtdsl.language import walk
from dtdsl.language.printer import print_expression
from dtdsl.language.typecheck import Checked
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
    by_class: tuple[int, ...] = ()  # its rows, by their actual class

    @property
    def fired(self) -> bool:
        return bool(self.rows or self.shared_rows)

    def to_json(self) -> dict[str, Any]:
        names = (
            "line",
            "text",
            "label",
            "reason",
            "rows",
            "right",
            "by_class",
            "shared_rows",
            "fired",
        )
        return {name: getattr(self, name) for name in names} | {"accuracy": self.accuracy.to_json()}


def rule_results(
    checked: Checked,
    predictions: Predictions,
    actual: Codes,
    rows: Codes,
    shared: Codes,
    estimator: Estimator,
) -> tuple[RuleResult, ...]:
    """Each prediction stands for `rows` rows. `shared` counts the shared rows of each leaf."""
    size, places = len(predictions.classes), len(checked.leaves) + len(_WITHOUT_A_LEAF)
    several = places - 1 - (predictions.codes == UNDECIDED)
    place = np.where(predictions.leaf < 0, several, predictions.leaf)
    by_class = np.bincount(place * size + actual, rows, places * size).reshape(places, size)
    right = np.bincount(place, rows * (actual == predictions.codes), places)

    def result(at: int, decides: bool, **about: Any) -> RuleResult:
        own, hits = tuple(by_class[at].astype(int).tolist()), int(right[at])
        accuracy = estimator.proportion(hits, sum(own)) if decides else _DECIDES_NOTHING
        return RuleResult(rows=sum(own), right=hits, accuracy=accuracy, by_class=own, **about)

    found = []
    for at, (start, depth) in enumerate(_branches(checked.model.body)):
        leaf = checked.leaves[at]
        label = None if isinstance(leaf.label, n.NoLabel) else leaf.label
        line, text = leaf.span and leaf.span.line, f"{start}-> {show_value(leaf.label)}"
        about = {"reason": leaf.reason, "shared_rows": int(shared[at]), "depth": depth}
        found.append(result(at, label is not None, line=line, text=text, label=label, **about))
    for at, text in enumerate(_WITHOUT_A_LEAF, len(checked.leaves)):
        if by_class[at].any():
            found.append(
                result(at, at == places - 1, line=None, text=text, label=None, reason=None)
            )
    return tuple(found)


_DECIDES_NOTHING = Estimate(None, reason="it decides nothing")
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


class RuleTally:
    """Superseded by tally.Tally."""

    def __init__(self, compiled: Any) -> None:
        self._checked = compiled.checked

    def add(self, table: Any, predictions: Predictions, is_right: Any) -> None:
        self._found, self._right = predictions, is_right

    def results(self, estimator: Estimator) -> tuple[RuleResult, ...]:
        found = replace(self._found, classes=estimator.evidence.classes)
        actual = np.where(self._right, found.codes, (found.codes + 1) % len(found.classes))
        rows, shared = np.ones(len(actual), int), np.zeros(len(self._checked.leaves), int)
        return rule_results(self._checked, found, actual, rows, shared, estimator)
