"""Rows on which a translation of a tree is most likely to go wrong."""

from __future__ import annotations

import datetime
import math
import random
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple, TypeAlias

from dtdsl.engine.interpreter import Interpreter, Outcome, Row, Scope
from dtdsl.exchange import limits
from dtdsl.exchange.program import Program
from dtdsl.language import nodes as n
from dtdsl.language import walk
from dtdsl.language.values import NUMBER, admits, base_type, levels_of, type_of_value

Cell: TypeAlias = n.Value | None

_ATTEMPTS, _MIXTURES = 30, 200
_SPREAD = (1.0, 0.0, -1.0, 0.5, 30.0, -30.0, 1e3, -1e3, 1e6, -1e6)


class Probe(NamedTuple):
    row: Row
    outcome: Outcome


def probes(program: Program) -> list[Probe]:
    """Each leaf, each threshold with its neighbours, and missing and unlisted values.

    From a row that reaches a branch, the inputs of its condition are varied one at a time. That
    finds rows that reach further branches, and so on. The same tree always gets the same rows.
    """
    return _Search(program).run()


class _Spent(Exception):
    """The search has reached its share of a limit."""


class _Search:
    def __init__(self, program: Program) -> None:
        self._program, self._checked = program, program.checked
        self._interpreter = Interpreter(program.checked)
        self._lets = {let.name: let.expression for let in program.lets}
        self._random = random.Random(0)
        self._found: dict[tuple[Cell, ...], Probe] = {}
        self._answers: dict[int, set[bool | None]] = {}  # by the branch's `id`
        self._pending: deque[tuple[n.Branch, Row]] = deque()
        self._sizes = {id(one): _size(one) for one in program.conditions}
        self._scope_size = len(self._checked.inputs) + sum(map(_size, self._lets.values()))
        self._steps, self._allowance = 0, 0.0

    def run(self) -> list[Probe]:
        start = {one.name: _ordinary(one.type)[0] for one in self._program.inputs}
        with suppress(_Spent):
            self._allowance = 0.9  # the rest is kept for missing values
            self._try(start)
            self._explore()
        with suppress(_Spent):
            self._allowance = 1.0
            for row in self._odd_rows(start):
                self._try(row)
            self._explore()
        return list(self._found.values())

    def _odd_rows(self, start: Row) -> Iterator[Row]:
        inputs = self._program.inputs
        yield dict.fromkeys(start)
        yield from ({**start, one.name: value} for one in inputs for value in _odd(one.type))
        # Several values missing at once is where rows go several ways.
        rows = [probe.row for probe in self._found.values()]
        for _ in range(_MIXTURES if inputs else 0):
            lost = self._random.sample(inputs, self._random.randint(1, min(4, len(inputs))))
            odd = {one.name: self._random.choice(_odd(one.type)) for one in lost}
            yield {**self._random.choice(rows), **odd}

    def _spend(self, steps: int) -> None:
        self._steps += self._scope_size + steps
        rows, most_steps = (self._allowance * x for x in (limits.VERIFY_ROWS, limits.VERIFY_STEPS))
        if len(self._found) >= rows or self._steps >= most_steps:
            raise _Spent

    def _explore(self) -> None:
        while self._pending:
            branch, row = self._pending.popleft()
            assert branch.condition is not None
            bases = [row]
            for wanted in (True, False):
                for attempt in range(_ATTEMPTS):
                    if wanted in self._answers[id(branch)]:
                        break
                    moved = self._steered(row, branch.condition, wanted, freely=attempt > 5)
                    self._try(moved)
                    if wanted in self._answers[id(branch)]:
                        bases.append(moved)
            for base in bases:
                for test in self._tests(branch.condition):
                    for varied in self._variations(base, test):
                        self._try(varied)

    def _try(self, row: Row) -> None:
        if (key := tuple(row.values())) in self._found:
            return
        outcome = self._interpreter.run(row)
        self._found[key] = Probe(row, outcome)
        self._spend(sum(self._sizes.get(id(step.branch.condition), 0) for step in outcome.steps))
        for branch, holds in outcome.steps:
            if branch.condition is not None:
                if id(branch) not in self._answers:
                    self._pending.append((branch, row))
                self._answers.setdefault(id(branch), set()).add(holds)
            if holds is None and self._program.forks:
                break

    def _steered(self, row: Row, condition: n.Expression, wanted: bool, freely: bool) -> Row:
        """The row, changed a test at a time towards giving the condition the wanted value."""
        pending, seen = [(condition, wanted)], set()
        while pending:
            part, wanted = pending.pop()
            if (id(part), wanted) in seen:
                continue
            seen.add((id(part), wanted))
            if isinstance(part, n.Name) and part.name in self._lets:
                pending.append((self._lets[part.name], wanted))
            elif isinstance(part, n.Not):
                pending.append((part.operand, not wanted))
            elif isinstance(part, n.And | n.Or):
                needs_all = wanted == isinstance(part, n.And)
                chosen = part.operands if needs_all else [self._random.choice(part.operands)]
                pending.extend((operand, wanted) for operand in chosen)
            else:
                if freely:  # a tally moves only when several of its tests do
                    mostly = self._random.random()
                    for test in self._tests(part):
                        row = self._moved(row, test, self._random.random() < mostly)
                row = self._moved(row, part, wanted)
        return row

    def _moved(self, row: Row, test: n.Expression, wanted: bool) -> Row:
        if self._holds(test, row) is wanted:
            return row
        fitting = [one for one in self._variations(row, test) if self._holds(test, one) is wanted]
        return self._random.choice(fitting) if fitting else row

    def _holds(self, test: n.Expression, row: Row) -> bool | None:
        self._spend(_size(test))
        holds: bool | None = Scope(self._checked, row).value(test)
        return holds

    def _parts(self, expression: n.Expression) -> list[n.Expression]:
        """Everything in the expression, and in the lets behind it."""
        names = walk.names_behind(self._checked.model, [expression])
        wholes = [expression, *(let for name, let in self._lets.items() if name in names)]
        return [part for whole in wholes for part in walk.parts(whole)]

    def _tests(self, condition: n.Expression) -> list[n.Expression]:
        """The smallest conditions inside one."""
        return [
            part
            for part in self._parts(condition)
            if isinstance(part, n.Compare | n.In | n.Between | n.IsMissing)
            or (isinstance(part, n.Name) and self._checked.type_of(part) == n.BooleanType())
        ]

    def _variations(self, row: Row, test: n.Expression) -> Iterator[Row]:
        """The row with one of the test's inputs set to a telling value."""
        parts = self._parts(test)
        constants = [part.value for part in parts if isinstance(part, n.Literal)]
        named = (part.name for part in parts if isinstance(part, n.Name))
        names = [name for name in dict.fromkeys(named) if name in row]
        is_plain = len(parts) == len(constants) + 2 and bool(constants)
        for name in names:
            declared = self._checked.types[name]
            others = [row[other] for other in names if other != name]
            values = [near for one in (*constants, *others) for near in _around(one, declared)]
            if not is_plain or levels_of(declared) or declared == n.TextType():
                values += _ordinary(declared)
            if not is_plain and isinstance(declared, n.NumberType):
                values += self._crossings(row, test, name, values)
            yield from ({**row, name: value} for value in dict.fromkeys([*values, None]))

    def _crossings(self, row: Row, test: n.Expression, name: str, known: list[Cell]) -> list[Cell]:
        """Neighbouring values of an input, between which a calculation crosses its threshold."""
        declared, found = self._checked.types[name], []
        numbers = sorted({x for x in known if isinstance(x, float) and admits(declared, x)})
        answers = [(x, self._holds(test, {**row, name: x})) for x in numbers]
        for (low, at_low), (high, at_high) in pairwise(answers):
            if {at_low, at_high} == {True, False}:
                for _ in range(100):
                    middle = low / 2 + high / 2
                    middle = middle if admits(declared, middle) else float(math.floor(middle))
                    if not low < middle < high:
                        break
                    if self._holds(test, {**row, name: middle}) is at_low:
                        low = middle
                    else:
                        high = middle
                found += [low, high]
        return [*found]


