"""What outlives a message, and what outlives an upgrade."""

import struct

import pytest

from engine.harness import REGION, rejected
from support.wat import REPLY, canister, data, hook, ic0, numbers, query, update, words

ZEROS = {"i32": "0", "i64": "0", "f32": "0", "f64": "0", "v128": "i64x2 0 0"}
STATE = (
    *(f"(global ${ty} (mut {ty}) ({ty}.const {zero}))" for ty, zero in ZEROS.items()),
    hook("init", ic0("stable64_grow", 1), "drop"),
    # Puts the argument's 16 bytes in each global, in both memories and in a new page.
    "(func $change",
    ic0("msg_arg_data_copy", 100, 0, 16),
    *(f"(global.set ${ty} ({ty}.load (iN.const 100)))" for ty in ZEROS),
    ic0("stable64_write", 0, 100, 16),
    f"""(memory.copy
        (iN.mul (memory.grow (iN.const 1)) (iN.const {REGION})) (iN.const 100) (iN.const 16)))""",
    update("change", "(call $change)", REPLY),
    update("trap", "(call $change)", REPLY, "unreachable"),
    query("look", "(call $change)", REPLY),
    update("grow", "(drop (memory.grow (iN.const 1)))", REPLY),
    query(
        "show",
        *(
            f"({ty}.store (iN.const {16 * place}) (global.get ${ty}))"
            for place, ty in enumerate(ZEROS)
        ),
        ic0("stable64_read", 80, 0, 16),
        f"(call $reply (iN.const 0) (iN.mul (memory.size) (iN.const {REGION})))",
    ),
)
# As floats these are signalling NaNs, whose bits must survive too.
FIRST, SECOND = struct.pack("<IIQ", 0x7F80_0001, 0x7FF0_0000, 7), b"sixteen of these"


def shown(value, pages):
    head = b"".join(value[:size].ljust(16, b"\0") for size in (4, 8, 4, 8, 16, 16))
    first_page = (head.ljust(100, b"\0") + value).ljust(REGION, b"\0")
    return first_page + b"".join(page.ljust(REGION, b"\0") for page in pages)


def test_memories_and_globals_live_on(net, wasm64):
    handle = net.deploy(canister(*STATE, wasm64=wasm64))
    net.update(handle, "change", SECOND)
    net.update(handle, "change", FIRST)
    assert net.query(handle, "show") == shown(FIRST, [SECOND, FIRST])


@pytest.mark.parametrize("undone", ["trap", "query", "replicated query", "rollback"])
def test_an_undone_message_leaves_nothing_even_in_pages_grown_again(net, wasm64, undone):
    handle = net.deploy(canister(*STATE, wasm64=wasm64))
    net.update(handle, "change", FIRST)
    if undone == "trap":
        with rejected("IC0502"):
            net.update(handle, "trap", SECOND)
    elif undone == "rollback":
        with net.rollback():
            net.update(handle, "change", SECOND)
    else:
        (net.query if undone == "query" else net.update)(handle, "look", SECOND)
    assert net.query(handle, "show") == shown(FIRST, [FIRST])
    net.update(handle, "grow")
    assert net.query(handle, "show") == shown(FIRST, [FIRST, b""])


def test_canisters_of_one_module_share_nothing(net):
    one, other = (net.deploy(canister(*STATE)) for _ in range(2))
    net.update(one, "change", FIRST)
    assert net.query(other, "show") == shown(bytes(16), [])


def test_a_trap_undoes_the_timer(net):
    set_timer = "(call $reply_i64 (call $global_timer_set (call $arg (iN.const 0))))"
    handle = net.deploy(
        canister(update("set", set_timer), update("trap", set_timer, "unreachable"))
    )
    net.update(handle, "set", words(2**63))
    with rejected("IC0502"):
        net.update(handle, "trap", words(2**63 + 1))
    assert numbers(net.update(handle, "set", words(0))) == [2**63]


