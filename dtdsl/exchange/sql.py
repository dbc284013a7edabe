"""A tree as a SQL expression, or as a SELECT that adds its answers to a table's columns."""

from __future__ import annotations

import re
from collections.abc import Callable
from itertools import accumulate

import sqlglot
from sqlglot.dialects import DIALECT_MODULE_NAMES

from dtdsl.diagnostics import DtdslError, Span, did_you_mean, notify
from dtdsl.exchange.options import ExportOptions
from dtdsl.exchange.program import Program, probability_column
from dtdsl.exchange.sql_answers import OneLeaf, SeveralLeaves
from dtdsl.exchange.sql_dialects import TESTED, Dialect
from dtdsl.exchange.sql_expressions import Expressions
from dtdsl.exchange.sql_statement import SOURCE, Statement
from dtdsl.exchange.sql_text import Steps, finished, refuse_length
from dtdsl.language.typecheck import Checked

_SHORT, _LONG = 20_000, 200_000  # characters
_DEEPEST = 18  # SQLite's parser fails soon after
_NOT_SQL = ("dax", "prql", "tableau")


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

    if options.table is None:
        text = _expression(program, dialect)
    else:
        text = _select(program, dialect, options.table, options)
    refuse_length(len(text))
    return finished(text) if name in TESTED else _translated(finished(text), name)


def _expression(program: Program, dialect: Dialect) -> str:
    """Plain where that is practical, since a subquery cannot stand everywhere."""
    steps, answers = _answers(program, dialect, dialect.bare_column, is_inline=True)
    label = answers.label()
    staged, written_in = steps.lengths(label)
    can_stage = dialect.layout != "inline"
    if not can_stage or written_in <= min(max(_SHORT, 20 * staged), _LONG):
        text = Statement(dialect, steps).written_in(label)
        if not can_stage or _nesting(text) <= _DEEPEST:
            return text
    steps, answers = _answers(program, dialect, dialect.bare_column, is_inline=False)
    label = answers.label()
    return Statement(dialect, steps, [one.name for one in program.inputs]).self_contained(label)


def _select(program: Program, dialect: Dialect, table: str, options: ExportOptions) -> str:
    def column(name: str, span: Span | None) -> str:
        return f"{dialect.identifier(SOURCE)}.{dialect.identifier(name, span)}"

    steps, answers = _answers(program, dialect, column, is_inline=dialect.layout == "inline")
    columns = {"prediction": answers.label()}
    if options.proba:
        if program.forks:  # the probabilities need it too
            columns["prediction"] = steps.define("label", columns["prediction"])
        for position, label in enumerate(program.classes):
            name = probability_column(label)
            dialect.identifier(name, (program.checked.model.output or program.body).span)
            columns[name] = answers.probability(position)
    if options.reasons:
        columns["reason"] = f"CAST({answers.reason()} AS {dialect.text_type})"
    return Statement(dialect, steps).select(table, columns)


def _answers(
    program: Program, dialect: Dialect, column: Callable[[str, Span | None], str], is_inline: bool
) -> tuple[Steps, OneLeaf]:
    expressions = Expressions(program, dialect, lambda one: column(one.name, one.span), is_inline)
    return expressions.steps, SeveralLeaves(expressions) if program.forks else OneLeaf(expressions)


def _nesting(text: str) -> int:
    changes = (1 if word in ("CASE", "(") else -1 for word in re.findall(r"CASE|END|[()]", text))
    return max(accumulate(changes), default=0)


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
