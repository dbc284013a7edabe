"""The HTML report: one file with no script, which needs nothing from the network."""

from __future__ import annotations

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from dtdsl.diagnostics import printable
from dtdsl.evaluation.confusion import commonest_mistakes
from dtdsl.evaluation.result import Evaluation
from dtdsl.exchange.captions import caption, label_words
from dtdsl.exchange.drawing import tint
from dtdsl.experiment.results import Results
from dtdsl.phrases import count, plural
from dtdsl.report import html_charts, html_words, terminal
from dtdsl.report.html_trees import busiest_rules, tree_view
from dtdsl.version import VERSION


def run_html(results: Results) -> str:
    return render("run.html", results=results)


def evaluation_html(evaluation: Evaluation) -> str:
    return render("evaluation.html", evaluation=evaluation)


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("dtdsl.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "amount": count,
        "caption": caption,
        "figure": terminal.figure,
        "label": label_words,
        "metric_title": html_words.metric_title,
        "metric_value": html_words.metric_value,
        "percent": terminal.percent,
        "plural": plural,
        "share": html_words.share,
        "tint": tint,
    }
    environment.globals |= {
        "charts": html_charts,
        "commonest_mistakes": commonest_mistakes,
        "busiest_rules": busiest_rules,
        "tree_view": tree_view,
        "version": VERSION,
        "words": html_words,
        "zip": zip,
    }
    return environment


def _visible(value: object) -> object:
    """Control characters in users' text are spelled out, so that none can reorder a sentence."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value
