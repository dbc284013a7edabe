"""An evaluation as text."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from dtdsl.evaluation.estimates import Estimate
from dtdsl.evaluation.metrics import averages_of, find_metric
from dtdsl.evaluation.result import Evaluation
from dtdsl.language.nodes import Value
from dtdsl.language.values import cell_text, show_value
from dtdsl.report.terminal import (
    count,
    figure,
    paragraph,
    percent,
    plural,
    span,
    table,
    width,
    with_interval,
)

_TITLES = {"recall": "recall (sensitivity)", "precision": "precision (PPV)"}
_WORDS = {word.lower(): word for word in ("AUC", "MCC", "NPV", "Brier", "Hand", "Till")}
_SHORT = {"negative_predictive_value": "NPV", "precision_at_prevalence": "PPV at prevalence"}
_COUNTS = ("positives", "negatives", "errors", "rows", "_df")
_MATRIX_CLASSES = 30
_LISTED = 40  # rules, thresholds or mistakes, in the short view


def title_of(name: str, short: bool = False) -> str:
    """A metric's name, for reading."""
    if name in (special := _SHORT if short else _TITLES):
        return special[name]
    words = (_WORDS.get(x, x.upper() if x[1:2].isdigit() else x) for x in name.split("_"))
    return " ".join(words).replace("Hand Till", "Hand-Till")


def evaluation_text(found: Evaluation, everything: bool = False, thresholds: bool = False) -> str:
    names = found.headline
    if everything:
        rest = (x for x in found.metrics if not find_metric(x).average)
        whole = (x for x in rest if found.positive is not None or not find_metric(x).is_per_class)
        names = tuple(dict.fromkeys([*names, *whole]))
    sections = [
        _heading(found),
        _confusion(found),
        _metrics(found, names),
        *(_every_class(found) if everything else _classes(found)),
        *_truth(found),
        *(_thresholds(found, everything) if thresholds else ()),
        *_operating_points(found),
        *_groups(found),
        *_rules(found, everything),
    ]
    return "\n\n".join(sections) + "\n"


def _heading(found: Evaluation) -> str:
    rows = plural(found.rows, "row")
    if found.undecided:
        rows += f", {count(found.undecided)} undecided. Every figure is over the"
        rows += (
            f" {count(found.rows - found.undecided)} decided (coverage {figure(found.coverage)})"
        )
    lines = [f"{found.title}: {rows}." if found.title else f"{rows}."]
    if found.positive is not None:
        lines.append(f"Positive class: {show_value(found.positive)}.")
    elif len(found.classes) == 2:
        lines.append("Positive class: none given, so both are shown.")
    if found.evidence.prevalence:
        lines.append(f"Stated prevalence: {percent(found.evidence.prevalence)}.")
    return "\n".join(map(paragraph, lines))


def _confusion(found: Evaluation) -> str:
    labels, matrix = [cell_text(label) for label in found.classes], found.confusion
    if len(labels) > _MATRIX_CLASSES:
        mistakes = matrix * (1 - np.eye(len(labels), dtype=int))
        worst = np.argsort(-mistakes, axis=None, kind="stable")[: min(10, (mistakes > 0).sum())]
        pairs = zip(*np.unravel_index(worst, matrix.shape), strict=True)
        listed = [[labels[a], labels[p], count(matrix[a, p])] for a, p in pairs]
        mistakes_table = table(["actual", "predicted", "rows"], listed, right=[2])
        return f"The most common mistakes among {len(labels):,} classes:\n{mistakes_table}"
    names, cells = labels, matrix.tolist()
    if max(map(len, [*labels, " " * 18])) + sum(len(label) + 2 for label in labels) > width():
        names = [f"{number:>2} {label}" for number, label in enumerate(labels, 1)]
        labels = [str(number) for number in range(1, len(labels) + 1)]
    if found.undecided:
        labels = [*labels, "(undecided)"]
        cells = np.column_stack([matrix, found.evidence.confusion.undecided_by_class]).tolist()
    rows = [[name, *map(count, row)] for name, row in zip(names, cells, strict=True)]
    return table(["actual \\ predicted", *labels], rows, right=range(1, len(labels) + 1))


