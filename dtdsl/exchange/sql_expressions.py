"""Inputs, numbers and conditions in SQL, where missing and unknown are both NULL."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, assert_never

from dtdsl.engine.interpreter import MIRRORED
from dtdsl.exchange.brackets import COMPARISON, SUM, Loose, bracketed, compared
from dtdsl.exchange.program import OPPOSITE, Program, can_overflow
from dtdsl.exchange.sql_dialects import Dialect
from dtdsl.exchange.sql_text import LONGEST_CHAIN, NEWLINE, Steps, case, joined, negated
from dtdsl.language import nodes as n
from dtdsl.language import walk
from dtdsl.language.values import TEXT, base_type

_DEEPEST = 5  # anything deeper becomes a step, since SQLite's parser has a small stack


class Bounds(NamedTuple):
    low: str
    high: str


class Expressions:
    def __init__(
        self,
        program: Program,
        dialect: Dialect,
        column_of: Callable[[n.Input], str],
        is_inline: bool,
    ) -> None:
        self.program, self.dialect, self.steps = program, dialect, Steps()
        self.is_inline = is_inline  # whether steps will be written in wherever they are used
        self._named: dict[str, str] = {}
        self._named_bounds: dict[str, Bounds] = {}
        self._unchecked: dict[str, str] = {}
        # By `id`, each with its node to keep that alive: `in` and tallies visit a node many times.
        self._written: dict[int, tuple[n.Expression, str]] = {}
        for one in program.inputs:
            cleaned = self._input(one, column_of(one))
            self._named[one.name] = self.steps.define(one.name, cleaned, is_input=True)
            if is_inline and base_type(one.type) == TEXT and not one.default:
                self._unchecked[one.name] = f"CAST({column_of(one)} AS {dialect.text_type})"
        for let in program.lets:
            if program.is_tally(let.expression):
                self._named_bounds[let.name] = self._bounds(let.expression, 0, let.name)
            else:
                self._named[let.name] = self.steps.define(let.name, self._operand(let.expression))

    def condition(self, condition: n.Expression) -> str:
        """A condition that may be written many times. An involved one becomes a step."""
        text = self.value(condition)
        if "CASE" not in text and len(text) < 200:
            return text
        line = f" on line {condition.span.line}" if condition.span else ""
        return self.steps.define(f"test{line}", text)

    def certainly(self, condition: n.Expression) -> str:
        """Holds where the condition is true. What equals a listed level needs no other check."""
        match self.program.plain(condition):
            case n.Compare(n.Name(name), "=", n.Literal() as level) if name in self._unchecked:
                return compared(self._unchecked[name], "=", self.value(level))
            case n.In(n.Name(name), levels, False) if name in self._unchecked:
                return compared(self._unchecked[name], "IN", self._listed(levels))
        return self.condition(condition)

    def possibly(self, condition: n.Expression) -> str:
        """Holds where the condition is true or unknown."""
        text = self.condition(condition)
        if not self.program.can_be_missing(condition):
            return text
        return Loose(f"{bracketed(text)} IS NOT {self.dialect.false}", COMPARISON)

    def not_certainly(self, condition: str) -> str:
        return Loose(f"{bracketed(condition)} IS NOT {self.dialect.true}", COMPARISON)

    def value(self, expression: n.Expression, depth: int = 0) -> str:
        if id(expression) not in self._written:
            if depth >= _DEEPEST and walk.operands(expression):
                text = self.steps.define("part", self._value(expression, 1))
            else:
                text = self._value(expression, depth + 1)
            self._written[id(expression)] = expression, text
        return self._written[id(expression)][1]

    def _input(self, declared: n.Input, column: str) -> str:
        """The column's value if its declaration admits it, and otherwise the default or NULL."""
        dialect, tests = self.dialect, []
        if isinstance(declared.type, n.BooleanType):
            value = dialect.as_boolean(column)
        elif isinstance(declared.type, n.DateType):
            value = dialect.as_date(column)
        elif base_type(declared.type) == TEXT:
            value = f"CAST({column} AS {dialect.text_type})"
        else:
            value, tests = dialect.as_float(column), dialect.number_tests(column)
        match declared.type:
            case n.LevelsType(levels):
                listed = ", ".join(dialect.literal(level, declared.span) for level in levels)
                tests.append(f"{value} IN ({listed})")
            case n.NumberType(integer, bounds):
                if bounds:
                    tests.append(f"{value} BETWEEN {' AND '.join(map(dialect.number, bounds))}")
                else:
                    tests.append(dialect.is_finite(value))
                tests += [dialect.is_whole(value)] * integer
        if tests:
            value = case([(joined("AND", tests, broken=True), value)])
        if declared.default:
            return f"COALESCE({value}, {self._operand(declared.default)})"
        return value

    def _value(self, expression: n.Expression, depth: int) -> str:
        match expression := self.program.plain(expression):
            case n.Name(name) if name in self._named:
                return self._named[name]
            case n.Name() | n.Points() | n.Call("count"):
                low, high = self._bounds(expression, depth)
                return low if low == high else case([(compared(low, "=", high), low)])
            case n.Literal(value):
                return self.dialect.literal(value, expression.span)
            case n.Compare():
                return self._compare(expression, depth)
            case n.In(operand, options, is_negated):
                test = "NOT IN" if is_negated else "IN"
                return compared(self.value(operand, depth), test, self._listed(options))
            case n.Between(operand, start, end):
                ends = f"{self.value(start)} AND {self.value(end)}"
                return compared(self.value(operand, depth), "BETWEEN", ends)
            case n.IsMissing(operand, is_negated):
                test = "IS NOT" if is_negated else "IS"
                return compared(self.value(operand, depth), test, "NULL")
            case n.Not(operand):
                return negated(self.value(operand, depth))
            case n.And(operands) | n.Or(operands):
                word = "AND" if isinstance(expression, n.And) else "OR"
                return joined(word, [self.value(operand, depth) for operand in operands])
            case n.Negate(operand):
                return Loose(f"-({self._operand(operand, depth)})", SUM)
            case n.Arithmetic(operands, signs):
                return self._chain([self._operand(one, depth) for one in operands], signs)
            case n.Power(base, exponent):
                return self._chain([self._operand(one, depth) for one in (base, exponent)], "^")
            case n.Call():
                return self._call(expression, depth)
        assert_never(expression)

    def _listed(self, literals: Sequence[n.Expression]) -> str:
        return f"({', '.join(map(self.value, literals))})"

    def _operand(self, expression: n.Expression, depth: int = 0) -> str:
        """The value, with a number as a float even if it is whole."""
        match expression:
            case n.Literal(int() | float() as number) if not isinstance(number, bool):
                return self.dialect.float(number)
        return self.value(expression, depth)

    def _call(self, call: n.Call, depth: int) -> str:
        dialect = self.dialect
        values = [self._operand(argument, depth) for argument in call.arguments]
        if isinstance(declared := self.program.checked.type_of(call.arguments[0]), n.LevelsType):
            ranks = [(dialect.literal(x), str(at)) for at, x in enumerate(declared.levels, 1)]
            return self.steps.define("rank", dialect.as_float(case(ranks, subject=values[0])))
        if call.function == "abs":
            return f"ABS({values[0]})"
        values = [self.steps.reusable(value) for value in values]
        found = dialect.extreme(
            dialect.least if call.function == "min" else dialect.greatest, values
        )
        # Most engines pass over a NULL here.
        known = [
            compared(value, "IS NOT", "NULL")
            for value, argument in zip(values, call.arguments, strict=True)
            if self.program.can_be_missing(argument)
        ]
        return case([(joined("AND", known), found)]) if known else found

    def _chain(self, numbers: Sequence[str], signs: Sequence[str]) -> str:
        dialect, reusable = self.dialect, self.steps.reusable
        result = numbers[0]
        for done, (sign, number) in enumerate(zip(signs, numbers[1:], strict=True), 1):
            if dialect.raises_on_overflow:
                result, number = reusable(result), reusable(number)
            elif done % LONGEST_CHAIN == 0:
                result = reusable(result)
            result = dialect.calculated(result, sign, number)
        if dialect.raises_on_overflow:
            return reusable(result)
        # An infinity or NaN lasts to the end of a chain, so one test there is enough.
        result = reusable(result)
        return case([(dialect.is_finite(result), result)])

    def _bounds(self, expression: n.Expression, depth: int, name: str = "count") -> Bounds:
        if isinstance(expression, n.Name):
            return self._named_bounds[expression.name]
        assert isinstance(expression, n.Points | n.Call)
        lows, highs = [], []
        for condition, worth in walk.scored_items(expression):
            points = self.dialect.number(worth)
            self.value(condition, depth)  # so that it is written at its true depth
            sure = case([(self.condition(condition), points)], "0")
            unsure = case([(self.possibly(condition), points)], "0")
            lows.append(sure if worth >= 0 else unsure)
            highs.append(unsure if worth >= 0 else sure)
        low = self.steps.define(f"{name} at least", self._total(lows, expression))
        high = self.steps.define(f"{name} at most", self._total(highs, expression))
        if can_overflow(expression):
            both = f"{low} IS NOT NULL AND {high} IS NOT NULL"
            low, high = (self.steps.define(name, case([(both, end)])) for end in (low, high))
        return Bounds(low, high)

    def _total(self, terms: list[str], tally: n.Points | n.Call) -> str:
        """Floats added from left to right, since another order can round differently."""
        if can_overflow(tally):
            return self._chain([*map(self.dialect.as_float, terms)], "+" * (len(terms) - 1))
        total = self.dialect.float(0)
        for done, term in enumerate(terms, 1):
            if done % LONGEST_CHAIN == 0:
                total = self.steps.define("subtotal", total)
            total = Loose(f"{total}{NEWLINE}+ {term}", SUM)
        return total

    def _compare(self, comparison: n.Compare, depth: int) -> str:
        left, sign, right = comparison.left, comparison.comparator, comparison.right
        # A range is compared with a known number, and either side could be the range.
        readings = [
            self._over_range(self._bounds(tally, depth), test, self.value(other, depth))
            for tally, test, other in ((left, sign, right), (right, MIRRORED[sign], left))
            if self.program.is_tally(tally)
        ]
        if readings:
            return readings[0] if len(readings) == 1 else f"COALESCE({', '.join(readings)})"
        return compared(self.value(left, depth), sign.replace("!=", "<>"), self.value(right, depth))

    def _over_range(self, bounds: Bounds, sign: n.Comparator, number: str) -> str:
        low, high = bounds
        if low == high:
            return compared(low, sign.replace("!=", "<>"), number)
        number = self.steps.reusable(number)

        def throughout(sign: n.Comparator) -> str:
            if sign == "=":
                return joined("AND", [compared(end, "=", number) for end in bounds])
            if sign == "!=":
                return joined("OR", [throughout("<"), throughout(">")])
            return compared(high if "<" in sign else low, sign, number)

        true, false = self.dialect.true, self.dialect.false
        return case([(throughout(sign), true), (throughout(OPPOSITE[sign]), false)])
