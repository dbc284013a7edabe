"""From a grown tree to rules that say all that it does."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from dtdsl.data.table import Column
from dtdsl.language import nodes as n
from dtdsl.language.printer import print_expression
from dtdsl.language.values import number, show_value
from dtdsl.language.walk import Recursive, unwind
from dtdsl.learning import verdicts
from dtdsl.learning.records import SPREAD, Grown
from dtdsl.learning.routing import parents, settle
from dtdsl.learning.sample import SPREADING, Feature, Sample

_NAMED_IN_COMMENT = 5  # levels


class _Known(NamedTuple):
    """What the branches above a node say of one feature."""

    levels: Sequence[int]
    may_be_missing: bool


def write_model(tree: Grown, sample: Sample) -> n.Model:
    writer = Writer(tree, sample, policy := policy_for(sample))
    return declared_model(writer.body(), writer.used, sample, policy)


def policy_for(sample: Sample) -> n.Policy:
    return "weigh" if sample.options.missing in SPREADING else "skip"


def declared_model(
    body: n.Block, features: Sequence[Feature], sample: Sample, policy: n.Policy
) -> n.Model:
    inputs = tuple(declaration(feature) for feature in features)
    output = output_of(sample.problem.target)
    return n.Model(body, inputs, output, n.OnUnknown(policy), version=n.Version())


def declaration(feature: Feature) -> n.Input:
    column = feature.column
    default = None if feature.fill is None else _literal(column, feature.fill)
    return n.Input(column.name, column.type, default)


def output_of(target: Column) -> n.Output:
    assert isinstance(target.type, n.LevelsType | n.BooleanType)
    return n.Output(target.name, target.type)


def leaf_counts(classes: Sequence[n.Value], counts: Any) -> tuple[tuple[n.Value, float], ...]:
    return tuple((classes[label], number(count)) for label, count in enumerate(counts) if count)


def describe_branches(tree: Grown, sample: Sample) -> list[str]:
    """The root's branches, each as a condition that stands alone."""
    settle(tree, sample, np.array([0]))
    node = tree.nodes[0]
    feature = sample.features[node["column"]]
    name, listed = n.Name(feature.column.name), dict(tree.levels[: node["stop"]].tolist())
    conditions: list[n.Expression] = []
    for branch in range(node["branches"]):
        if listed:
            unlisted = (
                SPREAD if tree.counts[1 + node["other_branch"]].any() else node["other_branch"]
            )
            own = [x for x in sample.levels(feature) if listed.get(x, unlisted) == branch]
            is_binned = feature.edges is not None
            found = (
                _in_bins(feature, own, ()) if is_binned else _in_levels(feature.column, own, None)
            )
        elif node["threshold"] == math.inf:
            conditions.append(n.IsMissing(name, negated=not branch))
            continue
        else:
            found = _on_side(feature, float(node["threshold"]), branch)
        takes_missing = branch == node["missing_branch"]
        conditions.append(n.Or((found, n.IsMissing(name))) if takes_missing else found)
    return [print_expression(condition) for condition in conditions]


