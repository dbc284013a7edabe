"""Where SQL engines differ: in spelling, and in what their arithmetic does."""

from __future__ import annotations

import datetime
import math
import re
import sys
from collections.abc import Sequence
from fractions import Fraction
from typing import Literal

from sqlglot import exp

from dtdsl.diagnostics import DtdslError, Span
from dtdsl.exchange.brackets import PRODUCT, SUM, Loose, bracketed, compared
from dtdsl.exchange.sql_text import batches, case, joined
from dtdsl.language import nodes as n
from dtdsl.language.values import cell_text, show_value

LARGEST = sys.float_info.max
_NOT_IN_SQL = re.compile("[\0\ud800-\udfff]")


class Dialect:
    """Standard spellings, with arithmetic that overflows to infinity."""

    name = "duckdb"
    # How a SELECT works out its steps: in a chain of projections that carries the row along, in
    # a lateral join, in a subquery for each new column, or not at all, by writing them in.
    layout: Literal["chain", "lateral", "subquery", "inline"] = "inline"
    whole_row = ""
    fence = ""  # stops the planner from copying a step into each of its uses
    binds_with_lambdas = False
    true, false = "TRUE", "FALSE"
    float_type, text_type = "DOUBLE", "TEXT"
    least, greatest = "LEAST", "GREATEST"
    ignores_case = True
    raises_on_overflow = False

    def identifier(self, name: str, span: Span | None = None) -> str:
        if not name or _NOT_IN_SQL.search(name):
            raise self._cannot_hold("name", name, span)
        return exp.to_identifier(name, quoted=True).sql(self.name)

    def bare_column(self, name: str, span: Span | None) -> str:
        return self.identifier(name, span)

    def literal(self, value: n.Value, span: Span | None = None) -> str:
        if isinstance(value, bool):
            return self.true if value else self.false
        if isinstance(value, datetime.date):
            return self.date(value)
        if not isinstance(value, str):
            return self.number(value)
        if _NOT_IN_SQL.search(value):
            raise self._cannot_hold("text", value, span)
        return self.text(value)

    def text(self, value: str) -> str:
        return exp.Literal.string(value).sql(self.name)

    def date(self, value: datetime.date) -> str:
        return f"DATE '{value.isoformat()}'"

    def number(self, value: float) -> str:
        """For comparing. Without an exponent, a fraction would be read as a decimal."""
        digits = cell_text(value)
        return digits + "e0" if "." in digits and "e" not in digits else digits

    def float(self, value: float) -> str:
        """For calculating, where a whole number must not be an integer."""
        digits = self.number(value)
        return digits + "e0" if digits.lstrip("-").isdigit() else digits

    def as_float(self, piece: str) -> str:
        return f"CAST({piece} AS {self.float_type})"

    def as_boolean(self, column: str) -> str:
        return f"CAST({column} AS BOOLEAN)"

    def as_date(self, column: str) -> str:
        return f"CAST({column} AS DATE)"

    def number_tests(self, column: str) -> list[str]:
        """What must hold before the column can be cast to a number."""
        return []

    def is_finite(self, number: str) -> str:
        return compared(f"ABS({number})", "<=", cell_text(LARGEST))

    def is_whole(self, number: str) -> str:
        return compared(number, "=", f"ROUND({number})")

    def extreme(self, function: str, numbers: Sequence[str]) -> str:
        """The least or greatest of some numbers, in calls short enough for every engine."""
        if len(numbers) == 1:
            return numbers[0]
        if len(groups := batches(numbers)) > 1:
            return self.extreme(function, [self.extreme(function, some) for some in groups])
        return f"{function}({', '.join(numbers)})"

    def concatenated(self, separator: str, texts: Sequence[str]) -> str:
        """The texts that are not NULL, with the separator between them."""
        if len(groups := batches(texts)) > 1:
            return self.concatenated(separator, [self.concatenated(separator, g) for g in groups])
        return f"NULLIF(CONCAT_WS({self.text(separator)}, {', '.join(texts)}), '')"

    def calculated(self, left: str, sign: str, right: str) -> str:
        """One operation. Unless the engine raises on overflow, it may give an infinity or NaN."""
        if sign == "^":
            return f"POWER({left}, {right})"
        if sign == "/" and not re.fullmatch(r"-?[0-9.]*[1-9][0-9.e-]*", right):
            right = f"NULLIF({right}, 0)"
        binding = SUM if sign in "+-" else PRODUCT
        return Loose(f"{bracketed(left, binding)} {sign} {bracketed(right, binding + 1)}", binding)

    def _cannot_hold(self, kind: str, text: str, span: Span | None) -> DtdslError:
        return DtdslError("cannot-export", f"SQL cannot hold the {kind} {show_value(text)}", span)


class DuckDB(Dialect):
    layout = "chain"
    whole_row = "STRUCT_PACK(*COLUMNS(*))"

    def is_finite(self, number: str) -> str:
        return f"ISFINITE({number})"


