"""The textbooks' trees, and what other tools give on public data."""

import csv
import itertools
from pathlib import Path

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

import dtdsl
from benchmarks.datasets import as_columns, public, synthetic
from dtdsl.data.loading import bind
from dtdsl.engine.compiled import Compiled
from dtdsl.language import walk
from dtdsl.language.printer import print_expression

pytestmark = pytest.mark.filterwarnings("ignore::dtdsl.DtdslWarning")
DATA = Path(__file__).parents[2] / "specs" / "data"
SNOW = ["Previous morning", "Previous day", "Previous night", "Early morning"]


def body(tree):
    return str(tree).split("\n\n")[-1]


def test_id3_on_play_tennis(shared):
    tree = dtdsl.learn(shared / "data" / "weather.nominal.arff", "play", "id3")
    assert body(tree) == (
        'if outlook = "sunny":\n'
        '    if humidity = "normal" -> "yes" {"yes": 2}\n'
        '    else -> "no" {"no": 3}  # "high"\n'
        'elif outlook = "overcast" -> "yes" {"yes": 4}\n'
        'else:  # "rainy"\n'
        '    if windy -> "no" {"no": 2}\n'
        '    else -> "yes" {"yes": 3}\n'
    )


def test_id3_on_the_restaurant():
    worked = dtdsl.trace(DATA / "restaurant.csv", "WillWait", "id3")
    splits = [step for step in worked.steps if step.winner]
    assert [step.winner for step in splits] == ["Patrons", "Hungry", "Type", "FriSat"]
    assert splits[1].ties == ("Price", "Reservation", "Type", "WaitEstimate")
    assert 'Type = "French" -> "No" {}' in str(worked.tree)
    assert worked.tree.leaves == 8


def test_id3_on_snow_days():
    worked = dtdsl.trace(DATA / "snow-days.csv", "Closed?", "id3")
    root, light = (step for step in worked.steps if step.winner)
    figures = {one.column: (one.remainder, one.gain, one.gain_ratio) for one in root.candidates}
    expected = [
        (0.670154, 0.329846, 0.238254),
        (0.896241, 0.103759, 0.071110),
        (0.674989, 0.325011, 0.209066),
        (0.345142, 0.654858, 0.473015),
    ]
    np.testing.assert_allclose([figures[name] for name in SNOW], expected, atol=1e-6)
    assert (root.entropy, root.winner, light.winner) == (1, "Early morning", "Previous night")
    assert max(one.gain or 0 for one in light.candidates) == pytest.approx(0.591673, abs=1e-6)
    assert worked.tree.leaves == 5


def test_least_squares_on_snow_days():
    ordered = {name: {"ordered": ["Light", "Medium", "Heavy"]} for name in SNOW}
    tree = dtdsl.learn(
        DATA / "snow-days.csv", "Closed?", "linear", intercept=False, columns=ordered
    )
    lightest = dict.fromkeys(SNOW, "Light")

    def score(row):
        return tree._interpreter.run(row).score

    weights = [score(lightest | {name: "Medium"}) - score(lightest) for name in SNOW]
    assert weights == pytest.approx(np.array([-3558, 973, 1961, 5437]) / 15487, abs=1e-10)
    assert score(lightest) == pytest.approx(sum(weights))


def test_root_gains(shared):
    with (shared / "reference" / "root_gain.csv").open() as file:
        expected = list(csv.DictReader(file))
    for name in dict.fromkeys(row["dataset"] for row in expected):
        data = public(name)
        roots = [
            dtdsl.trace(data.path, data.target, algorithm, missing="fractional", max_depth=1).steps[
                0
            ]
            for algorithm in ("id3", "c45")
        ]
        for row in (row for row in expected if row["dataset"] == name):
            plain, c45 = (
                next(c for c in r.candidates if c.column == row["attribute"]) for r in roots
            )
            assert roots[0].entropy == pytest.approx(float(row["class_entropy"]), abs=1e-9)
            for figure in ("gain", "split_info", "gain_ratio"):
                assert getattr(plain, figure) == pytest.approx(float(row[figure]), abs=1e-9)
            if row["j48_split"] == "rejected":
                assert not c45.eligible
            else:
                assert c45.gain - c45.penalty == pytest.approx(float(row["j48_gain"]), abs=1e-9)
                assert c45.score == pytest.approx(float(row["j48_gain_ratio"]), abs=1e-9)


UNTIED = ["weather.nominal", "weather.numeric", "contact-lenses", "iris", "diabetes"]


@pytest.mark.parametrize(
    ("name", "prune"),
    [*itertools.product(UNTIED, ["pessimistic", "none"]), ("vote", "pessimistic")],
)
def test_c45_divides_the_rows_as_j48_does(shared, name, prune):
    data = public(name)
    suffix = "j48" if prune == "pessimistic" else "j48-unpruned"
    theirs = dtdsl.import_tree(shared / "reference" / "weka" / f"{name}.{suffix}.txt")

    def rows_by_leaf(tree):
        visits = Compiled(tree.located).visits(bind(data.sheet(), tree.located))
        return sorted(visits.rows[visits.leaves == leaf].tolist() for leaf in range(tree.leaves))

    assert rows_by_leaf(dtdsl.learn(data.path, data.target, "c45", prune=prune)) == rows_by_leaf(
        theirs
    )


def test_unpruned_c45_differs_from_j48_on_vote_by_an_exact_tie(shared):
    data = public("vote")
    steps = dtdsl.trace(data.path, data.target, "c45", prune="none").steps
    (step,) = (x for x in steps if x.winner == "aid-to-nicaraguan-contras" and len(x.path) == 4)
    assert "el-salvador-aid" in step.ties


@pytest.mark.parametrize(
    "limit", [{"max_depth": 4}, {"max_leaves": 9}, {"max_depth": 3, "criterion": "entropy"}]
)
def test_cart_divides_the_rows_as_scikit_learn_does(limit):
    x, y = synthetic(3000, 8, classes=3)
    x, weights = x.astype(np.float32).astype(float), np.random.default_rng(1).uniform(1, 3, len(y))
    renamed = {key.replace("leaves", "leaf_nodes"): value for key, value in limit.items()}
    theirs = DecisionTreeClassifier(**renamed).fit(x, y, sample_weight=weights)
    table = as_columns(x, y) | {"w": weights}
    ours = dtdsl.learn(table, "class", "cart", prune="none", weights="w", **limit)
    assert ours.leaves == theirs.get_n_leaves()
    np.testing.assert_allclose(ours.predict_proba(table), theirs.predict_proba(x), atol=1e-3)


def test_mdl_bins_of_iris_are_the_published_ones(shared):
    # Fayyad and Irani's method cuts petal width at 0.8 and 1.75, as Weka's Discretize does.
    data = public("iris")
    others = ["sepallength", "sepalwidth", "petallength"]
    tree = dtdsl.learn(data.path, data.target, "id3", bins="mdl", ignore=others)
    conditions = [print_expression(x) for x in walk.expressions(tree.ast)]
    assert conditions == ["petalwidth <= 0.8", "petalwidth > 1.75"]
