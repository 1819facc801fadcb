"""Every `ic0` function in every context, against the table in the interface specification."""

import pytest

from cannery import Reject
from support.wat import (
    IC0,
    IC0_WASM32_ONLY,
    REPLY,
    canister,
    composite_query,
    data,
    hook,
    ic0,
    query,
    signature,
    update,
)

ALL = "I G U RQ NRQ CQ Ry Rt CRy CRt C CC F T"
SPECIFICATION = {
    f"{ALL} s": """stable64_size stable64_grow stable64_read stable64_write stable_size stable_grow
        stable_read stable_write performance_counter is_controller in_replicated_execution
        debug_print trap cost_call cost_create_canister cost_http_request cost_sign_with_ecdsa
        cost_sign_with_schnorr cost_vetkd_derive_key""",
    ALL: """msg_caller_size msg_caller_copy canister_self_size canister_self_copy subnet_self_size
        subnet_self_copy canister_cycle_balance canister_cycle_balance128
        canister_liquid_cycle_balance128 canister_status canister_version time
        data_certificate_present env_var_count env_var_name_size env_var_name_copy
        env_var_name_exists env_var_value_size env_var_value_copy""",
    "I U RQ NRQ CQ Ry CRy F": "msg_arg_data_size msg_arg_data_copy",
    "U RQ NRQ CQ Ry Rt CRy CRt C CC F": """msg_caller_info_data_size msg_caller_info_data_copy
        msg_caller_info_signer_size msg_caller_info_signer_copy""",
    "Ry Rt CRy CRt C": "msg_reject_code",
    "Rt CRt": "msg_reject_msg_size msg_reject_msg_copy",
    "U RQ NRQ CQ Ry Rt CRy CRt": "msg_deadline msg_reply_data_append msg_reply msg_reject",
    "U RQ Ry Rt": """msg_cycles_available msg_cycles_available128 msg_cycles_accept
        msg_cycles_accept128""",
    "Ry Rt": "msg_cycles_refunded msg_cycles_refunded128",
    "I G U RQ Ry Rt C T": "cycles_burn128 root_key_size root_key_copy",
    "F": "msg_method_name_size msg_method_name_copy accept_message",
    "U CQ Ry Rt CRy CRt T": """call_new call_on_cleanup call_data_append call_perform
        call_with_best_effort_response""",
    "U Ry Rt T": "call_cycles_add call_cycles_add128",
    "I G U Ry Rt T": "certified_data_set",
    "NRQ CQ": "data_certificate_size data_certificate_copy",
    "I G U Ry Rt C T": "global_timer_set",
}
ALLOWED = {name: it.split() for it, names in SPECIFICATION.items() for name in names.split()}

SETTINGS = {
    "environment_variables": [{"name": "key", "value": "value"}],
    "wasm_memory_limit": 1 << 20,
    "wasm_memory_threshold": 1 << 20,
}
KEY, PASSED, METHOD, SELF, PLAN = 100, 110, 120, 200, 300
ARGUMENTS = {"env_var_value_size": (KEY, 3), "env_var_value_copy": (KEY, 3), "trap": (PASSED, 6)}
PLACEHOLDER = b"<PLAN>"


def upgrade(net, handle, module):
    net.upgrade(handle, module)


def tick(net, *_):
    net.tick(3)


def calling(method, how):
    return lambda net, handle, _: getattr(net, how)(handle, method)


# Each place where code can run: its context, and what gets there once the canister is deployed.
PLACES = {
    "start": ("s", None),
    "init": ("I", None),
    "post_upgrade": ("I", upgrade),
    "pre_upgrade": ("G", upgrade),
    "update": ("U", calling("update", "update")),
    "replicated query": ("RQ", calling("query", "update")),
    "query": ("NRQ", calling("query", "query")),
    "composite query": ("CQ", calling("composite", "query")),
    "reply": ("Ry", calling("call answered", "update")),
    "reject": ("Rt", calling("call refused", "update")),
    "cleanup": ("C", calling("call answered", "update")),
    "composite reply": ("CRy", calling("composite call answered", "query")),
    "composite reject": ("CRt", calling("composite call refused", "query")),
    "composite cleanup": ("CC", calling("composite call answered", "query")),
    "inspect_message": ("F", calling("update", "update")),
    "heartbeat": ("T", tick),
    "global_timer": ("T", tick),
    "on_low_wasm_memory": ("T", tick),
}


