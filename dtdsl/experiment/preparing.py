"""Reads what a spec names, and makes a Problem of each table."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dtdsl import limits as language_limits
from dtdsl.data.loading import (
    bind,
    labelled_rows,
    open_table,
    read_column,
    read_labels,
    training_table,
)
from dtdsl.data.sheet import Sheet
from dtdsl.data.table import Column, Table
from dtdsl.diagnostics import DtdslError
from dtdsl.engine.compiled import Compiled
from dtdsl.evaluation.confusion import positive_class
from dtdsl.evaluation.costs import cost_matrix
from dtdsl.evaluation.truth import Concept
from dtdsl.experiment import limits
from dtdsl.experiment.loading import Experiment, grid, learn_options, read_options
from dtdsl.experiment.outcomes import Answers, Labels
from dtdsl.experiment.problems import Fixed, Learner, Problem, Rules
from dtdsl.experiment.rows import Labelled, divide, generated, opened, stacked
from dtdsl.experiment.sources import FileName
from dtdsl.experiment.spec import Learned, Resampling, Rival, Written
from dtdsl.files import read_source
from dtdsl.language.nodes import LevelsType, Value
from dtdsl.language.values import show_value
from dtdsl.learning.sketch import Sketch


class Preparer:
    """For one of the spec's tables."""

    def __init__(self, experiment: Experiment, index: int) -> None:
        self.experiment, self.spec = experiment, experiment.spec
        self.data, self.place = self.spec.tables[index], experiment.data_place(index)
        self.resampling = self.data.resampling or self.spec.resampling
        self.resampling_place = experiment.resampling_place(index)
        truth = self.data.truth
        self.truth = None if truth is None else self._rules(truth, *self.place, "truth")
        self.rules: dict[str, Rules] = {}
        for name, model in self.spec.models.items():
            if isinstance(model, Written):
                self.rules[name] = self._rules(model.rules, "models", name, "rules")
            elif isinstance(model, Learned) and model.sketch is not None:
                self.rules[name] = self._rules(model.sketch, "models", name, "from")

    def labelled(self, sample: int = 0) -> Labelled:
        """`sample` numbers the fresh draws of a generated table."""
        at, data, target = self.experiment.at, self.data, self.data.target
        if data.generate and self.truth:
            with at(*self.place, "generate"):
                concept = Concept(self.truth.checked)
                cells, types = generated(concept, data.generate, data.generate.seed + sample)
                sheet, target = (
                    open_table(cells, read_options(data, types)),
                    target or concept.target,
                )
        else:
            with at(*self.place, "path"):
                sheet = opened(data.path, read_options(data))
        with at(*self.place, "target"):
            target = sheet.require(target or "")
            sheets, sizes = [labelled_rows(sheet, target)], [sheet.rows]
        if self.resampling.scheme == "test-set" and not sample:
            with at(*self.resampling_place, "path"):
                test_set = opened(self.resampling.path, sheet.options)
                sheets.append(labelled_rows(test_set, target))
                sizes.append(test_set.rows)
        return Labelled(target, sheets, sizes)

    def problems(self, rows: Labelled, schemes: Sequence[Resampling]) -> Iterator[Problem]:
        """The same rows and models under each scheme."""
        at, first = self.experiment.at, schemes[0]
        with at(*self.resampling_place, "group"):
            groups = None if first.group is None else rows.groups(first.group)
        table = self._table(rows, [name for name in (first.group, first.time) if name])
        column = table[rows.target]
        classes, actual = list(column.levels or ()), column.codes()
        positions = {}
        for name, rules in self.rules.items():
            with at("models", name):
                positions[name] = rows.positions(rules.checked, actual, classes)
        labels = self._labels(column, tuple(classes))
        written, learners = {}, {}
        for name, model in self.spec.models.items():
            with at("models", name):
                if isinstance(model, Written):
                    written[name] = _fixed(self.rules[name], rows, positions[name], len(classes))
                else:
                    learners[name] = self._learner(name, model, rows, positions.get(name))
        for how in schemes:
            with at(*self.resampling_place, "time"):
                times = rows.times(how.time) if how.scheme == "time-series" else None
            with at(*self.resampling_place, "path" if how.path else "folds"):
                self._check_size(table.rows * (how.repeats or 1) * len(classes))
                folds = divide(how, rows, actual, groups, times)
            about = self.data.name or "", table, rows.target, labels, how.scheme, folds
            yield Problem(*about, written, learners, groups, times, self.truth)

    def _table(self, rows: Labelled, unused: Sequence[str]) -> Table:
        """What the learners see. The columns that make the folds are no inputs."""
        sheet, weights = rows.sheets[0], []
        learners = {name: x for name, x in self.spec.models.items() if not isinstance(x, Written)}
        for name, model in learners.items():
            with self.experiment.at("models", name, "weights"):
                for candidate in grid(model) if isinstance(model, Learned) else ():
                    if column := learn_options(model, candidate).weights:  # type: ignore[arg-type]
                        sheet.require(column)
                        weights.append(column)
        ignore = [*sheet.options.ignore, *unused] if learners else list(sheet.stored)
        origin = replace(sheet.origin, options=replace(sheet.options, ignore=ignore))
        with self.experiment.at(*self.place):
            table = training_table(replace(sheet, origin=origin), rows.target, weights)
        if len(rows.sheets) == 1:
            return table
        with self.experiment.at(*self.resampling_place, "path"):
            return Table.of(
                stacked([column, _of_test_set(rows, column, column.name in weights)])
                for column in table.columns.values()
            )

    def _labels(self, column: Column, classes: tuple[Value, ...]) -> Labels:
        at, spec, actual = self.experiment.at, self.spec, column.codes()
        if actual.min() == actual.max():
            message = f"every row is {show_value(classes[actual[0]])}, so there is nothing to test"
            with at(*self.place, "target"):
                raise DtdslError("one-class", message)
        with at(*self.place, "positive"):
            positive = positive_class(classes, self.data.positive)
        with at("costs"):
            costs = None if spec.costs is None else cost_matrix(spec.costs, classes)
        ordered = isinstance(column.type, LevelsType) and column.type.ordered
        return Labels(classes, actual, positive, ordered, costs, self.data.prevalence)

    def _learner(
        self, name: str, model: Learned | Rival, rows: Labelled, positions: dict[Value, int] | None
    ) -> Learner:
        candidates = grid(model)
        with self.experiment.at("models", name, "ignore"):
            ignored = [rows.sheets[0].require(column) for column in model.ignore or ()]
        if isinstance(model, Rival):
            rival = model.sklearn, model.model_extra or {}
            return Learner("rival", candidates, ignored=ignored, rival=rival)
        options = [learn_options(model, candidate) for candidate in candidates]
        if model.sketch is None:
            return Learner("learned", candidates, options, ignored)
        sketch = _sketch(self.rules[name], rows)
        return Learner("hybrid", candidates, options, ignored, None, sketch, positions)

    def _rules(self, source: Any, *place: str | int) -> Rules:
        with self.experiment.at(*place):
            if isinstance(source, FileName):
                file = read_source(source, language_limits.RULE_FILE_BYTES)
                return Rules(file.text, file.name)
            if not hasattr(source.value, "ast"):
                raise DtdslError("bad-spec", f"`{place[-1]}` must be a path or a dtdsl.Tree")
            return Rules(str(source.value), "<tree>")

    def _check_size(self, cells: int) -> None:
        if (cells := cells * len(self.spec.models)) > limits.PREDICTED_CELLS:
            message = (
                f"rows x repeats x classes x models is {cells:,}, "
                f"more than the limit of {limits.PREDICTED_CELLS:,}"
            )
            raise DtdslError("limit", message, hint="so many rows need few repeats")


