"""What is particular to SQL: tables, column types and dialects."""

import sqlite3

import pytest
import sqlglot

import dtdsl
from dtdsl.diagnostics import collecting
from dtdsl.exchange import limits
from dtdsl.language.values import show_name, show_value
from tests.exchange.test_exports import HOSTILE, POLICY, deep_tree

RATIO = dtdsl.parse('if a / b > 0.4 -> "high"\nelse -> "low"')


@pytest.fixture(params=["sqlite", "duckdb", "postgres"])
def database(request):
    """A dialect's name, and a function that runs statements and gives the last one's rows."""
    engine = request.getfixturevalue(request.param)
    connection = getattr(engine, "connection", None) or sqlite3.connect(":memory:")

    def run(*statements):
        return [connection.execute(statement) for statement in statements][-1].fetchall()

    connection.execute("BEGIN")
    yield request.param, run
    connection.execute("ROLLBACK")


def test_integer_columns_divide_as_floats_and_the_table_is_kept(database):
    dialect, run = database
    rows = run(
        'CREATE TABLE "my. ""table" (b INTEGER, note TEXT, a INTEGER, "true" INTEGER)',
        """INSERT INTO "my. ""table" VALUES (2, 'x', 1, 7), (0, 'y', 1, 7), (3, NULL, 1, 7)""",
        RATIO.export("sql", dialect=dialect, table='"my. ""table"'),
    )
    assert rows == [(2, "x", 1, 7, "high"), (0, "y", 1, 7, None), (3, None, 1, 7, "low")]


@pytest.mark.parametrize("table", [None, "t"])
def test_sqlite_refuses_a_column_that_the_table_lacks(table):
    text = dtdsl.parse('if agee > 5 -> "a"\nelse -> "b"').export("sql", table=table)
    connection = sqlite3.connect(":memory:")
    connection.execute("CREATE TABLE t (age)")
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        connection.execute(text if table else f"SELECT {text} FROM t")


def test_sqlite_reads_a_table_that_was_imported_as_text():
    tree = dtdsl.parse('if x < 10 and flag -> "a"\nelse -> "b"')
    connection = sqlite3.connect(":memory:")
    connection.execute("CREATE TABLE t (x TEXT, flag TEXT)")
    cells = [("9.5", "TRUE"), ("100", "true"), ("", "1"), ("n/a", "1"), ("2", "0"), ("2", "")]
    connection.executemany("INSERT INTO t VALUES (?, ?)", cells)
    labels = [row[-1] for row in connection.execute(tree.export("sql", table="main.t"))]
    assert labels == ["a", "b", None, None, "b", None]


def test_a_deep_tree_is_one_flat_case():
    text = deep_tree(120, "skip").export("sql", dialect="duckdb", table="t")
    assert max(map(len, text.splitlines())) < 1000
    assert text.partition('"original".*')[2].count("CASE") == 1


@pytest.mark.parametrize("policy", ["skip", "weigh"])
def test_a_deep_tree_as_a_bare_expression(sqlite, policy):
    rows = [{"x0": x, "x1": x, "x2": x} for x in (0.0, 118.0, None)]
    sqlite.assert_agrees(deep_tree(120, policy), rows, detailed=False, probing=False)


def test_spark_scores_each_row_where_it_lies(spark):
    spark.session.sql("SELECT id AS a, id % 3 AS b FROM range(5)").createOrReplaceTempView("pairs")
    frame = spark.session.sql(RATIO.export("sql", dialect="spark", table="pairs", proba=True))
    assert [row[:3] for row in frame.collect()][:2] == [(0, 0, None), (1, 1, "high")]
    plan = frame._jdf.queryExecution().executedPlan().toString()
    assert "Project" in plan and "Exchange" not in plan and "Join" not in plan


def test_more_steps_than_a_select_has_columns(sqlite, postgres):
    rules = [
        f"if x = {at}:\n if y < {at} -> 1 {{1: 2}}\n else -> 2 {{2: {at}}}\n" for at in range(30)
    ]
    tree = dtdsl.parse("on unknown: weigh\n" + "el".join(rules) + "else -> 1 {}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("dtdsl.exchange.sql_statement._MOST_COLUMNS", 6)
        assert tree.export("sql", table="t").count('AS "weight') < 6
        for engine in (sqlite, postgres):
            engine.assert_agrees(tree, [{"x": 3.0}, {"y": 9.0}, {}], probing=False)


@pytest.mark.parametrize("dialect", ["bigquery", "mysql", "snowflake", "tsql"])
def test_other_dialects_are_marked_and_keep_text_as_text(dialect):
    rules = (f"if x = {at} -> {show_value(text)}\n" for at, text in enumerate(HOSTILE))
    tree = dtdsl.parse(
        "on unknown: skip\n" + "el".join(rules) + f"elif {show_name('a]`b')} -> undecided"
    )
    with collecting() as notices:
        text = tree.export("sql", dialect=dialect, table="t")
    assert [notice.code for notice in notices] == ["untested-dialect"]
    assert "not tested" in text.splitlines()[0]
    (query,) = sqlglot.parse(text, dialect)
    assert {x.this for x in query.find_all(sqlglot.exp.Literal) if x.is_string} == set(HOSTILE)
    assert {x.name for x in query.find_all(sqlglot.exp.Column)} == {"*", "x", "a]`b"}


@pytest.mark.parametrize(
    ("text", "options", "code"),
    [
        ("if x -> 1", {"dialect": "postgress"}, "unknown-dialect"),
        ("if x -> 1", {"proba": True}, "bad-option"),
        ("if x -> 1", {"table": "a..b"}, "bad-option"),
        ("if x -> 1", {"table": ""}, "bad-option"),
        ('if x = "\\u0000" -> 1', {}, "cannot-export"),
        ("if age > Age + 1 -> 1", {"dialect": "duckdb"}, "cannot-export"),
        ("if `${x}` -> 1", {"dialect": "spark"}, "cannot-export"),
    ],
)
def test_refusals(text, options, code):
    with pytest.raises(dtdsl.DtdslError) as refusal:
        dtdsl.parse(text).export("sql", **options)
    assert refusal.value.code == code
    assert (refusal.value.diagnostic.span is not None) == (code == "cannot-export")


def test_the_limit_on_size(monkeypatch):
    lets = [f"let v{at + 1} = v{at} + v{at}" for at in range(60)]
    doubling = dtdsl.parse("\n".join(["let v0 = x + 1", *lets, "if v60 > 0 -> 1"]))
    with pytest.raises(dtdsl.DtdslError, match=f"limit of {limits.SQL_CHARACTERS:,}"):
        doubling.export("sql", dialect="mysql")
    monkeypatch.setattr(limits, "SQL_CHARACTERS", 500)
    with pytest.raises(dtdsl.DtdslError, match="limit of 500"):
        dtdsl.parse(POLICY.format("weigh")).export("sql", table="t")
