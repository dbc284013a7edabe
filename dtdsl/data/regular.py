"""The fast way through a long delimited file: blocks that Polars reads as the csv module would."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from dtdsl.data.layout import Layout
from dtdsl.data.sheet import Sheet
from dtdsl.data.spellings import has_guards


def regular_sheet(text: str, line: int, layout: Layout, before: int) -> Sheet | None:
    """The block as Polars reads it, if each line is one full row that needs no other care."""
    origin = layout.origin
    separator, comment = origin.separator or ",", origin.options.comment
    has_quotes = '"' in text
    if not text or separator == " " or not separator.isascii() or text[0] == "\ufeff":
        return None
    if (comment and f"\n{comment}" in f"\n{text}") or has_guards(text):
        return None
    if has_quotes and (f'{separator} "' in text or '  "' in text or '\n "' in f"\n{text}"):
        return None
    try:
        frame = pl.read_csv(
            text.encode(), has_header=False, separator=separator, infer_schema=False
        )
    except pl.exceptions.PolarsError:
        return None
    columns = frame.get_columns()
    if len(columns) < layout.width or (has_quotes and frame.height != text.count("\n")):
        return None
    if any(column.null_count() < frame.height for column in columns[layout.width :]):
        return None
    if columns[-1].null_count():  # Polars fills a short row without a word
        inside = sum(
            x.str.count_matches(separator, literal=True).sum() for x in columns if has_quotes
        )
        if text.count(separator) - inside != frame.height * (len(columns) - 1):
            return None
    first = columns[0].fill_null("").str.strip_chars()
    if first.is_in(["", layout.header.cells[0].strip() if layout.header else ""]).any():
        cells = pl.all().fill_null("").str.strip_chars()
        if frame.filter(first == "").select(pl.all_horizontal(cells == "").any()).item():
            return None
        if layout.header and _repeats(frame, layout.header.cells):
            return None
    stored = {name: columns[position] for name, position in layout.columns.items()}
    return Sheet(origin, stored, frame.height, np.arange(line, line + frame.height), before)


def _repeats(frame: pl.DataFrame, header: Sequence[str]) -> bool:
    same = (
        pl.nth(at).fill_null("").str.strip_chars() == name.strip()
        for at, name in enumerate(header[: frame.width])
    )
    return bool(frame.select(pl.all_horizontal(same).any()).item())
