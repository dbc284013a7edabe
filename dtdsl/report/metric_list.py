"""The table of metrics, for the command line and for the manual."""

from __future__ import annotations

import math

from dtdsl.evaluation.formulas import TABLE, Metric
from dtdsl.report.terminal import paragraph

_BETTER = {1: "higher", -1: "lower", 0: ""}
_INTERVALS = {"proportion": "Wilson", "delong": "DeLong", "none": ""}
_MORE = (
    "f3 and the like give F-beta for any beta. A metric per class has the averages macro_NAME,"
    " micro_NAME and weighted_NAME; AUC and average precision have no micro average."
)


def metric_list() -> str:
    lines = []
    for metric in TABLE:
        about = [_range(metric)]
        about += [f"{_BETTER[metric.direction]} is better"] if metric.direction else []
        about += ["per class"] if metric.is_per_class else []
        lines += [f"{metric.name}  ({', '.join(about)})", paragraph(metric.formula, "    ")]
        if metric.synonyms:
            lines.append(paragraph(f"also {', '.join(metric.synonyms)}", "    "))
    return "\n".join([*lines, "", paragraph(_MORE)]) + "\n"


def metric_table(per_class: bool) -> str:
    """As Markdown."""
    rows = [["Metric", "Also", "Formula", "Range", "Better", "Interval"], ["---"] * 6]
    rows += [
        [
            f"`{metric.name}`",
            ", ".join(f"`{name}`" for name in metric.synonyms),
            metric.formula.replace("*", "\\*"),
            _range(metric),
            _BETTER[metric.direction],
            _INTERVALS.get(metric.method, metric.method),
        ]
        for metric in TABLE
        if metric.is_per_class == per_class
    ]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _range(metric: Metric) -> str:
    low, high = metric.range
    if math.isinf(high):
        return "any number" if math.isinf(low) else f"from {low:g}"
    return f"{low:g} to {high:g}"
