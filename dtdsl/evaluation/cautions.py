"""What a reader of the figures should be told, so as not to be misled by them."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from dtdsl.diagnostics import Diagnostic
from dtdsl.evaluation.estimates import Estimator
from dtdsl.language.values import show_value

_FEW_ROWS = 30


def cautions(estimator: Estimator) -> list[Diagnostic]:
    return [*_baseline(estimator), *_coverage(estimator)]


def score_cautions(estimator: Estimator) -> Iterator[Diagnostic]:
    """For where the metrics of scores are shown."""
    evidence, auc = estimator.evidence, estimator.estimate("auc")
    if auc.interval and auc.interval[1] < 0.5:
        message = f"AUC {auc.value:.3f} is worse than chance"
        hint = "a higher score must mean the positive class: is this the other class's score?"
        yield Diagnostic("reversed-score", message, hint=hint, severity="warning")
    if evidence.scores and np.count_nonzero(rows := evidence.scores.class_rows) > 1:
        smallest = int(np.where(rows > 0, rows, np.inf).argmin())
        if rows[smallest] < _FEW_ROWS and not estimator.is_population:
            label = show_value(evidence.classes[smallest])
            message = f"class {label} has only {rows[smallest]:.0f} of the rows"
            hint = "with so few, the intervals of AUC and other metrics of scores are too narrow"
            yield Diagnostic("few-rows", message, hint=hint, severity="notice")


def _baseline(estimator: Estimator) -> Iterator[Diagnostic]:
    evidence, accuracy = estimator.evidence, estimator.estimate("accuracy")
    if accuracy.value is None:
        return
    actual, baseline = evidence.counts.actual, evidence.value("baseline_accuracy")
    majority = show_value(evidence.classes[int(actual.argmax())])
    if baseline == 1:
        message = f"every decided row is {majority}, so these rows cannot test the model"
        yield Diagnostic("one-class", message, severity="warning")
        return
    always = f"the majority baseline: always answering {majority} gets {baseline:.3f}"
    if accuracy.value <= baseline + 1e-12:
        message = f"accuracy {accuracy.value:.3f} does not beat {always}"
        hint = "judge the model by balanced accuracy, recall or MCC"
        yield Diagnostic("baseline", message, hint=hint, severity="warning")
    elif accuracy.interval and accuracy.interval[0] <= baseline:
        message = f"the interval of accuracy {accuracy.value:.3f} includes {always}"
        yield Diagnostic("near-baseline", message, severity="notice")


def _coverage(estimator: Estimator) -> Iterator[Diagnostic]:
    confusion, scores = estimator.evidence.confusion, estimator.evidence.scores
    if confusion.undecided:
        message = f"{confusion.undecided:,.0f} of {confusion.rows:,.0f} rows are undecided"
        overall = confusion.counts.trace() / confusion.rows
        hint = f"the figures leave them out; counted as wrong, they make accuracy {overall:.3f}"
        yield Diagnostic("undecided", message, hint=hint, severity="warning")
    if scores and (unscored := round(confusion.decided - scores.class_rows.sum())) > 0:
        message = f"{unscored:,} of {confusion.decided:,.0f} decided rows have no score"
        hint = "AUC, the other metrics of scores and the curves leave them out"
        yield Diagnostic("missing-scores", message, hint=hint, severity="warning")
