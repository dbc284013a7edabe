import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dtdsl
from dtdsl import DtdslError
from dtdsl.diagnostics import collecting

pytestmark = pytest.mark.filterwarnings("ignore::dtdsl.DtdslWarning")
TABLE = {
    "age": [10, 12, 30, 40, 50, 60, None, 45],
    "income": [5, 90, 10, 20, 80, 90, 15, None],
    "y": ["no", "yes", "no", "no", "yes", "yes", "no", "yes"],
}
SKETCH = """\
# Adults only.
on unknown: {policy}

if age < 18 -> "no" because "a minor"{counts}  # by law
else -> learn
"""


def completed(text, table=TABLE, algorithm="id3", **options):
    return dtdsl.learn(table, "y", algorithm, sketch=dtdsl.parse(text), **options)


def sketch(policy):
    return SKETCH.format(policy=policy, counts=" {}" if policy == "weigh" else "")


def test_what_was_written_stays_and_gains_counts():
    text = str(completed(sketch("abstain")))
    assert "# Adults only." in text
    assert 'if age < 18 -> "no" because "a minor" {"no": 1, "yes": 1}  # by law' in text
    assert "on unknown: abstain" in text


@pytest.mark.parametrize(("policy", "in_hole"), [("abstain", 5), ("skip", 6), ("weigh", 5 + 5 / 7)])
def test_a_hole_trains_on_the_rows_that_reach_it(policy, in_hole):
    learned = completed(sketch(policy)).located.leaves[1:]
    assert sum(leaf.weight for leaf in learned) == pytest.approx(in_hole, abs=0.005)


@pytest.mark.parametrize("policy", ["abstain", "skip", "weigh"])
@pytest.mark.parametrize("algorithm", ["id3", "c45", "cart", "compact"])
def test_a_hole_decides_rows_with_missing_values(policy, algorithm):
    with collecting():
        tree = completed(sketch(policy), algorithm=algorithm)
    assert tree.decide({"age": 70}) is not None


def test_an_input_of_the_written_part_gets_no_default():
    table = TABLE | {"y": ["no", "no", "no", "no", "yes", "yes", "no", "yes"]}
    tree = completed(sketch("skip"), table, missing="mode", ignore=["income"])
    assert "default" not in str(tree)
    assert tree.decide({}) == tree.decide({"age": 40})  # the median
    assert "input age: number default 40" in str(completed("-> learn", table, missing="mode"))


def test_a_strategy_that_does_not_fit_the_policy_is_refused():
    with pytest.raises(DtdslError, match="needs `on unknown: weigh`"):
        completed(sketch("skip"), missing="fractional")


def test_a_hole_that_no_row_reaches_becomes_undecided():
    with collecting() as notices:
        tree = completed('if age > 100 -> learn\nelse -> "no"')
    assert [(notice.code, notice.span.line) for notice in notices] == [("empty-hole", 1)]
    assert "if age > 100 -> undecided" in str(tree)


def test_a_label_outside_the_output_is_refused():
    with pytest.raises(DtdslError, match='"yes"'):
        completed('output y: "no", "maybe"\nif age > 1 -> "no"\nelse -> learn')


def test_a_hole_reads_columns_as_the_file_declares_them():
    text = 'input Income: number from 0 to 85\nif age < 18 -> "no"\nelse -> learn'
    tree = completed(text, TABLE | {"age": [10, 10, 30, 30, 30, 30, 30, 30]})
    assert "input Income: number from 0 to 85" in str(tree)
    assert "income" not in tree.inputs


@given(st.integers(0, 1000), st.sampled_from(["abstain", "skip", "weigh"]))
def test_completion_fits_a_consistent_hole_and_keeps_written_decisions(seed, policy):
    random = np.random.default_rng(seed)
    age, score = random.integers(10, 40, 40), random.integers(0, 5, 40).astype(float)
    kind = random.choice(["p", "q", "r", None], 40)
    score[random.random(40) < 0.2] = np.nan
    labels = np.where((score > 2) ^ (kind == "q"), "yes", "no")
    table = {"age": age, "score": score, "kind": kind.tolist(), "y": labels}
    with collecting():
        tree = dtdsl.parse(str(completed(sketch(policy), table)))
    assert (tree.predict(table) == np.where(age < 18, "no", labels)).all()


@pytest.mark.parametrize("policy", ["abstain", "weigh"])
@pytest.mark.parametrize(
    "text",
    [
        "input age: number default 20\n-> learn",
        "input age: number\nif age is missing -> undecided\nelse -> learn",
        "if age is not missing and age > 0 -> learn\nelse -> undecided",
    ],
)
def test_a_hole_states_no_route_for_a_value_that_cannot_be_missing(text, policy):
    table = {"age": [10, 12, 30, 40, None], "y": ["no", "no", "yes", "yes", "no"]}
    tree = completed(f"on unknown: {policy}\n{text}", table)
    assert str(tree).count("missing") == text.count("missing")
    assert list(tree.predict(table))[:4] == table["y"][:4]
    assert tree.check(table) == []


def test_a_sketch_cannot_test_its_own_target():
    with pytest.raises(DtdslError, match="`Y` is what the tree predicts"):
        completed('if Y = "no" -> "no"\nelse -> learn')


def test_a_hole_writes_no_bin_that_the_written_rules_shut_out():
    table = {"age": [10, 30, 40, 50], "y": ["no", "no", "yes", "no"]}
    tree = completed("if age > 25 -> learn\nelse -> undecided", table, bins="age=5,20,35,42,90")
    assert (tree.leaves, tree.check()) == (4, [])


def test_a_trace_says_which_hole_it_is_in_and_when_counts_are_scaled():
    holes = dtdsl.parse("if age < 18 -> learn\nelse -> learn")
    plain = dtdsl.trace(TABLE, "y", "id3", sketch=holes)
    assert [step.hole for step in plain.steps if not step.path] == [1, 2]
    assert "All rows, in the hole on line 2" in str(plain)
    assert "scaled" not in str(plain)
    assert "scaled" in str(dtdsl.trace(TABLE, "y", "id3", costs="no:yes=3"))
