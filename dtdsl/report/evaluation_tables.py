"""The parts that an evaluation's text is made of: titles, cells, footnotes, the rules."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence

from dtdsl.evaluation.estimates import Estimate
from dtdsl.evaluation.result import Evaluation
from dtdsl.language.nodes import Value
from dtdsl.language.values import show_value
from dtdsl.phrases import count, plural
from dtdsl.report.terminal import figure, paragraph, table, with_interval

_TITLES = {"recall": "recall (sensitivity)", "precision": "precision (PPV)"}
_PROPER = "AUC MCC NPV AC1 Brier Hand Till Jaccard Fowlkes Mallows Yule Scott Krippendorff Gwet"
_WORDS = {word.lower(): word for word in f"{_PROPER} Bennett Cramer F G Q S V".split()}
_SHORT = {"negative_predictive_value": "NPV", "precision_at_prevalence": "PPV at prevalence"}
_COUNTS = ("positives", "negatives", "errors", "rows", "_df")
LISTED = 40  # rules or thresholds, in the short view


def title_of(name: str, short: bool = False) -> str:
    """A metric's name, for reading."""
    if name in (special := _SHORT if short else _TITLES):
        return special[name]
    words = (_WORDS.get(x, x.upper() if x[1:2].isdigit() else x) for x in name.split("_"))
    return " ".join(words).replace("Hand Till", "Hand-Till")


def compared(
    header: list[str],
    entries: Sequence[tuple[str, Mapping[str, Estimate]]],
    sizes: Sequence[list[str]],
    names: Sequence[str],
) -> str:
    """A row for each class or group, and a column for each metric."""
    notes = Notes()
    cells = {
        name: [notes.marked(cell(of[name], intervals=True), of[name]) for _, of in entries]
        for name in names
    }
    rows = [
        [label, *size, *row]
        for (label, _), size, *row in zip(entries, sizes, *cells.values(), strict=True)
    ]
    titles = [*header, *(title_of(name, short=True) for name in names)]
    return table(titles, rows, right=range(1, len(header)), keep=len(header)) + notes.text()


def rule_table(found: Evaluation, everything: bool) -> Iterator[str]:
    if not found.rules:
        return
    listed, lines = list(found.rules), []
    if len(listed) > LISTED and not everything:
        largest = sorted(listed, key=lambda rule: (rule.line is not None, -rule.rows))[:LISTED]
        listed = [rule for rule in listed if any(rule is other for other in largest)]
        lines.append(f"These are the largest {LISTED} of {len(found.rules):,}; --all lists each.")
    shared = any(rule.shared_rows for rule in listed)
    rows = []
    for rule in listed:
        depth = 0 if lines else rule.depth  # a choice of rules has no nesting to show
        for heading in () if lines else rule.headings:
            text = _indented(heading.text, heading.depth)
            rows.append([str(heading.line or ""), text, *[""] * (2 + shared)])
        text = _indented(rule.text, depth) + (
            f" because {show_value(rule.reason)}" if rule.reason else ""
        )
        right = cell(rule.accuracy, intervals=True) if rule.fired else "never fired"
        sizes = [count(rule.rows), *([count(rule.shared_rows)] if shared else [])]
        rows.append([str(rule.line or ""), text, *sizes, right])
    header = ["line", "rule", "rows", *(["shared"] if shared else []), "share correct"]
    if shared:
        lines.append("A shared row met an unknown condition, and reached other rules too.")
    if idle := [rule.line for rule in found.rules if not rule.fired]:
        where = f" (line{'s' * (len(idle) > 1)} {some_of(idle)})" if None not in idle else ""
        lines.append(f"{plural(len(idle), 'rule')} never fired{where}.")
    rules = table(header, rows, right=[0, *range(2, len(header) - 1)], wrap=1)
    yield "\n".join([rules, *map(paragraph, lines)])


def _indented(text: str, depth: int) -> str:
    return "  " * min(depth, 8) + text


class Notes:
    """Footnotes: why a value in a table is undefined, or what an average left out."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}

    def marked(self, text: str, estimate: Estimate) -> str:
        if estimate.reason:
            note = f"undefined: {estimate.reason}"
        elif estimate.left_out:
            note = f"leaves out {some_of(estimate.left_out)}"
        else:
            return text
        return f"{text} [{self._numbers.setdefault(note, len(self._numbers) + 1)}]"

    def text(self) -> str:
        return "".join(f"\n{paragraph(f'[{at}] {note}')}" for note, at in self._numbers.items())


def value_text(name: str, estimate: Estimate) -> str:
    if estimate.value is not None and name.endswith(_COUNTS):
        return count(estimate.value)
    return figure(estimate.value)


def cell(estimate: Estimate | None, intervals: bool = False) -> str:
    if estimate is None or math.isnan(float(estimate)):
        return "-"
    if intervals and estimate.interval:
        shown = with_interval(estimate.value, estimate.interval)
        return shown if "-" in shown else shown.replace(" to ", "-")
    return figure(estimate.value)


def some_of(labels: Sequence[Value | None], most: int = 8) -> str:
    shown = ", ".join(show_value(label) for label in labels[:most] if label is not None)
    return shown + (f" and {len(labels) - most:,} more" if len(labels) > most else "")