class Writer:
    """`unfillable` names inputs that may get no default, so their fill is written as a route."""

    def __init__(
        self, tree: Grown, sample: Sample, policy: n.Policy, unfillable: Collection[str] = ()
    ) -> None:
        self._tree, self._sample, self._policy = tree, sample, policy
        self._unfillable = unfillable
        splits = np.flatnonzero((parents(tree.nodes) >= 0) & (tree.nodes["branches"] > 0))
        settle(tree, sample, splits)
        self.used = [sample.features[at] for at in np.unique(tree.nodes["column"][splits])]

    def body(self) -> n.Block:
        tree, classes = self._tree, self._sample.problem.classes
        labels = verdicts.labels(tree, self._sample).tolist()
        counts = verdicts.written_counts(tree, self._sample)
        is_split, firsts = tree.nodes["branches"].tolist(), tree.nodes["first_child"].tolist()

        def leaf(at: int) -> n.Leaf:
            return n.Leaf(classes[labels[at]], None, leaf_counts(classes, counts[at].tolist()))

        def decision(at: int, known: Mapping[int, _Known]) -> Recursive[n.Block]:
            branches = []
            for branch, condition, comments, below in self._ways(at, known):
                child = firsts[at] + branch
                body = (yield decision(child, below)) if is_split[child] else leaf(child)
                branches.append(n.Branch(condition, body, comments=comments))
            return n.Decision(tuple(branches))

        return unwind(decision(0, {})) if is_split[0] else leaf(0)

    def _ways(
        self, at: int, known: Mapping[int, _Known]
    ) -> list[tuple[int, n.Expression | None, n.Comments | None, Mapping[int, _Known]]]:
        """A node's branches in the order to write them, so that missing values fall to `else`."""
        node = self._tree.nodes[at]
        index, threshold = int(node["column"]), float(node["threshold"])
        feature = self._sample.features[index]
        column, name = feature.column, n.Name(feature.column.name)
        has_default = feature.fill is not None and column.name not in self._unfillable
        here = known.get(index) or _Known(self._sample.levels(feature), not has_default)
        if node["start"] == node["stop"] and threshold == math.inf:
            present = {**known, index: here._replace(may_be_missing=False)}
            return [(1, n.IsMissing(name), None, known), (0, None, None, present)]

        listed = dict(self._tree.levels[node["start"] : node["stop"]].tolist())
        other, last = int(node["other_branch"]), int(node["missing_branch"])

        def branch_of(value: Any) -> int:
            return int(listed.get(value, other) if listed else value > threshold)

        levels: list[list[int]] = [[] for _ in range(node["branches"])]
        for level in here.levels:
            levels[branch_of(level)].append(level)
        if feature.fill is not None:
            last = SPREAD if has_default else branch_of(feature.encode(np.array([np.nan]))[0])
        is_routed = last != SPREAD and here.may_be_missing
        if not is_routed:
            last = 0 if isinstance(column.type, n.BooleanType) else len(levels) - 1

        ways: list[Any] = []
        passed: set[int] = set()
        for branch in (branch for branch in range(len(levels)) if branch != last):
            condition: n.Expression
            if not listed:
                condition = _on_side(feature, threshold, branch)
            elif feature.edges is not None:
                condition = _in_bins(feature, levels[branch], passed)
                passed.update(levels[branch])
            else:
                rest = levels[last] if len(levels) == 2 else None
                condition = _in_levels(column, levels[branch], rest)
            if is_routed and self._policy != "skip":
                condition = n.And((n.IsMissing(name, negated=True), condition))
            below = _Known(levels[branch], here.may_be_missing and not is_routed)
            ways.append((branch, condition, None, {**known, index: below}))

        comments = None
        # In a hole, `else` may also stand for levels that no training row brought there.
        is_whole = column.name not in self._sample.problem.reachable_levels
        is_few = is_whole and 0 < len(levels[last]) <= _NAMED_IN_COMMENT
        if isinstance(column.type, n.LevelsType) and is_few:
            names = (show_value(column.type.levels[level]) for level in levels[last])
            comments = n.Comments(after="# " + ", ".join(names))
        return [*ways, (last, None, comments, {**known, index: here._replace(levels=levels[last])})]


def _literal(column: Column, held: float) -> n.Literal:
    levels = column.levels
    value = levels[int(held)] if levels else column.decode(held)
    assert value is not None
    return n.Literal(value)


def _on_side(feature: Feature, threshold: float, branch: int) -> n.Expression:
    limit = threshold if feature.edges is None else feature.edges[int(threshold)]
    name = n.Name(feature.column.name)
    return n.Compare(name, ">" if branch else "<=", _literal(feature.column, limit))


def _in_levels(column: Column, levels: list[int], rest: list[int] | None) -> n.Expression:
    """If the rest are far fewer, the condition names them."""
    name = n.Name(column.name)
    if isinstance(column.type, n.BooleanType):
        return name if levels == [1] else n.Not(name)
    negated = bool(rest) and len(rest or ()) < len(levels)
    named = tuple(_literal(column, level) for level in (rest if negated and rest else levels))
    if len(named) == 1:
        return n.Compare(name, "!=" if negated else "=", named[0])
    return n.In(name, named, negated)


def _in_bins(feature: Feature, bins: list[int], passed: Collection[int]) -> n.Expression:
    """Ranges of the raw column, without the bounds that earlier branches make needless."""
    assert feature.edges is not None
    name, edges, ranges = n.Name(feature.column.name), feature.edges, []
    for _, run in groupby(enumerate(bins), lambda pair: pair[1] - pair[0]):
        neighbours = [each for _, each in run]
        first, last = neighbours[0], neighbours[-1]
        bounds: list[n.Expression] = []
        if last == len(edges) or not all(earlier in passed for earlier in range(first)):
            bounds.append(n.Compare(name, ">", n.Literal(number(edges[first - 1]))))
        if last < len(edges):
            bounds.append(n.Compare(name, "<=", n.Literal(number(edges[last]))))
        ranges.append(n.And(tuple(bounds)) if len(bounds) > 1 else bounds[0])
    return n.Or(tuple(ranges)) if len(ranges) > 1 else ranges[0]
