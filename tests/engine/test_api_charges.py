"""What each System API function costs."""

import pytest

from cannery import Network, Subnet
from engine.harness import CALL, ENTRY, WRITE, finish, run
from support.wat import IC0_WASM32_ONLY, canister, data, hook, ic0, signature, update

NEW_CALL = ic0("call_new", 0, 0, 100, 1)
WIPE = "(memory.fill (iN.const 0) (i32.const 0) (iN.const 16))"
VARIABLES = {"environment_variables": [{"name": "key", "value": "value"}]}
FIELDS = data(100, "key"), hook("init", ic0("stable64_grow", 1), "drop")

FLAT = """msg_arg_data_size msg_caller_size msg_caller_info_data_size msg_caller_info_signer_size
    msg_deadline msg_reply msg_cycles_available128 msg_cycles_accept128 cycles_burn128
    canister_self_size canister_cycle_balance128 canister_liquid_cycle_balance128 canister_status
    canister_version subnet_self_size root_key_size data_certificate_present time global_timer_set
    in_replicated_execution cost_call cost_create_canister cost_http_request env_var_count
    env_var_name_size call_on_cleanup call_with_best_effort_response call_cycles_add128
    msg_cycles_available msg_cycles_accept canister_cycle_balance call_cycles_add"""
COPIES = "msg_arg_data_copy msg_caller_copy canister_self_copy subnet_self_copy root_key_copy"
KEYS = "cost_sign_with_ecdsa cost_sign_with_schnorr cost_vetkd_derive_key"

CHARGES = [
    *((name, (), 500) for name in FLAT.split()),
    *((name, (0, 1, 7), 500 + 7) for name in COPIES.split()),
    *((name, (100, 3), 500 + 3) for name in KEYS.split()),
    ("env_var_name_exists", (100, 3), 500),
    ("env_var_value_size", (100, 3), 500),
    ("env_var_name_copy", (0, 0, 0, 3), 500 + 3),
    ("env_var_value_copy", (100, 3, 0, 0, 5), 500 + 5),
    ("certified_data_set", (0, 32), 500 + 32),
    ("msg_reply_data_append", (0, 1000), 500 + 50 * 1000),
    ("msg_reject", (0, 1000), 500 + 50 * 1000),
    ("call_data_append", (0, 1000), 500 + 50 * 1000),
    ("call_new", (0, 10, 100, 3), 1_500 + 10 + 3),
    ("call_perform", (), 5_000),
    ("is_controller", (0, 29), 1_000 + 29),
    ("performance_counter", (0,), 200),
    ("performance_counter", (1,), 200),
    ("debug_print", (0, 10), 100 + 2 * 10 + 50 * 10),
    ("debug_print", (0, 10_000), 100 + 2 * 4096 + 50 * 4096),
    ("trap", (0, 10), 500 + 10 + 2 * 10 + 50 * 10),
    ("stable64_size", (), 0),
    ("stable64_grow", (1,), 100),
    ("stable64_read", (0, 0, 77), 20 + 77),
    ("stable64_read", (0, 0, 0), 20),
    ("stable64_write", (0, 0, 77), 20 + 77 + 1_000),
    ("stable64_write", (0, 0, 0), 20),
    ("stable_size", (), 0),
    ("stable_grow", (1,), 100),
    ("stable_read", (0, 0, 77), 20 + 77),
    ("stable_read", (0, 0, 0), 20),
    ("stable_write", (0, 0, 77), 20 + 77 + 1_000),
    ("stable_write", (0, 0, 0), 20),
    ("mint_cycles128", (), 0),
]


def charge(name, arguments, *, wasm64=False, subnet="application"):
    """The older profile charges only for heap pages that end up changed, and here none does."""
    builds_call = name.startswith("call_") and name != "call_new"
    body = NEW_CALL * builds_call + ic0(name, *arguments) + f"{WIPE} return"
    net = Network([Subnet(kind=subnet)], profile="2025-10")
    module = canister(update("run", body), *FIELDS, wasm64=wasm64)
    call = finish(net, net.deploy(module, settings=VARIABLES), arg=bytes(8))
    first = call.trace.executions[0]
    wipe = 3 + 100 + (0 if first.failed else 16)
    around = ENTRY + len(signature(name)[0]) + CALL + wipe + 1 + (8 + CALL + 1_501) * builds_call
    return first.instructions - around


@pytest.mark.parametrize(("name", "arguments", "expected"), CHARGES, ids=str)
def test_charge(name, arguments, expected):
    assert charge(name, arguments) == expected
    if name not in IC0_WASM32_ONLY:
        assert charge(name, arguments, wasm64=True) == expected


@pytest.mark.parametrize("name", ["read", "write"])
def test_in_the_current_profile_an_empty_64_bit_stable_copy_is_free(net, name):
    assert run(net, ic0(f"stable64_{name}")).instructions == ENTRY + 3 + CALL
    assert run(net, ic0(f"stable_{name}")).instructions == ENTRY + 3 + CALL + 20


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("msg_reject_code", (), 500),
        ("msg_reject_msg_size", (), 500),
        ("msg_reject_msg_copy", (0, 0, 7), 500 + 7 + WRITE),
        ("msg_cycles_refunded", (), 500),
        ("msg_cycles_refunded128", (0,), 500 + WRITE),
    ],
)
def test_charge_in_a_callback(net, name, arguments, expected):
    callback = (
        f"(table funcref (elem $back)) (func $back (param i32) {ic0(name, *arguments)} return)"
    )
    call = run(net, f"{NEW_CALL} (drop (call $call_perform))", callback)
    assert call.trace.executions[1].instructions == ENTRY + len(arguments) + CALL + expected + 1


def test_a_system_subnet_charges_for_the_bytes_printed():
    assert charge("debug_print", (0, 10), subnet="system") == 100 + 52 * 10 + 10


def test_the_charge_comes_before_the_bounds_check():
    assert charge("msg_arg_data_copy", (0, 0, 1_000_000)) == 500 + 1_000_000
