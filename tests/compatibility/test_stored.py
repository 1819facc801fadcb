"""What version 0.1.0 stored opens whole. These values never change: see docs/compatibility.md."""

import ast
import json
import lzma
import tarfile
from hashlib import sha256
from pathlib import Path

import pytest

from cannery import Checkpoint, Identity, Network, Principal
from cannery.faults import Stall
from cannery.project.ids import ConnectedIds, Ids
from cannery.testing.budgets import file as budgets_file
from cannery.workshop import load_course
from cannery.workshop.classroom.store import open_store
from cannery.workshop.seat import find_seat
from cannery.workshop.work import find_work
from cannery_emulator import control

STORED = Path(__file__).with_name("stored")
FIRST = STORED / "0.1.0"
START_NS = 1_767_225_600 * 10**9
LEDGER = "ryjl3-tyaaa-aaaaa-aaaba-cai"
NAMES = {
    "counter": Principal("lxzze-o7777-77777-aaaaa-cai"),
    "near": Principal("lqy7q-dh777-77777-aaaaq-cai"),
    "far": Principal("7tjcv-pp777-77776-qaaaa-cai"),
    "system": Principal("tqzl2-p7777-77776-aaaaa-cai"),
}
COUNTER, NEAR, FAR, SYSTEM = NAMES.values()
PRINCIPALS = {
    "ed25519": "47iyh-n44db-ar7vh-sa7lu-e3hwy-wcf7y-2x34r-a5tv3-ubpi3-ywnou-lae",
    "secp256k1": "jlh3r-r2oph-rldeg-n5jup-3jvyi-nko2u-t6dbg-hrudg-2tkvv-czrnu-pqe",
    "p256": "lhvyd-yk7i6-yw2wu-2nqv5-dwegj-wx2w5-dihtk-ksuto-zqk3l-3szeo-pqe",
    "encrypted": "4fzwp-bspvc-phovr-d75em-q76b3-6f25z-qtqjj-vezu7-mk7pj-hy4sy-lae",
}


@pytest.fixture
def unpack(tmp_path):
    def unpack(name):
        with tarfile.open(FIRST / f"{name}.tar.xz") as archive:
            archive.extractall(tmp_path / name, filter="data")
        return tmp_path / name

    return unpack


def test_the_fixtures_stay_small():
    assert sum(it.stat().st_size for it in STORED.rglob("*.xz")) < 300 << 10


def test_a_state_folder_that_a_crash_left(unpack):
    folder = unpack("state")
    with Network(state_dir=folder) as net:
        assert (net.height, net.time_ns) == (23, START_NS + 23)
        assert net.balance(COUNTER) == 99_497_724_569_395
        assert logs(net) == [(0, 10, "before"), (1, 22, "after")]
        check_network(net, counter=115, system=770)
        left_at = net.state_hash()
    with Network(state_dir=folder) as net:
        assert net.state_hash() == left_at


def test_a_saved_checkpoint_in_that_folder(unpack):
    net = Network(checkpoint=unpack("state") / "saved" / "early")
    assert (net.canister(COUNTER).total(), net.canister(SYSTEM).total()) == (5, 70)
    assert journals(net) == [b"", b""]
    assert logs(net) == [(0, 10, "before")]


def test_an_exported_checkpoint(write):
    file = write("export.ckpt", lzma.decompress((FIRST / "export.ckpt.xz").read_bytes()))
    checkpoint = Checkpoint.load(file)
    assert (checkpoint.height, checkpoint.time_ns, checkpoint.names) == (20, START_NS + 20, NAMES)
    net = Network(checkpoint=checkpoint)
    assert net.balance(COUNTER) == 99_497_738_723_525
    assert logs(net) == [(0, 10, "before")]
    assert net.faults == [Stall(net.subnets[1], subnet=net.subnets[0])]
    check_network(net, counter=15, system=70)


def logs(net):
    return [(it.index, it.time_ns - START_NS, it.text) for it in net.logs(COUNTER)]


def journals(net):
    return [net.query(it, "journal") for it in (NEAR, FAR)]


