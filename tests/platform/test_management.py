"""The management canister: who may call what, the life cycle, history and randomness."""

import hashlib
import random

import pytest

from cannery import Network, Principal, Reject, candid
from support import puppet as do
from support import wat
from support.puppet import MANAGEMENT, RELEASE, REPLY, Rejected, call, hold, manage, see
from support.shorthand import (
    ABSENT,
    ALICE,
    OWNER,
    UNROUTABLE,
    T,
    about,
    canister_id,
    configure,
    create,
    in_flight,
    install,
    proxied,
    rejected,
    status,
    top_up,
)

EMPTY = b"DIDL\0\0"
SMALL = wat.canister(
    wat.custom("icp:public note", "hello"), wat.custom("icp:private key", "secret")
)
SNAPSHOT = {"snapshot_id": bytes(18)}
SIZES = {"wasm_module_size": 1, "wasm_memory_size": 0, "stable_memory_size": 0}
FOR_CONTROLLERS = {
    "start_canister": {},
    "stop_canister": {},
    "delete_canister": {},
    "uninstall_code": {},
    "canister_metrics": {},
    "update_settings": {"settings": {}},
    "install_code": {"mode": "reinstall", "wasm_module": SMALL, "arg": b""},
    "upload_chunk": {"chunk": b""},
    "stored_chunks": {},
    "clear_chunk_store": {},
    "take_canister_snapshot": {},
    "load_canister_snapshot": SNAPSHOT,
    "delete_canister_snapshot": SNAPSHOT,
    "upload_canister_snapshot_metadata": {**SIZES, "globals": [], "certified_data": b""},
    "upload_canister_snapshot_data": {**SNAPSHOT, "kind": "wasm_chunk", "chunk": b""},
}


def ask(puppet, method, *arguments, **options):
    """The answer to a call from a canister, decoded if it is a reply."""
    [answer] = puppet.run(manage(method, *arguments, then=[REPLY], **options))
    if isinstance(answer, Rejected):
        return answer
    return candid.management().method(method).decode(answer)


@pytest.mark.parametrize("method", FOR_CONTROLLERS)
def test_methods_for_controllers(net, a, b, method):
    request, before = about(a, **FOR_CONTROLLERS[method]), status(net, a)
    with net.caller(ALICE), rejected("IC0512", "Only "):
        net.management[method].submit(request).result()
    answer = ask(b, method, request)
    assert answer.code == 5
    assert answer.message.startswith(
        f"Only the controllers of the canister {a.id} can control it.\n"
        f"Canister's controllers: {OWNER}\nSender's ID: {b.id}"
    )
    assert status(net, a) == before


@pytest.mark.parametrize("method", FOR_CONTROLLERS)
def test_methods_about_a_missing_canister(net, a, method):
    request = about(ABSENT, **FOR_CONTROLLERS[method])
    with rejected("IC0301", f"Canister {ABSENT} not found"):
        net.management[method].submit(request).result()
    code, text = ask(a, method, request)
    assert (code, text.partition(".")[0]) == (3, f"Canister {ABSENT} not found")
    code, text = ask(a, method, {**request, "canister_id": UNROUTABLE})
    assert (code, text.partition(":")[0]) == (
        3,
        f"Unable to route management canister request {method}",
    )


def test_methods_for_canisters_only(net, a):
    requests = {
        "create_canister": [{}],
        "deposit_cycles": [about(a)],
        "raw_rand": [],
        "canister_info": [about(a)],
        "canister_metadata": [about(a, name="candid:service")],
        "subnet_info": [{"subnet_id": net.subnets[0].id}],
    }
    for method, arguments in requests.items():
        with rejected("IC0406", f"ic00 method {method}"):
            net.management[method].submit(*arguments).result()
        assert not isinstance(ask(a, method, *arguments, cycles=T), Rejected)


@pytest.mark.parametrize(
    "method",
    ["bitcoin_get_utxos", "list_canisters", "node_metrics_history"],
)
def test_a_method_that_cannery_lacks_says_so_and_refunds(a, method):
    request = call(MANAGEMENT, method=method, arg=EMPTY, cycles=T, then=[see("Refunded"), REPLY])
    answer, refund = a.run(request)
    assert "Cannery lacks" in answer.message
    assert method in answer.message
    assert refund == T


def test_a_method_that_does_not_exist(net, a):
    with rejected("IC0536", "ic00 interface does not expose method absent"):
        net.update(MANAGEMENT, "absent")
    text = "IC0536: Management canister has no method 'absent'"
    assert a.run(call(MANAGEMENT, method="absent", then=[REPLY])) == [Rejected(5, text)]
    with rejected("IC0536"):
        net.query(MANAGEMENT, "raw_rand")


