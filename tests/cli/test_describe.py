import json
from pathlib import Path


def write(rows):
    lines = [",".join(rows[0]), *(",".join(map(str, row.values())) for row in rows)]
    Path("t.csv").write_text("\n".join(lines))


def test_types_balance_identifiers_and_copies(cli):
    rows = [
        {
            "id": f"p{at}",
            "age": at if at else "",
            "ward": "ab"[at % 2],
            "site": "x",
            "outcome": "died" if at % 4 == 0 else "lived",
            "days": 100 + at if at % 4 else at,
            "y": at % 4 == 0,
        }
        for at in range(40)
    ]
    write(rows)
    found = json.loads(cli("describe", "t.csv", "--target", "Y", "--json").out)
    assert (found["format"], found["rows"], found["missing"]) == (1, 40, 1)
    assert found["classes"] == [{"value": False, "rows": 30}, {"value": True, "rows": 10}]
    assert {x["name"]: (x["type"], *x["flags"]) for x in found["columns"]} == {
        "id": ("levels", "identifier"),
        "age": ("number",),
        "ward": ("levels",),
        "site": ("levels", "constant"),
        "outcome": ("levels", "copy-of-target"),
        "days": ("number", "copy-of-target"),
        "y": ("boolean", "target"),
    }
    shown = cli("describe", "t.csv", "--target", "y").out
    assert "25.0%" in shown
    assert "tells the class: outcome, days" in shown


def test_every_unreadable_column_is_reported_at_once(cli):
    write([{"a": "03/04/2024", "b": level, "c": "\x1b[2J"} for level in ("x", "X")])
    status, out, err = cli("describe", "t.csv")
    assert (status, out.count("unreadable")) == (2, 2)
    assert "--date-order" in err
    assert "--letter-case" in err
    assert "\x1b" not in out
