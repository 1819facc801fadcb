"""What the System API returns, and what it makes of misuse."""

import struct

import pytest

from cannery import Principal
from engine.harness import MIB, REGION, finish, rejected, run
from support.wat import REPLY, canister, data, hook, ic0, numbers, query, signature, update

VARIABLES = {"environment_variables": [{"name": "key", "value": "value"}]}
NEW_CALL = ic0("call_new")
BAD = "bad"


def blob(name):
    """Replies with what `name_size` and `name_copy` give."""
    size = f"(call ${name}_size)"
    return f"(call ${name}_copy (iN.const 0) (iN.const 0) {size}) (call $reply (iN.const 0) {size})"


def test_a_canister_learns_who_and_where_it_is(net, wasm64):
    names = "msg_caller", "canister_self", "subnet_self", "msg_arg_data", "root_key"
    handle = net.deploy(canister(*(update(name, blob(name)) for name in names), wasm64=wasm64))
    with net.caller(alice := Principal.named("alice")):
        *answers, root_key = (net.update(handle, name, b"argument") for name in names)
    assert answers == [bytes(alice), bytes(handle.id), bytes(net.subnets[0].id), b"argument"]
    assert len(root_key) == 37 + 96  # a DER header and a BLS12-381 key


def test_only_a_query_outside_replication_has_a_certificate(net, wasm64):
    flags = "in_replicated_execution", "data_certificate_present"
    body = (f"(call $append_i64 (i64.extend_i32_u (call ${flag})))" for flag in flags)
    handle = net.deploy(canister(query("flags", *body, REPLY), wasm64=wasm64))
    assert numbers(net.query(handle, "flags")) == [0, 1]
    assert numbers(net.update(handle, "flags")) == [1, 0]


def test_environment_variables(net, wasm64):
    body = f"""
        (call $append_i64 (i64.from_iN {ic0("env_var_count")}))
        (call $append_i64 (i64.from_iN {ic0("env_var_value_size", 100, 3)}))
        (call $append_i64 (i64.extend_i32_u {ic0("env_var_name_exists", 100, 3)}))
        (call $append_i64 (i64.extend_i32_u {ic0("env_var_name_exists", 100, 2)}))
        {ic0("env_var_name_copy", 0, 0, 0, 3)} {ic0("env_var_value_copy", 100, 3, 3, 1, 4)}
        (call $reply (iN.const 0) (iN.const 7))"""
    reply = run(net, body, data(100, "key"), wasm64=wasm64, settings=VARIABLES).result()
    assert (numbers(reply[:32]), reply[32:]) == ([1, 5, 1, 0], b"keyalue")


@pytest.mark.parametrize(
    ("call", "cycles"),
    [
        (ic0("cost_call", 3, 7), 42_102_412_000 + 10 * 1_000),
        (ic0("cost_create_canister"), 500 * 10**9),
        (ic0("cost_http_request", 10, 100), 13 * (3_000_000 + 60_000 * 13 + 400 * 10 + 800 * 100)),
        (ic0("cost_sign_with_ecdsa", 100, 10), 10 * 10**9),
        (ic0("cost_sign_with_schnorr", 105, 5, 1), 26_153_846_153),
    ],
)
def test_prices(net, call, cycles):
    body = f"{call} (call $reply (iN.const 0) (iN.const 16)) return"
    assert int.from_bytes(run(net, body, data(100, "test_key_1")).result(), "little") == cycles


POINTERS = [
    *((f"{it}_copy", (BAD, 0, 1)) for it in ("msg_arg_data", "msg_caller", "canister_self")),
    *((f"{it}_copy", (0, BAD, 1)) for it in ("msg_arg_data", "msg_caller_info_data", "root_key")),
    *((f"{it}_copy", (BAD, 0, 1)) for it in ("subnet_self", "root_key", "msg_caller_info_signer")),
    *((it, (BAD, 1)) for it in ("msg_reply_data_append", "msg_reject", "call_data_append")),
    *((it, (BAD, 1)) for it in ("certified_data_set", "is_controller", "env_var_name_exists")),
    *((it, (BAD,)) for it in ("canister_cycle_balance128", "canister_liquid_cycle_balance128")),
    *((it, (BAD,)) for it in ("msg_cycles_available128", "cost_create_canister")),
    *((it, (0, 0, BAD)) for it in ("msg_cycles_accept128", "cycles_burn128", "cost_call")),
    *((it, (BAD, 1)) for it in ("cost_sign_with_schnorr", "cost_vetkd_derive_key")),
    ("cost_http_request", (0, 0, BAD)),
    ("cost_sign_with_ecdsa", (110, 5, 0, BAD)),
    ("call_new", (BAD, 1)),
    ("call_new", (0, 0, BAD, 1)),
    ("env_var_name_size", (BAD,)),
    ("env_var_name_copy", (0, BAD, 0, 1)),
    ("env_var_value_size", (BAD, 1)),
    ("env_var_value_copy", (100, 3, BAD, 0, 1)),
    ("env_var_value_copy", (100, 3, 0, BAD, 1)),
]


@pytest.mark.parametrize("bad", [REGION, -1])
@pytest.mark.parametrize(("name", "arguments"), POINTERS, ids=str)
def test_a_pointer_out_of_range_violates_the_contract(net, wasm64, name, arguments, bad):
    call = ic0(name, *(bad if it == BAD else it for it in arguments))
    fields = data(100, "key"), data(110, "key_1")
    body = f"{NEW_CALL} {call} return"
    with rejected("IC0504", "violated contract" * (name != "env_var_name_size")):
        run(net, body, *fields, arg=b"x", wasm64=wasm64, settings=VARIABLES).result()


