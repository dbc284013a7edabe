"""A metric's value with its interval, by the method that suits it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dtdsl.evaluation import intervals
from dtdsl.evaluation.confusion import Counts, ratio
from dtdsl.evaluation.intervals import Interval
from dtdsl.evaluation.metrics import Evidence, Metric, by_class, calculate, find_metric
from dtdsl.evaluation.scores import Scores
from dtdsl.language.nodes import Value


@dataclass(frozen=True)
class Estimate:
    value: float | None  # None where it is undefined, and then there is a reason
    interval: Interval | None = None
    method: str | None = None  # wilson, exact, log, delong or bootstrap
    reason: str | None = None
    average: str | None = None  # macro, micro or weighted
    left_out: tuple[Value, ...] = ()  # the classes that the average skips

    def __float__(self) -> float:
        return math.nan if self.value is None else float(self.value)

    def to_json(self) -> dict[str, Any]:
        parts = {
            "interval": list(self.interval or ()),
            "method": self.method,
            "reason": self.reason,
            "average": self.average,
            "left_out": list(self.left_out),
        }
        return {"value": self.value, **{key: part for key, part in parts.items() if part}}


@dataclass(frozen=True, eq=False)
class Estimator:
    """Estimates from one body of evidence. They share one set of bootstrap resamples.

    With `effective_rows`, intervals are as wide as that many independent rows would give.
    """

    evidence: Evidence
    level: float = intervals.LEVEL
    exact: bool = False
    resamples: int = intervals.RESAMPLES  # 0 leaves out the intervals that need the bootstrap
    seed: int = 0
    effective_rows: float | None = None
    is_population: bool = False  # the rows are no sample, so there are no intervals

    def estimate(self, metric: Metric | str, position: int | None = None) -> Estimate:
        """`position` picks a class other than the positive one."""
        metric = find_metric(metric) if isinstance(metric, str) else metric
        scope = self.evidence.scope(metric, position)
        average = scope if isinstance(scope, str) else None
        value = self.evidence.value(metric, position)
        if math.isnan(value):
            return Estimate(None, reason=self.evidence.reason(metric, position), average=average)
        left_out = () if isinstance(scope, int) else self.evidence.left_out(metric)
        interval, method = self._interval(metric, scope, value)
        if interval is None:
            return Estimate(value, average=average, left_out=left_out)
        low = max(min(interval[0], value), metric.range[0])
        high = min(max(interval[1], value), metric.range[1])
        return Estimate(value, (float(low), float(high)), method, None, average, left_out)

    def proportion(self, successes: float, trials: float) -> Estimate:
        if not trials:
            return Estimate(None, reason="no rows")
        if self.is_population:
            return Estimate(successes / trials)
        method, find = ("exact", intervals.exact) if self.exact else ("wilson", intervals.wilson)
        return Estimate(successes / trials, find(successes, trials, self.level), method)

    def _interval(self, metric: Metric, scope: Any, value: float) -> tuple[Interval | None, Any]:
        if metric.method == "none" or self.is_population:
            return None, None
        if metric.method == "delong":
            variance = self._auc_variance(metric, scope)
            known = not math.isnan(variance)
            return intervals.normal(value, variance, self.level) if known else None, "delong"
        if metric.method == "bootstrap" or isinstance(scope, str):
            return self._bootstrap(metric, scope, value) if self.resamples else None, "bootstrap"
        if metric.method == "log":
            return self._log_method(metric, scope), "log"
        counts = self._effective.counts
        parts = metric.compute(counts if scope is None else counts.by_class)
        found = self.proportion(*(float(part if scope is None else part[scope]) for part in parts))
        return found.interval, found.method

    def _log_method(self, metric: Metric, position: int) -> Interval:
        c = self._effective.counts.by_class
        tp, fn, fp, tn = (float(cell[position]) for cell in (c.tp, c.fn, c.fp, c.tn))
        if metric.name == "diagnostic_odds_ratio":
            return intervals.odds_ratio(tp, fn, fp, tn, self.level)
        if metric.name in ("positive_likelihood_ratio", "precision_at_prevalence"):
            low, high = intervals.ratio_of_proportions(tp, fn, fp, tn, self.level)
        else:
            low, high = intervals.ratio_of_proportions(fn, tp, tn, fp, self.level)
        if "prevalence" not in metric.needs or not (prevalence := self.evidence.prevalence):
            return low, high
        # The odds after a prediction are the odds before it times its likelihood ratio.
        low, high = (1 / (1 + end * prevalence / (1 - prevalence)) for end in (high, low))
        return (low, high) if metric.name == "npv_at_prevalence" else (1 - high, 1 - low)

    def _auc_variance(self, metric: Metric, scope: Any) -> float:
        scores = self._effective.scores
        assert scores is not None
        if scores.size == 2 and not isinstance(scope, int):
            scope = scores.score_class or 0
        if isinstance(scope, int):
            ranking = scores.ranking(scope)
            return math.nan if ranking is None else ranking.auc_variance
        rows = scores.class_rows
        if scope is None:
            return scores.pairwise_auc(metric.compute(rows))[1]
        shares = ~np.isnan(by_class(metric, scores)) * (rows if scope == "weighted" else 1)
        pairs = np.outer(np.nan_to_num(ratio(shares, rows.sum() - rows)), rows)
        return scores.pairwise_auc(pairs)[1]

    def _bootstrap(self, metric: Metric, scope: Any, value: float) -> Interval | None:
        if metric.uses_scores:
            few, resamples = self._resampled_scores
            drawn = calculate(metric, resamples, scope) + (value - calculate(metric, few, scope))
        elif isinstance(scope, int):
            drawn = calculate(metric, self._resampled_class(scope), 1)
        else:
            drawn = calculate(metric, self._resampled_counts, scope)
        return intervals.percentiles(drawn, self.level)

    def _resampled_class(self, position: int) -> Counts:
        """One class against the rest. The last is kept, as its metrics are asked for together."""
        kept = self._last_class.get(position)
        if kept is None:
            c, cell = self._effective.counts.by_class, np.arange(4)
            cells = np.array([x[position] for x in (c.tn, c.fp, c.fn, c.tp)])
            held = cell[cells > 0]
            own = Counts(2, held // 2, held % 2, cells[held], prevalence=self.evidence.prevalence)
            self._last_class.clear()
            kept = intervals.resampled_counts(own, self.resamples, self.seed)
            self._last_class[position] = kept
        return kept

    @cached_property
    def _last_class(self) -> dict[int, Counts]:
        return {}

    @cached_property
    def _effective(self) -> Evidence:
        rows = self.evidence.confusion.rows
        if self.effective_rows in (None, rows) or not rows:
            return self.evidence
        return self.evidence.scaled(self.effective_rows / rows)

    @cached_property
    def _resampled_counts(self) -> Counts:
        return intervals.resampled_counts(self._effective.counts, self.resamples, self.seed)

    @cached_property
    def _resampled_scores(self) -> tuple[Scores, Scores]:
        assert self._effective.scores is not None
        return intervals.resampled_scores(self._effective.scores, self.resamples, self.seed)
