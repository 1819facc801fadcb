"""Fetching the runtime's pinned sources, from folders that stand in for their sites."""

import hashlib
import io
import shutil
import subprocess
import sys
import tarfile

import pytest

from cannery import BuildError
from cannery.compiler import sources
from cannery.compiler.runtime import ensure_runtime


@pytest.fixture
def archive():
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        member = tarfile.TarInfo("thing-1.0/src/thing.c")
        member.size = 4
        tar.addfile(member, io.BytesIO(b"int;"))
    return packed.getvalue()


@pytest.fixture
def source(archive, tmp_path, write, monkeypatch):
    """apt knows of one archive, a folder, and has never been updated."""
    if not shutil.which("apt-get"):
        pytest.skip("There is no apt-get.")
    write("apt/sources.list", f"deb {(tmp_path / 'debian').as_uri()} stable main\n")
    settings = f'Dir::Etc "{tmp_path}/apt"; Dir::State::Lists "{tmp_path}/apt";\n'
    monkeypatch.setenv("APT_CONFIG", str(write("apt/settings", settings)))
    monkeypatch.setenv("CANNERY_CACHE_DIR", str(tmp_path / "cache"))
    sha256 = hashlib.sha256(archive).hexdigest()
    return sources.Source("thing", (tmp_path / "site.tgz").as_uri(), sha256, "pool.tgz", sha256)


@pytest.mark.parametrize("origin", ["site.tgz", "debian/pool.tgz"])
def test_either_origin_will_do(source, archive, write, tmp_path, origin):
    write(origin, archive)
    sources.unpack(source, tmp_path / "out")
    assert (tmp_path / "out/src/thing.c").read_text() == "int;"


def test_an_archive_with_another_hash_is_not_unpacked(source, archive, write, tmp_path):
    write("site.tgz", archive + b"\0")
    with pytest.raises(BuildError, match=r"(?s)Cannot fetch thing.*sha256.*pool\.tgz.*wheel"):
        sources.unpack(source, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_runtime_needs_no_native_module_since_a_wheel_gets_that_later():
    script = (
        "import runpy, sys; sys.modules['cannery_emulator._native'] = None; "
        "runpy.run_module('cannery.compiler')"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed == f"{ensure_runtime()}\n"
