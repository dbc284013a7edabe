"""`check` and `diff` on large learned trees, as multiples of the time it takes to parse them.

python -m benchmarks.analysis [LEAVES]

LEAVES is the size of the tree that is checked. The trees that are compared are a fifth of that.
"""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import dtdsl
from benchmarks.datasets import as_columns, synthetic
from dtdsl import ast
from dtdsl.language import walk

REPEATS = 3


def learned(leaves: int, seed: int) -> dtdsl.Tree:
    table = as_columns(*synthetic(leaves * 40, seed=seed))
    return dtdsl.learn(table, "class", algorithm="cart", max_leaves=leaves, prune="none")


def relabelled(tree: dtdsl.Tree) -> dtdsl.Tree:
    """The tree with the other label on its middle leaf."""
    middle = walk.leaves(tree.ast.body)[tree.leaves // 2]
    other = replace(middle, label=1 - middle.label)
    body = walk.replace_leaves(tree.ast.body, lambda leaf: other if leaf is middle else leaf)
    return dtdsl.Tree(replace(tree.ast, body=body))


def mirrored(tree: dtdsl.Tree) -> dtdsl.Tree:
    """The same decisions with every split turned round, so that no two lines match up."""

    def turned(block: ast.Block) -> ast.Block:
        if isinstance(block, ast.Leaf):
            return block
        first, second = block.branches
        rest = ast.Or((ast.Not(first.condition), ast.IsMissing(first.condition)))
        branches = ast.Branch(rest, turned(second.body)), ast.Branch(None, turned(first.body))
        return ast.Decision(branches)

    return dtdsl.Tree(replace(tree.ast, body=turned(tree.ast.body)))


def fastest(work: Callable[[], Any]) -> tuple[float, Any]:
    seconds = []
    for _ in range(REPEATS):
        start = time.process_time()
        result = work()
        seconds.append(time.process_time() - start)
    return min(seconds), result


def measure(title: str, work: Callable[..., Any], *trees: dtdsl.Tree) -> Any:
    texts = [str(tree) for tree in trees]
    parsing, parsed = fastest(lambda: [dtdsl.parse(text) for text in texts])
    seconds, result = fastest(lambda: work(*parsed))
    sizes = " and ".join(f"{tree.leaves:,}" for tree in trees)
    print(f"{title}, {sizes} leaves: {seconds:.2f} s, {seconds / parsing:.1f} times parsing")
    return result


def main() -> None:
    leaves = int(sys.argv[1]) if sys.argv[1:] else 5_000
    findings = measure("check", dtdsl.Tree.check, learned(leaves, seed=0))
    assert all(finding.code == "same-outcome" for finding in findings)

    tree, other = learned(leaves // 5, seed=0), learned(leaves // 5, seed=1)
    found = measure("diff, one leaf edited", dtdsl.diff, tree, relabelled(tree))
    assert (len(found.regions), found.doubt) == (1, None)
    assert measure(
        "diff, proving a rewrite equivalent", dtdsl.diff, tree, mirrored(tree)
    ).equivalent
    found = measure("diff, learned from other rows", dtdsl.diff, tree, other)
    print(f"    {len(found.regions):,} regions; {found.doubt or 'that is all of them'}")


if __name__ == "__main__":
    main()
