"""Rule files and specs, as editors save them."""

import json
from pathlib import Path

import pytest

RULES = 'if x > 2:\n    if w = "é" -> "a"\n    else -> "b"\nelse -> "b"\n'
SPEC = """version: 1
name: saved
data:
    path: rows.csv
    target: y
models:
    written: {rules: rules.dt}
resampling: {scheme: kfold, folds: 2}
"""
SAVED = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "tabs": lambda text: text.replace("    ", "\t"),
}


def run(cli, change):
    Path("rows.csv").write_bytes("x,w,y\n1,é,b\n3,é,a\n4,e,b\n5,é,b\n".encode())
    Path("rules.dt").write_bytes(change(RULES).encode())
    Path("spec.yaml").write_bytes(change(SPEC).encode())
    return cli("run", "spec.yaml", "--json")


@pytest.mark.parametrize("form", SAVED)
def test_the_result_is_that_of_the_clean_files(cli, form):
    status, out, _ = run(cli, SAVED[form])
    assert status == 0
    assert json.loads(out)["models"]["written"]["metrics"]["accuracy"]["value"] == 0.75


@pytest.mark.parametrize(("old", "new"), [('"a"', "\u201ca\u201d"), (": y", ": \u201cy\u201d")])
def test_curly_quotes_get_a_hint(cli, old, new):
    status, _, err = run(cli, lambda text: text.replace(old, new))
    assert status == 2
    assert "curly" in err or "straight" in err
