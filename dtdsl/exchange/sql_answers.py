"""A tree's label, probabilities and reason in SQL: one arm for each leaf, however deep it is."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property

from dtdsl.engine.interpreter import TIE, leaf_probabilities
from dtdsl.exchange.brackets import compared
from dtdsl.exchange.program import REASON_SEPARATOR, Turn, all_branches
from dtdsl.exchange.sql_expressions import Expressions
from dtdsl.exchange.sql_text import case, joined, refuse_length
from dtdsl.language import nodes as n
from dtdsl.language.values import cell_text

_STRIDE = 12


class OneLeaf:
    """The answers where a row always reaches just one leaf: the first whose conditions hold."""

    def __init__(self, expressions: Expressions) -> None:
        self._expressions, self._dialect = expressions, expressions.dialect
        self._program, self._steps = expressions.program, expressions.steps
        self._leaves: list[n.Leaf] = []
        self._reached: list[str] = []
        self._waypoints: dict[int, str] = {}
        length = 0
        for leaf, turns in self._program.routes():
            self._leaves.append(leaf)
            self._reached.append(self._way(turns))
            refuse_length(length := length + len(self._reached[-1]))

    def label(self) -> str:
        *labels, last = (self._literal(leaf) for leaf in self._leaves)
        return case(list(zip(self._reached, labels, strict=False)), last)

    def probability(self, position: int) -> str:
        def of(leaf: n.Leaf) -> str:
            if leaf.label is n.UNDECIDED:
                return "NULL"
            return self._dialect.number(self._probabilities[id(leaf)][position])

        return self._dialect.as_float(self._by_leaf(of, "0"))

    def reason(self) -> str:
        literal = self._dialect.literal
        return self._by_leaf(lambda x: literal(x.reason, x.span) if x.reason else "NULL", "NULL")

    def _way(self, turns: Sequence[Turn]) -> str:
        """When a row takes all these turns."""
        start, tests = self._last_waypoint(turns), []
        if start:
            decision = turns[start].decision
            if id(decision) not in self._waypoints:
                name, way = f"reaches {_line(decision)}", self._way(turns[:start])
                self._waypoints[id(decision)] = self._steps.define(name, way)
            tests.append(self._waypoints[id(decision)])
        tests += (test for turn in turns[start:] for test in self._tests(turn))
        return joined("AND", tests) if tests else "1 = 1"

    def _last_waypoint(self, turns: Sequence[Turn]) -> int:
        """How many of the turns a step sums up, so that a deep leaf need not repeat them all."""
        return 0 if self._expressions.is_inline else max(len(turns) - 1, 0) // _STRIDE * _STRIDE

    def _tests(self, turn: Turn) -> list[str]:
        condition = turn.branch.condition
        return [self._expressions.certainly(condition)] if condition else []

    def _literal(self, leaf: n.Leaf) -> str:
        if isinstance(leaf.label, n.NoLabel):
            return "NULL"
        return self._dialect.literal(leaf.label, leaf.span)

    def _by_leaf(self, answer: Callable[[n.Leaf], str], usual: str) -> str:
        arms = [(str(number), answer(leaf)) for number, leaf in enumerate(self._leaves, 1)]
        return case([arm for arm in arms if arm[1] != usual], usual, self._leaf_number)

    @cached_property
    def _leaf_number(self) -> str:
        arms = [(reached, str(number)) for number, reached in enumerate(self._reached[:-1], 1)]
        return self._steps.define("leaf", case(arms, str(len(self._leaves))))

    @cached_property
    def _probabilities(self) -> dict[int, list[float]]:
        return {id(leaf): leaf_probabilities(leaf, self._program.classes) for leaf in self._leaves}


class SeveralLeaves(OneLeaf):
    """The answers under `abstain` and `weigh`, where a row follows every candidate."""

    def __init__(self, expressions: Expressions) -> None:
        self._candidacy: dict[int, list[list[str]]] = {}
        self._arriving: dict[int, str] = {}
        self._totals: dict[tuple[int, bool], str] = {}
        super().__init__(expressions)

    def label(self) -> str:
        literals = {leaf.label: self._literal(leaf) for leaf in self._leaves}
        ways = defaultdict(list)
        for leaf, reached in zip(self._leaves, self._reached, strict=True):
            ways[leaf.label].append(reached)
        may_be = {
            label: self._steps.define(f"may be {_word(label)}", self._indicator(some))
            for label, some in ways.items()
        }
        arms = [(f"{may_be.pop(n.UNDECIDED)} = 1", "NULL")] if n.UNDECIDED in may_be else []
        agreed = [(f"{may} = 1", literals[label]) for label, may in may_be.items()]
        if len(may_be) < 2:
            return case(arms + agreed)
        disagree = compared(joined("+", list(may_be.values())), ">", "1")
        if self._program.checked.model.policy == "abstain":
            return case([*arms, (disagree, "NULL"), *agreed])
        if all(map(self._bears_out_its_label, self._leaves)):
            return case(arms + self._most_probable())
        return case([*arms, (disagree, case(self._most_probable())), *agreed])

    def probability(self, position: int) -> str:
        return self._dialect.as_float(case([(f"{self._label} IS NOT NULL", self._blend[position])]))

    def reason(self) -> str:
        """Each different reason among the leaves reached, in their order."""
        ways = defaultdict(list)
        for number, leaf in enumerate(self._leaves):
            ways[leaf.reason].append((self._reached[number], str(number)))
        firsts = {
            reason: self._steps.define("first leaf with a reason", case(arms))
            for reason, arms in ways.items()
            if reason and len(arms) > 1
        }
        given = []
        for number, leaf in enumerate(self._leaves):
            if leaf.reason:
                first = firsts.get(leaf.reason)
                when = f"{first} = {number}" if first else self._reached[number]
                given.append(case([(when, self._dialect.literal(leaf.reason, leaf.span))]))
        return self._dialect.concatenated(REASON_SEPARATOR, given) if given else "NULL"

    @cached_property
    def _label(self) -> str:
        return self._steps.define("label", self.label())

    def _indicator(self, conditions: Sequence[str]) -> str:
        return case([(condition, "1") for condition in conditions], "0")

    def _tests(self, turn: Turn) -> list[str]:
        return self._candidates(turn.decision)[turn.position]

    def _candidates(self, decision: n.Decision) -> list[list[str]]:
        """What makes each branch a candidate: it may hold, and none before it surely does."""
        if id(decision) in self._candidacy:
            return self._candidacy[id(decision)]
        expressions = self._expressions
        conditions = [branch.condition for branch in decision.branches if branch.condition]
        values = [expressions.condition(condition) for condition in conditions]
        tests = [[expressions.possibly(condition)] for condition in conditions] + [[]]
        arms = [(value, str(number)) for number, value in enumerate(values, 1)]
        first_true = self._steps.define("first true branch", case(arms, str(len(arms) + 1)))
        for position in range(len(conditions) if self._exclusive(conditions) else 1, len(tests)):
            if position <= 3:
                tests[position].insert(
                    0, expressions.not_certainly(joined("OR", values[:position]))
                )
            else:
                tests[position].insert(0, compared(first_true, ">", str(position)))
        self._candidacy[id(decision)] = tests
        return tests

    def _bears_out_its_label(self, leaf: n.Leaf) -> bool:
        """Whether the leaf's counts choose its label, so that agreement needs no test."""
        if isinstance(leaf.label, n.NoLabel):
            return True
        shares, own = self._probabilities[id(leaf)], self._program.classes.index(leaf.label)
        return shares[own] == max(shares) and all(x < shares[own] - 2 * TIE for x in shares[:own])

    def _most_probable(self) -> list[tuple[str, str]]:
        dialect = self._dialect
        best = self._steps.define("highest", dialect.extreme(dialect.greatest, self._blend))
        return [
            (f"{share} >= {best} - {dialect.number(TIE)}", dialect.literal(label))
            for label, share in zip(self._program.classes, self._blend, strict=True)
        ]

    @cached_property
    def _blend(self) -> list[str]:
        """Each class's probability: its proportion in each leaf, times that leaf's share."""
        terms: list[list[str]] = [[] for _ in self._program.classes]
        length = 0
        for (leaf, turns), reached in zip(self._program.routes(), self._reached, strict=True):
            shares = self._shares(turns)
            for position, proportion in enumerate(self._probabilities[id(leaf)]):
                if proportion:
                    own = [self._dialect.number(proportion)] * (proportion != 1 or not shares)
                    terms[position].append(case([(reached, joined("*", shares + own))], "0"))
                    refuse_length(length := length + len(terms[position][-1]))
        return [
            self._steps.define(f"share of {_word(label)}", joined("+", some or ["0"], broken=True))
            for label, some in zip(self._program.classes, terms, strict=True)
        ]

    def _shares(self, turns: Sequence[Turn]) -> list[str]:
        """The factors of the share of a row that takes all these turns."""
        start = self._last_waypoint(turns)
        shares = [self._share(turn) for turn in turns[start:]]
        if not start:
            return shares
        decision = turns[start].decision
        if id(decision) not in self._arriving:
            share = case(
                [(self._waypoints[id(decision)], joined("*", self._shares(turns[:start])))]
            )
            self._arriving[id(decision)] = self._steps.define(f"share at {_line(decision)}", share)
        return [self._arriving[id(decision)], *shares]

    def _share(self, turn: Turn) -> str:
        """How much of a row that is at the decision goes down the branch, if any does."""
        weights, decision = self._program.weights, turn.decision
        if weight := weights[id(turn.branch.body)]:
            total = self._total(decision, counted=False)
            return f"({self._dialect.number(weight)} / {total})"
        equal = f"(1 / {self._total(decision, counted=True)})"
        if not weights[id(decision)]:
            return equal
        return case([(f"{self._total(decision, counted=False)} = 0", equal)], "0")

    def _total(self, decision: n.Decision, counted: bool) -> str:
        """The weight of the decision's candidates, or their number."""
        if (id(decision), counted) not in self._totals:
            branches, number = all_branches(decision), self._dialect.number
            weights = [1 if counted else self._program.weights[id(x.body)] for x in branches]
            conditions = [branch.condition for branch in branches if branch.condition]
            if self._exclusive(conditions):
                values = [self._expressions.condition(condition) for condition in conditions]
                arms = list(zip(values, map(number, weights), strict=False))
                unknown = compared(values[0], "IS", "NULL"), number(sum(weights))
                total = case([*arms, unknown], number(weights[-1]))
            else:
                pairs = zip(self._candidates(decision), weights, strict=True)
                terms = [case([(joined("AND", tests), number(w))], "0") for tests, w in pairs]
                total = joined("+", terms, broken=True)
            name = f"{'candidates' if counted else 'weight'} at {_line(decision)}"
            self._totals[id(decision), counted] = self._steps.define(
                name, self._dialect.as_float(total)
            )
        return self._totals[id(decision), counted]

    def _exclusive(self, conditions: Sequence[n.Expression]) -> bool:
        """Whether the conditions are unknown all at once, and otherwise at most one holds."""
        names, values = set(), set()
        for condition in conditions:
            match condition:
                case n.Compare(n.Name() as name, "=", n.Literal() as value):
                    if not self._program.is_tally(name):
                        names.add(name)
                        values.add(value)
        return len(conditions) == 1 or (len(names) == 1 and len(values) == len(conditions))


def _line(decision: n.Decision) -> str:
    return f"line {decision.span.line}" if decision.span else "a decision"


def _word(label: n.Value | n.NoLabel) -> str:
    return label.value if isinstance(label, n.NoLabel) else cell_text(label)