def _of_test_set(rows: Labelled, column: Column, is_weights: bool) -> Column:
    sheet: Sheet = rows.sheets[1]
    if column.name == rows.target:
        return read_labels(sheet, rows.target, column.levels)
    if is_weights or np.isnan(column.values).all():
        return replace(column, values=np.full(sheet.rows, 1.0 if is_weights else np.nan))
    return read_column(sheet, column.name, column.type)


def _fixed(rules: Rules, rows: Labelled, positions: dict[Value, int], size: int) -> Fixed:
    found = Compiled(rules.checked).predict(rows.bound(rules.checked))
    return Fixed(rules, Answers.of(found, [positions[label] for label in found.classes], size))


def _sketch(rules: Rules, rows: Labelled) -> tuple[Rules, Table, Column]:
    sketch = Sketch.read(rules.checked, rows.sheets[0], rows.target)
    inputs, target = sketch.inputs, sketch.target
    for sheet in rows.sheets[1:]:
        bound = bind(sheet, rules.checked).columns
        columns = (
            stacked([column, bound.get(name) or read_column(sheet, name, column.type)])
            for name, column in inputs.columns.items()
        )
        inputs = Table.of(columns, inputs.rows + sheet.rows)
        # Nothing learns from these rows, so any class will do in place of theirs.
        target = replace(target, values=np.pad(target.values, (0, sheet.rows)))
    return rules, inputs, target