def check_network(net, *, counter, system):
    """All that the folder and the export have in common."""
    assert [(it.name, it.kind, it.nodes, str(it.id)[:11]) for it in net.subnets] == [
        ("app", "application", 13, "annzd-77ium"),
        ("large", "application", 34, "oat7v-4i6ni"),
        (None, "system", 13, "loklv-3gnde"),
    ]
    assert [net.subnets.index(net.subnet_of(it)) for it in NAMES.values()] == [0, 0, 1, 2]
    balances = [net.balance(it) for it in (NEAR, FAR, SYSTEM)]
    assert balances == [99_457_848_001_096, 98_692_215_312_472, 10**14]
    tally, other = net.canister(COUNTER), net.canister(SYSTEM)
    assert (tally.version(), tally.total()) == (1, counter)
    assert (other.version(), other.total()) == (2, system)

    # The second call from `near` to `far` is in a stream. A reply is noted as its tag plus 64.
    assert journals(net) == [bytes([1, 65, 2]), bytes([1])]
    net.heal()
    net.settle()
    assert journals(net) == [bytes([1, 65, 2, 66]), bytes([1, 2])]

    management, target = net.management, {"canister_id": COUNTER}
    status = management.canister_status(target)
    assert status["status"] == {"running": None}
    assert status["module_hash"].hex().startswith("b2485dedc605f6e118cfa43552f78466")
    settings = status["settings"]
    assert set(settings["controllers"]) == {Principal.named("default"), Principal.named("alice")}
    assert settings["freezing_threshold"] == 1234
    assert settings["environment_variables"] == [{"name": "MODE", "value": "test"}]
    assert management.stored_chunks(target) == [{"hash": sha256(b"a chunk").digest()}]

    net.advance(3599)
    assert tally.total() == counter
    net.advance(2)
    assert tally.total() == counter + 1000, "the timer fires after an hour"

    [snapshot] = management.list_canister_snapshots(target)
    assert snapshot["taken_at_timestamp"] == START_NS + 11
    management.load_canister_snapshot(target | {"snapshot_id": snapshot["id"]})
    assert tally.total() == 5


def test_identities(unpack, monkeypatch):
    monkeypatch.setenv("CANNERY_CONFIG_DIR", str(unpack("config")))
    found = {name: Identity.load(name, password="not a secret").principal for name in PRINCIPALS}
    assert {name: str(it) for name, it in found.items()} == PRINCIPALS
    assert Identity.load().principal == found["ed25519"]


def test_a_projects_records(unpack):
    root = unpack("project")
    [(name, local)] = Ids(root, None).read().items()
    module = sha256((root / "tally.wasm").read_bytes()).hexdigest()
    argument = sha256(b"DIDL\x00\x01\x78" + (5).to_bytes(8, "little")).hexdigest()
    assert (name, *local) == ("tally", FAR, module, argument, False)
    connected = ConnectedIds(root, "ic")
    assert connected.read() == {"tally": (Principal(LEDGER), "ab" * 32, "cd" * 32, True)}
    assert connected.payment("unborn") == ("2vxsx-fae", 2 * 10**12, START_NS)


def test_a_project_goes_on_from_its_served_network(unpack, cli):
    root = unpack("project")
    env = {"CANNERY_CONFIG_DIR": str(unpack("config")), "CANNERY_PORT": "0"}

    def run(*arguments):
        return json.loads(cli(*arguments, "--json", cwd=root, env=env).stdout)

    try:
        assert run("checkpoint", "verify")["problems"] == []
        assert sum(it["blocks"] for it in run("replay")["subnets"]) > 0
        assert run("call", "tally", "total", "--checkpoint", "seeded")["value"] == 5
        assert [it["action"] for it in run("deploy")["canisters"]] == ["unchanged"]
        assert run("call", "tally", "add", "(100)")["value"] == 115
        status = run("canister", "status", "tally")
        assert (status["id"], status["subnet"]) == (str(FAR), 1)
        assert status["settings"]["controllers"] == [PRINCIPALS["ed25519"]]
    finally:
        control.stop(root / ".cannery" / "network")


def test_budgets():
    budgets = budgets_file.read(FIRST / "budgets.toml")
    flows = {"first insert": (670_455, 7_518_455), "lookup": (352_237, 0)}
    assert (budgets.tolerance_percent, budgets.tests) == (2.5, {"test_kv.py::test_costs": flows})


def test_a_students_folders(unpack):
    folder = unpack("workshop")
    work = find_work(folder / "alone")
    assert (work.lesson.name, work.language, work.hints_taken) == ("first-canister", "python", 1)
    seat = find_seat(folder / "seat" / "01")
    assert (seat.lesson, seat.canister, seat.language) == ("first-canister", "greeter", "rust")
    assert (seat.client.url, seat.client.token) == ("http://127.0.0.1:8100", "ada")


def test_a_course(unpack):
    course = load_course(unpack("workshop") / "course")
    [it] = course.lessons
    assert (course.title, it.number, it.name, it.title) == ("Mine", 1, "hello", "Hello")
    assert (it.canister, it.seconds, it.languages) == ("greeter", 20, ["python"])
    assert (it.text("python"), it.hints("python")) == ("# Hello\n\nGreet.", ["## First\n\nThink."])
    assert (it.starter("python"), it.solution("python")) == ("# starter\n", "# solution\n")