def _size(expression: n.Expression) -> int:
    return sum(1 for _ in walk.parts(expression))


def _around(value: Cell, declared: n.Type) -> list[Cell]:
    """The value and its neighbours, if it is of the declared kind."""
    if value is None or type_of_value(value) != base_type(declared):
        return []
    if isinstance(value, datetime.date):
        days = (value.toordinal() + step for step in (0, -1, 1))
        return [
            datetime.date.fromordinal(x) for x in days if 0 < x <= datetime.date.max.toordinal()
        ]
    if isinstance(value, str | bool):
        return [value]
    near = [value * 1.0, math.nextafter(value, -math.inf), math.nextafter(value, math.inf)]
    if isinstance(declared, n.NumberType) and declared.integer and math.isfinite(value):
        return [near[0], math.ceil(value) - 1.0, math.floor(value) + 1.0, *near[1:]]
    return [*near]


def _ordinary(declared: n.Type) -> list[Cell]:
    """Some values inside the declaration."""
    if levels := levels_of(declared):
        return [x * 1.0 if type(x) is int else x for x in levels]
    if isinstance(declared, n.NumberType):
        ends = declared.bounds or ()
        numbers = (*_SPREAD, *map(float, ends), *(float(math.ceil(end)) for end in ends))
        return [number for number in numbers if admits(declared, number)]
    if isinstance(declared, n.DateType):
        return [datetime.date(2000, 1, 1), datetime.date(1950, 6, 15), datetime.date(2050, 6, 15)]
    return ["some text"]


def _odd(declared: n.Type) -> list[Cell]:
    """Missing values, and values at or past the edge of the declaration."""
    if base_type(declared) == NUMBER:
        ends = declared.bounds or () if isinstance(declared, n.NumberType) else ()
        edges = [near for end in ends for near in _around(end, declared)]
        return [None, math.nan, math.inf, -math.inf, sys.float_info.max / 2, 0.25, *edges]
    if isinstance(declared, n.LevelsType):
        first = str(declared.levels[0])
        return [None, "not a level", first.swapcase(), first + " "]
    return [None]
