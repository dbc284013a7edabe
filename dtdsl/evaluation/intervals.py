"""Confidence intervals. Counts may be fractional, as they are at an effective sample size."""

from __future__ import annotations

import math
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from dtdsl.data.table import Floats
from dtdsl.evaluation.confusion import Counts
from dtdsl.evaluation.scores import Scores

Interval = tuple[float, float]

LEVEL = 0.95
RESAMPLES = 2_000
_FEWEST_RESAMPLES = 200
_DRAWS = 4_000_000  # the resamples times the cells or entries of each; fewer resamples keep to it
_SCORE_ENTRIES = 1_000
_SMOOTHED_CLASSES = 32


def normal_quantile(level: float) -> float:
    return NormalDist().inv_cdf((1 + level) / 2)


def wilson(successes: float, trials: float, level: float = LEVEL) -> Interval:
    z = normal_quantile(level)
    failures = max(trials - successes, 0)
    centre = (successes + z * z / 2) / (trials + z * z)
    margin = z * math.sqrt(successes * failures / trials + z * z / 4) / (trials + z * z)
    return (centre - margin if successes else 0.0, centre + margin if failures else 1.0)


def exact(successes: float, trials: float, level: float = LEVEL) -> Interval:
    """Clopper and Pearson's."""
    from scipy.special import betaincinv

    tail, failures = (1 - level) / 2, max(trials - successes, 0)
    low = betaincinv(successes, failures + 1, tail) if successes else 0.0
    high = betaincinv(successes + 1, failures, 1 - tail) if failures else 1.0
    return float(low), float(high)


def normal(value: float, variance: float, level: float = LEVEL) -> Interval:
    margin = normal_quantile(level) * math.sqrt(variance)
    return value - margin, value + margin


def ratio_of_proportions(a: float, b: float, c: float, d: float, level: float = LEVEL) -> Interval:
    """Of a / (a + b) to c / (c + d), by the log method."""
    low_is_zero, high_is_infinite = not a, not c
    a, b, c, d = _without_zeros(a, b, c, d)
    variance = 1 / a - 1 / (a + b) + 1 / c - 1 / (c + d)
    low, high = map(math.exp, normal(math.log(a / (a + b) * (c + d) / c), variance, level))
    return 0.0 if low_is_zero else low, math.inf if high_is_infinite else high


def odds_ratio(a: float, b: float, c: float, d: float, level: float = LEVEL) -> Interval:
    """Of a / b to c / d, by the log method."""
    low_is_zero, high_is_infinite = not a * d, not b * c
    a, b, c, d = _without_zeros(a, b, c, d)
    variance = 1 / a + 1 / b + 1 / c + 1 / d
    low, high = map(math.exp, normal(math.log(a * d / (b * c)), variance, level))
    return 0.0 if low_is_zero else low, math.inf if high_is_infinite else high


def _without_zeros(*cells: float) -> tuple[float, ...]:
    """Haldane's correction."""
    return cells if all(cells) else tuple(cell + 0.5 for cell in cells)


def percentiles(resampled: Floats, level: float = LEVEL) -> Interval | None:
    """Over the resamples in which the metric is defined, if that is at least half of them."""
    defined = resampled[~np.isnan(resampled)]
    if 2 * len(defined) < resampled.size:
        return None
    low, high = np.quantile(defined, [(1 - level) / 2, (1 + level) / 2])
    return float(low), float(high)


def resampled_counts(counts: Counts, resamples: int, seed: int) -> Counts:
    """Bootstrap resamples of the rows, drawn as counts, so that their number costs nothing.

    They are drawn as if there were one more right row and one more wrong one, spread evenly over
    the cells. Otherwise a few rows without a mistake would give an interval of no width.
    """
    row, column, cells = counts.row, counts.column, counts.cells
    seen = np.flatnonzero(counts.actual + counts.predicted)
    if 1 < len(seen) <= _SMOOTHED_CLASSES:
        size = len(seen)
        matrix = np.where(np.eye(size), 1 / size, 1 / (size * size - size))
        matrix[np.searchsorted(seen, row), np.searchsorted(seen, column)] += cells
        row, column, cells = np.repeat(seen, size), np.tile(seen, size), matrix.ravel()
    drawn = _draw(cells, float(counts.rows), resamples, seed, len(cells))
    return counts.with_cells(row, column, drawn)


def resampled_scores(scores: Scores, resamples: int, seed: int) -> tuple[Scores, Scores]:
    """The entries that are drawn from, and the resamples of them."""
    few = _thinned(scores)
    drawn = _draw(few.each, few.each.sum(), resamples, seed, len(few.actual) * few.size)
    return few, replace(few, weights=drawn)


def _draw(weights: Floats, rows: float, resamples: int, seed: int, work: int) -> Floats:
    resamples = min(resamples, max(_FEWEST_RESAMPLES, _DRAWS // work))
    generator = np.random.default_rng(seed)
    # Whole numbers of rows are drawn from the same shares, however those were arrived at.
    shares = np.round(weights / weights.sum(), 14)
    return generator.multinomial(max(round(rows), 1), shares / shares.sum(), resamples).astype(
        float
    )


def _thinned(scores: Scores) -> Scores:
    """Few enough entries to resample. Neighbours in the ranking of a class become one entry.

    The groups shrink to single rows at both ends, where precision and log loss are decided.
    """
    if scores.weights is not None or len(scores.actual) <= 20 * _SCORE_ENTRIES:
        scores = scores.merged()
    present = np.flatnonzero(scores.class_rows).tolist()
    if len(scores.actual) <= _SCORE_ENTRIES:
        return scores
    groups = max(20, _SCORE_ENTRIES // len(present))
    chosen, weights, each = [], [], scores.each
    for position in present:
        own = np.flatnonzero(scores.actual == position)
        by = scores.score if scores.score is not None else scores.for_class(position)
        assert by is not None
        own = own[np.argsort(by[own])]
        edges = np.arange(len(own) + 1)
        if len(own) > groups:
            odds = float(len(own)) ** np.linspace(-1, 1, groups)
            edges = np.unique(np.r_[0, np.round(len(own) * odds / (1 + odds)), len(own)]).astype(
                int
            )
        chosen.append(own[(edges[:-1] + edges[1:]) // 2])
        weights.append(np.add.reduceat(each[own], edges[:-1]))
    return replace(scores.take(np.concatenate(chosen)), weights=np.concatenate(weights))
