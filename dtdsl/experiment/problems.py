"""One table with its folds and its models, read and ready. It can be sent to a worker."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtdsl.data.table import Column, Floats, Table
from dtdsl.engine.predictions import Predictions
from dtdsl.evaluation.resampling import UNTESTED, Codes, Folds, Rows, Split
from dtdsl.evaluation.truth import Concept, TrueError
from dtdsl.experiment.outcomes import Answers, Labels, renumbered
from dtdsl.experiment.results import Kind
from dtdsl.language.nodes import Value
from dtdsl.language.parser import parse_text
from dtdsl.language.typecheck import Checked, typecheck
from dtdsl.learning.options import LearnOptions
from dtdsl.learning.sketch import Sketch
from dtdsl.learning.trainer import Trainer


class Rules:
    """A rule file. It travels as text, because pickle recurses and the depth is the user's."""

    def __init__(self, text: str, name: str) -> None:
        self.text, self.name = text, name

    @cached_property
    def checked(self) -> Checked:
        return typecheck(parse_text(self.text, self.name))

    def __reduce__(self) -> tuple[Any, ...]:
        return Rules, (self.text, self.name)


@dataclass(frozen=True, eq=False)
class Fixed:
    """A written model, which has answered for every row already."""

    rules: Rules
    answers: Answers


@dataclass(frozen=True, eq=False)
class Learner:
    kind: Kind
    candidates: Sequence[Mapping[str, Any]]  # the tuned options of each; one empty if none are
    options: Sequence[LearnOptions] = ()  # for each candidate
    ignored: Sequence[str] = ()
    rival: tuple[str, Mapping[str, Any]] | None = None  # its name and fixed parameters
    sketch: tuple[Rules, Table, Column] | None = None  # with the inputs and target as it reads them
    # The table's class for each label that its rules spell in their own way.
    positions: Mapping[Value, int] | None = None


@dataclass(frozen=True, eq=False)
class Problem:
    name: str
    table: Table  # of the labelled rows. Those of a separate test set come last.
    target: str
    labels: Labels
    scheme: str
    folds: Folds
    written: Mapping[str, Fixed]
    learners: Mapping[str, Learner]
    groups: Codes | None = None
    times: Floats | None = None
    truth: Rules | None = None

    @cached_property
    def class_counts(self) -> tuple[int, ...]:
        """Of the rows that are tested."""
        tested = self.labels.actual[self.folds.times_tested > 0]
        return tuple(np.bincount(tested, minlength=len(self.labels.classes)).tolist())

    def training_rows(self, split: Split | None) -> Rows:
        """Without a split, every row but those of a separate test set."""
        if split is not None:
            return self.folds.train(split)
        if self.scheme == "test-set":
            return np.flatnonzero(self.folds.tested_in[0] == UNTESTED)
        return np.arange(self.table.rows)

    def trainer(self, model: str, candidate: int) -> Any:
        learner = self.learners[model]
        options = learner.options[candidate] if learner.options else None
        # One model's weights are no input of another.
        weights = {one.weights for other in self.learners.values() for one in other.options}
        hidden = {*weights, *learner.ignored} - {self.target, options and options.weights}
        table = self.table.without(*filter(None, hidden))
        if learner.rival:
            from dtdsl.exchange.rivals import Rival

            name, fixed = learner.rival
            return Rival(name, {**fixed, **learner.candidates[candidate]}, table, self.target)

        assert options is not None
        sketch = learner.sketch and Sketch(learner.sketch[0].checked, *learner.sketch[1:])
        return Trainer(table, self.target, options, groups=self.groups, sketch=sketch)

    def answers(self, model: str, found: Predictions) -> Answers:
        return Answers.of(found, self._positions(model, found), len(self.labels.classes))

    def codes(self, model: str, found: Predictions) -> NDArray[np.int32]:
        return renumbered(found.codes, self._positions(model, found))

    def is_baseline(self, model: str) -> bool:
        options = self.learners[model].options if model in self.learners else ()
        return any(one.algorithm == "majority" for one in options)

    def true_error(self, text: str) -> TrueError:
        assert self.truth is not None
        return Concept(self.truth.checked).true_error(Rules(text, "<model>").checked)

    def _positions(self, model: str, found: Predictions) -> list[int] | None:
        classes, own = self.labels.classes, self.learners[model].positions or {}
        if not own and found.classes == classes:
            return None
        return [own[label] if label in own else classes.index(label) for label in found.classes]
