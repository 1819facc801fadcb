"""Mainnet's price for each operator, and when it is paid."""

import itertools
import re

import pytest

from cannery import Network
from engine.harness import CALL, ENTRY, GIB, READ, WRITE, finish, rejected, run
from support.wat import canister, numbers, query, update

ONE = {"v128": "(v128.const i32x4 1 1 1 1)", "ref": "(ref.null func)"}
RETURN = 1

# The price, the operands, and the operators. `T` is the operator's own type.
PRICES = [
    (1, "", "nop {i32,i64,f32,f64}.const~0 ref.null~func local.get~0"),
    (1, "i32", "drop local.{set,tee}~0 i64.extend_i32_{s,u} f32.reinterpret_i32"),
    (1, "i32 i32 i32", "select"),
    (1, "T T", "{i32,i64}.{add,sub,mul,and,or,xor,shl,shr_s,shr_u,rotl,rotr,eq,ne}"),
    (1, "T T", "{i32,i64}.{lt,gt,le,ge}_{s,u}"),
    (1, "T", "{i32,i64}.{eqz,clz,ctz,popcnt,extend8_s,extend16_s} {f32,f64}.{abs,neg}"),
    (1, "i64", "i32.wrap_i64 f64.reinterpret_i64 i64.extend32_s"),
    (1, "f32", "f64.promote_f32 i32.reinterpret_f32"),
    (1, "f64", "f32.demote_f64 i64.reinterpret_f64"),
    (2, "", "global.get~0"),
    (2, "i32", "global.set~0"),
    (2, "T T", "{f32,f64}.{add,sub,mul} f32.copysign"),
    (2, "T", "{f32,f64}.{ceil,floor,trunc,nearest}"),
    (3, "T T", "{f32,f64}.{eq,ne,lt,gt,le,ge} f32.div f64.copysign"),
    (3, "i32", "{f32,f64}.convert_i32_s"),
    (3, "i64", "{f32,f64}.convert_i64_s"),
    (5, "T T", "f64.div"),
    (5, "T", "f32.sqrt ref.is_null"),
    (5, "i32", "table.get"),
    (8, "T", "f64.sqrt"),
    (10, "T T", "{i32,i64}.{div,rem}_{s,u}"),
    (16, "i32", "{f32,f64}.convert_i32_u"),
    (16, "i64", "{f32,f64}.convert_i64_u"),
    (18, "T T", "{f32,f64}.{min,max}"),
    (20, "f32", "{i32,i64}.{trunc,trunc_sat}_f32_{s,u}"),
    (20, "f64", "{i32,i64}.{trunc,trunc_sat}_f64_{s,u}"),
    (20, "", "memory.size"),
    (100, "", "table.size"),
    (130, "", "ref.func~$empty"),
    (300, "iN", "memory.grow"),
    (300, "", "data.drop~0 elem.drop~0"),
    (1, "v128 v128", "v128.{and,or,xor} {i8x16,i16x8,i32x4}.{add,sub,eq,lt_s,le_u}"),
    (1, "v128 v128", "i16x8.{mul,extmul_low_i8x16_s,extmul_low_i8x16_u} f32x4.{eq,pmin}"),
    (1, "v128", "i16x8.extadd_pairwise_i8x16_s f32x4.convert_i32x4_s i32x4.extract_lane~0"),
    (2, "v128 v128", "{i8x16,i16x8,i32x4}.{lt_u,gt_u} i32x4.mul {f32x4,f64x2}.{add,sub,mul}"),
    (2, "v128 v128", "i16x8.extmul_high_i8x16_{s,u} i32x4.extmul_{low,high}_i16x8_{s,u}"),
    (2, "v128 i32", "{i16x8,i32x4}.{shl,shr_s,shr_u} i8x16.shr_u i64x2.{shl,shr_u}"),
    (2, "v128", "i16x8.extadd_pairwise_i8x16_u {f32x4,f64x2}.{ceil,floor,trunc,nearest,abs,neg}"),
    (2, "v128", "i32x4.trunc_sat_{f32x4_s,f64x2_s_zero}"),
    (3, "v128 v128", "i8x16.shuffle" + "~0" * 16),
    (3, "v128 i32", "i8x16.{shl,shr_s} i64x2.shr_s"),
    (3, "v128", "i8x16.popcnt i32x4.{extadd_pairwise_i16x8_u,trunc_sat_f64x2_u_zero}"),
    (4, "v128 v128", "i64x2.mul f32x4.{min,max} f64x2.min"),
    (4, "v128", "i32x4.trunc_sat_f32x4_u f32x4.convert_i32x4_u"),
    (5, "v128", "f32x4.sqrt"),
    (5, "v128 v128", "f64x2.max"),
    (10, "v128 v128", "f32x4.div"),
    (12, "v128 v128", "f64x2.div"),
    (14, "v128", "f64x2.sqrt"),
]
ACCESSES = [
    (READ, "iN", "{i32,i64,f32,f64,v128}.load {i32,i64}.load{8,16}_{s,u} i64.load32_{s,u}"),
    (READ, "iN", "v128.load{8x8,16x4,32x2}_{s,u} v128.load{8,16,32,64}_splat"),
    (READ, "iN", "v128.load{32,64}_zero"),
    (READ, "iN T", "v128.load{8,16,32,64}_lane~0"),
    (WRITE, "iN T", "{i32,i64,f32,f64,v128}.store {i32,i64}.store{8,16} i64.store32"),
    (WRITE, "iN T", "v128.store{8,16,32,64}_lane~0"),
]
FIELDS = (
    "(global (mut i32) (i32.const 0))",
    "(table 3 funcref) (elem (i32.const 0) $empty $takes_one)",
    "(func $empty) (func $takes_one (param i32))",
    '(data "0123456789")',
)