HOSTILE = {
    "nothing": b"",
    "no magic": b"\0" * 64,
    "no record": b"DIDL\0\1\x7f",
    "a trillion nulls": b"DIDL\1\x6d\x7f\1\0" + b"\x80" * 5 + b"\x20",
    "a blob longer than the message": b"DIDL\1\x6d\x7b\1\0" + b"\xff" * 8 + b"\x3f",
    "a record within itself": b"DIDL\1\x6c\1\0\0\1\0",
    "options 100,000 deep": b"DIDL\1\x6e\0\1\0" + b"\1" * 100_000 + b"\0",
    "a billion types": b"DIDL" + b"\xff" * 4 + b"\3",
}


@pytest.mark.parametrize("arg", HOSTILE.values(), ids=HOSTILE)
def test_a_hostile_payload_is_refused_by_every_method(net, a, arg):
    for method in FOR_CONTROLLERS:
        with rejected("IC0408", "Error decoding candid"):
            net.update(MANAGEMENT, method, arg)
    with rejected("IC0408"):
        net.query(MANAGEMENT, "canister_status", arg)
    [answer] = a.run(call(MANAGEMENT, method="install_code", arg=arg, then=[REPLY]))
    assert (answer.code, answer.message[:31]) == (4, "IC0408: Error decoding candid: ")
    [answer] = a.run(call(MANAGEMENT, method="stop_canister", arg=arg, then=[REPLY]))
    assert answer.code == 3
    assert answer.message.startswith("Unable to route management canister request stop_canister: ")


@pytest.mark.parametrize("method", FOR_CONTROLLERS)
def test_a_damaged_payload_gets_an_answer_and_harms_no_other_canister(net, a, b, method):
    arg = candid.management().method(method).encode((about(a, **FOR_CONTROLLERS[method]),))
    dice, refusals = random.Random(method), 0
    for _ in range(100):
        damaged = bytearray(arg)
        damaged[dice.randrange(len(arg))] = dice.randrange(256)
        try:
            net.update(MANAGEMENT, method, bytes(damaged))
        except Reject:
            refusals += 1
    assert refusals > 0
    assert b.run(REPLY) == []


def test_a_canister_lives_a_whole_life_under_another(a):
    created = ask(a, "create_canister", {}, cycles=2 * T)
    ask(a, "install_code", {**created, "mode": "install", "wasm_module": SMALL, "arg": b""})
    seen = ask(a, "canister_status", created)
    assert (seen["settings"]["controllers"], seen["version"]) == ([a.id], 1)
    assert seen["module_hash"] == hashlib.sha256(SMALL).digest()
    assert "must be stopped before it is deleted." in ask(a, "delete_canister", created).message
    assert ask(a, "stop_canister", created) is None
    assert ask(a, "canister_status", created)["ready_for_migration"]
    assert ask(a, "delete_canister", created) is None
    assert ask(a, "canister_status", created).code == 3
    assert ask(a, "create_canister", {}, cycles=2 * T) != created


def test_every_request_to_stop_is_answered_and_refunded(net, a, b, c):
    configure(net, b, controllers=[OWNER, a.id])
    in_flight(net, b.submit(call(c, hold(REPLY))))
    stop = manage("stop_canister", about(b), cycles=T, then=[see("Refunded"), REPLY])
    cancelled = in_flight(net, a.submit(stop))
    net.management.start_canister(about(b))
    text = f"Canister {b.id}'s stop request cancelled"
    assert do.notes(cancelled.result()) == [Rejected(5, text), T]

    stops = in_flight(net, a.submit(stop)), net.management.stop_canister.submit(about(b))
    c.run(RELEASE, REPLY)
    assert (do.notes(stops[0].result()), stops[1].result()) == ([EMPTY, T], None)
    assert net.management.stop_canister(about(b)) is None


def test_a_canister_that_awaits_its_own_stop_times_out_and_then_stops(net, a):
    configure(net, a, controllers=[OWNER, a.id])
    assert "cannot delete itself." in ask(a, "delete_canister", about(a)).message
    assert ask(a, "stop_canister", about(a)) == Rejected(2, "Stop canister request timed out")
    assert status(net, a)["status"] == {"stopped": None}


def test_a_canister_can_uninstall_and_upgrade_itself(net, a, puppet_wasm):
    configure(net, a, controllers=[OWNER, a.id])
    request = about(
        a, mode={"upgrade": None}, wasm_module=puppet_wasm, arg=a.encode(do.note("new"))
    )
    a.run(manage("install_code", request, then=None), REPLY)
    net.settle()
    assert a.journal() == ["new"]
    with rejected("IC0406", "Canister has been uninstalled."):
        ask(a, "uninstall_code", about(a))
    net.settle()
    assert status(net, a)["module_hash"] is None


def test_a_queued_call_is_refused_once_its_canister_is_stopping(net, a):
    queued = a.submit(REPLY)
    net.management.stop_canister(about(a))
    with rejected("IC0509", f"Canister {a.id} is not running"):
        queued.result()


