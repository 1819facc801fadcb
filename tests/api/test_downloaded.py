"""`deploy_snapshot`, on a folder that DFINITY's `icp` downloads from a served network."""

import json
import shutil

import pytest

from cannery import CandidError, Identity, Network, Reject, UsageError, connect
from cannery_emulator import control
from support import wat
from support.icp import Icp
from support.shorthand import about, status
from support.tally import tally

MAINNET_ID = "ryjl3-tyaaa-aaaaa-aaaba-cai"
FAR = 40 << 16  # past the first piece of an upload


def download(net, icp, canister, folder):
    taken = net.management.take_canister_snapshot(about(canister))
    snapshot = canister.id, taken["id"].hex()
    options = "--network", net.url, "--root-key", "fetch", "--identity", "anonymous"
    icp("canister", "snapshot", "download", *snapshot, "--output", folder, *options)


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    """`tally` has a total and a timer. `odd` has every kind of global, and a stored chunk."""
    home = tmp_path_factory.mktemp("downloads")
    odd = wat.canister(
        "(global $n (mut i64) (i64.const 0))",
        "(global (mut f32) (f32.const nan)) (global (mut f64) (f64.const 2))",
        '(global (mut v128) (v128.const i64x2 7 1)) (global (export "g") i32 (i32.const -1))',
        wat.hook(
            "init",
            "(global.set $n (i64.const -5)) (i64.store (i32.const 0) (i64.const 6))",
            f"(drop {wat.ic0('stable64_grow', 41)}) {wat.ic0('stable64_write', FAR, 0, 8)}",
            wat.ic0("certified_data_set", 0, 2),
        ),
        wat.query(
            "read",
            "(call $append_i64 (global.get $n))",
            wat.ic0("stable64_read", 64, FAR, 8),
            "(call $reply_i64 (i64.load (i32.const 64)))",
        ),
    )
    url = control.start(home / "network", 0).url
    try:
        net, icp = connect(url, identity=Identity.anonymous()), Icp(home / "icp", home)
        counter, other = net.deploy(tally()), net.deploy(odd)
        counter.add(7)
        counter.arm(3_600 * 10**9)
        net.management.upload_chunk(about(other, chunk=b"stored"))
        download(net, icp, counter, home / "tally")
        download(net, icp, other, home / "odd")
    finally:
        control.stop(home / "network")
    return home


@pytest.fixture
def folder(downloads, tmp_path):
    return shutil.copytree(downloads / "odd", tmp_path / "odd")


def metadata_of(folder):
    return json.loads((folder / "metadata.json").read_text())


def amend(folder, **fields):
    (folder / "metadata.json").write_text(json.dumps(metadata_of(folder) | fields))


def test_a_rehearsal_on_downloaded_data(downloads):
    net = Network()

    counter = net.deploy_snapshot(downloads / "tally", canister_id=MAINNET_ID)

    assert (str(counter.id), counter.total()) == (MAINNET_ID, 7)
    assert net.time_ns >= metadata_of(downloads / "tally")["taken_at_timestamp"]
    assert net.management.list_canister_snapshots(about(counter)) == []
    net.advance(3_600)
    net.upgrade(counter, tally(2))
    assert (counter.version(), counter.total()) == (2, 1_007)


def test_every_part_of_the_state_arrives(folder):
    net = Network()

    canister = net.deploy_snapshot(folder)

    assert wat.numbers(net.query(canister, "read")) == [2**64 - 5, 6]
    again = about(
        canister, snapshot_id=net.management.take_canister_snapshot(about(canister))["id"]
    )
    found = net.management.read_canister_snapshot_metadata(again)
    assert repr(found["globals"]) == repr(
        [{"i32": -1}, {"i64": -5}, {"f32": float("nan")}, {"f64": 2.0}, {"v128": 2**64 + 7}]
    )
    assert found["certified_data"] == b"\6\0"
    kind = {"wasm_chunk": found["wasm_chunk_store"][0]}
    assert net.management.read_canister_snapshot_data({**again, "kind": kind})["chunk"] == b"stored"


def test_the_globals_that_the_replica_adds_are_left_out(folder):
    """It lists its instruction counter and the stable memory's size after the module's own."""
    amend(folder, globals=[*metadata_of(folder)["globals"], {"i64": 39_999_999_000}, {"i64": 41}])
    net = Network()

    assert wat.numbers(net.query(net.deploy_snapshot(folder), "read")) == [2**64 - 5, 6]


def test_a_hook_that_has_run_needs_no_settings(folder):
    amend(folder, on_low_wasm_memory_hook_status="executed")
    net = Network()

    assert status(net, net.deploy_snapshot(folder))["module_hash"]


def test_more_data_than_a_canister_may_write_at_once(folder):
    size = 100 << 20
    with (folder / "stable_memory.bin").open("ab") as file:
        file.write(b"\1" * (size - file.tell()))
    amend(folder, stable_memory_size=size)
    net = Network()

    canister = net.deploy_snapshot(folder)

    assert (
        net._core.stable_memory(bytes(canister.id)) == (folder / "stable_memory.bin").read_bytes()
    )


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        (shutil.rmtree, "icp canister snapshot download"),
        (lambda it: (it / "metadata.json").write_text("{"), "metadata.json: Invalid JSON"),
        (lambda it: amend(it, wasm_memory_size=-1), "metadata.json: wasm_memory_size"),
        (lambda it: amend(it, globals=[None]), "metadata.json: globals.0"),
        (lambda it: amend(it, globals=[{"i32": 2**40}]), "metadata.json.*globals"),
        (lambda it: (it / "wasm_memory.bin").write_bytes(b"x"), "has 1 of 65,536 bytes"),
        (lambda it: (it / ".download_progress.json").touch(), "--resume"),
        (lambda it: next((it / "wasm_chunk_store").iterdir()).write_text(""), "damaged"),
    ],
)
def test_a_damaged_folder_changes_nothing(folder, damage, problem):
    net = Network()
    before = net.state_hash()
    damage(folder)

    with pytest.raises((UsageError, CandidError), match=problem):
        net.deploy_snapshot(folder)

    assert net.state_hash() == before


def test_a_snapshot_that_the_network_refuses_leaves_no_canister(folder):
    amend(folder, globals=[])
    net = Network()

    with pytest.raises(Reject, match="globals"):
        net.deploy_snapshot(folder, canister_id=MAINNET_ID)

    with pytest.raises(UsageError, match="no canister"):
        net.balance(MAINNET_ID)
