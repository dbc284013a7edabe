"""`export --verify`: run an export, and compare each of its answers with the interpreter's."""

from __future__ import annotations

import datetime
import math
from collections.abc import Sequence
from dataclasses import replace

from dtdsl.diagnostics import DtdslError, notify
from dtdsl.engine.interpreter import TIE, Outcome
from dtdsl.exchange import engines
from dtdsl.exchange.engines import Answer
from dtdsl.exchange.options import ExportOptions
from dtdsl.exchange.probes import Probe, probes
from dtdsl.exchange.program import REASON_SEPARATOR, Program
from dtdsl.language import nodes as n
from dtdsl.language import walk
from dtdsl.language.typecheck import Checked
from dtdsl.language.values import show_name, show_value


def verify(checked: Checked, to: str, text: str, options: ExportOptions) -> None:
    """Says what was compared, or raises at the first row that gets another answer."""
    program = Program(checked)
    tried = probes(program)
    rows = [probe.row for probe in tried]
    if to == "python":
        engine, answers = "Python", engines.run_python(text, program, rows)
    elif to == "javascript":
        engine, answers = "Node", engines.run_javascript(text, program, rows)
    else:
        from dtdsl.exchange.sql import dialect_named, to_sql

        dialect = dialect_named(options.dialect)
        if dialect not in ("sqlite", "duckdb"):
            raise engines.no_engine(f"the {dialect} dialect", "sqlite and duckdb can be verified")
        if options.table:
            text = to_sql(checked, replace(options, table=engines.TABLE))
        run = engines.run_sqlite if dialect == "sqlite" else engines.run_duckdb
        engine = "SQLite" if dialect == "sqlite" else "DuckDB"
        answers = run(text, program, rows, options)
    compare(program, tried, answers, options, engine)

    reached = {id(leaf) for probe in tried for leaf, _ in probe.outcome.reached}
    missed = [leaf for leaf in checked.leaves if id(leaf) not in reached]
    total = len(checked.leaves)
    leaves = f"{total - len(missed):,} of the {total:,} leaves" if missed else "every leaf"
    rows_made = f"{len(rows):,} generated rows" if len(rows) > 1 else "the one possible row"
    message = f"{engine} agrees with the rules on {rows_made}, reaching {leaves}"
    if missed:
        notify("verified", message, missed[0].span, "no row was found for this leaf")
    else:
        notify("verified", message)


def compare(
    program: Program,
    tried: Sequence[Probe],
    answers: Sequence[Answer],
    options: ExportOptions,
    engine: str,
) -> None:
    for (row, outcome), answer in zip(tried, answers, strict=True):
        if difference := _difference(outcome, answer, options):
            cells = (f"{show_name(name)} = {_shown(value)}" for name, value in row.items())
            message = f"{engine} {difference}, where {', '.join(cells) or 'nothing is given'}"
            parts = (
                x for whole in walk.expressions(program.checked.model) for x in walk.parts(whole)
            )
            has_power = any(isinstance(part, n.Power) for part in parts)
            hint = "engines may round `^` differently in the last digit" if has_power else None
            raise DtdslError("export-differs", message, outcome.reached[0][0].span, hint)


def _difference(outcome: Outcome, answer: Answer, options: ExportOptions) -> str | None:
    label = outcome.label
    spellings = [label, label.isoformat()] if isinstance(label, datetime.date) else [label]
    if answer.label not in spellings:
        given, wanted = (_shown(x, "undecided") for x in (answer.label, label))
        return f"gives {given} and the rules give {wanted}"
    ours, theirs = outcome.probabilities or (), answer.probabilities or ()
    close = (math.isclose(a, b, abs_tol=TIE) for a, b in zip(ours, theirs, strict=True))
    if options.proba and not (len(ours) == len(theirs) and all(close)):
        return f"gives the probabilities {list(theirs)} and the rules give {list(ours)}"
    reasons = dict.fromkeys(leaf.reason for leaf, _ in outcome.reached if leaf.reason)
    reason = REASON_SEPARATOR.join(reasons) or None
    if options.reasons and answer.reason != reason:
        return f"gives the reason {_shown(answer.reason)} and the rules give {_shown(reason)}"
    return None


def _shown(value: object, absent: str = "missing") -> str:
    if value is None:
        return absent
    return show_value(value) if isinstance(value, n.Value) else str(value)
