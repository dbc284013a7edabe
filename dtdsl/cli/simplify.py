"""dtdsl simplify"""

from __future__ import annotations

from dtdsl.api.tree import load
from dtdsl.cli.common import Output, Rules, emit_rules
from dtdsl.diagnostics import notify
from dtdsl.phrases import count


def command(rules: Rules, output: Output = None) -> None:
    """Print a smaller tree that gives every row the same decision, missing values included."""
    tree = load(rules)
    simpler = tree.simplify()
    emit_rules(str(simpler), output)
    if simpler == tree:
        notify("simplified", "there is nothing to simplify")
    elif simpler.leaves < tree.leaves:
        notify("simplified", f"from {count(tree.leaves)} leaves to {count(simpler.leaves)}")
