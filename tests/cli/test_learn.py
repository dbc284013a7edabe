import json
from pathlib import Path

import pytest

import dtdsl

SPECS = Path(__file__).parents[2] / "specs"
TENNIS = [SPECS / "data" / "play-tennis.csv", "--target", "play"]


def test_flags_are_the_functions_options(cli):
    flags = ["--algorithm", "c45", "--max-depth", 1, "--costs", "no:yes=3", "--ignore", "humidity"]
    options = {"max_depth": 1, "costs": {"no": {"yes": 3}}, "ignore": ["humidity"]}
    assert cli("learn", *TENNIS, *flags).out == str(
        dtdsl.learn(TENNIS[0], "play", "c45", **options)
    )


def test_the_trace_as_json_beside_the_saved_tree(cli):
    done = cli(
        "learn", *TENNIS, "--algorithm", "id3", "--trace", "--importance", "--json", "-o", "t.dt"
    )
    content = json.loads(done.out)
    root = content["steps"][0]
    assert (content["format"], root["counts"], root["winner"]) == (1, [5, 9], "outlook")
    assert max(one["gain"] for one in root["candidates"]) == pytest.approx(0.24675, abs=1e-5)
    assert {one["input"] for one in content["importance"]} == {"outlook", "humidity", "windy"}
    assert content["rules"] == Path("t.dt").read_text()


def test_an_error_leaves_the_earlier_file(cli):
    Path("tree.dt").write_text("earlier")
    done = cli("learn", TENNIS[0], "--target", "paly", "-o", "tree.dt")
    assert (done.status, done.out, Path("tree.dt").read_text()) == (2, "", "earlier")
    assert "play" in done.err


@pytest.mark.parametrize(
    ("file", "target", "column"),
    [("credit-g.arff", "class", "duration"), ("titanic.csv", "Survived", "Age")],
)
def test_from_a_file_to_text_to_a_cross_validated_result(cli, shared, file, target, column):
    data = shared / "data" / file
    assert (
        cli("learn", data, "--target", target, "--algorithm", "cart", "-o", "tree.dt").status == 0
    )
    learned = cli("predict", "tree.dt", data).out
    text = Path("tree.dt").read_text()
    assert f"if {column} <= " in text
    Path("tree.dt").write_text(text.replace(f"if {column} <= ", f"if {column} <= 1", 1))
    assert cli("predict", "tree.dt", data).out != learned

    spec = {
        "version": 1,
        "data": {"path": str(data), "target": target},
        "models": {"tree": {"learn": "cart"}, "baseline": {"learn": "majority"}},
        "resampling": {"scheme": "stratified-kfold", "folds": 10, "repeats": 2},
    }
    Path("spec.yaml").write_text(json.dumps(spec))
    models = json.loads(cli("run", "spec.yaml", "--json").out)["models"]
    tree, baseline = (models[name]["metrics"]["accuracy"]["value"] for name in spec["models"])
    assert baseline < tree < 0.9
