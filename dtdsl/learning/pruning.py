"""Cutting a grown tree back by what it loses on rows that it was not grown on."""

from __future__ import annotations

import numpy as np

from dtdsl.data.table import Floats
from dtdsl.diagnostics import notify
from dtdsl.jit import kernel
from dtdsl.learning import folds, verdicts
from dtdsl.learning.growing import Watcher, grow
from dtdsl.learning.pessimistic import collapse, prune_pessimistically
from dtdsl.learning.records import Array, Grown
from dtdsl.learning.routing import tally_rows
from dtdsl.learning.sample import Sample

INNER_FOLDS = 5
_ALPHAS_PER_DOUBLING = 4


def grow_and_prune(sample: Sample, watch: Watcher | None = None) -> tuple[Grown, Sample]:
    """The tree, and the sample whose preprocessing it was grown with."""
    options = sample.options
    pruning = options.prune
    holds_out = pruning == "reduced-error" or (
        pruning == "cost-complexity" and options.alpha is None
    )
    if holds_out and not folds.can_hold_out(sample):
        fewest = folds.FEWEST_TO_HOLD_OUT
        notify("not-pruned", f"with fewer than {fewest} rows none can be held out for pruning")
        pruning = "none"
    if pruning == "reduced-error":
        return _reduced_error(sample, watch)

    tree = grow(sample, watch)
    if options.algorithm == "c45":
        collapse(tree, sample)
    if pruning == "pessimistic":
        prune_pessimistically(tree, sample)
    elif pruning == "cost-complexity" and len(tree.nodes) > 1:
        errors = verdicts.losses(tree.counts, verdicts.labels(tree, sample), sample)
        alpha = _best_alpha(sample, errors[0]) if options.alpha is None else options.alpha
        _cut(tree, errors, alpha * sample.counts.sum())
    return tree, sample


def _reduced_error(sample: Sample, watch: Watcher | None) -> tuple[Grown, Sample]:
    """Grow on two thirds, keep the splits that help on the rest, then count all the rows."""
    held = folds.inner_folds(sample, 3) == 0
    growing = Sample(sample.problem, sample.weights * ~held)
    tree = grow(growing, watch)
    held_counts = tally_rows(tree, growing, sample.weights * held)
    _cut(tree, verdicts.losses(held_counts, verdicts.labels(tree, growing), growing), 0.0)
    if sample.scoring.spread:  # the held rows also move the shares that missing values go by
        tree.counts[:] = tally_rows(tree, growing, sample.weights, own_shares=True)
    else:
        tree.counts[:] += held_counts
    return tree, growing


def _best_alpha(sample: Sample, root_errors: float) -> float:
    """The price of a leaf with the least cross-validated loss; of equal ones, the highest."""
    cheapest = sample.lightest * sample.loss[sample.loss > 0].min(initial=1.0) / 4
    doublings = np.log2(max(root_errors, cheapest) / cheapest) + 1
    steps = np.arange(0.5, min(doublings, 64) * _ALPHAS_PER_DOUBLING) / _ALPHAS_PER_DOUBLING
    alphas = max(root_errors, cheapest) * 2 ** (1 - steps) / sample.counts.sum()

    def held_out_losses(training: Sample, held: Floats) -> Floats:
        tree = grow(training)
        labels = verdicts.labels(tree, training)
        errors = verdicts.losses(tree.counts, labels, training)
        held_errors = verdicts.losses(tally_rows(tree, training, held), labels, sample)
        prices = alphas * training.counts.sum()
        return np.array([_cheapest(tree.nodes, errors, price, held_errors)[0] for price in prices])

    total = np.sum(folds.cross_validate(sample, INNER_FOLDS, held_out_losses), axis=0)
    return float(alphas[(total <= total.min() * (1 + 1e-9)).argmax()])


def _cut(tree: Grown, errors: Floats, price: float) -> None:
    tree.nodes["branches"][_cheapest(tree.nodes, errors, float(price), errors)[1]] = 0


@kernel
def _cheapest(nodes: Array, errors: Array, price: float, held: Array) -> tuple[float, Array]:
    """The smallest subtree with the least errors plus price times leaves (Breiman et al. 1984).

    Returns its total of `held`, and which nodes are better off as leaves.
    """
    cost, held, is_leaf = errors + price, held.copy(), np.ones(len(nodes), np.bool_)
    for at in range(len(nodes) - 1, -1, -1):
        first, branches = nodes[at]["first_child"], nodes[at]["branches"]
        below = held_below = 0.0
        for child in range(first, first + branches):
            below, held_below = below + cost[child], held_below + held[child]
        if branches and below < cost[at] * (1 - 1e-9):
            cost[at], held[at], is_leaf[at] = below, held_below, False
    return held[0], is_leaf
