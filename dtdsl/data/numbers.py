"""Reading a column as numbers, whichever decimal mark and thousands separator it uses."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dtdsl.data import spellings
from dtdsl.data.cells import as_number
from dtdsl.data.coded import Cells, Coded, Rows
from dtdsl.data.remarks import Remark
from dtdsl.data.sheet import Sheet
from dtdsl.data.spellings import read_number
from dtdsl.data.table import Floats
from dtdsl.diagnostics import DtdslError
from dtdsl.language.values import cell_text, show_value

if TYPE_CHECKING:
    import polars as pl

_NO_ROWS = np.empty(0, np.intp)
_BESIDE_DECIMAL_COMMAS = (";", "\t", "|")  # separators
_OTHER = {".": ",", ",": "."}


class Numbers(NamedTuple):
    values: Floats  # NaN where a cell is not a number; infinities are still here
    others: Rows  # the rows that hold something else, perhaps a spelling of missing


def read_numbers(sheet: Sheet, name: str) -> Numbers:
    cells = sheet.cells(name)
    found = Numbers(cells, _NO_ROWS) if isinstance(cells, np.ndarray) else _settled(sheet, name)
    missing = [value for text in sheet.options.na if (value := as_number(text)) is not None]
    if missing:
        return found._replace(values=np.where(np.isin(found.values, missing), np.nan, found.values))
    return found


def is_zero_padded(sheet: Sheet, name: str) -> bool:
    """Whether some cell is like 010: a code, whose digits are not a quantity."""
    cells = sheet.cells(name)
    if isinstance(cells, np.ndarray):
        return False
    # Such texts sort from "00" up to "0:", and comparing is far quicker than a pattern.
    if isinstance(cells, Coded):
        return any("00" <= str(cell) < "0:" for cell in cells.distinct)
    texts = cells.str.strip_chars() if (cells < "!").any() else cells
    return bool(((texts >= "00") & (texts < "0:")).any())


def shown_decimal(columns: Iterable[Sequence[str]]) -> str | None:
    """The one decimal mark, if there is one, that some of these columns can only be read with."""
    shown = set()
    for column in columns:
        marked = [text.strip() for text in set(column) if "." in text or "," in text]
        marked = [text for text in marked if text.lower() not in spellings.MARKERS]
        fits = [mark for mark in _OTHER if all(read_number(x, mark) is not None for x in marked)]
        if len(fits) == 1:
            shown.add(fits[0])
    return shown.pop() if len(shown) == 1 else None


def _settled(sheet: Sheet, name: str) -> Numbers:
    """The reading with the decimal mark that the options, the column or else its table shows."""
    origin, cells = sheet.origin, sheet.cells(name)
    if fixed := sheet.options.decimal or origin.decimals.get(name):
        return _parsed(cells, fixed)
    mark = origin.decimal or "."
    usual = _parsed(cells, mark)
    if not len(usual.others) and (origin.decimal or not _is_doubtful(sheet, cells)):
        return usual
    other = _parsed(cells, _OTHER[mark])
    if len(other.others) != len(usual.others):
        is_other = len(other.others) < len(usual.others)
        origin.decimals[name] = _OTHER[mark] if is_other else mark
        return other if is_other else usual
    differing = np.flatnonzero(
        (usual.values != other.values) & ~np.isnan(usual.values + other.values)
    )
    if len(differing) and not origin.decimal and len(usual.others) < sheet.rows / 2:
        _report_doubt(sheet, name, differing, usual, other)
    return usual


def _is_doubtful(sheet: Sheet, cells: Cells) -> bool:
    """Whether cells that read well with a decimal point could have been meant otherwise."""
    assert not isinstance(cells, np.ndarray)
    if sheet.origin.separator in _BESIDE_DECIMAL_COMMAS:
        return True
    if isinstance(cells, Coded):
        return any("," in str(cell) for cell in cells.distinct)
    return bool(cells.str.contains(",", literal=True).any())


def _report_doubt(sheet: Sheet, name: str, rows: Rows, point: Numbers, comma: Numbers) -> None:
    row, separator = int(rows[0]), sheet.origin.separator
    text = cell_text(sheet.take([row]).coded(name).distinct[0])
    if "." in text and separator not in _BESIDE_DECIMAL_COMMAS:
        return
    one, other = (cell_text(float(reading.values[row])) for reading in (point, comma))
    hint = f"say which with --decimal . (for {one}) or --decimal , (for {other})"
    if separator == ";" or ("," in text and separator != ","):
        message = f"{sheet.place(row, name)}: {show_value(text)} could be {one} or {other}"
        raise DtdslError("ambiguous-number", message, hint=hint)
    outcome = f"read with a decimal point, so that {text} is {one}"
    remark = Remark("ambiguous-number", f"`{name}` has numbers with two readings", outcome, hint)
    sheet.origin.remarks.add(remark, {}, len(rows))


def _parsed(cells: Cells, mark: str) -> Numbers:
    assert not isinstance(cells, np.ndarray)
    if not isinstance(cells, Coded):
        return _parsed_series(cells, mark)
    read = [read_number(x, mark) if isinstance(x, str) else as_number(x) for x in cells.distinct]
    values = cells.spread(read)
    if None not in read:
        return Numbers(values, _NO_ROWS)
    return Numbers(values, np.flatnonzero(np.isnan(values) & (cells.codes >= 0)))


def _parsed_series(texts: pl.Series, mark: str) -> Numbers:
    """`read_number` as column expressions. Only cells that are not plain get the slower ones."""
    import polars as pl

    simple = texts
    if mark == ",":  # a point must fail the cast
        simple = texts.str.replace_many([".", ","], ["!", "."])
    values = simple.cast(pl.Float64, strict=False).to_numpy()
    unread = np.isnan(values)
    if np.count_nonzero(unread) == texts.null_count():
        return Numbers(values, _NO_ROWS)

    rows = np.flatnonzero(unread & texts.is_not_null().to_numpy())
    rest, values = texts[rows], values.copy()
    text = pl.first().str.strip_chars()
    digits = text.str.replace_all(spellings.NUMBER_ORNAMENTS[mark], "")
    digits = digits.str.replace_many([",", spellings.MINUS], [".", "-"])
    is_number = text.str.contains(spellings.NUMBER_PATTERNS[mark])
    number = pl.when(is_number).then(digits.cast(pl.Float64, strict=False))
    values[rows] = rest.to_frame().select(number).to_series().to_numpy()
    return Numbers(values, rows[np.isnan(values[rows])])