class Spark(Dialect):
    name, layout, whole_row, text_type = "spark", "chain", "STRUCT(*)", "STRING"
    binds_with_lambdas = True  # its planner copies a subquery's steps into each of their uses

    # Spark replaces ${...} anywhere in a query, quoted or not, before it parses it.
    def identifier(self, name: str, span: Span | None = None) -> str:
        if "${" in name:
            raise self._cannot_hold("name", name, span)
        return super().identifier(name, span)

    def text(self, value: str) -> str:
        return super().text(value).replace("${", "\\u0024{")

    def is_whole(self, number: str) -> str:
        return compared(number, "=", f"RINT({number})")


class SQLite(Dialect):
    name, layout, fence = "sqlite", "subquery", "MATERIALIZED "
    true, false = "1", "0"  # TRUE would mean a column called true, in a table that has one
    float_type, least, greatest = "REAL", "MIN", "MAX"

    def bare_column(self, name: str, span: Span | None) -> str:
        """In double quotes, a column that the table lacks would be taken for text."""
        self.identifier(name, span)
        return "`" + name.replace("`", "``") + "`"

    def date(self, value: datetime.date) -> str:
        return f"'{value.isoformat()}'"

    def number(self, value: float) -> str:
        """SQLite rounds twice as it reads a decimal, so one near a tie is written in binary."""
        digits = cell_text(value)
        error = abs(Fraction(digits) - Fraction(value)) / Fraction(math.ulp(value * (1 - 1e-16)))
        if not value or (error < 0.495 and 1e-100 < abs(value) < 1e100):
            return digits
        fraction, exponent = math.frexp(value)
        whole, shift = int(fraction * 2**53), exponent - 53
        powers = [2**62] * (abs(shift) // 62) + [2 ** (abs(shift) % 62)]
        sign = " * " if shift > 0 else " / "
        return f"({sign.join([f'{whole}.0', *map(str, powers)])} /* {digits} */)"

    def float(self, value: float) -> str:
        digits = self.number(value)
        return digits + ".0" if digits.lstrip("-").isdigit() else digits

    def as_boolean(self, column: str) -> str:
        words = {"1": "('1', '1.0', 'true')", "0": "('0', '0.0', 'false')"}
        return case([(f"LOWER({column}) IN {words[truth]}", truth) for truth in words])

    def as_date(self, column: str) -> str:
        return f"DATE({column})"

    def number_tests(self, column: str) -> list[str]:
        """Any column can hold text, and a cast turns text into 0."""
        return [f"{column} = CAST({column} AS NUMERIC)"]

    def is_finite(self, number: str) -> str:
        return compared(f"ABS({number})", "<", "1e999")

    def concatenated(self, separator: str, texts: Sequence[str]) -> str:
        led = [f"COALESCE({self.text(separator)} || {text}, '')" for text in texts]
        return f"NULLIF(SUBSTR({joined('||', led)}, {len(separator) + 1}), '')"


class PostgreSQL(Dialect):
    name, layout, fence = "postgres", "lateral", "MATERIALIZED "
    float_type = "FLOAT8"
    ignores_case, raises_on_overflow = False, True

    def text(self, value: str) -> str:
        """With E in front, a backslash means the same under every server setting."""
        quoted = super().text(value)
        return "E" + quoted.replace("\\", "\\\\") if "\\" in value else quoted

    def number(self, value: float) -> str:
        return cell_text(value)

    def float(self, value: float) -> str:
        return self.as_float(self.number(value))

    def is_finite(self, number: str) -> str:
        return compared(f"ABS({number})", "<", "'Infinity'")

    def calculated(self, left: str, sign: str, right: str) -> str:
        """A result too large or too small would stop the query, so its size is found first."""
        a, b = bracketed(left), bracketed(right)
        if sign in "+-":
            half = f"ABS({a} / 2 {sign} {b} / 2) <= {cell_text(LARGEST / 2)}"
            result = f"{a} {sign} {b}"
            return case([(f"ABS({a}) < 1 OR ABS({b}) < 1", result), (half, result)])
        if sign == "^":
            result = f"POWER({a}, {b})"
            size = f"CAST({b} AS NUMERIC) * CAST(LN(ABS({a})) AS NUMERIC)"
            undefined = f"({a} = 0 AND {b} < 0) OR ({a} < 0 AND {b} <> ROUND({b}))"
            special = [(undefined, "NULL"), (f"{a} = 0", result)]
        else:
            result = f"{a} {sign} {b}"
            size = f"LN(ABS({a})) {'+' if sign == '*' else '-'} LN(ABS({b}))"
            special = [(f"{b} = 0", result if sign == "*" else "NULL"), (f"{a} = 0", result)]
        # The logarithms of the least and the greatest results, rounded inwards.
        return case(
            [*special, (f"{size} < -745.1332191019", "0"), (f"{size} < 709.7827128933", result)]
        )


TESTED = {one.name: one for one in (SQLite(), DuckDB(), PostgreSQL(), Spark())}
