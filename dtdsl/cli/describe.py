"""`dtdsl describe`."""

from __future__ import annotations

from typing import Annotated

import typer

from dtdsl.cli.common import AsJson, Data, emit, emit_json, with_option_groups
from dtdsl.data.options import ReadOptions
from dtdsl.diagnostics import DtdslError, relay


@with_option_groups
def command(
    data: Data,
    reading: ReadOptions,
    target: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The column that holds the classes.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show how each column of a table is read: its type, its levels and its missing cells."""
    from dtdsl.api.tables import describe

    description = describe(data, target, **vars(reading))
    if as_json:
        emit_json(description.to_json())
    else:
        emit(f"{description}\n")
    if problems := [column.problem for column in description.columns if column.problem]:
        *others, last = problems
        for problem in others:
            relay(problem)
        raise DtdslError(last.code, last.message, last.span, last.hint)
