"""How often the 95% intervals hold the truth, and how often a comparison raises a false alarm.

    python -m benchmarks.simulation [--samples 300] [--rows 100]

The class depends equally on two sets of columns, and each model of a pair sees only one set. So
the two are equally good by symmetry, and any difference that a test finds is a false alarm.
"""

from __future__ import annotations

import argparse
from collections import defaultdict

import numpy as np

import dtdsl
from dtdsl.evaluation.metrics import find_metric
from dtdsl.experiment.comparing import compare_pairs
from dtdsl.experiment.findings import measure
from dtdsl.experiment.fitting import fit_all
from dtdsl.experiment.loading import load
from dtdsl.experiment.preparing import Preparer
from dtdsl.experiment.tasks import Bench

SCHEMES = {
    "holdout, 30%": {"scheme": "holdout"},
    "holdout, 10 repeats": {"scheme": "holdout", "repeats": 10},
    "10-fold": {"scheme": "stratified-kfold"},
    "10 x 10-fold": {"scheme": "stratified-kfold", "repeats": 10},
    "5x2": {"scheme": "5x2"},
    "leave-one-out": {"scheme": "leave-one-out"},
    "bootstrap, 30 repeats": {"scheme": "bootstrap", "repeats": 30},
}
METRICS = ("accuracy", "f1", "auc")
SIDES = {"a": ["a0", "a1", "a2"], "b": ["b0", "b1", "b2"]}
WRITTEN = "score {0}0 for true\nif {0}0 > 0 -> true\nelse -> false"
TRUTH_ROWS = 50_000


def draw(rows: int, seed: int) -> dict[str, np.ndarray]:
    generator = np.random.default_rng(seed)
    table = {name: generator.normal(size=rows) for side in SIDES.values() for name in side}
    signal = table["a0"] + table["b0"] + (table["a1"] + table["b1"]) / 2
    return table | {"class": signal + generator.normal(size=rows) / 2 > 0}


def true_values(text: str, fresh: dict[str, np.ndarray]) -> dict[str, float]:
    evidence = dtdsl.evaluate(dtdsl.parse(text), fresh, target="class").evidence
    return {name: evidence.value(name) for name in METRICS}


def simulate(samples: int, rows: int) -> dict[str, dict[str, list[bool]]]:
    """For each row of the table of results, and each of its columns, what happened each time."""
    fresh, seen = draw(TRUTH_ROWS, 0), defaultdict(lambda: defaultdict(list))
    models = {}
    for side, other in ("ab", "ba"):
        models[f"learned-{side}"] = {"learn": "cart", "prune": "none", "ignore": SIDES[other]}
        models[f"written-{side}"] = {"rules": dtdsl.parse(WRITTEN.format(side))}
    specs = [
        {"data": {"target": "class"}, "models": models, "resampling": x} for x in SCHEMES.values()
    ]
    schemes = [load(spec, fresh).spec.resampling for spec in specs]
    truth = {f"written-{side}": true_values(WRITTEN.format(side), fresh) for side in SIDES}

    for sample in range(1, samples + 1):
        preparer = Preparer(load(specs[0], draw(rows, sample)), 0)
        problems = list(preparer.problems(preparer.labelled(), schemes))
        bench = Bench(problems, "accuracy")
        fits = fit_all(
            problems, [()] * len(problems), lambda x, b=bench: map(b.perform, x), lambda x, _: x
        )
        for name in problems[0].learners:
            truth[name] = true_values(fits[0, name].final.text, fresh)
        for at, (scheme, problem) in enumerate(zip(SCHEMES, problems, strict=True)):
            pairs = {scheme: problem.learners}
            if scheme == "leave-one-out":
                pairs["two written rules"] = problem.written
            for title, names in pairs.items():
                pair = {name: measure(problem, name, fits.get((at, name)), 0.95) for name in names}
                record(seen[title], pair, truth, "5x2-f" if scheme == "5x2" else "corrected-t")
    return seen


def record(seen: dict[str, list[bool]], pair: dict, truth: dict, test: str) -> None:
    for metric in map(find_metric, METRICS):
        intervals = {name: measured.estimate(metric).interval for name, measured in pair.items()}
        if None in intervals.values():
            continue
        for name, (low, high) in intervals.items():
            seen[f"{metric.name} covered"].append(low <= truth[name][metric.name] <= high)
        found = compare_pairs(pair, metric, test)[-1]
        seen[f"{metric.name} false alarms"].append(found.better is not None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--samples", type=int, default=300)
    parser.add_argument("--rows", type=int, default=100)
    given = parser.parse_args()
    seen = simulate(given.samples, given.rows)
    columns = [f"{name} {kind}" for kind in ("covered", "false alarms") for name in METRICS]
    print(f"| Scheme | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for title, found in seen.items():
        shares = (f"{np.mean(found[x]):.1%}" if found[x] else "withheld" for x in columns)
        print(f"| {title} | {' | '.join(shares)} |")


if __name__ == "__main__":
    main()
