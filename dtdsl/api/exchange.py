"""Trees out to other languages, and in from other tools."""

from __future__ import annotations

from dataclasses import fields
from importlib import import_module
from typing import Any

from dtdsl.api.tree import Tree
from dtdsl.diagnostics import DtdslError, Source, did_you_mean
from dtdsl.exchange import limits
from dtdsl.exchange.options import ExportOptions
from dtdsl.files import PathLike, display_name, read_bytes
from dtdsl.language.printer import print_model
from dtdsl.options import sort_options

_FOR_CODE = ("proba", "reasons", "verify")
# Each format with its options. All but `rules` are written by `to_FORMAT` in a module of that name.
FORMATS = {
    "sql": ("dialect", "table", *_FOR_CODE),
    "python": _FOR_CODE,
    "javascript": _FOR_CODE,
    "pmml": (),
    "rules": (),
    "svg": (),
    "dot": (),
    "mermaid": (),
}


def export(tree: Tree, to: str, **given: Any) -> str:
    (options,) = sort_options(given, ExportOptions)
    _refuse_misfits(to, options)
    if to == "rules":
        from dtdsl.analysis.rules import flat_rules

        return print_model(flat_rules(tree.located))
    write = getattr(import_module(f"dtdsl.exchange.{to}"), f"to_{to}")
    text: str = write(tree.located, options) if FORMATS[to] else write(tree.located)
    if options.verify:
        from dtdsl.exchange.verification import verify

        verify(tree.located, to, text, options)
    return text


def import_tree(path: PathLike) -> Tree:
    """The tree in a PMML file, or in the text that Weka prints for J48 or Id3."""
    from dtdsl.exchange.markup import is_xml

    name, content = display_name(path), read_bytes(path, limits.IMPORT_BYTES)
    if is_xml(content):
        from dtdsl.exchange.pmml_import import from_pmml

        return Tree(from_pmml(content, name))
    from dtdsl.data.text import text_blocks
    from dtdsl.exchange.weka import from_weka

    try:
        text = "".join(text_blocks([content], name, None))
    except DtdslError:
        raise DtdslError("bad-weka", f"{name} is neither PMML nor the text of a tree") from None
    return Tree(from_weka(Source(name, text)))


def _refuse_misfits(to: str, options: ExportOptions) -> None:
    if not isinstance(to, str) or to not in FORMATS:
        hint = did_you_mean(str(to), FORMATS) or f"there are {', '.join(FORMATS)}"
        raise DtdslError("unknown-format", f"there is no export to `{to}`", hint=hint)
    for option in fields(options):
        value = getattr(options, option.name)
        if value != option.default and option.name not in FORMATS[to]:
            users = [name for name, taken in FORMATS.items() if option.name in taken]
            message = f"`{option.name}` does not apply to the {to} export"
            raise DtdslError("bad-option", message, hint=f"it is for {', '.join(users)}")
        if option.default is None and not isinstance(value, str | None):
            raise DtdslError("bad-option", f"`{option.name}` must be text")