def planned(index):
    return f"(i32.load8_u (iN.const {PLAN + index}))"


def when(index, value, code):
    return f"(if (i32.eq {planned(index)} (i32.const {value})) (then {code}))"


def probe_in(*places):
    return " ".join(when(0, list(PLACES).index(place), "(call $probe)") for place in places)


def call_self(name_length):
    return f"""(call $canister_self_copy (iN.const {SELF}) (iN.const 0) (call $canister_self_size))
        {ic0("call_new", SELF, 10, METHOD, name_length, 0, 0, 1, 0)}
        {ic0("call_on_cleanup", 2)} (drop (call $call_perform))"""


def prober(names, wasm64):
    """Its data holds a plan: the place to act in, the function, and whether to begin a call.

    It then traps with "passed", which shows in a reject or in the log wherever it ran.
    """
    attempts = (
        when(1, number, ic0(name, *ARGUMENTS.get(name, ())) + " drop" * len(signature(name)[1]))
        for number, name in enumerate(names)
    )
    hooks = "post_upgrade", "pre_upgrade", "heartbeat", "global_timer", "on_low_wasm_memory"
    return canister(
        f"(func $probe {when(2, 1, ic0('call_new'))} {' '.join(attempts)}",
        f"  {ic0('trap', PASSED, 6)})",
        f"(func $start {probe_in('start')}) (start $start)",
        hook("init", probe_in("init"), ic0("global_timer_set", 1), "drop"),
        hook("inspect_message", probe_in("inspect_message"), "(call $accept_message)"),
        *(hook(name, probe_in(name)) for name in hooks),
        update("update", probe_in("update")),
        query("query", probe_in("query", "replicated query"), REPLY),
        composite_query("composite", probe_in("composite query")),
        update("call answered", call_self(5)),
        update("call refused", call_self(4)),
        composite_query("composite call answered", call_self(5)),
        composite_query("composite call refused", call_self(4)),
        "(table funcref (elem $replied $refused $cleanup))",
        f"(func $replied (param iN) {probe_in('reply', 'composite reply')} unreachable)",
        f"(func $refused (param iN) {probe_in('reject', 'composite reject')})",
        f"(func $cleanup (param iN) {probe_in('cleanup', 'composite cleanup')})",
        data(KEY, "key") + data(PASSED, "passed") + data(METHOD, "query"),
        data(PLAN, PLACEHOLDER),
        wasm64=wasm64,
    )


def attempt(net, module, reach):
    """What there is to read afterwards: the reject, or else the log."""
    with net.rollback():
        try:
            handle = net.deploy(module, settings=SETTINGS)
            reach(net, handle, module)
        except Reject as reject:
            return reject.message
        return " ".join(record.text for record in net.logs(handle))


def test_the_table_lists_every_function():
    assert ALLOWED.keys() == (IC0 | IC0_WASM32_ONLY).keys() - {"mint_cycles128"}


@pytest.mark.parametrize("place", PLACES)
def test_functions_are_allowed_where_the_specification_says(net, wasm64, place):
    context, reach = PLACES[place]
    names = [name for name in ALLOWED if not (wasm64 and name in IC0_WASM32_ONLY)]
    module = prober(names, wasm64)
    outcomes, expected = {}, {}
    for number, name in enumerate(names):
        begin_call = name.startswith("call_") and context in ALLOWED["call_new"]
        plan = bytes([list(PLACES).index(place), number, begin_call]).ljust(len(PLACEHOLDER))
        text = attempt(net, module.replace(PLACEHOLDER, plan), reach)
        # A system task has no one to tell why it failed.
        refused = text == "" if context == "T" else "cannot be executed in" in text
        outcomes[name] = "allowed" if "passed" in text else "refused" if refused else text
        expected[name] = "allowed" if context in ALLOWED[name] else "refused"
    assert outcomes == expected
