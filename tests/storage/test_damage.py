"""Files that are damaged, too new or hostile, and disks that take no more."""

import json
import random
import re
import resource
import subprocess
import sys
from contextlib import suppress

import pytest

from cannery import CanneryError, Checkpoint, Network, UsageError
from cannery_emulator import control
from cannery_emulator.folder import Folder
from support.folders import (
    checkpoints,
    contents,
    flip,
    heights,
    problems,
    remove,
    segments,
    shorten,
    subnet_folder,
    subnet_status,
)
from support.stamper import MODULE, PAGES_IN_MIB, expected_fold, fold, stamps
from support.tally import tally
from support.wat import words

HARMS = pytest.mark.parametrize("harm", [flip, shorten, remove])
KINDS = ["manifest", "state", "memories", "*.overlay", "*.wasm"]


class Stored:
    """A closed network with two checkpoints: an empty one, and one with a canister."""

    def __init__(self, folder, span=32):
        self.folder, self.arg = folder, stamps(1, span=span)
        with Network(state_dir=folder) as net:
            self.stamper = net.deploy(MODULE).id
            net.update(self.stamper, "stamp_stable", self.arg)
            self.hash = net.state_hash()

    def file(self, kind):
        (path,) = checkpoints(self.folder)[-1].glob(kind)
        return path

    def save(self):
        Folder(self.folder).save("kept", "")
        return self.folder / "saved" / "kept"

    def assert_refused(self, text):
        before = contents(self.folder)
        with pytest.raises(CanneryError, match=re.escape(text)):
            Network(state_dir=self.folder)
        assert contents(self.folder) == before


@pytest.fixture
def stored(folder):
    return Stored(folder)


@HARMS
@pytest.mark.parametrize("kind", KINDS)
def test_a_damaged_checkpoint_is_named_rebuilt_and_put_aside(stored, folder, kind, harm):
    harm(path := stored.file(kind))
    damaged, complaint = contents(path.parent), f"{path} is damaged"
    assert [it.startswith(complaint) for it in problems(folder)] == [True]

    with pytest.warns(RuntimeWarning, match=re.escape(complaint)):
        net = Network(state_dir=folder)

    with net:
        assert net.state_hash() == stored.hash
        assert fold(net, stored.stamper) == expected_fold(stored.arg)
    assert contents(subnet_folder(folder) / "damaged" / "checkpoint-1") == damaged
    assert problems(folder) == []


@pytest.fixture
def shared_damage(stored, folder):
    """An overlay that is in every checkpoint that is left."""
    with Network(state_dir=folder) as net:
        for _ in range(10):
            net.tick()
            net.checkpoint()
    flip(path := stored.file("*.overlay"))
    return path


def test_damage_that_all_checkpoints_share_is_refused(stored, shared_damage):
    stored.assert_refused(f"{shared_damage} is damaged")


def test_a_height_that_damage_puts_out_of_reach_is_not_called_too_old(folder, shared_damage):
    with pytest.raises(CanneryError, match=f"{shared_damage.name} is damaged"):
        Folder(folder).core.reopen(heights(folder)[-1], "")


@HARMS
def test_a_damaged_log_matters_only_when_it_is_needed(stored, folder, harm):
    harm(segment := segments(folder)[0])
    assert [it.startswith(f"{segment} is damaged") for it in problems(folder)] == [True]
    with pytest.raises(CanneryError, match=re.escape(f"{segment} is damaged")):
        Folder(folder).core.replay()
    with Network(state_dir=folder) as net:
        assert net.state_hash() == stored.hash

    flip(path := stored.file("state"))
    stored.assert_refused(f"{path} is damaged")


def crash_after_two_updates(stored):
    """Returns the state hash between the two."""
    net = Network(state_dir=stored.folder)
    net.update(stored.stamper, "stamp_stable", stamps(2, span=16))
    between = net.state_hash()
    net.update(stored.stamper, "stamp_stable", stamps(3, span=16))
    return between


@pytest.mark.parametrize("harm", [flip, lambda it: flip(it, it.stat().st_size - 1), remove])
def test_damage_to_the_newest_segment_is_refused(stored, folder, harm):
    crash_after_two_updates(stored)
    harm(segment := segments(folder)[-1])
    stored.assert_refused(f"{segment} is damaged")


