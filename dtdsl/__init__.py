"""Decision trees as source code: write, learn, evaluate, review and ship them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dtdsl.diagnostics import DtdslError as DtdslError
from dtdsl.diagnostics import DtdslWarning as DtdslWarning
from dtdsl.version import VERSION

if TYPE_CHECKING:
    from dtdsl import ast as ast
    from dtdsl.api.evaluated import Evaluation as Evaluation
    from dtdsl.api.evaluation import evaluate as evaluate
    from dtdsl.api.evaluation import metrics as metrics
    from dtdsl.api.evaluation import sample as sample
    from dtdsl.api.exchange import import_tree as import_tree
    from dtdsl.api.learning import frontier as frontier
    from dtdsl.api.learning import importance as importance
    from dtdsl.api.learning import learn as learn
    from dtdsl.api.learning import trace as trace
    from dtdsl.api.review import diff as diff
    from dtdsl.api.runs import Run as Run
    from dtdsl.api.runs import compare as compare
    from dtdsl.api.runs import run as run
    from dtdsl.api.runs import verify as verify
    from dtdsl.api.tables import describe as describe
    from dtdsl.api.tree import Tree as Tree
    from dtdsl.api.tree import load as load
    from dtdsl.api.tree import parse as parse
    from dtdsl.learning.information import entropy as entropy
    from dtdsl.learning.information import gain as gain
    from dtdsl.learning.information import gain_ratio as gain_ratio
    from dtdsl.learning.information import remainder as remainder

__version__ = VERSION

# Loaded on first use, so that a quick command never pays for NumPy, Numba or Polars.
_HOMES = {
    "Tree": "dtdsl.api.tree",
    "load": "dtdsl.api.tree",
    "parse": "dtdsl.api.tree",
    "learn": "dtdsl.api.learning",
    "trace": "dtdsl.api.learning",
    "importance": "dtdsl.api.learning",
    "frontier": "dtdsl.api.learning",
    "describe": "dtdsl.api.tables",
    "Evaluation": "dtdsl.api.evaluated",
    "evaluate": "dtdsl.api.evaluation",
    "metrics": "dtdsl.api.evaluation",
    "sample": "dtdsl.api.evaluation",
    "diff": "dtdsl.api.review",
    "import_tree": "dtdsl.api.exchange",
    "Run": "dtdsl.api.runs",
    "run": "dtdsl.api.runs",
    "verify": "dtdsl.api.runs",
    "compare": "dtdsl.api.runs",
    "entropy": "dtdsl.learning.information",
    "remainder": "dtdsl.learning.information",
    "gain": "dtdsl.learning.information",
    "gain_ratio": "dtdsl.learning.information",
}


def __getattr__(name: str) -> Any:
    if name in ("ast", "sklearn"):
        return import_module(f"dtdsl.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'dtdsl' has no attribute {name!r}")
    globals()[name] = getattr(import_module(_HOMES[name]), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted(["DtdslError", "DtdslWarning", "ast", *_HOMES])
