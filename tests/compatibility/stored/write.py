"""Writes what users store, as this version does, into a folder that is named after the version.

    PYTHONPATH=tests python tests/compatibility/stored/write.py

The keys and tokens in it are throw-away ones: they guard nothing, and anyone can read them here.
"""

import json
import lzma
import os
import shutil
import sys
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from subprocess import run
from tempfile import TemporaryDirectory

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519

from cannery import Network, Principal, Subnet
from cannery.faults import Stall
from cannery.project.ids import ConnectedIds, Payment, Record
from cannery.testing.budgets.file import Budgets, Cost
from cannery.workshop import seat
from cannery.workshop.classroom.records import Hosted, Settings, Student, Trouble, Work
from cannery.workshop.classroom.store import open_store
from support.tally import tally

HERE = Path(__file__).parent
RELAY = HERE.parents[1] / "support" / "relay.wat"
PASSWORD = "not a secret"
LEDGER = Principal("ryjl3-tyaaa-aaaaa-aaaba-cai")


def main() -> None:
    target = HERE / version("cannery")
    if target.exists():
        sys.exit(f"{target.name} has its folder already. Once released, it never changes.")
    with TemporaryDirectory() as scratch:
        out = Path(scratch, "out")
        out.mkdir()
        os.environ.update(
            CANNERY_CONFIG_DIR=str(Path(scratch, "config")),
            CANNERY_PASSWORD=PASSWORD,
            CANNERY_PORT="0",
        )
        for write in (identities, state, project, budgets, workshop, stable_memory):
            folder = Path(scratch, "config" if write is identities else write.__name__)
            folder.mkdir()
            write(folder, out)
        shutil.copytree(out, target)


def identities(folder: Path, out: Path) -> None:
    """The private keys are the numbers 1 to 4."""
    cannery(folder, "identity", "import", "ed25519", pem_file(folder, 1), "--no-encrypt")
    for name, number, curve in ("secp256k1", 2, ec.SECP256K1()), ("p256", 3, ec.SECP256R1()):
        cannery(folder, "identity", "import", name, pem_file(folder, number, curve), "--no-encrypt")
    cannery(folder, "identity", "import", "encrypted", pem_file(folder, 4))
    cannery(folder, "identity", "use", "ed25519")
    (folder / "key").unlink()
    pack(folder, out / "config.tar.xz")


def state(folder: Path, out: Path) -> None:
    """It is packed while it is open, as a crash would leave it."""
    subnets = [Subnet(name="app"), Subnet(nodes=34, name="large"), Subnet(kind="system")]
    with Network(subnets, seed=7, state_dir=folder) as net:
        settings = {
            "controllers": [Principal.named("default"), Principal.named("alice")],
            "freezing_threshold": 1234,
            "environment_variables": [{"name": "MODE", "value": "test"}],
        }
        counter = net.deploy(tally(), arg=nat64(5), settings=settings)
        near, far = net.deploy(RELAY), net.deploy(RELAY, subnet="large")
        system = net.deploy(tally(version=2), arg=nat64(70), subnet=2)
        target = {"canister_id": counter}
        counter.say("before")
        net.management.take_canister_snapshot(target)
        net.management.upload_chunk(target | {"chunk": b"a chunk"})
        net.checkpoint("early")

        counter.add(10)
        counter.arm(3600 * 10**9)
        net.update(near, "run", b"\x01\x00" + bytes(far.id))
        net.inject(Stall("large", subnet="app"))
        net.submit(near, "run", b"\x02\x00" + bytes(far.id))
        net.tick(3)
        names = {"counter": counter, "near": near, "far": far, "system": system}
        net.checkpoint().export(export := folder.with_name("export"), names=names)
        (out / "export.ckpt.xz").write_bytes(lzma.compress(export.read_bytes()))

        counter.add(100)
        counter.say("after")
        system.add(700)
        pack(folder, out / "state.tar.xz")


def project(folder: Path, out: Path) -> None:
    build = {"steps": [{"type": "pre-built", "path": "tally.wasm"}]}
    canisters = [{"name": "tally", "build": build, "init_args": "(5)"}]
    (folder / "icp.yaml").write_text(json.dumps({"canisters": canisters}))
    (folder / "cannery.toml").write_text(
        '[[network.subnets]]\nname = "first"\n\n[[network.subnets]]\nname = "second"\n\n'
        '[canisters.tally]\nsubnet = "second"\n'
    )
    (folder / "tally.wasm").write_bytes(tally(init="(nat64) ->"))
    with stopping(folder):
        cannery(folder, "deploy")
        cannery(folder, "checkpoint", "save", "seeded")
        cannery(folder, "call", "tally", "add", "(10)")
    connected = ConnectedIds(folder, "ic")
    connected.write("tally", Record(LEDGER, "ab" * 32, "cd" * 32, paused=True))
    connected.write_payment("unborn", Payment("2vxsx-fae", 2 * 10**12, 1_767_225_600 * 10**9))
    pack(folder, out / "project.tar.xz")


