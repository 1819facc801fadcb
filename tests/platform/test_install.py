"""Installing code, whole and in chunks."""

import gzip
from hashlib import sha256

import pytest

from support import puppet as do
from support import wat
from support.puppet import REPLY, manage, note, see
from support.shorthand import (
    ALICE,
    MIB,
    OWNER,
    about,
    configure,
    create,
    in_flight,
    install,
    rejected,
    status,
)

ANSWER = wat.query("answer", "(call $reply_i64 (i64.const 42))")
SMALL = wat.canister(ANSWER)
KEEPS_HEAP = wat.custom("icp:private enhanced-orthogonal-persistence", "")


def upload(net, canister, *chunks):
    return [net.management.upload_chunk(about(canister, chunk=chunk)) for chunk in chunks]


def chunked(target, hashes, wasm=SMALL, **fields):
    request = {"mode": "install", "target_canister": target, "chunk_hashes_list": hashes}
    return {**request, "wasm_module_hash": sha256(wasm).digest(), "arg": b"", **fields}


def test_the_mode_must_suit_the_canister(net, a):
    with rejected("IC0514", "cannot be installed because the canister is not empty"):
        install(net, a, SMALL).result()
    empty = create(net)
    with rejected("IC0537"):
        install(net, empty, SMALL, {"upgrade": None}).result()
    assert install(net, empty, SMALL, "reinstall").result() is None


def test_a_reinstall_starts_afresh(net, a, puppet_wasm):
    a.run(note("old"), do.grow_stable(1), do.certify(b"old"), do.set_timer(2**63), REPLY)
    install(net, a, puppet_wasm, "reinstall", a.encode(see("Caller"), do.set_timer(0))).result()
    assert (a.journal(), a.certified_data()) == ([OWNER, 0], b"")
    assert status(net, a)["memory_metrics"]["stable_memory_size"] == 0


@pytest.mark.parametrize(
    "wasm",
    [
        b"",
        b"\0asm",
        b"not a module",
        gzip.compress(b"not a module", mtime=0),
        gzip.compress(SMALL)[:-9],
    ],
)
def test_a_reinstall_that_fails_loses_nothing(net, a, wasm):
    a.run(note("kept"), do.say("kept"), REPLY)
    with rejected("IC0505"):
        install(net, a, wasm, "reinstall").result()
    assert (a.journal(), len(net.logs(a))) == (["kept"], 1)


def test_cycles_burnt_by_a_failed_install_come_back(net, a, puppet_wasm):
    before = net.balance(a)
    failed = install(
        net, a, puppet_wasm, "reinstall", a.encode(do.burn_cycles(10**14), do.trap(""))
    )
    assert before - net.balance(a) == failed.cycles < 10**10


def test_a_gzipped_module_is_known_by_its_compressed_bytes(net):
    compressed = gzip.compress(SMALL)
    canister = create(net)
    install(net, canister, compressed).result()
    seen = status(net, canister)
    assert seen["module_hash"] == sha256(compressed).digest()
    assert seen["memory_metrics"]["wasm_binary_size"] == len(compressed)
    assert wat.numbers(net.query(canister, "answer")) == [42]


def test_a_stopped_canister_can_be_upgraded_and_stays_stopped(net, a, puppet_wasm):
    net.management.stop_canister(about(a))
    net.upgrade(a, puppet_wasm, [see("Status")])
    net.management.start_canister(about(a))
    assert a.journal() == [3]


def test_skipping_pre_upgrade_rescues_a_canister_whose_hook_traps(net, a, puppet_wasm):
    a.run(do.on("PreUpgrade", do.trap("stuck")), REPLY)
    with rejected("IC0503", "stuck"):
        net.upgrade(a, puppet_wasm, [note("new")])
    net.upgrade(a, puppet_wasm, [note("new")], skip_pre_upgrade=True)
    assert a.journal() == ["new"]


