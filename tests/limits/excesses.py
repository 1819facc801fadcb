"""Inputs far past a limit, each with how it is refused. They run in an empty folder."""

import gzip
from pathlib import Path

from cannery import Checkpoint, Network, Subnet, candid, flow
from cannery.cli.app import app
from cannery.faults import Crowd
from cannery.project import manifest  # noqa: F401 (so that no fork has to import it)
from support.procedures import COUNT_DOWN, FOR_EVER, procedure
from support.shorthand import GIB, MIB
from support.wat import REPLY, canister, data, query, update

MANY = 100_000
MAGIC = b"\0asm\1\0\0\0"
HUGE = b"\xff\xff\xff\xff\x0f"  # 2**32 - 1, as LEB128
ZEROS = gzip.compress(bytes(16 * MIB))


def bomb():
    """4 GiB in 4 MiB."""
    return gzip.compress(MAGIC) + ZEROS * 256


def file(name, content="", size=None):
    """With a `size`, the rest is a hole that takes no room on the disk."""
    with Path(name).open("wb") as opened:
        opened.write(content.encode() if isinstance(content, str) else content)
        opened.truncate(size)
    return name


def nested(opening, closing, core=""):
    return opening * MANY + core + closing * MANY


def deploy(module):
    return Network().deploy(module)


def run(*fields, arg=b""):
    net = Network()
    net.update(net.deploy(canister(*fields)), "it", arg)


def interface(source):
    return Network().canister("aaaaa-aa", candid=source)


def reply(types, content):
    """Calls a canister that gives this answer, where its Candid promises `types`."""
    answer = f"(call $reply (i32.const 0) (i32.const {len(content)}))"
    service = f"service : {{ it : () -> ({types}) query }}"
    deploy(canister(data(0, content), query("it", answer), candid=service)).it()


def cannery(*words):
    app(list(words), standalone_mode=False)


def build(**files):
    """`icp_yaml=` is `icp.yaml`."""
    for name, content in files.items():
        file(name.replace("_", "."), content)
    cannery("build")


def laughs(form):
    """Each of 30 anchors names the one before it nine times."""
    levels = (f"&a{n + 1} " + form % ", ".join([f"*a{n}"] * 9) for n in range(30))
    return f"[&a0 {{name: a}}, {', '.join(levels)}]"


def circular():
    value = []
    value.append(value)
    return value


def job(*invocation, **limits):
    flow.Runtime(store=False).eval(flow.apply(*invocation, **limits))


def archive(part_bytes, size=None):
    start = b"cannery checkpoint archive 1\n" + part_bytes.to_bytes(8, "little")
    Checkpoint.load(file("a.ckpt", start, size))


def snapshot(metadata):
    file("metadata.json", metadata)
    Network().deploy_snapshot(".")


def call(arguments):
    """As `cannery call` reads them."""
    candid.load(SERVICE("reserved")).method("it").parse(arguments)


SERVICE = "service : {{ it : ({}) -> () }}".format
ONE_FUNCTION = MAGIC + b"\1\4\1\x60\0\0" + b"\3\2\1\0"
TRILLION = b"\x80\x80\x80\x80\x80\x20"  # 2**40, as LEB128
APPEND = "(call $msg_reply_data_append (i32.const 0) (i32.const 65536))"
PRINT_3_GIB = """(local $left i32) (local.set $left (i32.const 100000))
    (loop
        (call $debug_print (i32.const 0) (i32.const 32768))
        (br_if 0 (local.tee $left (i32.sub (local.get $left) (i32.const 1)))))"""