def test_anyone_can_deposit_in_a_canister_in_any_state(net, a, b):
    net.management.stop_canister(about(b))
    before = net.balance(b)
    assert (
        a.run(manage("deposit_cycles", about(b), cycles=T, then=[see("Refunded"), REPLY]))[1] == 0
    )
    assert net.balance(b) == before + T
    lost = manage("deposit_cycles", about(ABSENT), cycles=T, then=[see("Refunded"), REPLY])
    assert a.run(lost)[1] == T


def test_provisional_creation_and_top_up(net):
    provision = net.management.provisional_create_canister_with_cycles
    canister = provision({})["canister_id"]
    with net.caller(ALICE):
        top_up(net, canister, 5)
    assert net.balance(canister) == 100 * T + 5

    assert provision({"specified_id": canister_id(2)})["canister_id"] == canister_id(2)
    for taken, code in (canister_id(2), "IC0538"), (canister, "IC0408"), (UNROUTABLE, "IC0405"):
        with rejected(code):
            provision({"specified_id": taken})


def test_a_balance_saturates(net, a, b):
    top_up(net, b, 2**200)
    assert net.balance(b) == 2**128 - 1
    a.run(
        manage("deposit_cycles", about(b), cycles=T), call(b, do.accept(T), REPLY, cycles=T), REPLY
    )
    net.settle()
    assert 2**128 - T < net.balance(b) < 2**128


def test_a_failed_creation_uses_no_id(net):
    twin = net.fork()
    with rejected("IC0504"):
        create(net, compute_allocation=101)
    assert create(net) == create(twin)


def test_history(net, a):
    variables = {"b": "2", "a": "1"}
    listed = [{"name": name, "value": value} for name, value in variables.items()]
    canister = create(net, environment_variables=listed)
    install(net, canister, SMALL).result()
    configure(net, canister, freezing_threshold=1)
    configure(net, canister, controllers=[a.id])
    ask(a, "uninstall_code", about(canister, sender_canister_version=1))

    info = ask(a, "canister_info", about(canister, num_requested_changes=2**64 - 1))
    pairs = (
        hashlib.sha256(k.encode()).digest() + hashlib.sha256(v.encode()).digest()
        for k, v in variables.items()
    )
    creation = {
        "controllers": [OWNER],
        "environment_variables_hash": hashlib.sha256(b"".join(sorted(pairs))).digest(),
    }
    deployment = {"mode": {"install": None}, "module_hash": hashlib.sha256(SMALL).digest()}
    user = {"from_user": {"user_id": OWNER}}
    assert [
        (it["canister_version"], it["origin"], it["details"]) for it in info["recent_changes"]
    ] == [
        (0, user, {"creation": creation}),
        (1, user, {"code_deployment": deployment}),
        (3, user, {"controllers_change": {"controllers": [a.id]}}),
        (
            4,
            {"from_canister": {"canister_id": a.id, "canister_version": 1}},
            {"code_uninstall": None},
        ),
    ]
    assert (info["total_num_changes"], info["module_hash"], info["controllers"]) == (
        4,
        None,
        [a.id],
    )


def test_history_keeps_the_latest_20_changes(net, a):
    canister = create(net)
    for _ in range(30):
        net.management.uninstall_code(about(canister))

    def versions(**fields):
        info = ask(a, "canister_info", about(canister, **fields))
        assert info["total_num_changes"] == 31
        return [change["canister_version"] for change in info["recent_changes"]]

    assert versions() == []
    assert versions(num_requested_changes=2) == [29, 30]
    assert versions(num_requested_changes=99) == list(range(11, 31))


def test_private_metadata_is_for_controllers(net, a, b):
    canister = net.deploy(SMALL, settings={"controllers": [a.id]})
    assert ask(b, "canister_metadata", about(canister, name="note")) == {"value": b"hello"}
    assert ask(a, "canister_metadata", about(canister, name="key")) == {"value": b"secret"}
    text = f"The canister {canister.id} has no metadata section with the name key."
    assert ask(b, "canister_metadata", about(canister, name="key")) == Rejected(4, text)


def test_subnet_info_is_about_this_subnet(a):
    assert "does not match" in ask(a, "subnet_info", {"subnet_id": Principal.anonymous()}).message


def test_raw_rand_follows_the_seed():
    def draws(seed):
        management = proxied(Network(seed=seed))
        return [management.raw_rand() for _ in range(3)]

    assert draws(1) == draws(1)
    assert len({*draws(1), *draws(2)}) == 6
    assert {len(draw) for draw in draws(1)} == {32}


def test_a_bounded_wait_on_the_management_canister_can_time_out(net, a, b):
    configure(net, b, controllers=[a.id])
    in_flight(net, b.submit(hold()))
    assert ask(a, "stop_canister", about(b), timeout=5) == Rejected(6, "Call deadline has expired.")
