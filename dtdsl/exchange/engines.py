"""Running an export on rows, in an engine on this machine."""

from __future__ import annotations

import datetime
import json
import shutil
import subprocess
import sys
from collections.abc import Iterable, Sequence
from contextlib import closing
from typing import Any, NamedTuple

from dtdsl.diagnostics import DtdslError
from dtdsl.engine.interpreter import Row
from dtdsl.exchange.options import ExportOptions
from dtdsl.exchange.program import Names, Program
from dtdsl.exchange.sql_dialects import TESTED, Dialect
from dtdsl.language.values import BOOLEAN, DATE, NUMBER, base_type

TABLE = "probes"

_PYTHON_DRIVER = """
import json
names, rows, _ = json.loads({})
answers = [predict(dict(zip(names, row))) for row in rows]
for answer in answers:
    if isinstance(answer, dict) and answer.get("probabilities"):
        answer["probabilities"] = list(answer["probabilities"].values())
print(json.dumps(answers, default=str))
"""
_JAVASCRIPT_DRIVER = """
const [names, rows, classes] = {};
const answers = rows.map((row) => predict(Object.fromEntries(names.map((x, at) => [x, row[at]]))));
for (const answer of answers.filter((one) => one?.probabilities))
  answer.probabilities = classes.map((label) => answer.probabilities[label]);
console.log(JSON.stringify(answers));
"""


class Answer(NamedTuple):
    """What an export says of one row, in its engine's own types."""

    label: Any
    probabilities: Sequence[float] | None = None
    reason: str | None = None


def run_python(code: str, program: Program, rows: Sequence[Row]) -> list[Answer]:
    return _run([sys.executable, "-I", "-S", "-"], code + python_driver(program, rows), "Python")


def run_javascript(code: str, program: Program, rows: Sequence[Row]) -> list[Answer]:
    if (node := shutil.which("node")) is None:
        raise no_engine("JavaScript", "install Node")
    return _run([node, "-"], code + javascript_driver(program, rows), "Node")


def python_driver(program: Program, rows: Sequence[Row]) -> str:
    """Code to follow an export, which prints what `read_answers` reads."""
    return _PYTHON_DRIVER.format(repr(_as_json(program, rows)))


def javascript_driver(program: Program, rows: Sequence[Row]) -> str:
    return _JAVASCRIPT_DRIVER.format(_as_json(program, rows))


def read_answers(printed: str | bytes) -> list[Answer]:
    return [
        Answer(one["prediction"], one.get("probabilities"), one.get("reason"))
        if isinstance(one, dict)
        else Answer(one)
        for one in json.loads(printed)
    ]


def run_sqlite(
    text: str, program: Program, rows: Sequence[Row], options: ExportOptions
) -> list[Answer]:
    import sqlite3

    table = ProbeTable(program, TESTED["sqlite"])
    marks = ", ".join("?" * len(table.columns))
    try:
        with closing(sqlite3.connect(":memory:")) as connection:
            connection.execute(f"CREATE TABLE {TABLE} ({table.declaration()})")
            connection.executemany(f"INSERT INTO {TABLE} VALUES ({marks})", table.cells(rows))
            return table.answers(connection.execute(table.query(text, options)), options)
    except sqlite3.Error as error:
        raise _failure("SQLite", str(error)) from None


def run_duckdb(
    text: str, program: Program, rows: Sequence[Row], options: ExportOptions
) -> list[Answer]:
    try:
        import duckdb
    except ImportError:
        raise no_engine("the duckdb dialect", "pip install duckdb") from None
    try:
        with duckdb.connect() as connection:
            return ask_duckdb(connection, text, program, rows, options)
    except duckdb.Error as error:
        raise _failure("DuckDB", str(error)) from None


def ask_duckdb(
    connection: Any, text: str, program: Program, rows: Sequence[Row], options: ExportOptions
) -> list[Answer]:
    table = ProbeTable(program, TESTED["duckdb"])
    # As JSON text, a whole column goes in at once, and NaN stays NaN.
    columns = [json.dumps(column) for column in zip(*table.texts(rows), strict=True)]
    lists = ", ".join(["UNNEST(JSON_EXTRACT_STRING(?, '$[*]'))"] * len(columns))
    connection.execute(f"CREATE OR REPLACE TABLE {TABLE} ({table.declaration()})")
    connection.execute(f"INSERT INTO {TABLE} SELECT {lists}", columns)
    return table.answers(connection.execute(table.query(text, options)).fetchall(), options)


class ProbeTable:
    """A table of a row number and the program's inputs."""

    def __init__(self, program: Program, dialect: Dialect) -> None:
        self._program = program
        types = {NUMBER: dialect.float_type, BOOLEAN: "BOOLEAN", DATE: "DATE"}
        self._number = Names((one.name for one in program.inputs), str.casefold).fresh("n")
        self.columns = {self._number: "INTEGER"}
        for one in program.inputs:
            kind = types.get(base_type(one.type), dialect.text_type)
            self.columns[dialect.identifier(one.name)] = kind

    def declaration(self) -> str:
        return ", ".join(f"{name} {kind}" for name, kind in self.columns.items())

    def cells(self, rows: Sequence[Row]) -> list[list[Any]]:
        return [[number, *_cells(self._program, row)] for number, row in enumerate(rows)]

    def texts(self, rows: Sequence[Row]) -> list[list[str | None]]:
        return [[None if cell is None else str(cell) for cell in row] for row in self.cells(rows)]

    def query(self, text: str, options: ExportOptions) -> str:
        return text if options.table else f"SELECT *, {text} FROM {TABLE}"

    def answers(self, results: Iterable[Sequence[Any]], options: ExportOptions) -> list[Answer]:
        answers = []
        for result in sorted(results, key=lambda result: result[0]):
            label, *rest = result[len(self.columns) :]
            reason = rest.pop() if options.reasons else None
            answers.append(
                Answer(label, rest if any(x is not None for x in rest) else None, reason)
            )
        return answers


def no_engine(what: str, hint: str) -> DtdslError:
    return DtdslError("no-engine", f"there is no engine at hand to verify {what}", hint=hint)


def _cells(program: Program, row: Row) -> list[Any]:
    return [_plain(row.get(one.name)) for one in program.inputs]


def _plain(value: object) -> object:
    return value.isoformat() if isinstance(value, datetime.date) else value


def _as_json(program: Program, rows: Sequence[Row]) -> str:
    names = [one.name for one in program.inputs]
    return json.dumps([names, [_cells(program, row) for row in rows], program.classes], default=str)


def _run(command: list[str], script: str, engine: str) -> list[Answer]:
    finished = subprocess.run(command, input=script.encode(), capture_output=True, check=False)
    if finished.returncode:
        lines = finished.stderr.decode(errors="replace").splitlines()
        raise _failure(engine, next((x for x in reversed(lines) if "Error" in x), "it stopped"))
    return read_answers(finished.stdout)


def _failure(engine: str, cause: str) -> DtdslError:
    return DtdslError("export-fails", f"{engine} cannot run the export: {cause[:200]}")