EXCESSES = {
    # Modules
    "a gzip bomb that owns to its size": (
        lambda: deploy(bomb()[:-4] + b"\xff" * 4),
        "exceeds the maximum allowed size of 104857600",
    ),
    "a gzip bomb that hides its size": (lambda: deploy(bomb()), "does not match extracted size"),
    "a module of 128 MiB": (lambda: deploy(file("a.wasm", MAGIC, 128 * MIB)), "104857600|100 MiB"),
    "a section said to have 4 GiB": (
        lambda: deploy(MAGIC + b"\1" + HUGE),
        "unexpected end-of-file",
    ),
    "four billion types": (lambda: deploy(MAGIC + b"\1\5" + HUGE), "types count exceeds limit"),
    "four billion locals": (
        lambda: deploy(ONE_FUNCTION + b"\x0a\x0a\1\x08\1" + HUGE + b"\x7f\x0b"),
        "too many locals",
    ),
    "a table of four billion": (
        lambda: run("(table 4000000000 funcref)", update("it", REPLY)),
        "IC0521.* exceeds table limits",
    ),
    "a hundred large tables": (
        lambda: run("(table 1000000 funcref)" * 100, update("it", REPLY)),
        "IC0521.* table count too high",
    ),
    "a heap of 256 TiB": (
        lambda: deploy(canister(wasm64=True, pages=2**32)),
        "maximum allowed size of 98304 pages",
    ),
    "nested blocks": (
        lambda: run(update("it", nested("(block ", ")"), REPLY)),
        "exceeds the maximum complexity",
    ),
    "metadata of 16 MiB": (
        lambda: run(f'(@custom "icp:public a" "{"x" * 16 * MIB}")'),
        "allowed 1048576 bytes",
    ),
    # Messages
    "an argument of 64 MiB": (
        lambda: run(update("it", REPLY), arg=bytes(64 * MIB)),
        "a message may take 2097152",
    ),
    "a reply without end": (
        lambda: run(update("it", f"(loop {APPEND} (br 0))")),
        "IC0504.* cannot be larger than 2097152",
    ),
    "recursion without end": (
        lambda: run("(func $f (call $f))", update("it", "(call $f)")),
        "IC0502.* stack overflow",
    ),
    "gibibytes of prints before a trap": (
        lambda: run(update("it", PRINT_3_GIB, "unreachable")),
        "IC0502.* unreachable",
    ),
    # Candid
    "a nested interface": (
        lambda: interface(SERVICE(nested("record {", "}"))),
        "nested too deeply",
    ),
    "a type nested without brackets": (
        lambda: interface(SERVICE("opt " * 10_000 + "nat")),
        "nested too deeply",
    ),
    "many definitions": (
        lambda: interface("".join(f"type t{n} = nat;" for n in range(MANY)) + SERVICE("")),
        "more than 5000 types",
    ),
    "nested arguments": (lambda: call(f"({nested('vec {', '}')})"), "nested too deeply"),
    "a reply of a trillion nulls": (
        lambda: reply("vec null", b"DIDL\1\x6d\x7f\1\0" + TRILLION),
        "cost exceeds the limit",
    ),
    "a reply said to have a tebibyte": (
        lambda: reply("blob", b"DIDL\1\x6d\x7b\1\0" + TRILLION),
        "cost exceeds the limit",
    ),
    # Files
    "nested YAML": (
        lambda: build(icp_yaml=f"canisters: {nested('[', ']')}"),
        "icp.yaml.*(nested too deeply|nesting depth)",
    ),
    "a billion laughs": (
        lambda: build(icp_yaml=f"canisters: {laughs('[%s]')}"),
        "icp.yaml.* Expected `key: value` pairs",
    ),
    "a billion merges": (
        lambda: build(icp_yaml=f"canisters: {laughs('{<<: [%s]}')}"),
        "icp.yaml.* used twice",
    ),
    "nested JSON": (lambda: build(dfx_json=nested("[", "]")), "dfx.json.* nested too deeply"),
    "nested TOML": (
        lambda: build(icp_yaml="canisters: []", cannery_toml=f"a = {nested('[', ']')}"),
        "cannery.toml.* nested too deeply",
    ),
    "a nested snapshot": (lambda: snapshot(nested("[", "]")), "metadata.json.* recursion limit"),
    "an export's part said to have an exbibyte": (lambda: archive(2**60), "a.ckpt is damaged"),
    "an export's part of 8 GiB": (lambda: archive(8 * GIB, size=9 * GIB), "a.ckpt is damaged"),
    "an export of 8 GiB of zeros": (
        lambda: Checkpoint.load(file("a.ckpt", size=8 * GIB)),
        "not an exported checkpoint",
    ),
    # Networks
    "many subnets": (lambda: Network([Subnet()] * MANY), "1 to 32 subnets"),
    "a billion nodes": (lambda: Network([Subnet(10**9)], timing="mainnet"), "1 to 100 nodes"),
    "a lag of a billion": (lambda: Network(lag=10**9), "0 to 1,?000 heights"),
    "a million query workers": (lambda: Network(query_workers=10**6), "1 to 64"),
    "a crowd of a billion": (lambda: Network().inject(Crowd(10**9)), "1 to 10,?000 canisters"),
    "a simulation of a trillion updates": (
        lambda: cannery("simulate", "--rate", str(10**10)),
        "at most 20,?000,?000",
    ),
    # Jobs
    "a list that holds itself": (lambda: flow.tree(circular()), "at most 100 deep"),
    "a job without end": (lambda: job(COUNT_DOWN, FOR_EVER), "10000 thunks deep"),
    "a job that takes 4 GiB": (
        lambda: job(procedure("a", "(drop (memory.grow (i32.const 65535))) (n 1)")),
        "limit of 1073741824 bytes",
    ),
    "a job that makes blobs without end": (
        lambda: job(
            procedure("a", "(loop (drop (call $blob (n 0) (n 65536))) (br 0)) (n 1)"),
            memory=64 * MIB,
        ),
        "limit of 67108864 bytes",
    ),
}
