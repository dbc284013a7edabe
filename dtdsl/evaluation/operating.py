"""Operating points: the threshold on a score that best meets a goal."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dtdsl.data.table import Floats
from dtdsl.diagnostics import DtdslError
from dtdsl.evaluation.confusion import Confusion, ratio
from dtdsl.evaluation.curves import Thresholds, short_threshold
from dtdsl.evaluation.estimates import Estimate, Estimator
from dtdsl.evaluation.metrics import Evidence
from dtdsl.evaluation.options import read_goal


@dataclass(frozen=True)
class OperatingPoint:
    goal: str
    threshold: float  # a row is positive from this score up; infinity calls none positive
    short_threshold: float  # with fewer digits, and the same effect on these rows
    counts: Mapping[str, int]  # tp, fp, fn and tn
    metrics: Mapping[str, Estimate]

    def to_json(self) -> dict[str, Any]:
        threshold = self.threshold if math.isfinite(self.threshold) else None
        metrics = {name: found.to_json() for name, found in self.metrics.items()}
        return {"goal": self.goal, "threshold": threshold, **self.counts, "metrics": metrics}


def operating_point(estimator: Estimator, goal: str) -> OperatingPoint:
    evidence, (name, wanted) = estimator.evidence, read_goal(goal)
    positive = evidence.positive
    assert positive is not None
    ranking = evidence.scores.ranking(positive) if evidence.scores else None
    if ranking is None or math.isnan(ranking.auc):
        message = f"there is no threshold to choose: {evidence.reason('auc')}"
        raise DtdslError("no-curve", message)
    found, costs = Thresholds.of(ranking), _two_way_costs(evidence, positive)
    if name == "sensitivity":
        at = found.for_sensitivity(wanted)
    elif name == "specificity":
        at = found.for_specificity(wanted)
    elif name == "youden":
        at = found.for_youden()
    else:
        at = found.for_least_cost(costs, evidence.prevalence)

    counts = {cell: round(getattr(found, cell)[at]) for cell in ("tp", "fp", "fn", "tn")}
    matrix = np.array([[counts["tn"], counts["fp"]], [counts["fn"], counts["tp"]]])
    confusion = Confusion((False, True), matrix, np.zeros(2, int))
    there = Evidence(confusion, None, 1, costs, prevalence=evidence.prevalence)
    names = ["recall", "specificity", "precision", "negative_predictive_value"]
    if evidence.prevalence:
        names += ["precision_at_prevalence", "npv_at_prevalence"]
    elif name == "cost" or evidence.costs is not None:
        names += ["expected_cost"]
    estimator = replace(estimator, evidence=there)
    metrics = {metric: estimator.estimate(metric) for metric in names}
    short = short_threshold(found.threshold, at)
    return OperatingPoint(goal, float(found.threshold[at]), short, counts, metrics)


def _two_way_costs(evidence: Evidence, positive: int) -> Floats:
    """The rest of the classes as one, each weighing as its rows."""
    if evidence.costs is None:
        return 1 - np.eye(2)
    own = np.arange(len(evidence.classes)) == positive
    rest = evidence.counts.actual * ~own
    shares = np.stack([ratio(rest, rest.sum()), own])
    return np.asarray(shares @ evidence.costs @ shares.T)
