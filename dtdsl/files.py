"""Reading users' files, and writing ours whole or not at all."""

from __future__ import annotations

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from dtdsl.diagnostics import DtdslError, Source

PathLike = str | os.PathLike[str]
STANDARD_STREAM = "-"


def display_name(path: PathLike) -> str:
    return "<stdin>" if path == STANDARD_STREAM else os.fspath(path)


@contextmanager
def reporting_failure(action: str, path: PathLike) -> Iterator[None]:
    """Turn a refusal of the operating system into an error that names the file."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        message = f"cannot {action} {display_name(path)}: {error.strerror or error}"
        raise DtdslError(f"cannot-{action}", message) from None


def read_bytes(path: PathLike, limit: int | None = None) -> bytes:
    if "\0" in os.fspath(path):
        raise DtdslError("cannot-read", f"cannot read {display_name(path)}: not a file name")
    wanted = -1 if limit is None else limit + 1
    with reporting_failure("read", path):
        if path == STANDARD_STREAM:
            content = sys.stdin.buffer.read(wanted)
        else:
            with Path(path).open("rb") as file:
                content = file.read(wanted)
    if limit is not None and len(content) > limit:
        message = f"{display_name(path)} is larger than the limit of {limit:,} bytes"
        raise DtdslError("limit", message)
    return content


def read_source(path: PathLike, limit: int) -> Source:
    """A rule file or a spec. These are UTF-8, so that they mean the same on every machine."""
    name = display_name(path)
    try:
        return Source(name, read_bytes(path, limit).decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        message = f"{name}, line {line}: this is not UTF-8 text"
        raise DtdslError("encoding", message, hint="save the file as UTF-8") from None


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """A file to write to, which takes the place of `path` only once it is complete."""
    with reporting_failure("write", path):
        if Path(path).exists() and not Path(path).is_file():
            # A device or a pipe cannot be replaced, only written to.
            with Path(path).open("wb") as file:
                yield file
            return
        target = Path(path).resolve()
        draft = target.with_name(f".dtdsl-{os.urandom(6).hex()}.tmp")
        try:
            with draft.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                draft.chmod(stat.S_IMODE(target.stat().st_mode))
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def write_file(path: PathLike, content: str | bytes) -> None:
    with replacing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)
