"""One cell at a time: how a Python value or a typed text becomes a value of the language."""

from __future__ import annotations

import unicodedata
from collections.abc import Mapping, Sequence

from dtdsl.diagnostics import DtdslError
from dtdsl.language.nodes import Value
from dtdsl.language.typecheck import Checked
from dtdsl.language.values import cell_text, show_value


def folded(text: str) -> str:
    """The text without what does not tell levels apart: outer spaces, Unicode form and case."""
    return unicodedata.normalize("NFC", text.strip().casefold())


def find_label(given: object, classes: Sequence[Value], what: str = "the label") -> Value:
    """The class that a user means, whether they typed it as text or passed the value."""
    text = cell_text(given) if isinstance(given, Value) else str(given)
    for same in (str, folded):
        fits = [label for label in classes if same(cell_text(label)) == same(text)]
        if len(fits) == 1:
            return fits[0]
    hint = f"the classes are {', '.join(map(show_value, classes[:12]))}"
    raise DtdslError("unknown-class", f"{what} {show_value(text)} is not a class", hint=hint)


def read_row(row: Mapping[str, object], checked: Checked) -> dict[str, Value | None]:
    """A row for the interpreter."""
    cells = {name: row.get(name) for name in checked.inputs}
    return {name: cell if isinstance(cell, Value) else None for name, cell in cells.items()}
