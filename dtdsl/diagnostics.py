"""One record for everything dtdsl has to say about its input, and the error that carries it."""

from __future__ import annotations

import re
import unicodedata
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

Severity = Literal["error", "warning", "notice"]

# Control characters, line separators, direction overrides and lone surrogates.
UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_EXCERPT_WIDTH = 110


@dataclass(frozen=True)
class Source:
    """A named text that spans point into."""

    name: str
    text: str = field(repr=False)

    @cached_property
    def lines(self) -> list[str]:
        return [line.removesuffix("\r") for line in self.text.split("\n")]


class Span(NamedTuple):
    """A stretch of a source. Lines and columns count from 1, and the end column is exclusive."""

    source: Source
    line: int
    column: int
    end_line: int
    end_column: int

    def through(self, last: Span) -> Span:
        return Span(self.source, self.line, self.column, last.end_line, last.end_column)


@dataclass(frozen=True)
class Diagnostic:
    code: str
    message: str
    span: Span | None = None
    hint: str | None = None
    severity: Severity = "error"

    def __str__(self) -> str:
        headline = f"{self.severity}[{self.code}]: {printable(self.message)}"
        hint = printable(self.hint or "")
        if self.span is not None:
            return f"{headline}\n{_excerpt(self.span, hint)}"
        return f"{headline}\n  hint: {hint}" if hint else headline


class DtdslError(Exception):
    """Every error that input can cause."""

    def __init__(
        self, code: str, message: str, span: Span | None = None, hint: str | None = None
    ) -> None:
        self.diagnostic = Diagnostic(code, message, span, hint)
        super().__init__(str(self.diagnostic))

    @property
    def code(self) -> str:
        return self.diagnostic.code

    def __reduce__(self) -> tuple[Any, ...]:
        found = self.diagnostic
        return type(self), (found.code, found.message, found.span, found.hint)


class DtdslWarning(UserWarning):
    """How a notice or a warning reaches a Python caller who is not collecting them."""


_listener: ContextVar[Callable[[Diagnostic], None] | None] = ContextVar("listener", default=None)


def notify(
    code: str,
    message: str,
    span: Span | None = None,
    hint: str | None = None,
    severity: Severity = "notice",
) -> None:
    """Tell the user something that does not stop the work."""
    relay(Diagnostic(code, message, span, hint, severity))


def relay(diagnostic: Diagnostic) -> None:
    listener = _listener.get()
    if listener is None:
        warnings.warn(str(diagnostic), DtdslWarning, stacklevel=3)
    else:
        listener(diagnostic)


@contextmanager
def listening(listener: Callable[[Diagnostic], None]) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def collecting() -> Iterator[list[Diagnostic]]:
    """Gather the notices of the enclosed work in a list, in place of showing them."""
    collected: list[Diagnostic] = []
    with listening(collected.append):
        yield collected


def printable(text: str) -> str:
    """The text on one line, with every character that could steer a terminal escaped."""
    return UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def closest(word: str, known: Iterable[str]) -> str | None:
    """The known word that `word` is probably a misspelling of."""
    import difflib

    by_folded = {candidate.casefold(): candidate for candidate in known}
    matches = difflib.get_close_matches(word.casefold(), by_folded, n=1)
    return by_folded[matches[0]] if matches else None


def did_you_mean(word: str, known: Iterable[str], show: Callable[[str], str] = str) -> str | None:
    match = closest(word, known)
    return None if match is None else f"did you mean {show(match)}?"


def _excerpt(span: Span, hint: str) -> str:
    lines = span.source.lines
    line = lines[span.line - 1] if span.line <= len(lines) else ""
    start = span.column - 1
    end = span.end_column - 1 if span.end_line == span.line else len(line)
    first = max(0, start - _EXCERPT_WIDTH // 2) if end > _EXCERPT_WIDTH else 0
    last = first + _EXCERPT_WIDTH
    before = ("..." if first else "") + _shown(line[first:start])
    marked = _shown(line[start : min(end, last)])
    after = _shown(line[end:last]) + ("..." if len(line) > last else "")
    gutter = " " * len(str(span.line))
    carets = " " * _width(before) + "^" * max(1, _width(marked))
    return (
        f"{gutter}--> {printable(span.source.name)}:{span.line}:{span.column}\n"
        f"{gutter} |\n"
        f"{span.line} | {before}{marked}{after}\n"
        f"{gutter} | {carets} {hint}"
    ).rstrip()


def _shown(text: str) -> str:
    return printable(text.replace("\t", "    "))


def _width(text: str) -> int:
    visible = (char for char in text if unicodedata.category(char) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in visible)