def budgets(_folder: Path, out: Path) -> None:
    flows = {"first insert": Cost(670_455, 7_518_455), "lookup": Cost(352_237, 0)}
    (out / "budgets.toml").write_text(Budgets(2.5, {"test_kv.py::test_costs": flows}).text())


def workshop(folder: Path, out: Path) -> None:
    cannery(folder, "workshop", "begin", "1", "alone")
    cannery(folder / "alone", "workshop", "hint")

    lesson = folder / "course" / "01-hello"
    files = {
        lesson.parent / "course.yaml": "version: 1\ntitle: Mine\n",
        lesson / "lesson.yaml": "version: 1\ncanister: greeter\nseconds: 20\n",
        lesson / "lesson.md": "# Hello\n\nGreet.\n",
        lesson / "hints.md": "## First\n\nThink.\n",
        lesson / "checks.py": "def test_greets(canister):\n    assert canister.greet()\n",
        lesson / "starter" / "main.py": "# starter\n",
        lesson / "solution" / "main.py": "# solution\n",
    }
    place = seat._Place(lesson="first-canister", canister="greeter", language="rust")
    record = seat._Record(
        version=seat.VERSION, url="http://127.0.0.1:8100", token="ada", folders={"01": place}
    )
    files[folder / "seat" / seat.RECORD] = record.model_dump_json(indent=2)
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    work = Work(
        draft="# draft",
        revision=4,
        sent=("rust", "// sent"),
        hints=2,
        attempts=3,
        report={"lesson": "first-canister", "passed": True, "checks": []},
        passed_at=1_767_229_200,
        trouble=Trouble(stage="deploy", text="It broke.", since=1_767_229_300, times=2),
    )
    hosted = Hosted(id=str(LEDGER), subnet=1, lesson="first-canister", name="greeter")
    ada = Student(id="1", name="Ada", cycles=9, token="ada", pem=pem(2), joined_at=1_767_225_600)
    ada.lesson, ada.work, ada.canisters = "first-canister", {"first-canister": work}, [hosted]
    with open_store(folder / "class", may_create=True) as store:
        store.settings = Settings(
            token="teacher", pem=pem(1), code="ACDEFHJK", seats=30, outcall_hosts=["example.com"]
        )
        store.save_settings()
        store.add(ada)
    pack(folder, out / "workshop.tar.xz")


def stable_memory(folder: Path, out: Path) -> None:
    """`users` gets entries of two types: the first is written before `email` exists."""
    source = (HERE / "keeper.py").read_text("utf-8")
    (folder / "main.py").write_text(source.replace("    email: str | None = None\n", ""), "utf-8")
    net = Network()
    keeper = net.deploy(folder / "main.py")
    keeper.fill()
    net.upgrade(keeper, HERE / "keeper.py")
    keeper.finish()
    snapshot = net.management.take_canister_snapshot({"canister_id": keeper})
    target = {"canister_id": keeper, "snapshot_id": snapshot["id"]}
    size = net.management.read_canister_snapshot_metadata(target)["stable_memory_size"]
    whole = {"kind": {"stable_memory": {"offset": 0, "size": size}}}
    image = net.management.read_canister_snapshot_data(target | whole)["chunk"]
    (out / "stable-memory.xz").write_bytes(lzma.compress(image))


def cannery(folder: Path, *arguments: object) -> None:
    run([sys.executable, "-m", "cannery", *map(str, arguments)], cwd=folder, check=True)


@contextmanager
def stopping(folder: Path) -> Iterator[None]:
    try:
        yield
    finally:
        cannery(folder, "stop")


def nat64(number: int) -> bytes:
    return b"DIDL\x00\x01\x78" + number.to_bytes(8, "little")


def pem(number: int, curve: ec.EllipticCurve | None = None) -> str:
    key = (
        ec.derive_private_key(number, curve)
        if curve
        else ed25519.Ed25519PrivateKey.from_private_bytes(number.to_bytes(32))
    )
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    return key.private_bytes(*form, serialization.NoEncryption()).decode()


def pem_file(folder: Path, number: int, curve: ec.EllipticCurve | None = None) -> Path:
    (folder / "key").write_text(pem(number, curve))
    return folder / "key"


def pack(folder: Path, archive: Path) -> None:
    def anonymous(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        return entry.replace(mtime=0, uid=0, gid=0, uname="", gname="", deep=False)

    with tarfile.open(archive, "w:xz") as tar:
        tar.add(folder, ".", filter=anonymous)


if __name__ == "__main__":
    main()
