"""Runs exports in real engines, and holds their answers against the interpreter's."""

import functools
import json
import math
from decimal import Decimal

from dtdsl.diagnostics import collecting
from dtdsl.engine.interpreter import Interpreter
from dtdsl.exchange import engines
from dtdsl.exchange.engines import TABLE, Answer, ProbeTable
from dtdsl.exchange.options import ExportOptions
from dtdsl.exchange.probes import Probe, probes
from dtdsl.exchange.program import Program
from dtdsl.exchange.sql_dialects import TESTED
from dtdsl.exchange.verification import compare
from dtdsl.language.values import BOOLEAN, DATE, NUMBER, base_type, cell_text


@functools.cache
def _probes(tree):
    return probes(Program(tree.located))


class Engine:
    def answers(self, tree, rows, detailed=True):
        return self.run(tree, Program(tree.located), rows, self.options(detailed))

    def labels(self, tree, rows):
        return [answer.label for answer in self.answers(tree, rows)]

    def options(self, detailed):
        return ExportOptions(proba=detailed, reasons=detailed)

    def assert_agrees(self, tree, rows=(), detailed=True, probing=True):
        """On these rows, and on those that `--verify` makes."""
        program, interpreter = Program(tree.located), Interpreter(tree.located)
        tried = [Probe(row, interpreter.run(row)) for row in rows]
        tried += _probes(tree) if probing else []
        options = self.options(detailed)
        try:
            answers = self.run(tree, program, [probe.row for probe in tried], options)
            compare(program, tried, answers, options, type(self).__name__)
        except Exception as error:
            error.add_note(str(tree)[:1000])
            raise


class Python(Engine):
    def run(self, tree, program, rows, options):
        printed = []
        code = tree.export("python", **vars(options)) + engines.python_driver(program, rows)
        exec(code, {"print": printed.append})
        return engines.read_answers(printed[0])


class Node(Engine):
    # Runs each line of its input as a function of its own, and prints one line for it.
    SERVER = """
        require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
          try { new Function('"use strict";' + JSON.parse(line))(); }
          catch (error) { console.log(JSON.stringify(String(error))); }
        });
    """

    def __init__(self, process):
        self.process = process

    def execute(self, code):
        print(json.dumps(code), file=self.process.stdin, flush=True)
        return self.process.stdout.readline()

    def run(self, tree, program, rows, options):
        code = tree.export("javascript", **vars(options))
        printed = self.execute(code + engines.javascript_driver(program, rows))
        assert printed.startswith("["), printed
        return engines.read_answers(printed)


class Database(Engine):
    """With details it runs the SELECT, and without them the bare expression."""

    def options(self, detailed):
        return ExportOptions(self.dialect, TABLE if detailed else None, detailed, detailed)


class SQLite(Database):
    dialect = "sqlite"

    def run(self, tree, program, rows, options):
        return engines.run_sqlite(tree.export("sql", **vars(options)), program, rows, options)


class DuckDB(Database):
    dialect = "duckdb"

    def __init__(self, connection):
        self.connection = connection

    def run(self, tree, program, rows, options):
        text = tree.export("sql", **vars(options))
        return engines.ask_duckdb(self.connection, text, program, rows, options)


class Postgres(Database):
    dialect = "postgres"

    def __init__(self, connection):
        self.connection = connection

    def run(self, tree, program, rows, options):
        table = ProbeTable(program, TESTED["postgres"])
        with self.connection.transaction(force_rollback=True), self.connection.cursor() as cursor:
            cursor.execute(f"CREATE TEMPORARY TABLE {TABLE} ({table.declaration()})")
            with cursor.copy(f"COPY {TABLE} FROM STDIN") as copy:
                for row in table.texts(rows):
                    copy.write_row(row)
            cursor.execute(table.query(tree.export("sql", **vars(options)), options))
            found = [[float(x) if isinstance(x, Decimal) else x for x in row] for row in cursor]
        return table.answers(found, options)


class Spark(Database):
    dialect = "spark"

    def __init__(self, session, folder):
        self.session, self.folder, self.files = session, folder, 0

    def run(self, tree, program, rows, options):
        import polars as pl

        types = {NUMBER: pl.Float64, BOOLEAN: pl.Boolean, DATE: pl.Date}
        columns = [pl.Series("row number", range(len(rows)))]
        for one in program.inputs:
            kind = types.get(base_type(one.type), pl.String)
            columns.append(pl.Series(one.name, [row.get(one.name) for row in rows], kind))
        self.files += 1
        pl.DataFrame(columns).write_parquet(path := self.folder / f"{self.files}.parquet")
        self.session.read.parquet(str(path)).createOrReplaceTempView(TABLE)
        table = ProbeTable(program, TESTED["spark"])
        query = table.query(tree.export("sql", **vars(options)), options)
        return table.answers(self.session.sql(query).collect(), options)


class Scorer(Engine):
    """pypmml, which wraps the PMML4S scorer."""

    def __init__(self, pypmml):
        self.pypmml = pypmml

    def options(self, detailed):
        return ExportOptions()

    def score(self, document, rows):
        """For each row, the model's outputs by name."""
        # The scorer's JSON reader takes a null boolean for false, so missing cells are left out.
        records = [{k: _for_scorer(v) for k, v in row.items() if v is not None} for row in rows]
        records = [{"unused": 0, **record} for record in records]
        return json.loads(
            self.pypmml.Model.fromString(document).predict(json.dumps(records, default=str))
        )

    def run(self, tree, program, rows, options):
        with collecting():
            document = tree.export("pmml")
        spelled = {cell_text(label): label for label in tree.classes}
        return [
            Answer(
                spelled.get(result["prediction"], result["prediction"]),
                [result.get(f"probability_{text}") for text in spelled],
            )
            for result in self.score(document, rows)
        ]


def _for_scorer(cell):
    return json.dumps(cell) if isinstance(cell, float) and not math.isfinite(cell) else cell
