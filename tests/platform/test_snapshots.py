"""Canister snapshots: taking, loading, downloading and uploading."""

import pytest

from cannery import Network, Reject
from support import puppet as do
from support import wat
from support.puppet import REPLY, note
from support.shorthand import (
    ALICE,
    GIB,
    MIB,
    OWNER,
    PAGE,
    SECOND,
    about,
    configure,
    create,
    proxied,
    rejected,
    status,
    texts,
)

AREAS = "wasm_module", "wasm_memory", "stable_memory"
COUNTER = wat.canister(
    "(global $n (mut i64) (i64.const 0))",
    wat.update(
        "next",
        "(global.set $n (i64.add (global.get $n) (i64.const 1)))",
        "(call $reply_i64 (global.get $n))",
    ),
    pages="1 4",
)


def take(net, canister, **fields):
    snapshot = net.management.take_canister_snapshot(about(canister, **fields))
    return about(canister, snapshot_id=snapshot["id"])


def listed(net, canister):
    return [it["id"] for it in net.management.list_canister_snapshots(about(canister))]


def download(net, snapshot):
    """The metadata, and each piece of data with the `kind` to upload it as."""

    def read(kind):
        return net.management.read_canister_snapshot_data({**snapshot, "kind": kind})["chunk"]

    metadata = net.management.read_canister_snapshot_metadata(snapshot)
    pieces = [("wasm_chunk", read({"wasm_chunk": it})) for it in metadata["wasm_chunk_store"]]
    for area in AREAS:
        for offset in range(0, total := metadata[f"{area}_size"], MIB):
            data = read({area: {"offset": offset, "size": min(MIB, total - offset)}})
            pieces.append(({area: {"offset": offset}}, data))
    return metadata, pieces


def upload(net, canister, metadata, pieces=()):
    names = [f"{area}_size" for area in AREAS]
    names += ["globals", "certified_data", "global_timer", "on_low_wasm_memory_hook_status"]
    request = about(canister, **{name: metadata[name] for name in names})
    snapshot = about(canister, **net.management.upload_canister_snapshot_metadata(request))
    for kind, chunk in pieces:
        net.management.upload_canister_snapshot_data({**snapshot, "kind": kind, "chunk": chunk})
    return snapshot


@pytest.fixture
def counter(net):
    return net.deploy(COUNTER)


def test_loading_restores_the_state_but_not_the_timer_or_the_log(net, a):
    a.run(note("then"), do.SAVE, do.certify(b"then"), do.set_timer(2**62), REPLY)
    chunk = net.management.upload_chunk(about(a, chunk=b"then"))
    snapshot, version = take(net, a), status(net, a)["version"]
    a.run(note("now"), do.SAVE, do.certify(b"now"), do.set_timer(2**63), do.say("now"), REPLY)
    net.management.clear_chunk_store(about(a))

    net.management.load_canister_snapshot(snapshot)

    assert status(net, a)["version"] == version + 2
    assert (a.journal(), a.certified_data(), texts(net, a)) == (["then", 0], b"then", ["now"])
    assert net.management.stored_chunks(about(a)) == [chunk]
    a.run(do.RESTORE, do.set_timer(0), REPLY)
    assert a.journal() == ["then", 2**63]


def test_a_snapshot_outlives_an_uninstall_and_can_be_loaded_again(net, counter):
    net.update(counter, "next")
    snapshot = take(net, counter, uninstall_code=True)
    assert status(net, counter)["module_hash"] is None
    with rejected("IC0406", "empty canister"):
        take(net, counter)
    for _ in range(2):
        net.management.load_canister_snapshot(snapshot)
        assert wat.numbers(net.update(counter, "next")) == [2]


def test_ten_snapshots_at_most_unless_one_is_replaced(net, counter):
    ids = [take(net, counter)["snapshot_id"] for _ in range(10)]
    with rejected("IC0406", "maximum number of snapshots allowed: 10."):
        take(net, counter)
    newest = take(net, counter, replace_snapshot=ids[0])["snapshot_id"]
    net.management.delete_canister_snapshot(about(counter, snapshot_id=ids[1]))
    assert listed(net, counter) == [*ids[2:], newest]
    with rejected("IC0305", f"Could not find the snapshot ID {ids[0].hex()} for canister"):
        net.management.load_canister_snapshot(about(counter, snapshot_id=ids[0]))


@pytest.mark.parametrize("snapshot_id", [b"", bytes(7), bytes(18), bytes(100)])
def test_a_malformed_id_is_refused(net, counter, snapshot_id):
    for verb in "load_canister_snapshot", "delete_canister_snapshot":
        with pytest.raises(Reject, match=r"IC0(305|408)"):
            net.management[verb](about(counter, snapshot_id=snapshot_id))


def test_another_canisters_snapshot_can_be_loaded_by_a_controller_of_both(net, counter):
    net.update(counter, "next")
    clone = create(net)
    request = {**take(net, counter), "canister_id": clone}
    with rejected("IC0305"):
        net.management.delete_canister_snapshot(request)
    with net.rollback():
        configure(net, counter, controllers=[ALICE])
        with rejected("IC0406", f"Sender: {OWNER}."):
            net.management.load_canister_snapshot(request)

    net.management.load_canister_snapshot(request)
    assert [wat.numbers(net.update(it, "next")) for it in (clone, clone, counter)] == [
        [2],
        [3],
        [2],
    ]
    [change] = proxied(net).canister_info(about(clone, num_requested_changes=1))["recent_changes"]
    loaded = change["details"]["load_snapshot"]
    assert (loaded["from_canister_id"], loaded["canister_version"]) == (counter.id, 2)


