"""Options are declared once, as dataclass fields, and shared by the CLI, the spec and the API."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import field, fields
from typing import Any

from dtdsl.diagnostics import DtdslError, did_you_mean


def option(default: Any, help: str, *, flag_type: Any = None, metavar: str | None = None) -> Any:
    """`flag_type` is what the command line gives, where that differs from the field's type."""
    return field(default=default, metadata={"help": help, "flag": flag_type, "metavar": metavar})


def sort_options(given: Mapping[str, Any], *kinds: Any) -> list[Any]:
    """One instance of each options class, from keyword arguments that mix them."""
    names = [[declared.name for declared in fields(kind)] for kind in kinds]
    known = [name for some in names for name in some]
    for name in given:
        if name not in known:
            message = f"there is no option `{name}`"
            raise DtdslError("unknown-option", message, hint=did_you_mean(name, known))
    return [
        kind(**{name: given[name] for name in own if name in given})
        for kind, own in zip(kinds, names, strict=True)
    ]
