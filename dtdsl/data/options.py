"""What a table's file cannot say for itself."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from dtdsl.options import option


@dataclass(frozen=True)
class ReadOptions:
    ignore: Sequence[str] = option((), "Leave a column out.", flag_type=list[str], metavar="COLUMN")
    nominal: Sequence[str] = option(
        (), "Read a column as levels.", flag_type=list[str], metavar="COLUMN"
    )
    na: Sequence[str] = option(
        (), "Read this text as missing.", flag_type=list[str], metavar="TEXT"
    )
    strict: bool = option(False, "Refuse values outside a model's declarations.")
