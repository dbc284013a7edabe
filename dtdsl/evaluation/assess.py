"""From labelled predictions and the user's options to an evaluation."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dtdsl.data.remarks import listing
from dtdsl.diagnostics import DtdslError
from dtdsl.evaluation import limits
from dtdsl.evaluation.confusion import Codes, Confusion
from dtdsl.evaluation.costs import cost_matrix
from dtdsl.evaluation.estimates import Estimator
from dtdsl.evaluation.metrics import Evidence, find_metric
from dtdsl.evaluation.operating import operating_point
from dtdsl.evaluation.options import EvaluateOptions
from dtdsl.evaluation.result import Evaluation
from dtdsl.evaluation.scores import Scores
from dtdsl.language.nodes import Value
from dtdsl.language.values import show_value


@dataclass(frozen=True, eq=False)
class Groups:
    """The subgroups that a column makes."""

    name: str
    values: Sequence[Value]
    codes: Codes  # each entry's position in `values`, or -1 where it has none

    def __post_init__(self) -> None:
        refuse_many_groups(self.name, self.values)


def refuse_many_groups(name: str, values: Collection[Value]) -> None:
    if len(values) > limits.GROUPS:
        message = f"`{name}` makes more groups than the limit of {limits.GROUPS:,}"
        raise DtdslError("limit", message)


@dataclass(frozen=True, eq=False)
class Answers:
    """What a model said of labelled rows. An entry may stand for many equal rows."""

    classes: tuple[Value, ...]
    actual: Codes
    predicted: Codes  # -1 is undecided
    rows: Codes | None = None  # in each entry; None is one each
    scores: Scores | None = None  # of every entry, NaN where it has none
    groups: Groups | None = None
    ordered: bool = False

    def evidence(self, entries: Any = None) -> Evidence:
        def chosen(array: Any) -> Any:
            return array if array is None or entries is None else array[entries]

        predicted, scores = chosen(self.predicted), self.scores
        confusion = Confusion.of(self.classes, chosen(self.actual), predicted, chosen(self.rows))
        if scores is not None:
            scores = scores if entries is None else scores.take(entries)
            if confusion.undecided or scores.missing.any():
                scores = scores.take((predicted >= 0) & ~scores.missing)
        return Evidence(confusion, scores, ordered=self.ordered)


def assess(
    answers: Answers, positive: int | None, options: EvaluateOptions, is_population: bool = False
) -> Evaluation:
    if options.prevalence is not None and positive is None:
        raise no_positive("a prevalence", answers.classes)
    if options.operating_point and positive is None:
        raise no_positive("an operating point", answers.classes)
    asked = tuple(find_metric(name).name for name in options.metric)
    costs = cost_matrix(options.costs, answers.classes) if options.costs else None

    def evaluation(entries: Any = None) -> Evaluation:
        evidence = answers.evidence(entries)
        evidence = replace(evidence, positive=positive, costs=costs, prevalence=options.prevalence)
        settings = options.level, options.exact, options.bootstrap, options.seed
        return Evaluation(Estimator(evidence, *settings, is_population=is_population), asked=asked)

    whole = evaluation()
    points = tuple(operating_point(whole.estimator, goal) for goal in options.operating_point)
    whole = replace(whole, operating_points=points)
    if (groups := answers.groups) is None:
        return whole
    order = np.argsort(groups.codes, kind="stable")
    missing, *each = np.split(
        order, np.searchsorted(groups.codes[order], range(len(groups.values)))
    )
    parts = zip((*groups.values, None), (*each, missing), strict=True)
    found = {value: evaluation(entries) for value, entries in parts if len(entries)}
    return replace(whole, by=groups.name, groups=found)


def no_positive(what: str, classes: Sequence[Value]) -> DtdslError:
    hint = f"name it with --positive; the classes are {listing(map(show_value, classes))}"
    return DtdslError(
        "no-positive", f"{what} needs a positive class, and none is evident", hint=hint
    )
