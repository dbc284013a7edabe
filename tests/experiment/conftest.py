import shutil
from pathlib import Path

import pytest

import dtdsl
from dtdsl.diagnostics import collecting

SPECS = Path(__file__).resolve().parents[2] / "specs"


@pytest.fixture
def specs(tmp_path, monkeypatch):
    """A copy of the example specs, in the working directory."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(SPECS, "specs")
    return Path("specs")


@pytest.fixture
def run():
    """Runs a spec of the given keys on a table in memory, whose target is `y`."""

    def run(table, models, resampling=None, data=None, jobs=1, **keys):
        models = {
            name: {"rules": dtdsl.parse(model)} if isinstance(model, str) else model
            for name, model in models.items()
        }
        spec = {"data": {"target": "y", **(data or {})}, "models": models, **keys}
        with collecting():
            return dtdsl.run(spec | {"resampling": resampling or {}}, data=table, jobs=jobs)

    return run
