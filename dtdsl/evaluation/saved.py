"""Reading any model's saved predictions: labels, scores and groups."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dtdsl.data.cells import find_label, folded
from dtdsl.data.loading import Sheet, labelled_rows, read_column, read_labels
from dtdsl.data.options import NOMINAL, ReadOptions
from dtdsl.data.remarks import listing
from dtdsl.data.table import Column, Floats
from dtdsl.diagnostics import DtdslError, collecting, notify, relay
from dtdsl.evaluation.assess import Answers, Groups, no_positive
from dtdsl.evaluation.confusion import Codes, positive_class
from dtdsl.evaluation.curves import Thresholds
from dtdsl.evaluation.scores import Scores
from dtdsl.language.nodes import LevelsType, Value
from dtdsl.language.values import BOOLEAN, NUMBER, cell_text, show_value

_SMALL_CODES = 20
_ROUNDING = 0.01  # of each saved probability


def labelled(sheet: Sheet, target: str, classes: Sequence[Value] | None) -> tuple[Sheet, Column]:
    """The rows that have a label, and their labels."""
    sheet = labelled_rows(sheet, target)
    labels = read_labels(sheet, target, classes)
    if np.isnan(labels.values).any():  # outside the levels that the options give the column
        rows = np.flatnonzero(~np.isnan(labels.values))
        sheet, labels = sheet.take(rows), labels.take(rows)
    return sheet, labels


def read_answers(
    sheet: Sheet, actual: str, predicted: str | None, classes: Sequence[Value] | None = None
) -> tuple[Sheet, Answers]:
    """The labelled rows, and their answers. With no column of predictions, the actual classes."""
    if classes is None and (plain := _plain_codes(sheet, actual, predicted or actual)):
        return sheet, plain
    with collecting() as notices:
        sheet, labels = labelled(sheet, actual, classes)
        said = labels if predicted is None else _predictions(sheet, predicted, labels)
    for notice in notices:
        if notice.code != "unknown-class":
            relay(notice)
    if not sheet.rows:
        raise DtdslError("no-rows", f"{sheet.name}: no row has a label in `{actual}`")
    found, known = said.levels or (), tuple(classes or labels.levels or ())
    if others := [label for label in found if label not in known]:
        where = "the classes given" if classes else f"`{actual}`"
        message = f"{listing(map(show_value, others))}: not in {where}, but counted as a class"
        notify("unknown-class", message, severity="warning")
    ordered = isinstance(labels.type, LevelsType) and labels.type.ordered and not others
    codes = labels.codes(), said.codes()
    if others and not classes and not isinstance(found[0], str):  # numbers stay in their order
        order = np.argsort(np.array(found))
        renumbered = np.append(np.argsort(order), -1)
        found, codes = (
            tuple(found[at] for at in order),
            (renumbered[codes[0]], renumbered[codes[1]]),
        )
    return sheet, Answers(found, *codes, ordered=ordered)


def _predictions(sheet: Sheet, name: str, labels: Column) -> Column:
    if set(labels.levels or ()) <= {0, 1} and labels.type != BOOLEAN:
        cells = sheet.coded(sheet.require(name)).distinct
        if cells and all(folded(cell_text(cell)) in ("true", "false") for cell in cells):
            levels = tuple(dict.fromkeys([*(labels.levels or ()), 0, 1]))
            truths = read_column(sheet, name, BOOLEAN).codes()
            positions = np.array([levels.index(0), levels.index(1), np.nan])
            return Column(name, LevelsType(levels), positions[truths])
    return read_labels(sheet, name, labels.levels)


def _plain_codes(sheet: Sheet, *names: str) -> Answers | None:
    """Arrays of booleans, or of 0, 1, 2..., are their own codes, and need no reading."""
    arrays: list[Any] = [sheet.stored.get(name) for name in names]
    if not sheet.rows or sheet.picked is not None or sheet.options != ReadOptions():
        return None
    if not all(type(array) is np.ndarray and array.dtype.kind in "bi" for array in arrays):
        return None
    size = max(int(array.max()) for array in arrays) + 1
    if not 2 <= size <= _SMALL_CODES or min(int(array.min()) for array in arrays) < 0:
        return None
    actual, predicted = (x.view(np.int8) if x.dtype.kind == "b" else x for x in arrays)
    if arrays[0].dtype.kind == "b":
        return Answers((False, True), actual, predicted) if size <= 2 else None
    if not all((actual == code).any() for code in range(size)):
        return None
    return Answers(tuple(range(size)), actual, predicted)


def read_groups(sheet: Sheet, name: str) -> Groups:
    column = read_column(sheet, name, NOMINAL)
    return Groups(name, column.levels or (), column.codes())


def score_columns(
    sheet: Sheet, given: Sequence[str], classes: Sequence[Value]
) -> dict[Value | None, str]:
    """The column for each class, from `COLUMN` or `LABEL=COLUMN`. None keys a lone column."""
    columns: dict[Value | None, str] = {}
    for text in given:
        cuts = [(text[:at], text[at + 1 :]) for at, char in enumerate(text) if char == "="]
        cut = next((cut for cut in cuts if sheet.find(cut[1])), None)
        if cut and not sheet.find(text):
            label, name = find_label(cut[0], classes), cut[1]
        elif len(given) == 1:
            return {None: text}
        else:
            label, name = _class_in(sheet.require(text), classes), text
        if columns.setdefault(label, name) != name:
            raise DtdslError("bad-option", f"class {show_value(label)} has two score columns")
    return columns


def _class_in(name: str, classes: Sequence[Value]) -> Value:
    def ends_with(label: Value) -> bool:
        return bool(
            re.search(rf"(^|[\W_]){re.escape(folded(cell_text(label)))}[)\]]?$", folded(name))
        )

    if not (fits := list(filter(ends_with, classes))):
        hint = f"write LABEL={name}; the classes are {listing(map(show_value, classes))}"
        raise DtdslError("unknown-class", f"the name `{name}` ends in no class", hint=hint)
    return max(fits, key=lambda label: (name.endswith(cell_text(label)), len(cell_text(label))))


def with_scores(
    sheet: Sheet, answers: Answers, columns: Mapping[Value | None, str], positive: object
) -> tuple[Answers, int | None]:
    """The answers with one class's score, or every class's probability; and the positive class."""
    classes, position = answers.classes, positive_class(answers.classes, positive)
    read = {label: read_column(sheet, name, NUMBER).values for label, name in columns.items()}
    if len(read) == 1:
        ((label, score),) = read.items()
        of_class = position if label is None else classes.index(label)
        if of_class is None:
            raise no_positive("a lone score column", classes)
        position = of_class if position is None else position
        scores = Scores(len(classes), answers.actual, None, score, of_class)
    else:
        if lacking := [label for label in classes if label not in read]:
            message = f"there is no score column for {listing(map(show_value, lacking))}"
            raise DtdslError("missing-column", message, hint="give one for each class, or only one")
        probabilities = np.column_stack([read[label] for label in classes])
        _check_probabilities(sheet, probabilities, next(iter(columns.values())))
        scores = Scores(len(classes), answers.actual, probabilities)
    return replace(answers, scores=scores), position


def _check_probabilities(sheet: Sheet, probabilities: Floats, name: str) -> None:
    wrong = np.abs(probabilities.sum(axis=1) - 1) > _ROUNDING * probabilities.shape[1]
    wrong |= ((probabilities < 0) | (probabilities > 1)).any(axis=1)
    if wrong.any():
        place = sheet.place(int(wrong.argmax()), name)
        message = f"{place}: the scores of the classes are not probabilities that add up to 1"
        raise DtdslError("bad-probabilities", message, hint="or give one class's score alone")


def decided_by_scores(
    answers: Answers, positive: int | None, threshold: float | None
) -> tuple[Answers, int | None]:
    """Predictions where none were saved. One class's score decides that class against the rest."""
    scores = answers.scores
    assert scores is not None
    if scores.probabilities is not None and threshold is None:
        likeliest = np.nan_to_num(scores.probabilities).argmax(axis=1)
        return replace(answers, predicted=np.where(scores.missing, -1, likeliest)), positive
    if positive is None:
        raise no_positive("a threshold", answers.classes)
    of_class = positive if scores.score_class is None else scores.score_class
    score = scores.for_class(of_class)
    assert score is not None
    label = answers.classes[of_class]
    if len(answers.classes) != 2:
        if positive != of_class:
            raise DtdslError("bad-option", "the score is not that of the positive class")
        actual: Codes = (answers.actual == of_class).astype(np.int8)
        classes, positive, of_class = (f"not {cell_text(label)}", label), 1, 1
        scores = Scores(2, actual, None, score, 1)
        answers = replace(answers, classes=classes, actual=actual, scores=scores, ordered=False)
    if threshold is None:
        threshold = _usual_threshold(scores.take(~scores.missing), of_class, label)
    predicted = ((score >= threshold) == bool(of_class)).astype(np.int8)
    predicted[scores.missing] = -1
    return replace(answers, predicted=predicted), positive


def _usual_threshold(scores: Scores, position: int, label: Value) -> float:
    threshold, why = 0.5, ""
    ranking = None if scores.score_is_probability else scores.ranking(position)
    if ranking is not None and not math.isnan(ranking.auc):
        found = Thresholds.of(ranking)
        threshold = float(found.threshold[max(found.for_youden(), 1)])
        why = ": Youden's choice on these rows, which flatters the figures that depend on it"
    message = f"a row is predicted {show_value(label)} if its score is at least"
    hint = "set another with --threshold, or give --predicted"
    message += f" {cell_text(threshold)}{why}"
    notify("threshold", message, hint=hint, severity="warning" if why else "notice")
    return threshold