@pytest.mark.parametrize("bad", [REGION, -1])
def test_so_does_one_given_to_a_function_that_updates_cannot_call(net, wasm64, bad):
    for call in ic0("msg_reject_msg_copy", bad, 0, 1), ic0("msg_cycles_refunded128", bad):
        callback = f"(table funcref (elem $back)) (func $back (param iN) {call})"
        with rejected("IC0504", str(bad % 2 ** (64 if wasm64 else 32))):
            run(net, f"{NEW_CALL} (drop (call $call_perform))", callback, wasm64=wasm64).result()
    inspect = hook("inspect_message", ic0("msg_method_name_copy", bad, 0, 1))
    with rejected("IC0504", "msg_method_name_copy heap"):
        run(net, REPLY, inspect, wasm64=wasm64).result()
    certified = canister(query("run", ic0("data_certificate_copy", bad, 0, 1)), wasm64=wasm64)
    with rejected("IC0504", "data_certificate_copy heap"):
        net.query(net.deploy(certified), "run")


@pytest.mark.parametrize(
    "call",
    [
        ic0("msg_arg_data_copy", 0, 0, -1),
        ic0("msg_reply_data_append", 0, -1),
        ic0("call_new", 0, -1, 0, -1),
        ic0("stable64_read", 0, 0, -1),
        ic0("is_controller", 0, -1),
        ic0("trap", 0, -1),
    ],
)
def test_the_largest_length_does_not_wrap_its_charge(net, call):
    with rejected("IC0522"):
        run(net, f"{call} return", wasm64=True).result()


def test_printing_never_traps_over_a_pointer(net, wasm64):
    call = run(net, ic0("debug_print", -1, 5) + ic0("debug_print", 0, -1) + REPLY, wasm64=wasm64)
    assert call.result() == b""
    assert len(call.trace.prints) == 2


@pytest.mark.parametrize(
    ("body", "text"),
    [
        (REPLY + REPLY, "already replied"),
        (REPLY + ic0("msg_reject"), "already replied"),
        (ic0("msg_reject") + REPLY, "already replied"),
        (REPLY + ic0("msg_reply_data_append"), "already replied"),
        (ic0("msg_reject", 100, 1), "UTF-8"),
        (ic0("msg_reply_data_append", 0, 2 * MIB) + ic0("msg_reply_data_append", 0, 1), "2097152"),
        (ic0("msg_reject", 0, 2 * MIB + 1), "2097152"),
        (ic0("certified_data_set", 0, 33), "32 bytes"),
        (ic0("performance_counter", 2), "counter"),
        (ic0("is_controller", 0, 30), "principal"),
        (ic0("call_new", 0, 30), "principal"),
        (ic0("call_new", 0, 0, 0, 20_001), "20000"),
        (ic0("call_perform"), "no call"),
        (ic0("call_data_append"), "no call"),
        (ic0("call_cycles_add128"), "no call"),
        (NEW_CALL + ic0("call_on_cleanup") * 2, "at most once"),
        (NEW_CALL + ic0("call_with_best_effort_response") * 2, "already set"),
        (NEW_CALL + ic0("call_cycles_add128", 1, 0), "out of cycles"),
        (ic0("env_var_value_size", 0, 1), "not found"),
        (ic0("mint_cycles128"), "Cycles Minting Canister"),
    ],
)
def test_misuse_violates_the_contract(net, wasm64, body, text):
    with rejected("IC0504", text):
        run(net, f"{body} return", data(100, b"\xff"), wasm64=wasm64, pages=40).result()


def test_accepting_a_message_twice_refuses_it(net):
    twice = hook("inspect_message", ic0("accept_message") * 2)
    with rejected("IC0504", "already called"):
        run(net, REPLY, twice).result()


def test_only_a_query_outside_replication_may_reply_with_3_mib(net):
    body = "(call $reply (iN.const 0) (iN.from_i64 (call $arg (iN.const 0))))"
    handle = net.deploy(canister(query("run", body), pages=49))
    assert len(net.query(handle, "run", struct.pack("<Q", 3 * MIB))) == 3 * MIB
    with rejected("IC0504"):
        net.query(handle, "run", struct.pack("<Q", 3 * MIB + 1))
    with rejected("IC0504"):
        net.update(handle, "run", struct.pack("<Q", 2 * MIB + 1))


def test_a_module_without_memory_has_nothing_to_copy(net):
    with rejected("IC0504", "memory"):
        run(net, ic0("msg_reply_data_append", 0, 1), pages=None).result()


@pytest.mark.parametrize(
    ("function", "error_code"), [(0, "IC0504"), (1, "IC0504"), (2, "IC0513"), (-1, "IC0513")]
)
def test_a_callback_must_be_a_function_of_one_address(net, wasm64, function, error_code):
    table = "(table 2 funcref) (elem (i32.const 0) $wrong) (func $wrong)"
    body = ic0("call_new", 0, 0, 0, 1, 0, 0, function) + "(drop (call $call_perform))"
    with rejected(error_code):
        run(net, body, table, wasm64=wasm64).result()


def test_the_second_counter_runs_through_callbacks(net, wasm64):
    total, own = ic0("performance_counter", 1), ic0("performance_counter", 0)
    callback = f"""(table funcref (elem $back)) (func $back (param iN)
        (call $reply_i64 (i64.sub {total} {own})))"""
    body = ic0("call_new", 0, 0, 0, 1) + ic0("call_perform") + "drop"
    call = finish(net, net.deploy(canister(update("run", body), callback, wasm64=wasm64)))
    operands, _ = signature("call_new")
    assert numbers(call.result()) == [1 + len(operands) + 5 + 1_501 + 5 + 5_000 + 1 + 80_000 - 200]
