"""Canisters written in WAT, for either width of memory.

    counter = canister(
        "(global $n (mut i64) (i64.const 0))",
        update("add", "(global.set $n (i64.add (global.get $n) (call $arg (iN.const 0))))", REPLY),
        query("get", "(call $reply_i64 (global.get $n))"),
    )
    net.update(handle, "add", words(2)); assert numbers(net.query(handle, "get")) == [2]

`iN` stands for the type of addresses, `iN.from_i64` converts to it and `i64.from_iN` from it. Any
`ic0` function, and any of `HELPERS`, is there as soon as the text calls it by name.
"""

import re
import struct

from cannery_emulator import _native

_COPY = "iN iN iN ->"
IC0 = {
    "msg_arg_data_size": "-> iN",
    "msg_arg_data_copy": _COPY,
    "msg_caller_size": "-> iN",
    "msg_caller_copy": _COPY,
    "msg_caller_info_data_size": "-> iN",
    "msg_caller_info_data_copy": _COPY,
    "msg_caller_info_signer_size": "-> iN",
    "msg_caller_info_signer_copy": _COPY,
    "msg_reject_code": "-> i32",
    "msg_reject_msg_size": "-> iN",
    "msg_reject_msg_copy": _COPY,
    "msg_deadline": "-> i64",
    "msg_reply_data_append": "iN iN ->",
    "msg_reply": "->",
    "msg_reject": "iN iN ->",
    "msg_cycles_available128": "iN ->",
    "msg_cycles_refunded128": "iN ->",
    "msg_cycles_accept128": "i64 i64 iN ->",
    "cycles_burn128": "i64 i64 iN ->",
    "canister_self_size": "-> iN",
    "canister_self_copy": _COPY,
    "canister_cycle_balance128": "iN ->",
    "canister_liquid_cycle_balance128": "iN ->",
    "canister_status": "-> i32",
    "canister_version": "-> i64",
    "subnet_self_size": "-> iN",
    "subnet_self_copy": _COPY,
    "msg_method_name_size": "-> iN",
    "msg_method_name_copy": _COPY,
    "accept_message": "->",
    "call_new": "iN iN iN iN iN iN iN iN ->",
    "call_on_cleanup": "iN iN ->",
    "call_data_append": "iN iN ->",
    "call_with_best_effort_response": "i32 ->",
    "call_cycles_add128": "i64 i64 ->",
    "call_perform": "-> i32",
    "stable64_size": "-> i64",
    "stable64_grow": "i64 -> i64",
    "stable64_write": "i64 i64 i64 ->",
    "stable64_read": "i64 i64 i64 ->",
    "root_key_size": "-> iN",
    "root_key_copy": _COPY,
    "certified_data_set": "iN iN ->",
    "data_certificate_present": "-> i32",
    "data_certificate_size": "-> iN",
    "data_certificate_copy": _COPY,
    "time": "-> i64",
    "global_timer_set": "i64 -> i64",
    "performance_counter": "i32 -> i64",
    "is_controller": "iN iN -> i32",
    "in_replicated_execution": "-> i32",
    "cost_call": "i64 i64 iN ->",
    "cost_create_canister": "iN ->",
    "cost_http_request": "i64 i64 iN ->",
    "cost_sign_with_ecdsa": "iN iN i32 iN -> i32",
    "cost_sign_with_schnorr": "iN iN i32 iN -> i32",
    "cost_vetkd_derive_key": "iN iN i32 iN -> i32",
    "env_var_count": "-> iN",
    "env_var_name_size": "iN -> iN",
    "env_var_name_copy": "iN iN iN iN ->",
    "env_var_name_exists": "iN iN -> i32",
    "env_var_value_size": "iN iN -> iN",
    "env_var_value_copy": "iN iN iN iN iN ->",
    "debug_print": "iN iN ->",
    "trap": "iN iN ->",
    "mint_cycles128": "i64 i64 iN ->",
}
IC0_WASM32_ONLY = {
    "msg_cycles_available": "-> i64",
    "msg_cycles_refunded": "-> i64",
    "msg_cycles_accept": "i64 -> i64",
    "canister_cycle_balance": "-> i64",
    "call_cycles_add": "i64 ->",
    "stable_size": "-> i32",
    "stable_grow": "i32 -> i32",
    "stable_write": "i32 i32 i32 ->",
    "stable_read": "i32 i32 i32 ->",
}