def _metrics(found: Evaluation, names: Iterable[str]) -> str:
    rows = []
    for name in names:
        estimate, title = found[name], title_of(name)
        if estimate.average and not name.startswith(estimate.average):
            title = f"{estimate.average} {title}"
        remark = estimate.reason or span(estimate.interval)
        if name == "baseline_accuracy" and estimate.value is not None:
            remark = f"always {show_value(found.classes[found.confusion.sum(axis=1).argmax()])}"
        if estimate.left_out:
            remark = f"{remark}  without {_some(estimate.left_out)}".lstrip()
        rows.append([title, _value(name, estimate), remark])
    interval = "" if found.estimator.is_population else f"{percent(found.level)} interval"
    return table(["metric", "value", interval], rows, [1], wrap=2)


def _classes(found: Evaluation) -> Iterator[str]:
    if found.positive is not None and len(found.classes) <= 2:
        return
    names = ["recall", "precision", "f1", *(["auc"] if found.is_graded else [])]
    entries = [(cell_text(label), of_class) for label, of_class in found.per_class.items()]
    totals = [count(rows) for rows in found.confusion.sum(axis=1).tolist()]
    for kind in ("macro", "weighted"):
        entries.append((f"({kind})", {name: found[f"{kind}_{name}"] for name in names}))
    yield _compared(["class", "rows"], entries, [[x] for x in (*totals, "", "")], names)


def _every_class(found: Evaluation) -> Iterator[str]:
    kinds, rows, notes = ("macro", "micro", "weighted"), [], _Notes()
    for name in found.per_class[found.classes[0]]:
        metric = find_metric(name)
        row = [title_of(name)]
        for label, of_class in found.per_class.items():
            value = found.evidence.value(metric, found.classes.index(label))
            if math.isnan(value):
                row.append(notes.marked("-", of_class[name]))
            else:
                row.append(_value(name, Estimate(value)))
        for kind in kinds:
            average = found[f"{kind}_{name}"] if kind in averages_of(metric) else None
            shown = average is not None and metric.method != "none"
            row.append(notes.marked(_dashed(average), average) if average and shown else "")
        rows.append(row)
    header = ["per class", *map(cell_text, found.classes), *(f"({kind})" for kind in kinds)]
    yield table(header, rows, right=range(1, len(header))) + notes.text()


def _truth(found: Evaluation) -> Iterator[str]:
    if truth := found.true_error:
        sample = found.sample_error
        exact = f"exact: {count(truth.wrong)} of {plural(truth.combinations, 'combination')}"
        exact += f", {count(truth.undecided)} of them undecided" if truth.undecided else ""
        estimated = f"{span(sample.interval)}, from {plural(found.rows, 'row')}"
        rows = [
            ["sample error", figure(sample.value), estimated],
            ["true error", figure(truth.error), exact],
        ]
        yield table(None, rows[found.estimator.is_population :], right=[1], wrap=2)


def _thresholds(found: Evaluation, everything: bool) -> Iterator[str]:
    header = ["score >=", "TP", "FP", "FN", "TN", "recall", "specificity", "precision", "NPV"]
    curves = found.curves("thresholds")
    if not curves:
        yield paragraph(f"There are no thresholds: {found['auc'].reason}.")
    for label, points in curves.items():
        columns, total = list(points.values()), len(points["threshold"]) - 1
        shown = np.linspace(1, total, total if everything else min(total, _LISTED)).round()
        rows = [
            [
                cell_text(float(columns[0][at])),
                *(count(column[at]) for column in columns[1:5]),
                *(_dashed(Estimate(column[at])) for column in columns[5:9]),
            ]
            for at in map(int, shown)
        ]
        some = f" ({len(rows)} of {total:,}; --all lists each)" if len(rows) < total else ""
        heading = paragraph(f"Thresholds for {show_value(label)}{some}:")
        yield f"{heading}\n{table(header, rows, right=range(len(header)))}"


def _operating_points(found: Evaluation) -> Iterator[str]:
    for point in found.operating_points:
        where = "no row is positive"
        if math.isfinite(point.threshold):
            where = f"positive if score >= {cell_text(point.threshold)}"
        cells = ", ".join(f"{name.upper()} {count(rows)}" for name, rows in point.counts.items())
        rows = [
            [f"  {title_of(name)}", figure(x.value), x.reason or span(x.interval)]
            for name, x in point.metrics.items()
        ]
        heading = paragraph(f"Operating point for {point.goal}: {where}")
        yield f"{heading}\n  {cells}\n{table(None, rows, right=[1])}"
    if found.operating_points:
        yield paragraph("A threshold chosen on these rows will do less well on new ones.")


