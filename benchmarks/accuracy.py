"""`c45` and `cart` beside their peers, on the peers' own folds: `python -m benchmarks.accuracy`."""

from __future__ import annotations

import csv
from statistics import mean

import numpy as np

import dtdsl
from benchmarks.datasets import NINE, ROOT, given_folds, public
from benchmarks.timing import print_table
from dtdsl.diagnostics import collecting
from dtdsl.learning.options import LearnOptions
from dtdsl.learning.trainer import Trainer

Score = tuple[float, float]  # accuracy and leaves
PEERS = {"c45": "weka_j48", "cart": "sklearn_ccp"}


def cross_validated(name: str, options: LearnOptions) -> Score:
    data = public(name)
    table = data.table()
    trainer, labels, scores = Trainer(table, data.target, options), table[data.target].codes(), []
    for training, test in given_folds(name):
        fitted = trainer.fit(training)
        scores.append(((fitted.predict(test).codes == labels[test]).mean(), fitted.leaves))
    accuracy, leaves = np.mean(scores, axis=0)
    return accuracy, leaves


def held_out(training: str, test: str, algorithm: str, **options: object) -> Score:
    learned, scored = public(training), public(test)
    with collecting():
        tree = dtdsl.learn(learned.sheet(), learned.target, algorithm, **options)
        return float(dtdsl.evaluate(tree, scored.sheet())["accuracy"]), tree.leaves


def recorded(name: str, tool: str) -> Score:
    file, prefix = ("accuracy.csv", "mean_") if name in NINE else ("holdout.csv", "")
    with (ROOT / "reference" / file).open() as lines:
        row = next(x for x in csv.DictReader(lines) if (x["dataset"], x["tool"]) == (name, tool))
    return float(row[f"{prefix}accuracy"]), float(row[f"{prefix}leaves"])


def main() -> None:
    rows: dict[str, list[Score]] = {name: [] for name in (*NINE, "**Mean**", "adult")}
    for algorithm, peer in PEERS.items():
        for name in NINE:
            rows[name] += [cross_validated(name, LearnOptions(algorithm)), recorded(name, peer)]
        rows["adult"] += [held_out("adult.data", "adult.test", algorithm), recorded("adult", peer)]
    for column in zip(*(rows[name] for name in NINE), strict=True):
        rows["**Mean**"].append((mean(x for x, _ in column), mean(x for _, x in column)))
    cells = ([name, *(f"{a:.4f}, {b:.1f}" for a, b in scores)] for name, scores in rows.items())
    print_table(["Set", "`c45`", "J48", "`cart`", "scikit-learn"], cells)


if __name__ == "__main__":
    main()
