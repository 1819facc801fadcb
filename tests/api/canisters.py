"""The canisters that the Python API is tried on."""

from support.wat import canister, data, hook, ic0, query, source, update

COUNTER_DID = """service : (nat64) -> {
    add : (nat64) -> (nat64);
    add_through_self : (nat64) -> (nat64);
    get : () -> (nat64) query;
    id : () -> (nat64) query;
    whoami : () -> (principal);
    now : () -> (nat64) query;
    set_alarm : (nat64) -> (nat64);
    take : (nat64) -> (nat64);
    say : () -> (nat64);
    whisper : () -> (nat64) query;
    refuse : () -> ();
    trap : () -> ();
}"""
_NAT64, _PRINCIPAL = b"DIDL\0\1\x78", b"DIDL\0\1\x68\1"
_ANSWER = "(call $answer (global.get $count))"
_COUNTER = (
    "(global $count (mut i64) (i64.const 0))",
    data(100, _NAT64) + data(200, _PRINCIPAL) + data(300, "add") + data(400, "IC0101: no"),
    f"""(func $given (result i64) {ic0("msg_arg_data_copy", 0, 7, 8)} (i64.load (i32.const 0)))
    (func $answer (param i64)
        (i64.store (i32.const 107) (local.get 0)) (call $reply (i32.const 100) (i32.const 15)))""",
    hook("init", "(global.set $count (call $given))"),
    hook("post_upgrade", "(global.set $count (call $given))"),
    hook("global_timer", "(global.set $count (call $time))"),
    update("add", "(global.set $count (i64.add (global.get $count) (call $given)))", _ANSWER),
    update(
        "add_through_self",
        ic0("canister_self_copy", 500, 0, 10) + ic0("call_new", 500, 10, 300, 3),
        ic0("msg_arg_data_copy", 0, 0, 15) + ic0("call_data_append", 0, 15),
        "(drop (call $call_perform))",
    ),
    "(table funcref (elem $pass_on)) (func $pass_on (param i32) (call $echo))",
    query("get", _ANSWER),
    query("id", _ANSWER),
    update(
        "whoami",
        """(i32.store8 (i32.const 208) (call $msg_caller_size))
        (call $msg_caller_copy (i32.const 209) (i32.const 0) (call $msg_caller_size))
        (call $reply (i32.const 200) (i32.add (i32.const 9) (call $msg_caller_size)))""",
    ),
    query("now", "(call $answer (call $time))"),
    update("set_alarm", "(call $answer (call $global_timer_set (call $given)))"),
    update(
        "take",
        "(call $msg_cycles_accept128 (i64.const 0) (call $given) (i32.const 0))",
        "(call $answer (i64.load (i32.const 0)))",
    ),
    update("say", ic0("debug_print", 300, 3), _ANSWER),
    query("whisper", ic0("debug_print", 408, 2), _ANSWER),
    update("refuse", ic0("msg_reject", 400, 10)),
    update("trap", ic0("trap", 408, 2)),
)
COUNTER = canister(*_COUNTER, candid=COUNTER_DID)
COUNTER_WAT = source(*_COUNTER, candid=COUNTER_DID)
COUNTER_WITHOUT_CANDID = canister(*_COUNTER)

ECHO = canister(update("echo", "(call $echo)"), pages=33)


def nat64(number):
    return _NAT64 + number.to_bytes(8, "little")


def echo(net, types, definitions=""):
    """A method that replies with its arguments, which have these types."""
    did = f"{definitions} service : {{ echo : ({types}) -> ({types}) }}"
    return net.deploy(ECHO, candid=did).echo


def replying(net, reply, types, definitions=""):
    """A method that claims to return these types, and replies with these bytes."""
    method = query("get", f"(call $reply (i32.const 0) (i32.const {len(reply)}))")
    module = canister(method, data(0, reply), pages=len(reply) // 65536 + 1)
    return net.deploy(
        module, candid=f"{definitions} service : {{ get : () -> ({types}) query }}"
    ).get