@pytest.mark.parametrize("filling", [b"", bytes(4096)])
def test_a_torn_end_of_the_log_is_dropped(stored, folder, filling):
    between, segment = crash_after_two_updates(stored), segments(folder)[-1]
    segment.write_bytes(segment.read_bytes()[:-20] + filling)
    with Network(state_dir=folder) as net:
        assert net.state_hash() == between
    assert problems(folder) == []


@HARMS
@pytest.mark.parametrize("kind", ["cut", *(f"subnet-0/{it}" for it in KINDS)])
def test_a_damaged_saved_checkpoint_is_not_used(stored, folder, tmp_path, kind, harm):
    (path,) = stored.save().glob(kind)
    path.replace(linked := tmp_path / "linked")
    path.write_bytes(linked.read_bytes())  # so that the network's own is spared
    linked.unlink()
    harm(path)
    before, complaint = contents(tmp_path), re.escape(f"{path} is damaged")

    for use in (
        lambda: Folder(folder).restore("kept", ""),
        lambda: Folder(folder).core.export("kept", tmp_path / "export"),
        lambda: fold(Network(checkpoint=folder / "saved" / "kept"), stored.stamper),
    ):
        with pytest.raises(CanneryError, match=complaint):
            use()

    assert re.match(complaint, Folder(folder).core.verify("kept")[1][0])
    assert contents(tmp_path) == before


def make_newer(path):
    path.write_bytes(path.read_bytes().replace(b" 1\n", b" 2\n", 1))
    return f"{path} has format version 2, and this Cannery reads up to 1"


def test_a_newer_checkpoint_is_refused_and_not_passed_over(stored):
    stored.assert_refused(make_newer(stored.file("manifest")))


def test_a_newer_log_is_refused(stored, folder):
    stored.assert_refused(make_newer(segments(folder)[-1]))


def test_a_newer_export_or_saved_checkpoint_is_refused(stored, folder, tmp_path):
    saved, export = stored.save(), tmp_path / "export"
    Folder(folder).core.export("kept", export)
    for path, file in (export, export), (saved, saved / "cut"):
        with pytest.raises(CanneryError, match=re.escape(make_newer(file))):
            Checkpoint.load(path)


@pytest.fixture
def large(folder):
    """Too large to be checked on opening, and with one bad page."""
    large = Stored(folder, span=257 * PAGES_IN_MIB)
    flip(large.file("*.overlay"), 100 << 20)
    return large


def assert_rebuilt(large):
    with pytest.warns(RuntimeWarning, match="chunk 100 .* nothing lost"):
        net = Network(state_dir=large.folder)
    with net:
        assert fold(net, large.stamper) == expected_fold(large.arg)
        assert net.query(large.stamper, "tallies", words(3)) == b"\0\1\0"


def test_damage_that_an_update_meets_stops_the_network(large, folder):
    with Network(state_dir=folder) as net:
        assert net.state_hash() == large.hash
        with pytest.raises(CanneryError, match=r"overlay is damaged: chunk 100 .* Open it again"):
            net.update(large.stamper, "stamp_stable", stamps(2, span=257 * PAGES_IN_MIB))
        with pytest.raises(CanneryError, match="has stopped"):
            net.tick()
    assert_rebuilt(large)


def test_after_a_query_meets_damage_the_way_back_is_not_pruned(large, folder):
    with Network(state_dir=folder) as net:
        with pytest.raises(CanneryError, match="overlay is damaged: chunk 100 "):
            fold(net, large.stamper)
        with suppress(CanneryError):
            for _ in range(10):
                net.tick()
                net.checkpoint()
    assert_rebuilt(large)


def test_a_served_network_that_meets_damage_rebuilds_itself_and_answers(large, folder, serve):
    net = serve()
    assert subnet_status(folder)["notices"] == []

    assert fold(net, large.stamper) == expected_fold(large.arg)

    subnet = subnet_status(folder)
    assert subnet["restarts"] == 1
    assert "overlay is damaged: chunk 100 " in subnet["last_exit"]
    assert "nothing lost" in subnet["notices"][0]


