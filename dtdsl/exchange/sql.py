"""A tree as a SQL expression, or as a SELECT that adds its answers to a table's columns."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping

import sqlglot
from sqlglot.dialects import DIALECT_MODULE_NAMES

from dtdsl.diagnostics import DtdslError, did_you_mean, notify
from dtdsl.exchange.options import ExportOptions
from dtdsl.exchange.program import Names, Program, probability_column
from dtdsl.exchange.sql_answers import OneLeaf, SeveralLeaves
from dtdsl.exchange.sql_dialects import TESTED, Dialect
from dtdsl.exchange.sql_expressions import Expressions
from dtdsl.exchange.sql_text import NEWLINE, Steps, finished, indented, references, refuse_length
from dtdsl.language import nodes as n
from dtdsl.language.typecheck import Checked

_SOURCE, _ROW, _ANSWER = "t", "original", "answer"
_MOST_COLUMNS = 1_000  # PostgreSQL selects at most 1,664, and SQLite 2,000
_NOT_SQL = ("dax", "prql", "tableau")
_TABLE_PART = r'"((?:[^"]|"")+)"|([^."][^.]*)'


def dialect_named(name: str | None) -> str:
    known = sorted(one for one in DIALECT_MODULE_NAMES if one not in _NOT_SQL)
    wanted = (name or "sqlite").lower().replace("postgresql", "postgres")
    if wanted not in known:
        hint = did_you_mean(wanted, known) or f"there are {', '.join(known)}"
        raise DtdslError("unknown-dialect", f"there is no SQL dialect `{name}`", hint=hint)
    return wanted


def to_sql(checked: Checked, options: ExportOptions) -> str:
    name = dialect_named(options.dialect)
    dialect, program = TESTED.get(name, Dialect()), Program(checked)
    if options.table is None and (options.proba or options.reasons):
        message = "probabilities and reasons are columns of their own, so they need a SELECT"
        raise DtdslError("bad-option", message, hint="name the table with --table")
    if dialect.ignores_case and name in TESTED:
        _refuse_lookalikes(program, name)

    def column_of(one: n.Input) -> str:
        if options.table is None:
            return dialect.bare_column(one.name, one.span)
        return f"{dialect.identifier(_SOURCE)}.{dialect.identifier(one.name, one.span)}"

    is_inline = options.table is None or dialect.layout == "inline"
    expressions = Expressions(program, dialect, column_of, is_inline)
    answers = SeveralLeaves(expressions) if program.forks else OneLeaf(expressions)
    columns = {"prediction": answers.label()}
    if options.proba:
        if program.forks:  # the probabilities need it too
            columns["prediction"] = expressions.steps.define("label", columns["prediction"])
        for position, label in enumerate(program.classes):
            dialect.literal(label, (checked.model.output or program.body).span)
            columns[probability_column(label)] = answers.probability(position)
    if options.reasons:
        columns["reason"] = f"CAST({answers.reason()} AS {dialect.text_type})"

    statement = _Statement(dialect, expressions.steps)
    if options.table is None:
        text = statement.written_in(columns["prediction"])
    else:
        text = statement.select(options.table, columns)
    refuse_length(len(text))
    return finished(text) if name in TESTED else _translated(finished(text), name)


def quoted_table(table: str, dialect: Dialect) -> str:
    """`sales.orders` is a table in a schema, and `"sales.orders"` a name with a dot in it."""
    if not re.fullmatch(rf"(?:{_TABLE_PART})(?:\.(?:{_TABLE_PART}))*", table):
        hint = 'write it as orders, sales.orders or "a name. with dots"'
        raise DtdslError("bad-option", f"`{table}` is not a table's name", hint=hint)
    parts = (quoted.replace('""', '"') or bare for quoted, bare in re.findall(_TABLE_PART, table))
    return ".".join(map(dialect.identifier, parts))


class _Statement:
    def __init__(self, dialect: Dialect, steps: Steps) -> None:
        self._dialect, self._steps, self._quoted = dialect, steps, dialect.identifier

    def written_in(self, piece: str) -> str:
        return self._steps.speller(self._steps.behind([piece]), {})(piece)

    def select(self, table: str, columns: Mapping[str, str]) -> str:
        source, layout = self._quoted(_SOURCE), self._dialect.layout
        origin = f"FROM {quoted_table(table, self._dialect)} AS {source}"
        if layout == "chain":
            return self._staged(columns, origin)
        if layout == "lateral":
            answer, lateral = self._quoted(_ANSWER), _enclosed(self._staged(columns))
            join = f"CROSS JOIN LATERAL {lateral} AS {answer}"
            return NEWLINE.join([f"SELECT {source}.*, {answer}.*", origin, join])
        items, length = [f"{source}.*"], 0
        for name, piece in columns.items():
            if layout == "subquery":
                items.append(f"{_enclosed(self._staged({name: piece}))} AS {self._quoted(name)}")
            else:
                items.append(f"{self.written_in(piece)} AS {self._quoted(name)}")
            refuse_length(length := length + len(items[-1]))
        return _query(items, origin)

    def _staged(self, columns: Mapping[str, str], origin: str = "") -> str:
        """The columns, after a stage for each round of steps.

        With an origin the stages read the table and carry its row. Without, they see just one row.
        """
        steps, quoted = self._steps.all, self._quoted
        needed = self._steps.behind(columns.values())
        names = Names([_ROW], str.casefold)
        named = {x: quoted(names.fresh(_tidy(steps[x].name))) for x in self._columns(needed)}
        spelled = self._steps.speller(needed, named)

        stage_of: dict[int, int] = {}
        stages: dict[int, list[str]] = defaultdict(list)
        if origin:
            stages[0].append(f"{self._dialect.whole_row} AS {quoted(_ROW)}")
        for number in needed:
            step = steps[number]
            after = max((stage_of[other] for other in references(step.text)), default=-1)
            stage_of[number] = after + (number in named)
            if number in named:
                stages[after + 1].append(f"{spelled(step.text)} AS {named[number]}")

        definitions, carried = [], [f"{quoted(_ROW)}.*"] * bool(origin)
        for stage in range(len(stages)):
            title = quoted(f"step {stage}" if stage else "checked inputs")
            query = _query(["*"] * bool(stage) + stages[stage], origin)
            definitions.append(f"{title} AS {self._dialect.fence}{_enclosed(query)}")
            origin = f"FROM {title}"
        items = [f"{spelled(piece)} AS {quoted(name)}" for name, piece in columns.items()]
        opening = f"WITH {', '.join(definitions)}{NEWLINE}" if definitions else ""
        return opening + _query(carried + items, origin)

    def _columns(self, needed: list[int]) -> list[int]:
        """The steps that get a column. If there are too many, the shortest are written in."""
        steps = self._steps.all
        inputs = [number for number in needed if steps[number].is_input]
        others = [number for number in needed if not steps[number].is_input]
        others.sort(key=lambda number: -len(steps[number].text))
        return sorted(inputs + others[: max(0, _MOST_COLUMNS - len(inputs))])


def _query(items: list[str], origin: str) -> str:
    return f"SELECT{indented(items, ',')}{NEWLINE + origin if origin else ''}"


def _enclosed(query: str) -> str:
    return f"({indented([query])}{NEWLINE})"


def _tidy(name: str) -> str:
    """A step's name, without what some engine would misread or, past 63 bytes, cut off."""
    plain = re.sub(r"[^\w ()<=>+-]", "_", name)
    return plain.encode()[:50].decode(errors="ignore") or "value"


def _refuse_lookalikes(program: Program, dialect: str) -> None:
    seen: dict[bytes, str] = {}
    for one in program.inputs:
        other = seen.setdefault(one.name.encode(errors="replace").lower(), one.name)
        if other != one.name:
            message = f"{dialect} takes `{one.name}` and `{other}` for the same column"
            raise DtdslError("cannot-export", message, one.span, "rename one of them")


def _translated(text: str, dialect: str) -> str:
    try:
        (translation,) = sqlglot.transpile(text, read=Dialect.name, write=dialect, pretty=True)
    except (sqlglot.errors.SqlglotError, RecursionError):
        message = f"SQLGlot cannot write this tree in the {dialect} dialect"
        hint = f"the tested dialects are {', '.join(TESTED)}"
        raise DtdslError("cannot-export", message, hint=hint) from None
    hint = "compare its answers with those of `dtdsl predict` before you rely on it"
    notify(
        "untested-dialect", f"the {dialect} dialect is not tested", hint=hint, severity="warning"
    )
    return f"/* Translated to {dialect} by SQLGlot, and not tested. */\n{translation}\n"
