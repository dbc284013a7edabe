"""How one model sees an input's axis. Two models may declare the same input differently."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence

from dtdsl.analysis.axes import MISSING, Axis, Line, Listed, bit
from dtdsl.data.cells import Matcher, folded
from dtdsl.engine.interpreter import COMPARATORS
from dtdsl.language import nodes as n
from dtdsl.language.values import TEXT, levels_of


class View:
    """`texts` are the literals that an open text is compared with."""

    def __init__(self, axis: Axis, declared: n.Input, texts: Sequence[str]) -> None:
        self.axis = axis
        self.default = declared.default.value if declared.default else None
        self.is_ordered = isinstance(declared.type, n.LevelsType) and declared.type.ordered
        self._levels = levels_of(declared.type)
        self._listed = dict.fromkeys(self._levels or texts)
        self._matcher = Matcher(self._listed)
        # Open texts that are told apart only for as long as the file names each of them.
        named = {*texts, self.default} if declared.type == TEXT else set()
        spellings = Counter(folded(text) for text in named if isinstance(text, str))
        self.lookalikes = {text for text in texts if spellings[folded(text)] > 1}

        self._cells: dict[n.Value | None, int] = defaultdict(int)  # by the value that is read
        if isinstance(axis, Listed):
            for cell, value in enumerate(axis.values):
                self._cells[self.read(value)] |= bit(cell)
        else:
            self._cells.update({level: axis.holding(level) for level in self._listed})
        self.admitted = self._admitted(declared.type)
        self._outside = (axis.known & ~self.admitted) | MISSING
        self.missing = self._outside if self.default is None else 0

    def read(self, value: n.Value | None) -> n.Value | None:
        """The value as a table's cell is read: another spelling of one level is that level."""
        found = self._matcher.find(value) if isinstance(value, str) else None
        return value if found is None else found

    def where(self, comparator: n.Comparator, constant: n.Value) -> int:
        """The cells in which the input passes a comparison."""
        holds = COMPARATORS[comparator]
        by_default = self.default is not None and holds(self.default, constant)
        if self._levels is None and isinstance(self.axis, Line):
            cells = self.axis.where(comparator, constant)
        elif comparator in ("=", "!="):
            cells = self._cells[constant] if comparator == "=" else ~self._cells[constant]
        else:
            place = list(self._listed).index(constant)
            passing = [level for at, level in enumerate(self._listed) if holds(at, place)]
            cells, by_default = sum(self._cells[x] for x in passing), self.default in passing
        return (cells & self.admitted) | (self._outside if by_default else 0)

    def _admitted(self, declared: n.Type) -> int:
        if self._levels is not None:
            return sum(self._cells[level] for level in self._levels)
        cells = self.axis.known
        if isinstance(declared, n.NumberType) and isinstance(self.axis, Line):
            cells &= self.axis.within(*declared.bounds) if declared.bounds else cells
            cells &= self.axis.whole if declared.integer else cells
        return cells
