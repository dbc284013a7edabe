"""A model's out-of-fold predictions, and the metrics of them: pooled, and fold by fold."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtdsl.data.table import Floats
from dtdsl.engine.predictions import UNDECIDED, Predictions
from dtdsl.evaluation.confusion import Confusion, Counts
from dtdsl.evaluation.metrics import Evidence, Metric, calculate
from dtdsl.evaluation.resampling import Codes, Rows
from dtdsl.evaluation.scores import Scores
from dtdsl.language.nodes import Value


@dataclass(frozen=True, eq=False)
class Labels:
    """What the rows truly are, and what the metrics need to know of the classes."""

    classes: tuple[Value, ...]
    actual: Codes
    positive: int | None = None
    ordered: bool = False
    costs: Floats | None = None
    prevalence: float | None = None

    def evidence(self, confusion: Confusion, scores: Scores | None = None) -> Evidence:
        return Evidence(confusion, scores, self.positive, self.costs, self.ordered, self.prevalence)


@dataclass(frozen=True, eq=False)
class HeldOut:
    """An entry for each time that a row was tested, fold after fold."""

    labels: Labels
    rows: Rows
    sizes: Sequence[int]  # of the folds
    codes: NDArray[np.int32]
    probabilities: Floats  # [entry, class]
    score: Floats | None = None
    score_class: int | None = None

    @classmethod
    def joined(cls, labels: Labels, folds: Sequence[tuple[Rows, Answers]]) -> HeldOut:
        parts = [answers for _, answers in folds]
        scores = [part.score for part in parts if part.score is not None]
        return cls(
            labels,
            np.concatenate([rows for rows, _ in folds]),
            [len(rows) for rows, _ in folds],
            np.concatenate([part.codes for part in parts]),
            np.concatenate([part.probabilities for part in parts]),
            np.concatenate(scores) if len(scores) == len(parts) else None,
            parts[0].score_class if len(scores) == len(parts) else None,
        )

    def take(self, entries: NDArray[Any] | slice, sizes: Sequence[int] | None = None) -> HeldOut:
        rows, score = self.rows[entries], None if self.score is None else self.score[entries]
        chosen = self.codes[entries], self.probabilities[entries], score, self.score_class
        return HeldOut(self.labels, rows, sizes or [len(rows)], *chosen)

    @cached_property
    def once(self) -> HeldOut:
        """Each row's first entry, in row order."""
        return self.take(np.unique(self.rows, return_index=True)[1])

    @cached_property
    def strict(self) -> HeldOut:
        """With each undecided row given a wrong class, and the worst score."""
        actual, size, score = self.actual, len(self.labels.classes), self.score
        undecided = self.codes == UNDECIDED
        unscored = undecided if score is None else undecided | np.isnan(score)
        if not unscored.any():
            return self
        wrong = (actual + 1 + self.rows % (size - 1)) % size
        probabilities = np.where(undecided[:, None], 0.0, self.probabilities)
        probabilities[undecided, wrong[undecided]] = 1
        if score is not None:
            worst = np.where(actual == self.score_class, -1, 1) * np.finfo(np.float64).max
            score = np.where(unscored, worst, score)
        codes = np.where(undecided, wrong, self.codes).astype(np.int32)
        return replace(self, codes=codes, probabilities=probabilities, score=score)

    @cached_property
    def actual(self) -> Codes:
        return self.labels.actual[self.rows]

    @cached_property
    def right(self) -> NDArray[np.bool_]:
        return np.asarray(self.codes == self.actual)

    @cached_property
    def weights(self) -> Floats:
        """A row counts once, however often it was tested."""
        return 1 / np.bincount(self.rows)[self.rows]

    @cached_property
    def fold_of(self) -> Rows:
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @cached_property
    def evidence(self) -> Evidence:
        """Of all folds together."""
        found = Confusion.of(self.labels.classes, self.actual, self.codes, self.weights)
        # Ten tenths of a row must make exactly one.
        counts, undecided = found.counts.round(9), found.undecided_by_class.round(9)
        confusion = Confusion(found.classes, counts, undecided)
        return self.labels.evidence(confusion, self._scores(slice(None), self.weights))

    def value(self, metric: Metric) -> float:
        """From pooled counts. Scores of different fits do not rank together, so those by fold."""
        if not ranks_rows(metric):
            return self.evidence.value(metric)
        return mean_where_defined(self.by_fold(metric))

    def by_fold(self, metric: Metric) -> Floats:
        """NaN for a fold in which the metric is undefined."""
        if metric.name not in self._by_fold:
            self._by_fold[metric.name] = self._fold_values(metric)
        return self._by_fold[metric.name]

    def without_each_fold(self, metric: Metric) -> Floats:
        """The metric of all the other folds' entries together."""
        if metric.uses_scores:
            others = (self.fold_of != fold for fold in range(len(self.sizes)))
            return np.array([self._score_value(metric, entries) for entries in others])
        counts = self._counts_by_fold
        rest = counts.with_cells(counts.row, counts.column, counts.cells.sum(0) - counts.cells)
        return calculate(metric, rest, self.evidence.scope(metric))

    def predictions(self) -> Predictions:
        classes, no_leaf = self.labels.classes, np.full(len(self.rows), -1, np.int32)
        blended = np.full((1, len(classes)), np.nan), self.probabilities
        return Predictions(classes, self.codes, no_leaf, *blended, self.score, self.score_class)

    def _fold_values(self, metric: Metric) -> Floats:
        if metric.name == "coverage":
            return np.asarray(np.bincount(self.fold_of, self.codes != UNDECIDED) / self.sizes)
        if metric.uses_scores:
            ends = np.cumsum(self.sizes).tolist()
            folds = (slice(end - size, end) for end, size in zip(ends, self.sizes, strict=True))
            return np.array([self._score_value(metric, entries) for entries in folds])
        found = calculate(metric, self._counts_by_fold, self.evidence.scope(metric))
        return np.broadcast_to(found, len(self.sizes))

    def _score_value(self, metric: Metric, entries: NDArray[Any] | slice) -> float:
        scores = self._scores(entries)
        if ranks_rows(metric) and np.count_nonzero(scores.class_rows) < 2:
            return np.nan
        return float(calculate(metric, scores, self.evidence.scope(metric)))

    def _scores(self, entries: NDArray[Any] | slice, weights: Floats | None = None) -> Scores:
        size, kept = len(self.labels.classes), self.codes[entries] != UNDECIDED
        score = None if self.score is None else self.score[entries]
        if score is not None:
            kept &= ~np.isnan(score)
        weights = None if weights is None or weights.min() == 1 else weights
        given = self.actual[entries], self.probabilities[entries], score, self.score_class
        scores = Scores(size, *given, weights)
        return scores if kept.all() else scores.take(kept)

    @cached_property
    def _counts_by_fold(self) -> Counts:
        size, decided = len(self.labels.classes), self.codes != UNDECIDED
        keys = self.actual[decided].astype(np.intp) * size + self.codes[decided]
        occupied, cell = np.unique(keys, return_inverse=True)
        shape = len(self.sizes), len(occupied)
        cells = np.bincount(self.fold_of[decided] * shape[1] + cell, minlength=shape[0] * shape[1])
        row, column = np.divmod(occupied, size)
        return self.evidence.counts.with_cells(row, column, cells.reshape(shape).astype(float))

    @cached_property
    def _by_fold(self) -> dict[str, Floats]:
        return {}