def expand(patterns):
    """As a shell expands braces. `~` stands for a space within an operator."""
    for pattern in patterns.split():
        choices = (part.split(",") for part in re.split(r"[{}]", pattern))
        yield from ("".join(it).replace("~", " ") for it in itertools.product(*choices))


def prices_paid(net, table, wasm64):
    """What each operator cost, less the function that it was run in."""
    cases = {
        operator: operands.replace("T", operator.split(".")[0]).split()
        for _, operands, patterns in table
        for operator in expand(patterns)
    }
    methods = (
        update(
            operator,
            "(local i32)",
            *(ONE.get(ty, f"({ty}.const 1)") for ty in operands),
            f"{operator} return",
        )
        for operator, operands in cases.items()
    )
    handle = net.deploy(canister(*methods, *FIELDS, wasm64=wasm64))
    return {
        operator: finish(net, handle, operator).instructions - ENTRY - len(operands) - RETURN
        for operator, operands in cases.items()
    }


def test_each_operator_has_its_price(net, wasm64):
    expected = {operator: price for price, _, it in PRICES for operator in expand(it)}
    assert prices_paid(net, PRICES, wasm64) == expected


def test_loads_and_stores_cost_double_on_wasm64(net, wasm64):
    price = 2 if wasm64 else 1
    expected = {operator: price + page for page, _, it in ACCESSES for operator in expand(it)}
    assert prices_paid(net, ACCESSES, wasm64) == expected


COUNT_DOWN = """(local i32) (local.set 0 (i32.const 1000))
    (loop (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1)))))"""


@pytest.mark.parametrize(
    ("body", "cost"),
    [
        ("", 0),
        ("(local i64 i64 f32 v128)", 0),
        ("block loop end end", 0),
        ("block br 0 nop end", 2),
        ("br 0 nop", 2),
        ("block i32.const 1 br_if 0 nop end", 1 + 2),
        ("block i32.const 0 br_if 0 nop end", 1 + 2 + 1),
        ("nop block block i32.const 1 br_if 2 end end nop", 1 + 1 + 2),
        ("block block i32.const 0 br_table 0 1 2 end nop end nop", 1 + 2 + 2),
        ("block block i32.const 1 br_table 0 1 2 end nop end nop", 1 + 2 + 1),
        ("block block i32.const 9 br_table 0 1 2 end nop end nop", 1 + 2),
        ("i32.const 1 if nop else nop nop nop end", 1 + 2 + 1),
        ("i32.const 0 if nop else nop nop nop end", 1 + 2 + 3),
        ("i32.const 0 if nop end", 1 + 2),
        ("i32.const 1 if return end nop nop", 1 + 2 + 1),
        ("call $empty nop", CALL + ENTRY + 1),
        ("i32.const 0 call_indirect nop", 1 + 10 + ENTRY + 1),
        ("return_call $empty nop", 3 + ENTRY),
        ("i32.const 0 return_call_indirect nop", 1 + 60 + ENTRY),
        (COUNT_DOWN, 2 + 1000 * 6),
    ],
)
def test_control_flow_pays_for_the_blocks_it_enters(net, wasm64, body, cost):
    assert run(net, body, *FIELDS, wasm64=wasm64).instructions == ENTRY + cost


