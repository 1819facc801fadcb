"""Which toolchain is chosen, among stand-in programs and a stand-in conda channel on loopback."""

import hashlib
import io
import json
import subprocess
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest
import rattler

from cannery.build.toolchain import RUST_VERSION, TARGET, ensure_toolchain, find_toolchain


@pytest.fixture(autouse=True)
def _bare_machine(tmp_path, private_cache, server, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("CANNERY_CONDA_CHANNEL", server)


@pytest.fixture
def users_rust(write, tmp_path):
    """Puts a Rust on the path whose rustup runs `script`. It has the target once `std` exists."""

    def users_rust(script):
        programs = {"cargo": "echo theirs", "rustc": f"echo '{tmp_path}/std'", "rustup": script}
        for name, body in programs.items():
            write(f"bin/{name}", f"#!/bin/sh\n{body}\n").chmod(0o755)

    return users_rust


@pytest.fixture
def channel(write):
    """Serves the two packages. Their cargo prints "ours"."""
    records = {}
    for name, path in (("rust", "bin/cargo"), (f"rust-std-{TARGET}", "lib/std")):
        index = {"name": name, "version": f"{RUST_VERSION}.0", "build": "0", "build_number": 0}
        files = {"info/index.json": json.dumps(index), "info/files": path}
        package = archive({**files, path: "#!/bin/sh\necho ours\n"})
        file = write(f"served/noarch/{name}-{RUST_VERSION}.0-0.tar.bz2", package)
        records[file.name] = {**index, "sha256": hashlib.sha256(package).hexdigest()}
    write("served/noarch/repodata.json", json.dumps({"packages": records}))
    write(f"served/{rattler.Subdir.current()}/repodata.json", json.dumps({"packages": {}}))


def archive(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:bz2") as tar:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(text), 0o755
            tar.addfile(entry, io.BytesIO(text.encode()))
    return buffer.getvalue()


def whose(toolchain):
    return subprocess.check_output(["cargo"], env=toolchain.environment, text=True).strip()


def test_the_users_rust_is_used_if_it_has_the_target(users_rust, tmp_path):
    users_rust("exit 1")
    (tmp_path / "std").mkdir()
    assert whose(ensure_toolchain(tmp_path)) == "theirs"


def test_rustup_adds_the_target_if_it_can(users_rust, tmp_path):
    users_rust(f'[ "$*" = "target add {TARGET}" ] && /bin/mkdir std')
    assert find_toolchain(tmp_path) is None
    assert whose(ensure_toolchain(tmp_path)) == "theirs"


@pytest.mark.usefixtures("channel")
def test_otherwise_one_is_installed_and_rustup_is_not_asked_again(users_rust, tmp_path):
    users_rust("echo asked >> log; exit 1")
    assert whose(ensure_toolchain(tmp_path)) == "ours"
    assert whose(ensure_toolchain(tmp_path)) == "ours"
    assert (tmp_path / "log").read_text() == "asked\n"


@pytest.mark.usefixtures("channel")
def test_racing_installs_replace_an_interrupted_one(write, tmp_path):
    remnant = write(f"cache/toolchains/rust-{RUST_VERSION}/bin/half-written", "")

    with ThreadPoolExecutor() as pool:
        toolchains = list(pool.map(ensure_toolchain, [tmp_path] * 3))

    assert [whose(toolchain) for toolchain in toolchains] == ["ours"] * 3
    assert not remnant.exists()


def test_a_failed_install_says_how_to_get_a_toolchain(cli, tmp_path):
    cli("init", "hello")

    done = cli("build", cwd=tmp_path / "hello", status=1)

    assert f"There is no Rust toolchain for {TARGET}" in done.stderr
    assert f"rustup target add {TARGET}" in done.stderr
    assert not (tmp_path / "hello/.cannery").exists()
    assert find_toolchain(tmp_path) is None
