import shutil

import pytest

from support.canisters import SOURCES


@pytest.fixture(scope="session")
def observed(tmp_path_factory):
    """A copy of a project with a canister in Rust and one in Python."""
    folder = tmp_path_factory.mktemp("observed").resolve() / "my project"
    leftovers = shutil.ignore_patterns("target", ".cannery")
    return shutil.copytree(SOURCES / "observed", folder, ignore=leftovers)


@pytest.fixture
def in_project(observed, monkeypatch):
    monkeypatch.chdir(observed)
    monkeypatch.delenv("CARGO_TARGET_DIR", raising=False)
    return observed
