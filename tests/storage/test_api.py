"""`Network.checkpoint()`, `Checkpoint` and `Network(checkpoint=...)`."""

import json

import pytest

from cannery import CanneryError, Checkpoint, Network, Subnet, UsageError
from cannery_emulator.folder import Folder
from support.folders import contents
from support.tally import tally


@pytest.fixture
def net():
    return Network()


@pytest.fixture
def kv(net):
    kv = net.deploy(tally())
    kv.add(5)
    return kv


@pytest.fixture
def file(tmp_path, net, kv):
    net.checkpoint().export(tmp_path / "start.ckpt", names={"kv": kv})
    return tmp_path / "start.ckpt"


def test_a_checkpoint_stays_as_it_was_whatever_its_networks_do(net, kv):
    then = net.height, net.time_ns, net.state_hash()
    checkpoint = net.checkpoint()
    kv.add(100)

    assert [Network(checkpoint=checkpoint).canister(kv).add(1) for _ in range(2)] == [6, 6]
    assert (checkpoint.height, checkpoint.time_ns, checkpoint.state_hash) == then


def test_a_network_from_a_file_knows_its_names_and_leaves_it_alone(tmp_path, file, net, kv):
    before = contents(tmp_path)
    for _ in range(2):
        with Network(checkpoint=file) as copy:
            assert copy.state_hash() == net.state_hash()
            assert copy.canister("kv").add(1) == 6
            copy.checkpoint()
    assert contents(tmp_path) == before

    loaded = Checkpoint.load(str(file))
    file.unlink()
    assert loaded.names == {"kv": kv.id}
    assert Network(checkpoint=loaded).canister("kv").total() == 5


def test_names_are_handed_on_and_added_to(file):
    net = Network(checkpoint=file)
    other = net.deploy(tally())
    net.checkpoint().export(file, names={"other": other.id})
    assert Checkpoint.load(file).names == {"kv": net.canister("kv").id, "other": other.id}


def test_it_brings_its_own_subnet():
    first = Network([Subnet(nodes=34, kind="fiduciary")], seed=9)
    assert Network(checkpoint=first.checkpoint()).subnets == first.subnets


def test_candid_that_was_given_stays_in_the_process(net, tmp_path):
    bare = net.deploy(tally(candid=None), candid="service : { total : () -> (nat64) query }")
    assert Network(checkpoint=net.checkpoint()).canister(bare.id).total() == 0
    net.checkpoint().export(tmp_path / "bare")
    with pytest.raises(UsageError, match="Candid"):
        Network(checkpoint=tmp_path / "bare").canister(bare.id).total()


def test_it_fills_a_new_state_dir_and_gives_way_to_an_old_one(file, folder):
    for total in 6, 7:
        with Network(checkpoint=file, state_dir=folder) as net:
            assert net.canister("kv").add(1) == total


def test_a_name_is_taken_once_and_needs_a_state_dir(folder):
    with Network(state_dir=folder) as net:
        net.checkpoint("taken")
        with pytest.raises(UsageError, match="called taken already"):
            net.checkpoint("taken")
        with pytest.raises(UsageError, match="state_dir"):
            net.fork().checkpoint("free")
    assert [it["name"] for it in json.loads(Folder(folder).core.survey())] == ["taken", None]


@pytest.mark.parametrize(
    "name", ["", "..", "../out", "a/b", "/abs", ".hidden", "-x", "12", "é", "a\0", "\ud800", 7]
)
def test_a_name_cannot_be_a_path_or_a_height(tmp_path, folder, name):
    with Network(state_dir=folder) as net:
        before = contents(tmp_path)
        with pytest.raises(UsageError, match="name"):
            net.checkpoint(name)
        assert contents(tmp_path) == before


@pytest.mark.parametrize("path", [7, b"bytes", "", "a\0b", ["list"]])
def test_what_is_no_path_is_refused(net, path):
    for use in Checkpoint.load, net.checkpoint().export, lambda it: Network(checkpoint=it):
        with pytest.raises(UsageError, match="is a path"):
            use(path)


@pytest.mark.parametrize("names", [["kv"], {7: "aaaaa-aa"}, {"kv": 7}, {"kv": "no principal"}])
def test_names_that_are_amiss_write_nothing(net, tmp_path, names):
    with pytest.raises(UsageError):
        net.checkpoint().export(tmp_path / "out", names=names)
    assert list(tmp_path.iterdir()) == []


def test_a_path_that_leads_nowhere_is_named(net, tmp_path):
    with pytest.raises(CanneryError, match="absent"):
        Checkpoint.load(tmp_path / "absent")
    with pytest.raises(CanneryError, match="absent"):
        net.checkpoint().export(tmp_path / "absent" / "out")
    with pytest.raises(CanneryError, match=tmp_path.name):
        Checkpoint.load(tmp_path)


def test_a_state_dir_leaves_alone_what_it_did_not_make(folder):
    for name in "tmp/draft.txt", "tmp/build/output.txt":
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("mine")
    mine = contents(folder)

    Network(state_dir=folder).close()

    assert mine.items() <= contents(folder).items()
