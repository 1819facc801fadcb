"""PocketIC's three clients, unchanged, against the executable."""

import gzip
import os
import shutil
import subprocess
import tempfile
from hashlib import sha224

import ic
import pytest
from pocket_ic import PocketIC, SubnetConfig, SubnetKind

from cannery import Principal
from support.node import run_node
from support.pocket_ic import PROBE, executable, fetch_argument
from support.rust_clients import build_client

ALICE = Principal.named("alice")


@pytest.fixture
def python_client(server, tmp_path, monkeypatch):
    """It finds the session's server by the port file that it names."""
    monkeypatch.setenv("POCKET_IC_BIN", executable())
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    shutil.copy(server.port_file, tmp_path / f"pocket_ic_{os.getpid()}.port")
    return lambda **subnets: PocketIC(SubnetConfig(**subnets))


def test_python(python_client):
    pic = python_client(nns=True, application=1)
    pic.set_sender(ic.Principal(bytes(ALICE)))
    probe = pic.create_canister()
    balance = pic.get_cycles_balance(probe)
    assert pic.add_cycles(probe, 10**15) == balance + 10**15
    pic.install_code(probe, PROBE, [])

    kinds = {subnet.bytes: kind for subnet, kind in pic.topology().items()}
    assert len(kinds) == 2
    assert kinds[pic.get_subnet(probe).bytes] == SubnetKind.APPLICATION
    assert kinds[sha224(pic.get_root_key()).digest() + b"\x02"] == SubnetKind.NNS
    assert bytes(pic.query_call(probe, "caller", b"")) == bytes(ALICE)
    pic.set_stable_memory(probe, gzip.compress(bytes([41])), compression="gzip")
    assert pic.update_call(probe, "bump", b"") == [42]
    assert pic.get_stable_memory(probe) == bytes([42]).ljust(65536, b"\0")
    pic.set_time(1_700_000_000 * 10**9)
    pic.advance_time(5)
    pic.tick()
    assert int.from_bytes(pic.query_call(probe, "time", b""), "little") == 1_700_000_000_000_000_005
    with pytest.raises(ValueError, match=r"(?s)CanisterError.*oops.*CanisterCalledTrap"):
        pic.update_call(probe, "fail", b"oops")


# The client's `__del__` fails on an instance that was never made.
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_python_shows_a_refusal(python_client, tmp_path):
    config = SubnetConfig()
    config.add_subnet_with_state(SubnetKind.NNS, str(tmp_path))

    with pytest.raises(ConnectionError, match="does not support a subnet's state `FromPath`"):
        PocketIC(config)


def test_javascript(tmp_path):
    # The client changes the mode of the file that it is given.
    copy = shutil.copy(executable(), tmp_path)
    given = {"wasm": PROBE.hex(), "sender": str(ALICE)}

    seen = run_node("pocket_ic/tour.js", given, {"POCKET_IC_BIN": copy, "TMPDIR": str(tmp_path)})

    assert "oops" in seen.pop("trap")
    assert "SettingTimeIntoPast((1700000000000000000, 1600000000000000000))" in seen.pop("past")
    assert "does not support the ICP feature `icp_token`" in seen.pop("refusal")
    assert seen == {
        "kinds": ["NNS", "Application"],
        "caller": bytes(ALICE).hex(),
        "controllers": [str(ALICE)],
        "added": str(2**70),
        "bumped": ["2a", "2a00"],
        "time": (1_700_000_000 * 10**9).to_bytes(8, "little").hex(),
        "outcall": ["GET", "https://localhost/price", [["accept", "text/plain"]]],
        "fetched": "2a",
        "live": 200,
    }
    assert not list(tmp_path.glob("*.port"))


@pytest.fixture(scope="session")
def rust_program():
    return build_client("pocket_ic")


@pytest.fixture
def rust(rust_program, server, tmp_path):
    """The crate shares a server through a file named after its process, so that is made first."""
    (tmp_path / "probe.wasm").write_bytes(PROBE)
    (tmp_path / "fetch.bin").write_bytes(fetch_argument())
    script = 'cp "$1" "pocket_ic_$$.port" && exec "$2" "$3"'
    return lambda scenario: subprocess.run(
        ["sh", "-c", script, "sh", server.port_file, rust_program, scenario],
        cwd=tmp_path,
        env=os.environ | {"POCKET_IC_BIN": executable(), "TMPDIR": str(tmp_path)},
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )


@pytest.mark.parametrize(
    "scenario",
    ["start", "calls", "time", "subnets", "state", "snapshots", "sender_info", "outcalls", "live"],
)
def test_rust(rust, scenario):
    done = rust(scenario)

    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("missing", ["icp_token", "delete_subnet"])
def test_rust_shows_a_refusal(rust, missing):
    done = rust(missing)

    assert done.returncode != 0
    assert f"{missing}`" in done.stderr.partition("Cannery does not support")[2]
