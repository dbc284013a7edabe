"""How kernels are compiled: cached on disk, and free of the interpreter lock."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Numba does not notice changes in another file: keep kernels that call each other in one."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """A small helper that becomes part of each kernel that calls it."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))
