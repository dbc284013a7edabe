"""Generated expressions that get brackets only where they need them."""

from __future__ import annotations

from typing import Self

OR, AND, NOT, COMPARISON, SUM, PRODUCT, ATOM = range(7)


class Loose(str):
    """A piece with an operator outermost. A plain `str` never needs brackets."""

    binding: int

    def __new__(cls, text: str, binding: int) -> Self:
        piece = super().__new__(cls, text)
        piece.binding = binding
        return piece


def bracketed(piece: str, place: int = ATOM) -> str:
    return f"({piece})" if isinstance(piece, Loose) and piece.binding < place else piece


def compared(left: str, test: str, right: str) -> str:
    return Loose(f"{bracketed(left, SUM)} {test} {bracketed(right, SUM)}", COMPARISON)