@dataclass(frozen=True, eq=False)
class Answers:
    """Predictions in an experiment's own numbering of the classes, as plain arrays."""

    codes: NDArray[np.int32]
    probabilities: Floats
    score: Floats | None = None
    score_class: int | None = None

    @classmethod
    def of(cls, found: Predictions, positions: Sequence[int] | None, size: int) -> Answers:
        """`positions` has the number of each of the model's classes, where those differ."""
        if positions is None:
            return cls(found.codes, found.probabilities, found.score, found.score_class)
        probabilities = np.zeros((len(found.codes), size))
        probabilities[:, positions] = found.probabilities
        probabilities[found.codes == UNDECIDED] = np.nan
        score_class = None if found.score_class is None else positions[found.score_class]
        return cls(renumbered(found.codes, positions), probabilities, found.score, score_class)

    def take(self, rows: Rows) -> Answers:
        score = None if self.score is None else self.score[rows]
        return Answers(self.codes[rows], self.probabilities[rows], score, self.score_class)


def renumbered(codes: NDArray[np.int32], positions: Sequence[int] | None) -> NDArray[np.int32]:
    return codes if positions is None else np.array([*positions, UNDECIDED], np.int32)[codes]


def ranks_rows(metric: Metric) -> bool:
    return metric.kind == "ranking" or metric.method == "delong"


def mean_where_defined(values: Floats) -> float:
    defined = values[~np.isnan(values)]
    return float(defined.mean()) if len(defined) else np.nan
