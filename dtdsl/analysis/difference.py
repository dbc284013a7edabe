"""Where two models decide differently."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from dtdsl.analysis.budget import OutOfReach
from dtdsl.analysis.comparing import Comparer, Disagreement
from dtdsl.analysis.derived import Relation
from dtdsl.analysis.findings import json_row, json_value
from dtdsl.analysis.regions import condition_of, merged, tightened
from dtdsl.analysis.routes import Verdict, typed, unchained, verdict_of
from dtdsl.analysis.solver import Solver, State, Witness
from dtdsl.analysis.space import Space
from dtdsl.engine.interpreter import Interpreter, Outcome, Row
from dtdsl.language import nodes as n
from dtdsl.language.inference import describe
from dtdsl.language.printer import print_expression
from dtdsl.language.typecheck import Checked
from dtdsl.language.values import base_type

if TYPE_CHECKING:
    from dtdsl.analysis.impact import Impact


@dataclass(frozen=True)
class Region:
    """The rows on which `condition` is true. A decision is None if undecided, or `ast.LEARN`."""

    condition: str
    old: n.Value | n.NoLabel | None
    new: n.Value | n.NoLabel | None
    row: Row  # one of them; it makes no difference what the inputs that it leaves out are
    old_lines: tuple[int, ...]  # of the leaves that this row reaches
    new_lines: tuple[int, ...]

    def to_json(self) -> dict[str, Any]:
        return {
            "condition": self.condition,
            "old": json_value(self.old),
            "new": json_value(self.new),
            "row": json_row(self.row),
            "old_lines": list(self.old_lines),
            "new_lines": list(self.new_lines),
            "hole": "old" if self.old is n.LEARN else "new" if self.new is n.LEARN else None,
        }


@dataclass(frozen=True)
class Difference:
    """`doubt` says why there may be regions beyond those listed. They never overlap."""

    regions: tuple[Region, ...]
    doubt: str | None = None
    impact: Impact | None = None  # on a table, if one was given

    @property
    def equivalent(self) -> bool | None:
        """None where it could be neither proved nor refuted."""
        return False if self.regions else None if self.doubt else True

    def to_json(self) -> dict[str, Any]:
        return {
            "format": 1,
            "equivalent": self.equivalent,
            "regions": [region.to_json() for region in self.regions],
            "complete": self.doubt is None,
            "doubt": self.doubt,
        } | ({"data": self.impact.to_json()} if self.impact else {})


def difference(old: Checked, new: Checked, limit: int, complete_rows: bool = False) -> Difference:
    for name, one in old.used_inputs.items():
        other = new.used_inputs.get(name, one)
        if base_type(one.type) != base_type(other.type):
            kinds = f"{describe(one.type)} in the old file and {describe(other.type)} in the new"
            return Difference((), f"`{name}` is {kinds}")
    return _Listing(Space([old, new], complete_rows)).difference(limit)


class _Listing:
    def __init__(self, space: Space) -> None:
        self._space, self._solver = space, Solver(space)
        self._interpreters = [Interpreter(model.checked) for model in space.models]
        self._doubt: str | None = None

    def difference(self, limit: int) -> Difference:
        found: list[tuple[Disagreement, Witness]] = []
        try:
            for real in self._real_disagreements():
                if len(found) == limit:
                    self._doubt = f"the search stopped at the limit of {limit:,}"
                    break
                found.append(real)
        except OutOfReach as why:
            self._doubt = str(why)

        self._tell_namesakes_apart()
        self._solver = Solver(self._space)  # what was found gets written, whatever it cost
        parts = [((typed(one.old), typed(one.new)), self._rows_of(one)) for one, _ in found]
        regions = (self._region(*found[at], state) for at, state in merged(parts).items())
        return Difference(tuple(filter(None, regions)), self._doubt)

    def _real_disagreements(self) -> Iterator[tuple[Disagreement, Witness]]:
        bodies = (model.checked.model.body for model in self._space.models)
        for one in Comparer(self._solver, *self._space.models).disagreements(*bodies):
            try:
                with self._solver.budget.question():
                    witness = self._solver.find(one.route.state)
            except OutOfReach as why:
                self._doubt = str(why)
                continue
            if witness is not None:
                yield one, witness

    def _rows_of(self, one: Disagreement) -> State:
        try:
            return tightened(self._solver, unchained(one.route.path))
        except OutOfReach:
            return one.route.state

    def _region(self, one: Disagreement, witness: Witness, state: State) -> Region | None:
        row = self._solver.row(witness)
        old, new = (
            interpreter.run(model.read(row))
            for interpreter, model in zip(self._interpreters, self._space.models, strict=True)
        )
        if (typed(verdict_of(old)), typed(verdict_of(new))) != (typed(one.old), typed(one.new)):
            self._doubt = "the interpreter did not confirm an example row"
            return None
        condition = print_expression(condition_of(self._solver, state))
        return Region(
            condition, _decision(one.old), _decision(one.new), row, _lines(old), _lines(new)
        )

    def _tell_namesakes_apart(self) -> None:
        """A `let` may have one name in both files, and two meanings."""
        derived = self._space.derived
        uses = Counter(print_expression(axis.subject) for axis in derived)
        for axis, one in derived.items():
            if uses[print_expression(axis.subject)] > 1:
                age = "old" if one.model is self._space.models[0] else "new"
                if isinstance(axis, Relation) and isinstance(axis.subject, n.Compare):
                    left, right = _aged(axis.subject.left, age), _aged(axis.subject.right, age)
                    axis.shown = replace(axis.subject, left=left, right=right)
                else:
                    axis.shown = _aged(axis.subject, age)


def _aged(subject: n.Expression, age: str) -> n.Name:
    text = subject.name if isinstance(subject, n.Name) else print_expression(subject)
    return n.Name(f"{age} {text}")


def _decision(verdict: Verdict) -> n.Value | n.NoLabel | None:
    return None if verdict is n.UNDECIDED else verdict


def _lines(outcome: Outcome) -> tuple[int, ...]:
    return tuple(leaf.span.line for leaf, _ in outcome.reached if leaf.span)