@pytest.mark.parametrize("pages", ["1 2", None])
def test_a_kept_heap_too_large_for_the_new_module_fails_only_its_canister(net, pages):
    canister = net.deploy(wat.canister(KEEPS_HEAP, pages=3))
    new = wat.canister(KEEPS_HEAP, wat.update("go", wat.REPLY), pages=pages)
    install(net, canister, new, {"upgrade": {"wasm_memory_persistence": "keep"}})
    with rejected(5):
        net.update(canister, "go")
    install(net, canister, SMALL, "reinstall").result()
    assert wat.numbers(net.query(canister, "answer")) == [42]


def test_a_callback_that_a_reinstall_took_away_fails_its_call(net, a, b):
    pending = in_flight(net, a.submit(do.call(b, do.hold(REPLY))))
    install(net, a, SMALL, "reinstall").result()
    b.run(do.RELEASE, REPLY)
    with rejected(5, f"Error from Canister {a.id}"):
        pending.result()


def test_the_chunk_store_is_a_set(net):
    canister = create(net)
    hashes = upload(net, canister, b"one", b"two", b"one")
    assert hashes[0] == hashes[2] == {"hash": sha256(b"one").digest()}
    stored = net.management.stored_chunks(about(canister))
    assert sorted(it["hash"] for it in stored) == sorted(it["hash"] for it in hashes[:2])
    net.management.clear_chunk_store(about(canister))
    assert net.management.stored_chunks(about(canister)) == []


def test_the_chunk_store_holds_100_chunks_of_a_mib(net):
    canister = create(net)
    with rejected("IC0504", "exceeds the maximum chunk size of 1048576"):
        upload(net, canister, bytes(MIB + 1))
    upload(net, canister, bytes(MIB), *(bytes(size) for size in range(99)))
    with rejected("IC0504", "has already reached maximum capacity"):
        upload(net, canister, b"one more")
    upload(net, canister, b"")


def test_chunks_are_installed_in_the_order_listed_and_stay_stored(net):
    canister = create(net)
    tail, head = upload(net, canister, SMALL[20:], SMALL[:20])
    with rejected("IC0504", "does not match given hash"):
        net.management.install_chunked_code(chunked(canister, [tail, head]))
    with rejected("IC0504", "was not found"):
        net.management.install_chunked_code(chunked(canister, [{"hash": bytes(32)}]))
    with rejected("IC0504", "The length is not 32"):
        net.management.install_chunked_code(chunked(canister, [{"hash": b""}]))
    with rejected("IC0504"):
        net.management.install_chunked_code(chunked(canister, [head] * 50_000))
    net.tick(200)
    net.management.install_chunked_code(chunked(canister, [head, tail]))
    assert wat.numbers(net.query(canister, "answer")) == [42]
    assert len(net.management.stored_chunks(about(canister))) == 2


def test_another_canisters_store_needs_its_controller(net):
    store, target = create(net), create(net)
    request = chunked(target, upload(net, store, SMALL), store_canister=store)
    with net.rollback():
        configure(net, store, controllers=[ALICE])
        with rejected("IC0512", str(store)):
            net.management.install_chunked_code(request)
    net.management.install_chunked_code(request)
    assert status(net, target)["module_hash"] == sha256(SMALL).digest()


def test_a_canister_uses_its_own_store_without_controlling_itself(net, a):
    target = create(net, controllers=[a.id])
    request = chunked(target, [{"hash": sha256(SMALL).digest()}], store_canister=a.id)
    then = [manage("install_chunked_code", request, then=[REPLY])]
    a.run(manage("upload_chunk", about(a, chunk=SMALL), then=then))
    assert wat.numbers(net.query(target, "answer")) == [42]


def test_deploy_sends_a_large_module_in_chunks_and_leaves_none(net):
    wasm = wat.canister(ANSWER, f'(@custom "padding" "{"x" * 3 * MIB}")')
    canister = net.deploy(wasm)
    assert status(net, canister)["module_hash"] == sha256(wasm).digest()
    assert net.management.stored_chunks(about(canister)) == []