def test_a_class(unpack):
    with open_store(unpack("workshop") / "class") as store:
        settings, [ada] = store.settings, store.students.values()
    assert str(settings.identity.principal) == PRINCIPALS["ed25519"]
    assert settings.model_dump().items() >= {
        "token": "teacher",
        "code": "ACDEFHJK",
        "course": None,
        "has_roster": False,
        "port": 8100,
        "seats": 30,
        "cycles": 50 * 10**12,
        "canisters": 4,
        "memory_mib": 128,
        "rate": 10,
        "timing": "instant",
        "outcall_hosts": ["example.com"],
    }.items()  # fmt: skip
    assert str(ada.identity.principal).startswith("ugnk3-oybq3-qsesh-kfxvo")
    assert (ada.id, ada.name, ada.token, ada.cycles) == ("1", "Ada", "ada", 9)
    assert (ada.joined_at, ada.lesson) == (1_767_225_600, "first-canister")
    hosted = [(it.id, it.subnet, it.lesson, it.name) for it in ada.canisters]
    assert hosted == [(LEDGER, 1, "first-canister", "greeter")]
    work = ada.work["first-canister"]
    assert (work.draft, work.revision, work.sent) == ("# draft", 4, ("rust", "// sent"))
    assert (work.hints, work.attempts, work.passed_at) == (2, 3, 1_767_229_200)
    assert work.report == {"lesson": "first-canister", "passed": True, "checks": []}
    it = work.trouble
    assert (it.stage, it.text, it.since, it.times) == ("deploy", "It broke.", 1_767_229_300, 2)


# Its init argument becomes its stable memory.
LOADER = """(module
  (import "ic0" "msg_arg_data_size" (func $size (result i32)))
  (import "ic0" "msg_arg_data_copy" (func $copy (param i32 i32 i32)))
  (import "ic0" "stable_grow" (func $grow (param i32) (result i32)))
  (import "ic0" "stable_write" (func $write (param i32 i32 i32)))
  (memory 32)
  (func (export "canister_init")
    (call $copy (i32.const 0) (i32.const 0) (call $size))
    (drop (call $grow (i32.shr_u (call $size) (i32.const 16))))
    (call $write (i32.const 0) (i32.const 0) (call $size))))
"""
KEPT = {
    "null": [None],
    "bool": [False, True],
    "nat8": [0, 255],
    "nat16": [1, 256, 2**16 - 1],
    "nat32": [1, 256, 2**32 - 1],
    "nat64": [1, 256, 2**64 - 1],
    "int8": [-128, 0, 127],
    "int16": [-(2**15), -1, 2**15 - 1],
    "int32": [-(2**31), -1, 2**31 - 1],
    "int64": [-(2**63), -1, 2**63 - 1],
    "nat": [0, 255, 256, 2**1100],
    "int": [-(2**1100), -257, -1, 0, 1, 2**1100],
    "text": ["", "a", "a\0b", "k" * 5000, "é🥫"],
    "blob": [b"", b"\0", b"\0\1", b"\xff"],
    "principal": ["aaaaa-aa", LEDGER],
    "opt": [None, "a"],
    "opt opt": [None, ("Some", None), ("Some", 1)],
    "vec": [(), (1,), (1, 2), (2,)],
    "tuple": [(1, "b"), (2, "a")],
    "named tuple": [(1, 2), (2, 1)],
    "dataclass": [("Account", "aaaaa-aa", 2), ("Account", LEDGER, 1)],
    "enum": ["BLUE", "RED"],
    "literal": ["off", "on"],
    "union": [("Account", LEDGER, 3), ("Named", "a")],
    "plain union": [1, "a"],
    "squares": [(n, n * n) for n in range(900) if n % 3],
    "users": [("ann", ("User", "Ann", 30, None)), ("bob", ("User", "Bob", 40, "bob@example.com"))],
    "blobs": [("empty", b""), ("large", bytes(range(256)) * 40)],
    "queue": ["a", "b", "c"],
    "cleared": [],
    "fee": 11,
    "untouched": "the default",
    "mixture": (
        "Mixture",
        {"narrow": 1.5, "wide": 1e300},
        {"t"},
        {"c": 2},
        [("Ok", 1), ("Err", "no")],
        ("Mixture", {"narrow": 0.0, "wide": -0.1}, set(), {}, [], None),
    ),
    "motto": "Keep",
    "stock": [("tin", 3)],
    "visits": [1, 2],
    "members": [LEDGER],
}


def test_a_python_canisters_stable_memory(write):
    image = lzma.decompress((FIRST / "stable-memory.xz").read_bytes())
    net = Network()
    keeper = net.deploy(write("loader.wat", LOADER), arg=image)
    net.upgrade(keeper, STORED / "keeper.py")
    assert ast.literal_eval(keeper.contents()) == KEPT

    keeper.grow(900, 2000)  # into the free blocks and the discarded nodes
    assert ast.literal_eval(keeper.contents()) == KEPT | {
        "squares": KEPT["squares"] + [(n, n * n) for n in range(900, 2000)],
        "blobs": [*KEPT["blobs"], ("new", b"n" * 20_000)],
    }