def test_a_canister_moves_to_another_network_by_download_and_upload(net, a):
    due = net.time_ns + 60 * SECOND
    timer = do.on("Timer", note("fired")), do.set_timer(due)
    a.run(note("moved"), do.SAVE, do.certify(b"moved"), *timer, REPLY)
    net.management.upload_chunk(about(a, chunk=b"moved"))
    metadata, pieces = download(net, take(net, a))
    assert metadata["global_timer"] == {"active": due}

    other = Network()
    canister = create(other)
    snapshot = upload(other, canister, metadata, pieces)
    assert download(other, snapshot)[1] == pieces
    other.management.load_canister_snapshot(snapshot)
    other.advance(61)

    moved = do.Puppet(other.canister(canister))
    assert (moved.journal(), moved.certified_data()) == (["moved", 0, "fired"], b"moved")
    assert status(other, moved)["module_hash"] == status(net, a)["module_hash"]


def test_metadata_lists_the_globals_that_are_exported_or_mutable(net):
    canister = net.deploy(
        wat.canister(
            '(global (export "constant") i32 (i32.const -1))',
            "(global i64 (i64.const 2))",
            "(global (mut f64) (f64.const 0.5))",
            "(global (mut v128) (v128.const i64x2 7 1))",
        )
    )
    metadata = net.management.read_canister_snapshot_metadata(take(net, canister))
    assert metadata["globals"] == [{"i32": -1}, {"f64": 0.5}, {"v128": 2**64 + 7}]


def test_only_an_upload_can_be_written_to_and_only_until_it_is_loaded(net, counter):
    taken = take(net, counter)
    uploaded = upload(net, counter, *download(net, taken))
    net.management.load_canister_snapshot(uploaded)
    for snapshot in taken, uploaded:
        with rejected("IC0409"):
            net.management.upload_canister_snapshot_data(
                {**snapshot, "kind": "wasm_chunk", "chunk": b""}
            )


@pytest.mark.parametrize(("offset", "size"), [(PAGE, 1), (2**64 - 1, 2), (0, 2**64 - 1)])
def test_slices_stay_within_their_memory(net, counter, offset, size):
    snapshot = upload(net, counter, *download(net, take(net, counter)))
    kind = {"wasm_memory": {"offset": offset, "size": size}}
    with rejected("IC0408"):
        net.management.read_canister_snapshot_data({**snapshot, "kind": kind})
    piece = {"kind": {"wasm_memory": {"offset": offset}}, "chunk": bytes(min(size, PAGE + 1))}
    with rejected("IC0408", "Invalid subslice"):
        net.management.upload_canister_snapshot_data(snapshot | piece)


@pytest.mark.parametrize(
    ("field", "value", "problem"),
    [
        ("wasm_module_size", 0, "WasmModuleEmpty"),
        ("wasm_module_size", 2**64 - 1, "WasmModuleTooLarge"),
        ("wasm_memory_size", 1, "WasmMemoryNotPageAligned"),
        ("wasm_memory_size", 7 * GIB, "WasmMemoryTooLarge"),
        ("stable_memory_size", 501 * GIB, "StableMemoryTooLarge"),
        ("globals", [{"i32": 0}] * 1_001, "ExportedGlobalsTooLarge"),
        ("certified_data", bytes(33), "CertifiedDataTooLarge"),
    ],
)
def test_impossible_metadata_is_refused(net, counter, field, value, problem):
    metadata, _ = download(net, take(net, counter))
    with rejected("IC0408", f"Snapshot Metadata contains invalid data: {problem}"):
        upload(net, counter, metadata | {field: value})


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"globals": []}, "IC0408"),
        ({"globals": [{"i32": 0}]}, "IC0408"),
        ({"on_low_wasm_memory_hook_status": "ready"}, "IC0408"),
        ({"wasm_module_size": len(COUNTER) + 1}, "IC0505"),
    ],
)
def test_an_upload_that_does_not_hang_together_cannot_be_loaded(net, counter, change, code):
    metadata, pieces = download(net, take(net, counter))
    net.update(counter, "next")
    with rejected(code):
        net.management.load_canister_snapshot(upload(net, counter, metadata | change, pieces))
    assert wat.numbers(net.update(counter, "next")) == [2]


@pytest.mark.parametrize("size", [5 * PAGE, 4 * GIB, 5 * GIB])
def test_an_uploaded_heap_too_large_for_the_module_fails_only_its_canister(net, counter, size):
    configure(net, counter, wasm_memory_limit=0)
    good = take(net, counter)
    metadata, pieces = download(net, good)
    metadata |= {"wasm_memory_size": size, "on_low_wasm_memory_hook_status": None}
    net.management.load_canister_snapshot(upload(net, counter, metadata, pieces[:1]))
    with rejected(5):
        net.update(counter, "next")
    net.management.load_canister_snapshot(good)
    assert wat.numbers(net.update(counter, "next")) == [1]
