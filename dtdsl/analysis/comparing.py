"""Finds the routes on which two trees disagree, or proves that there are none."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple

from dtdsl.analysis.budget import OutOfReach
from dtdsl.analysis.conditions import Conditions
from dtdsl.analysis.formulas import FALSE, TRUE, Formula, Truth
from dtdsl.analysis.routes import Route, Router, Verdict, all_branches, typed
from dtdsl.analysis.solver import EVERY_ROW, Solver, State
from dtdsl.language import nodes as n
from dtdsl.language import walk


class Disagreement(NamedTuple):
    """Its rows may not exist, if they depend on arithmetic."""

    route: Route
    old: Verdict
    new: Verdict


class Comparer:
    def __init__(self, solver: Solver, old: Conditions, new: Conditions) -> None:
        self._solver, self._logic = solver, solver.logic
        shapes: dict[Hashable, int] = {}
        self.old = Router(solver, old, shapes)
        self.new = self.old if new is old else Router(solver, new, shapes)

    def disagreements(self, old: n.Block, new: n.Block) -> Iterator[Disagreement]:
        """All of them, those with the fewest unknown conditions first."""
        suspects = TRUE
        if self._settle_alike():
            suspects = walk.unwind(self._suspects(old, new, EVERY_ROW, is_whole=True))
        return self._among(old, new, self._solver.narrow(EVERY_ROW, suspects))

    def proves_equal(self, old: n.Block, new: n.Block) -> bool:
        return self._are_unreal(lambda: self.disagreements(old, new))

    def _are_unreal(self, disagreements: Callable[[], Iterator[Disagreement]]) -> bool:
        try:
            with self._solver.budget.question(parts=5):
                return not any(self._solver.find(one.route.state) for one in disagreements())
        except OutOfReach:
            return False

    def _settle_alike(self) -> bool:
        """Whether rows that reach the same leaves get the same verdict."""
        old, new = self.old.model.checked, self.new.model.checked
        if self.old.policy != self.new.policy:
            return False
        shared = [label for label in old.classes if label in new.classes]
        same_ties = shared == [label for label in new.classes if label in old.classes]
        return same_ties or self.old.policy != "weigh"

    def _among(self, old: n.Block, new: n.Block, state: State | None) -> Iterator[Disagreement]:
        if state is None:
            return
        for least, most in ((0, 0), (1, 1), (2, 2), (3, None)):
            self.old.left_out = self.new.left_out = False
            for first in self.old.routes(old, Route(state, None), most):
                for second in self.new.routes(new, first, most):
                    assert first.verdict is not None and second.verdict is not None
                    if second.unknowns >= least and typed(first.verdict) != typed(second.verdict):
                        yield Disagreement(second, first.verdict, second.verdict)
            if not (self.old.left_out or self.new.left_out):
                return

    def _suspects(
        self, old: n.Block, new: n.Block, state: State | None, is_whole: bool = False
    ) -> walk.Recursive[Formula]:
        """A formula that holds wherever the blocks could add something different to a verdict.

        Most edits leave most of a tree alone, and this keeps the search out of those parts.
        """
        if state is None or self.old.summary(old).shape == self.new.summary(new).shape:
            return FALSE
        logic, solver = self._logic, self._solver
        olds, news = _branches(old)[::-1], _branches(new)[::-1]
        aligned: list[tuple[Truth, Formula]] = []
        is_uneven = False
        while state is not None and n.Decision in (type(old), type(new)):
            one = self.old.model.truth(olds[-1].condition)
            other = self.new.model.truth(news[-1].condition)
            if self._tests_agree(one, other, state):
                bodies = olds.pop().body, news.pop().body
                followed = self.old.model.followed(one)
                inner = yield self._suspects(*bodies, solver.assume(state, followed))
                aligned.append((one, logic.both(followed, inner)))
                is_uneven |= (
                    self.old.summary(bodies[0]).weight != self.new.summary(bodies[1]).weight
                )
                state = solver.assume(state, ~one.true) if olds and news else None
            elif len(olds) > 1 and solver.refutes(state, self.old.model.followed(one)):
                olds.pop()
            elif len(news) > 1 and solver.refutes(state, self.new.model.followed(other)):
                news.pop()
            else:
                break

        suspects = FALSE if state is None else TRUE
        if state is not None and self.old.policy != "weigh" and (aligned or not is_whole):
            # Without weighing, parts that give the same verdicts can stand in for each other.
            rests, context = (_block(olds[::-1]), _block(news[::-1])), state
            suspects = FALSE if self._are_unreal(lambda: self._among(*rests, context)) else TRUE
        for truth, inside in reversed(aligned):
            reweighed = logic.unknown(truth) if is_uneven and self.old.policy == "weigh" else FALSE
            suspects = logic.either(inside, reweighed, logic.both(~truth.true, suspects))
        return suspects

    def _tests_agree(self, one: Truth, other: Truth, state: State) -> bool:
        followed = self.old.model.followed
        pairs = (one.true, other.true), (followed(one), followed(other))
        return all(
            a is b or self._solver.refutes(state, self._logic.differ(a, b)) for a, b in pairs
        )


def _branches(block: n.Block) -> list[n.Branch]:
    return [n.Branch(None, block)] if isinstance(block, n.Leaf) else list(all_branches(block))


def _block(branches: list[n.Branch]) -> n.Block:
    return branches[0].body if branches[0].condition is None else n.Decision(tuple(branches))
