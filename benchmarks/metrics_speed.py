"""Metrics and AUC of saved predictions, against scikit-learn's.

python -m benchmarks.metrics_speed [ROWS]
"""

from __future__ import annotations

import sys
import time
from collections.abc import Callable

import numpy as np
from sklearn.metrics import classification_report, roc_auc_score

import dtdsl

NAMES = {"precision": "precision", "recall": "recall", "f1": "f1-score"}


def predictions(rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    generator = np.random.default_rng(0)
    actual = generator.integers(2, size=rows)
    score = 1 / (1 + np.exp(-generator.normal(1.5 * actual - 0.75)))
    return actual, (score >= 0.5).astype(actual.dtype), score


def ours(actual: np.ndarray, predicted: np.ndarray, score: np.ndarray) -> list[float]:
    """The figures that the peer gives. Each comes with its interval, but for the bootstrap's."""
    found = dtdsl.metrics(actual, predicted, score=score, bootstrap=0)
    values = [found.per_class[label][name] for label in (0, 1) for name in NAMES]
    values += [found[f"{kind}_{name}"] for kind in ("macro", "weighted") for name in NAMES]
    return [float(value) for value in (*values, found["accuracy"], found["auc"])]


def whole_report(actual: np.ndarray, predicted: np.ndarray, score: np.ndarray) -> list[float]:
    """Also average precision, Brier score, log loss and the rest of the printed report."""
    str(dtdsl.metrics(actual, predicted, score=score, bootstrap=0))
    return []


def theirs(actual: np.ndarray, predicted: np.ndarray, score: np.ndarray) -> list[float]:
    report = classification_report(actual, predicted, output_dict=True)
    rows = ("0", "1", "macro avg", "weighted avg")
    values = [report[row][name] for row in rows for name in NAMES.values()]
    return [*values, report["accuracy"], roc_auc_score(actual, score)]


def best_of(times: int, work: Callable[[], list[float]]) -> tuple[float, list[float]]:
    seconds = []
    for _ in range(times):
        start = time.perf_counter()
        values = work()
        seconds.append(time.perf_counter() - start)
    return min(seconds), values


def main() -> None:
    given = predictions(int(sys.argv[1]) if sys.argv[1:] else 5_000_000)
    peer, expected = best_of(3, lambda: theirs(*given))
    print(f"scikit-learn: {peer:.3f} s")
    for title, work in (("the same figures", ours), ("the whole report", whole_report)):
        seconds, values = best_of(3, lambda work=work: work(*given))
        if values:
            np.testing.assert_allclose(values, expected, atol=1e-9)
        print(f"dtdsl, {title}: {seconds:.3f} s, {peer / seconds:.1f} times as fast")


if __name__ == "__main__":
    main()
