"""Puts a run folder in place whole or not at all, and only ever over an earlier run."""

from __future__ import annotations

import ctypes
import os
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from dtdsl.api.run_folder import MANIFEST, read_manifest
from dtdsl.diagnostics import DtdslError
from dtdsl.files import reporting_failure

_LITTER = (".DS_Store", "Thumbs.db", "desktop.ini")
_HERE, _EXCHANGE = -100, 2  # AT_FDCWD and RENAME_EXCHANGE, of Linux's renameat2


def check_replaceable(folder: Path) -> None:
    """Refuses a folder that holds anything but an earlier run's own files."""
    hint = "choose another folder with --out"
    with reporting_failure("write", folder):
        if not folder.exists():
            nearest = next(above for above in folder.resolve().parents if above.exists())
            if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
                message = f"cannot write {folder}: {nearest} is not a folder that can be written to"
                raise DtdslError("cannot-write", message, hint=hint)
            return
        if Path.cwd().is_relative_to(folder.resolve()):
            message = f"{folder} holds the working directory, so a run cannot take its place"
            raise DtdslError("not-a-run", message, hint=hint)
        if folder.is_dir() and not any(folder.iterdir()):
            return
        try:
            own = {MANIFEST, *read_manifest(folder).contents}
        except DtdslError as error:
            message = f"{folder} is already there and is not a run, so it is left alone"
            is_newer = error.code == "newer-version"
            raise (error if is_newer else DtdslError("not-a-run", message, hint=hint)) from None
        for path in folder.rglob("*"):
            name = path.relative_to(folder).as_posix()
            if name not in own and path.name not in _LITTER and not path.is_dir():
                message = f"{folder} holds {name}, which no run wrote, so it is left alone"
                raise DtdslError("not-a-run", message, hint=f"move that file, or {hint}")


def write_folder(folder: Path, files: Iterable[tuple[str, bytes]]) -> None:
    with reporting_failure("write", folder):
        target = folder.resolve()
        draft = target.with_name(f".dtdsl-{os.urandom(6).hex()}.tmp")
        try:
            for name, content in files:
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                with (draft / name).open("xb") as file:
                    file.write(content)
                    file.flush()
                    os.fsync(file.fileno())
            check_replaceable(folder)
            if not target.exists():
                draft.rename(target)
            elif not _exchanged(draft, target):
                _replace_in_two_steps(draft, target)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def _exchanged(one: Path, other: Path) -> bool:
    """Swaps two folders in one step, where the system can."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    return rename is not None and rename(_HERE, bytes(one), _HERE, bytes(other), _EXCHANGE) == 0


def _replace_in_two_steps(draft: Path, target: Path) -> None:
    """A kill between the steps leaves the earlier run in sight, under another name."""
    earlier = target.rename(target.with_name(f"{target.name}-earlier-{os.urandom(3).hex()}"))
    try:
        draft.rename(target)
    except BaseException:
        earlier.rename(target)
        raise
    earlier.rename(draft)