@pytest.mark.parametrize(
    ("body", "cost", "error"),
    [
        ("unreachable", 1, "IC0502"),
        ("i32.const 1 i32.const 0 i32.div_u drop nop", 2 + 10 + 2, "IC0502"),
        ("i32.const 1 i32.const 0 i32.rem_s drop nop", 2 + 10 + 2, "IC0502"),
        ("i32.const 0x80000000 i32.const -1 i32.div_s drop nop", 2 + 10 + 2, "IC0502"),
        ("f32.const nan i32.trunc_f32_s drop nop", 1 + 20 + 2, "IC0502"),
        ("f64.const -5 i64.trunc_f64_u drop nop", 1 + 20 + 2, "IC0502"),
        ("i32.const 9 table.get drop nop", 1 + 5 + 2, "IC0502"),
        ("i32.const 9 call_indirect nop", 1 + 10 + 1, "IC0502"),
        ("i32.const 2 call_indirect nop", 1 + 10 + 1, "IC0502"),
        ("i32.const 1 call_indirect nop", 1 + 10 + 1, "IC0504"),
        ("i32.const 9 return_call_indirect", 1 + 60, "IC0502"),
        ("call $fail block nop end", CALL + 1 + ENTRY + 1, "IC0502"),
        ("iN.const 0 iN.const 0 call $trap nop", 2 + CALL + 500 + 1, "IC0503"),
        ("iN.const 60000 memory.grow drop nop", 1 + 300 + 2, "IC0539"),
        # The length is paid for before the bounds are checked.
        ("iN.const 1 i32.const 0 iN.const 65536 memory.fill nop", 3 + 100 + 65536 + 1, "IC0502"),
        ("iN.const 1 iN.const 0 iN.const 70000 memory.copy nop", 3 + 100 + 70000 + 1, "IC0502"),
        ("iN.const 0 i32.const 0 i32.const 11 memory.init 0 nop", 3 + 100 + 11 + 1, "IC0502"),
    ],
)
def test_a_trap_pays_for_its_whole_block_and_no_later_one(net, wasm64, body, cost, error):
    before, after = "block nop nop end", "block end nop nop nop"
    fields = (*FIELDS, "(func $fail unreachable)")
    call = run(net, f"{before} {body} {after}", *fields, wasm64=wasm64)
    assert (call.instructions, call.trace.reject.error_code) == (ENTRY + 2 + cost, error)


@pytest.mark.parametrize("access", ["i32.load drop", "i32.const 0 i32.store"])
def test_an_access_out_of_bounds_pays_for_its_block_and_no_page(net, wasm64, access):
    call = run(net, f"block nop end iN.const 65536 {access} nop", wasm64=wasm64)
    assert call.instructions == ENTRY + 1 + 1 + (2 if wasm64 else 1) + 1 + 1


@pytest.mark.parametrize("length", [0, 1, 10])
@pytest.mark.parametrize(
    "operation",
    [
        "i32.const 0 iN.const {} memory.fill",
        "iN.const 100 iN.const {} memory.copy",
        "i32.const 0 i32.const {} memory.init 0",
    ],
)
def test_bulk_operations_pay_by_the_byte(net, wasm64, operation, length):
    call = run(net, f"iN.const 0 {operation.format(length)}", *FIELDS, wasm64=wasm64)
    assert call.instructions == ENTRY + 3 + 100 + length + (WRITE if length else 0)


def test_the_counter_includes_the_prepaid_rest_of_its_block(net, wasm64):
    body = "(call $reply_i64 (call $performance_counter (i32.const 0))) nop nop block end nop"
    reply = run(net, body, wasm64=wasm64).result()
    assert numbers(reply) == [ENTRY + 1 + 2 * CALL + 2 + 200]


@pytest.mark.parametrize("length", [6 * GIB, 2**62, 2**63, 2**64 - 1])
def test_a_length_beyond_the_limit_is_billed_as_the_limit(net, length):
    body = f"(memory.fill (i64.const 0) (i32.const 0) (i64.const {length}))"
    handle = net.deploy(canister(query("run", body), wasm64=True))
    call = finish(net, handle)
    with rejected("IC0522", "limit of 5000000000 instructions"):
        call.result()
    assert call.instructions == 5 * 10**9


@pytest.mark.parametrize(("excess", "error"), [(0, "IC0502"), (1, "IC0522")])
def test_exactly_the_limit_is_allowed(net, excess, error):
    """The fill is out of bounds, so a trap shows that it got past the check."""
    length = 5 * 10**9 - (ENTRY + 3 + 100) + excess
    body = f"(memory.fill (i64.const 0) (i32.const 0) (i64.const {length}))"
    with rejected(error):
        net.query(net.deploy(canister(query("run", body), wasm64=True)), "run")


def install_cost(net, module):
    created = net.management.provisional_create_canister_with_cycles({})
    request = {**created, "mode": "install", "wasm_module": module, "arg": b""}
    call = net.management.install_code.call(request)
    call.result()
    return call.instructions


def test_compiling_is_priced_by_the_operator_and_is_cheaper_the_second_time():
    net = Network(profile="2025-10")
    small, large = (canister(update("run", "nop " * count)) for count in (1, 101))
    first = install_cost(net, small)
    assert first > 20_000_000
    assert (first - 20_000_000) % 6_000 == 0
    assert install_cost(net, large) == first + 100 * 6_000
    assert install_cost(net, small) == 20_000_000 + (first - 20_000_000) // 100