@pytest.fixture
def archive(tmp_path):
    net = Network()
    net.deploy(tally()).add(5)
    net.checkpoint().export(tmp_path / "archive")
    return tmp_path / "archive"


def test_no_change_to_an_archive_goes_unnoticed(archive, folder):
    sound, chance = archive.read_bytes(), random.Random(0)
    header = sound.index(b"\n") + 1
    variants = [b"", sound + b"\0", sound[:header] + b"\xff" * 8 + sound[header + 8 :]]
    for place in [*range(header + 8), *chance.sample(range(len(sound)), 60), len(sound) - 1]:
        variants += sound[:place], sound[:place] + bytes([sound[place] ^ 4]) + sound[place + 1 :]

    for variant in variants:
        archive.write_bytes(variant)
        with pytest.raises(CanneryError, match=f"^{re.escape(str(archive))} (is|has) "):
            Folder(folder).core.take_in(archive, "theirs", b"\4", False)
    assert contents(folder) == {}


@pytest.mark.parametrize(
    "notes",
    [
        "{",
        "[" * 100_000,
        '{"canisters": 7}',
        '{"canisters": {"a": "b"}}',
        '{"canisters": {"a": {"id": "no principal"}}}',
        '{"canisters": [[7, {"id": "aaaaa-aa"}]]}',
    ],
    ids=lambda notes: notes[:40],
)
def test_an_archive_whose_names_are_amiss_is_refused(tmp_path, notes):
    Network()._core.export(tmp_path / "archive", notes)
    with pytest.raises(UsageError, match="names for its canisters are amiss"):
        Checkpoint.load(tmp_path / "archive")


FULL_DISK = """
import json, resource, sys, warnings
from cannery import CanneryError, Network
from support.stamper import stamps

def attempt(action, *args):
    try:
        action(*args)
    except CanneryError as error:
        return str(error)

folder, stamper = sys.argv[1:]
net = Network(state_dir=folder)
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
net.update(stamper, "stamp_stable", stamps(2, span=32))
seen = {"checkpoint": attempt(net.checkpoint), "last": 2}
with warnings.catch_warnings(record=True) as caught:
    net.advance(500)
    while not caught:
        attempt(net.checkpoint)
seen["warning"] = str(caught[0].message)
update = lambda value: net.update(stamper, "stamp_stable", stamps(value, span=32))
while not (error := attempt(update, seen["last"] + 1)):
    seen["last"] += 1
print(json.dumps(seen | {"update": error, "after": attempt(net.tick), "hash": net.state_hash()}))
net.close()
"""


def test_a_full_disk_fails_checkpoints_and_then_stops_the_network(stored, folder, python):
    program = python(FULL_DISK, folder, stored.stamper)
    seen = json.loads(subprocess.check_output(**program, timeout=120))

    for failure in seen["checkpoint"], seen["warning"]:
        assert re.match("A checkpoint could not be written: .*File too large", failure)
    assert re.search(r"log/\d+: File too large.* Open it again", seen["update"])
    assert seen["after"] == seen["update"]
    assert seen["last"] > 10
    assert not (subnet_folder(folder) / "tip").exists()
    with Network(state_dir=folder) as net:
        assert net.state_hash() == seen["hash"]
        tallies = net.query(stored.stamper, "tallies", words(seen["last"] + 2))
        assert list(tallies) == [0, *[1] * seen["last"], 0]


@pytest.mark.skipif(sys.platform != "linux", reason="It sets another process's limit.")
def test_a_served_network_whose_write_fails_says_so_and_runs_the_call_once(folder, serve):
    kv = serve().deploy(tally())
    kv.add(1)
    pid, unlimited = subnet_status(folder)["pid"], resource.RLIM_INFINITY
    resource.prlimit(
        pid, resource.RLIMIT_FSIZE, (segments(folder)[-1].stat().st_size + 300, unlimited)
    )

    assert [kv.add(1) for _ in range(3)] == [2, 3, 4]

    subnet = subnet_status(folder)
    assert (subnet["restarts"], "File too large" in subnet["last_exit"]) == (1, True)
    control.stop(folder)
    assert problems(folder) == []
