"""What each threshold on a score would give: curves, and the choice of an operating point."""

from __future__ import annotations

import math
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtdsl.data.table import Floats
from dtdsl.evaluation.confusion import ratio
from dtdsl.evaluation.intervals import LEVEL, wilson
from dtdsl.evaluation.ranking import Ranking
from dtdsl.evaluation.ranking import delong_components as delong_components
from dtdsl.evaluation.ranking import delong_variance as delong_variance
from dtdsl.evaluation.scores import Scores

Points = dict[str, NDArray[Any]]  # columns of equal length

CURVES = ("roc", "precision-recall", "lift", "calibration", "thresholds")
_CALIBRATION_BINS = 10
_SAME = 1e-12


@dataclass(frozen=True, eq=False)
class Thresholds:
    """A row is called positive when its score is at least the threshold.

    The thresholds fall from infinity, which calls no row positive, to the lowest score.
    """

    threshold: Floats
    tp: Floats
    fp: Floats

    @classmethod
    def of(cls, ranking: Ranking) -> Thresholds:
        sides = ranking.positives, ranking.negatives
        rising = np.unique(np.concatenate([*(side.scores for side in sides), [np.inf]]))
        return cls(rising[::-1] + 0.0, *(side.at_least(rising)[::-1] * 1.0 for side in sides))

    @property
    def fn(self) -> Floats:
        return np.asarray(self.tp[-1] - self.tp)

    @property
    def tn(self) -> Floats:
        return np.asarray(self.fp[-1] - self.fp)

    @property
    def recall(self) -> Floats:
        return ratio(self.tp, self.tp[-1])

    @property
    def specificity(self) -> Floats:
        return ratio(self.tn, self.fp[-1])

    @property
    def precision(self) -> Floats:
        return ratio(self.tp, self.tp + self.fp)

    def roc(self) -> Points:
        return {
            "threshold": self.threshold,
            "false_positive_rate": ratio(self.fp, self.fp[-1]),
            "true_positive_rate": self.recall,
        }

    def precision_recall(self) -> Points:
        points = {"threshold": self.threshold, "recall": self.recall, "precision": self.precision}
        return {name: column[1:] for name, column in points.items()}

    def lift(self) -> Points:
        share = ratio(self.tp + self.fp, self.tp[-1] + self.fp[-1])
        points = {"threshold": self.threshold, "share_of_rows": share, "recall": self.recall}
        points["lift"] = ratio(self.recall, share)
        return {name: column[1:] for name, column in points.items()}

    def table(self) -> Points:
        cells = {"tp": self.tp, "fp": self.fp, "fn": self.fn, "tn": self.tn}
        return {
            "threshold": self.threshold,
            **{name: np.round(cell).astype(np.int64) for name, cell in cells.items()},
            "recall": self.recall,
            "specificity": self.specificity,
            "precision": self.precision,
            "negative_predictive_value": ratio(self.tn, self.tn + self.fn),
            "informedness": self.recall + self.specificity - 1,
        }

    # Each choice is a position. Of equally good ones, the highest threshold is taken.

    def for_sensitivity(self, wanted: float) -> int:
        """The most specific point that is at least this sensitive, then the most sensitive."""
        fewest = self.fp[np.argmax(self.recall >= wanted - _SAME)]
        return int(np.flatnonzero(self.fp == fewest)[-1])

    def for_specificity(self, wanted: float) -> int:
        return _first_best(np.where(self.specificity >= wanted - _SAME, self.recall, -1))

    def for_youden(self) -> int:
        return _first_best(self.recall + self.specificity)

    def for_least_cost(self, costs: Floats, prevalence: float | None = None) -> int:
        """`costs` is [actual, predicted], the negative class first."""
        share = prevalence or self.tp[-1] / (self.tp[-1] + self.fp[-1])
        of_negatives = costs[0, 0] * self.specificity + costs[0, 1] * (1 - self.specificity)
        of_positives = costs[1, 1] * self.recall + costs[1, 0] * (1 - self.recall)
        return _first_best(
            -(share * of_positives + (1 - share) * of_negatives) / (costs.max() or 1)
        )


def calibration(scores: Scores, position: int, level: float = LEVEL) -> Points | None:
    """Stated against observed probability: for each value if they are few, or else each tenth."""
    if (stated := scores.probability_of(position)) is None:
        return None
    distinct = np.unique(stated)
    edges = np.arange(_CALIBRATION_BINS) / _CALIBRATION_BINS
    bins = np.searchsorted(distinct if len(distinct) <= len(edges) else edges, stated, "right")
    each = scores.each
    rows, total, found = (
        np.bincount(bins, each * amount) for amount in (1, stated, scores.actual == position)
    )
    total, found, rows = (column[rows > 0] for column in (total, found, rows))
    ends = np.array([wilson(*pair, level) for pair in zip(found, rows, strict=True)]).reshape(-1, 2)
    return {
        "probability": total / rows,
        "observed": found / rows,
        "low": ends[:, 0],
        "high": ends[:, 1],
        "rows": np.round(rows).astype(np.int64),
    }


def curve(scores: Scores, name: str, position: int, level: float = LEVEL) -> Points | None:
    """One of CURVES, for a class against the rest. None where it is undefined."""
    if name == "calibration":
        return calibration(scores, position, level) if len(scores.actual) else None
    ranking = scores.ranking(position)
    if ranking is None or not ranking.positives.total or not ranking.negatives.total:
        return None
    found = Thresholds.of(ranking)
    makers = {"roc": found.roc, "precision-recall": found.precision_recall, "lift": found.lift}
    return makers.get(name, found.table)()


def short_threshold(thresholds: Floats, at: int) -> float:
    """One of the falling thresholds, cut to as few digits as still divide the rows alike."""
    exact = float(thresholds[at])
    lower = thresholds[at + 1] if at + 1 < len(thresholds) else -math.inf
    cuts = (Context(digits, ROUND_FLOOR).create_decimal(repr(exact)) for digits in range(3, 18))
    return next((cut for cut in map(float, cuts) if cut > lower), exact)


def _first_best(merit: Floats) -> int:
    return int(np.argmax(merit >= merit.max() - _SAME))