def _groups(found: Evaluation) -> Iterator[str]:
    if found.by is None:
        return
    names = ["accuracy", "balanced_accuracy", "macro_f1"]
    if found.positive is not None:
        names = ["accuracy", "recall", "specificity", "precision"]
    names += [*(["auc"] if found.is_graded else []), *found.asked]
    header = [found.by, "rows", *(["coverage"] if found.undecided else [])]
    groups = found.groups.items()
    entries = [("(missing)" if x is None else cell_text(x), group.metrics) for x, group in groups]
    sizes = [[count(x.rows), figure(x.coverage)][: len(header) - 1] for _, x in groups]
    yield _compared(header, entries, sizes, list(dict.fromkeys(names)))


def _compared(
    header: list[str],
    entries: Sequence[tuple[str, Mapping[str, Estimate]]],
    sizes: Sequence[list[str]],
    names: Sequence[str],
) -> str:
    """A row for each class or group, and a column for each metric."""
    notes = _Notes()
    cells = {
        name: [notes.marked(_dashed(of[name], intervals=True), of[name]) for _, of in entries]
        for name in names
    }
    rows = [
        [label, *size, *row]
        for (label, _), size, *row in zip(entries, sizes, *cells.values(), strict=True)
    ]
    titles = [*header, *(title_of(name, short=True) for name in names)]
    return table(titles, rows, right=range(1, len(header)), keep=len(header)) + notes.text()


def _rules(found: Evaluation, everything: bool) -> Iterator[str]:
    if not found.rules:
        return
    listed, lines = list(found.rules), []
    if len(listed) > _LISTED and not everything:
        largest = sorted(listed, key=lambda rule: (rule.line is not None, -rule.rows))[:_LISTED]
        listed = [rule for rule in listed if any(rule is other for other in largest)]
        lines.append(f"These are the largest {_LISTED} of {len(found.rules):,}; --all lists each.")
    shared = any(rule.shared_rows for rule in listed)
    rows = []
    for rule in listed:
        text = rule.text + (f" because {show_value(rule.reason)}" if rule.reason else "")
        right = _dashed(rule.accuracy, intervals=True) if rule.fired else "never fired"
        sizes = [count(rule.rows), *([count(rule.shared_rows)] if shared else [])]
        rows.append([str(rule.line or ""), text, *sizes, right])
    header = ["line", "rule", "rows", *(["shared"] if shared else []), "share correct"]
    if shared:
        lines.append("A shared row met an unknown condition, and reached other rules too.")
    if idle := [rule.line for rule in found.rules if not rule.fired]:
        where = f" (line{'s' * (len(idle) > 1)} {_some(idle)})" if None not in idle else ""
        lines.append(f"{plural(len(idle), 'rule')} never fired{where}.")
    rules = table(header, rows, right=[0, *range(2, len(header) - 1)], wrap=1)
    yield "\n".join([rules, *map(paragraph, lines)])


class _Notes:
    """Footnotes: why a value in a table is undefined, or what an average left out."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}

    def marked(self, text: str, estimate: Estimate) -> str:
        if estimate.reason:
            note = f"undefined: {estimate.reason}"
        elif estimate.left_out:
            note = f"leaves out {_some(estimate.left_out)}"
        else:
            return text
        return f"{text} [{self._numbers.setdefault(note, len(self._numbers) + 1)}]"

    def text(self) -> str:
        return "".join(f"\n{paragraph(f'[{at}] {note}')}" for note, at in self._numbers.items())


def _value(name: str, estimate: Estimate) -> str:
    if estimate.value is not None and name.endswith(_COUNTS):
        return count(estimate.value)
    return figure(estimate.value)


def _dashed(estimate: Estimate | None, intervals: bool = False) -> str:
    if estimate is None or math.isnan(float(estimate)):
        return "-"
    if intervals and estimate.interval:
        return f"{figure(estimate.value)} ({span(estimate.interval, 2).replace(' to ', '-')})"
    return with_interval(estimate.value, None)


def _some(labels: Sequence[Value | None], most: int = 8) -> str:
    shown = ", ".join(show_value(label) for label in labels[:most] if label is not None)
    return shown + (f" and {len(labels) - most:,} more" if len(labels) > most else "")