def test_a_dropped_segment_is_back_for_the_next_message(net, wasm64):
    """Mainnet makes a new instance for each message, and keeps only memories and globals."""
    use = "(memory.init {} (iN.const 0) (i32.const 0) (i32.const 2))".format
    fields = (
        data(8, "active") + '(data $passive "hi")',
        update(
            "use", use("$passive"), "(data.drop $passive) (call $reply (iN.const 0) (iN.const 2))"
        ),
        update("use dropped", "(data.drop $passive)", use("$passive"), REPLY),
        update("use active", use(0), REPLY),
    )
    handle = net.deploy(canister(*fields, wasm64=wasm64))
    for method in "use dropped", "use active":
        assert net.update(handle, "use") == net.update(handle, "use") == b"hi"
        with rejected("IC0502", "out of bounds"):
            net.update(handle, method)


def diarist(version, *, fails_in=None, wasm64=False):
    """Notes each hook that runs in stable memory, and counts the notes in a global and the heap."""

    def note(letter):
        code = f"(call $note (i32.const {ord(letter)})) (call $note (i32.const {ord(version)}))"
        return code + " unreachable" * (letter == fails_in)

    return canister(
        "(global $notes (mut i64) (i64.const 0))",
        f"""(func $note (param i32)
            (if (i64.eqz (call $stable64_size)) (then {ic0("stable64_grow", 1)} drop))
            {ic0("stable64_read", 100, 0, 100)}
            (i32.store8 (iN.const 100) (i32.add (i32.load8_u (iN.const 100)) (i32.const 1)))
            (i32.store8 offset=100 (iN.load8_u (iN.const 100)) (local.get 0))
            {ic0("stable64_write", 0, 100, 100)}
            (global.set $notes (i64.add (global.get $notes) (i64.const 1)))
            (i64.store (iN.const 8) (i64.add (i64.load (iN.const 8)) (i64.const 1))))""",
        f"(func $start {note('s')}) (start $start)",
        hook("init", note("i")),
        hook("pre_upgrade", note("<")),
        hook("post_upgrade", note(">")),
        query(
            "diary",
            ic0("stable64_read", 100, 0, 100),
            "(call $append_i64 (global.get $notes)) (call $append_i64 (i64.load (iN.const 8)))",
            "(call $reply (iN.const 101) (iN.load8_u (iN.const 100)))",
        ),
        wasm64=wasm64,
    )


def test_an_upgrade_runs_its_hooks_and_keeps_only_stable_memory(net, wasm64):
    handle = net.deploy(diarist("1"))
    assert net.query(handle, "diary") == words(4, 4) + b"s1i1"
    net.upgrade(handle, diarist("2", wasm64=wasm64))
    assert net.query(handle, "diary") == words(4, 4) + b"s1i1<1s2>2"
    net.upgrade(handle, diarist("3"), skip_pre_upgrade=True)
    assert net.query(handle, "diary") == words(4, 4) + b"s1i1<1s2>2s3>3"


@pytest.mark.parametrize(("old_fails", "new_fails"), [("<", None), (None, "s"), (None, ">")])
def test_an_upgrade_is_all_or_nothing(net, old_fails, new_fails):
    handle = net.deploy(diarist("1", fails_in=old_fails))
    before = net.management.canister_status({"canister_id": handle})["module_hash"]
    with rejected("IC0502"):
        net.upgrade(handle, diarist("2", fails_in=new_fails))
    assert net.query(handle, "diary") == words(4, 4) + b"s1i1"
    assert net.management.canister_status({"canister_id": handle})["module_hash"] == before


def test_a_reinstall_keeps_nothing(net):
    handle = net.deploy(diarist("1"))
    request = {"canister_id": handle, "mode": "reinstall", "wasm_module": diarist("2"), "arg": b""}
    net.management.install_code(request)
    assert net.query(handle, "diary") == words(4, 4) + b"s2i2"