# Those that need memory use its first eight bytes, but for `$echo`.
HELPERS = {
    "arg": """(param $index iN) (result i64)
        (call $msg_arg_data_copy (iN.const 0) (iN.mul (local.get $index) (iN.const 8)) (iN.const 8))
        (i64.load (iN.const 0))""",
    "reply": """(param $src iN) (param $size iN)
        (call $msg_reply_data_append (local.get $src) (local.get $size)) (call $msg_reply)""",
    "reply_i64": "(param i64) (call $append_i64 (local.get 0)) (call $msg_reply)",
    "append_i64": """(param i64)
        (i64.store (iN.const 0) (local.get 0))
        (call $msg_reply_data_append (iN.const 0) (iN.const 8))""",
    "echo": """(call $msg_arg_data_copy (iN.const 0) (iN.const 0) (call $msg_arg_data_size))
        (call $reply (iN.const 0) (call $msg_arg_data_size))""",
}

REPLY = "(call $msg_reply)"


def canister(*fields, wasm64=False, pages=1, candid=None):
    """A module's bytes. `pages` is the memory's limits, or `None` for no memory."""
    return assemble(source(*fields, wasm64=wasm64, pages=pages, candid=candid))


def source(*fields, wasm64=False, pages=1, candid=None):
    text = "\n".join(fields)
    defined = set(re.findall(r"\(func \$(\w+)", text))
    while missing := sorted(_names(text) & HELPERS.keys() - defined):
        text += "".join(f"\n(func ${name} {HELPERS[name]})" for name in missing)
        defined.update(missing)
    imported = sorted(_names(text) & (IC0 | IC0_WASM32_ONLY).keys() - defined)
    header = [_import(name) for name in imported]
    if pages is not None:
        header.append(f"(memory iN {pages})")
    text = for_width("\n".join([*header, text]), wasm64)
    service = custom("icp:public candid:service", candid) if candid else ""
    return f"(module {text} {service})"


def assemble(text):
    return _native.assemble_wat(text, "test.wat")


def for_width(text, wasm64):
    text = text.replace("iN.from_i64", "nop" if wasm64 else "i32.wrap_i64")
    text = text.replace("i64.from_iN", "nop" if wasm64 else "i64.extend_i32_u")
    return re.sub(r"\biN\b", "i64" if wasm64 else "i32", text)


def update(name, *body):
    return hook(f"update {name}", *body)


def query(name, *body):
    return hook(f"query {name}", *body)


def composite_query(name, *body):
    return hook(f"composite_query {name}", *body)


def hook(name, *body):
    """`hook("init", ...)` is `canister_init`."""
    return f'(func (export "canister_{name}") {" ".join(body)})'


def data(address, content):
    return f"(data (iN.const {address}) {string(content)})"


def custom(name, content):
    return f"(@custom {string(name)} {string(content)})"


def string(content):
    raw = content.encode() if isinstance(content, str) else bytes(content)
    return '"' + "".join(f"\\{byte:02x}" for byte in raw) + '"'


def signature(name):
    """The parameter types and the result types of an `ic0` function."""
    parameters, results = (IC0 | IC0_WASM32_ONLY)[name].split("->")
    return parameters.split(), results.split()


def ic0(name, *arguments):
    """A call with constant arguments, zero where left out. Its result stays on the stack."""
    types = signature(name)[0]
    values = [*arguments, *[0] * (len(types) - len(arguments))]
    constants = (f"({ty}.const {value})" for ty, value in zip(types, values, strict=True))
    return f"(call ${name} {' '.join(constants)})"


def words(*values):
    """The argument that `$arg` reads."""
    return struct.pack(f"<{len(values)}Q", *(value % 2**64 for value in values))


def numbers(reply):
    """The reply that `$append_i64` and `$reply_i64` make."""
    return [value for (value,) in struct.iter_unpack("<Q", reply)]


def _names(text):
    return set(re.findall(r"call \$(\w+)", text))


def _import(name):
    parameters, results = (" ".join(types) for types in signature(name))
    return f'(import "ic0" "{name}" (func ${name} (param {parameters}) (result {results})))'
