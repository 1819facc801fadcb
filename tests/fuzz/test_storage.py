"""Folders and archives that an accident has damaged, or that someone has changed and sealed again.

Damage is refused by name, or got over. A forgery may open, but never ends or hangs the process.
"""

import shutil
import warnings
from contextlib import suppress
from functools import partial

import pytest

from cannery import CanneryError, Network, Reject, Subnet
from cannery_emulator.folder import Folder
from fuzz import formats
from fuzz.mutations import Packed, mangle, mutate
from fuzz.oracles import PANIC, capped_memory, gist
from support.folders import contents
from support.pocket_ic import PROBE, fetch_argument
from support.tally import tally

# Nothing checks that a network could reach a forged state or block, so a round may fail.
KNOWN = "state", "log"


class Sound:
    """Two subnets that crashed in the middle of much, and an export of their last checkpoint."""

    def __init__(self, parent):
        with Network([Subnet(), Subnet()], state_dir=parent / "sound") as net:
            self.probe = net.deploy(PROBE, arg=b"").id
            near, far = (net.deploy(tally(), subnet=it) for it in net.subnets)
            self.tallies = near.id, far.id
            net.update(self.probe, "publish", bytes(range(256)) * 50)
            net.management.take_canister_snapshot({"canister_id": self.probe})
            net.management.upload_chunk({"canister_id": self.probe, "chunk": b"chunk"})
            net.checkpoint()
            self.seen = [{}, {}]
            self._keep_busy(net, near, far)
            net.checkpoint().export(parent / "export", names={"probe": self.probe})
            self.exported = self.look(net)
            self._keep_busy(net, near, far)
            self.last, self.files = self.look(net), contents(parent / "sound")
        self.archive = (parent / "export").read_bytes()

    def _keep_busy(self, net, near, far):
        for start in (
            partial(net.submit, self.probe, "bump"),
            partial(net.submit, self.probe, "say", b"hello"),
            partial(net.submit, self.probe, "arm", (10**9).to_bytes(8, "little")),
            partial(net.submit, self.probe, "fetch", fetch_argument()),
            partial(far.add.submit, 1),
            partial(far.relay.submit, near.id, "total"),
            partial(near.relay.submit, far.id, "total"),
            partial(near.relay.submit, far.id, "fail"),
        ):
            self._note(net)
            start()
            net.tick()
        self._note(net)
        near.add.submit(2)

    def _note(self, net):
        for seen, (state_hash, memory) in zip(self.seen, self.look(net), strict=True):
            seen[state_hash] = memory

    def look(self, net):
        """Each subnet's hash, and what its memories hold: the hash is of their recorded digests."""
        pages = net.query(self.probe, "http_request"), net._core.stable_memory(bytes(self.probe))
        memories = pages, net.query(self.tallies[1], "total")
        return list(zip(map(net.state_hash, net.subnets), memories, strict=False))

    def use(self, net):
        actions = [
            partial(self.look, net),
            partial(net.tick, 3),
            partial(net.update, self.probe, "bump"),
            partial(net.logs, self.probe),
            partial(net._summaries, None),
            partial(net.management.canister_status, {"canister_id": self.probe}),
            partial(net.management.take_canister_snapshot, {"canister_id": self.probe}),
            partial(net.upgrade, self.tallies[1], tally()),
            partial(net.advance, 400),
            net.checkpoint,
            net.state_hash,
        ]
        for action in actions:
            with suppress(Reject):
                attempt(action)


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    return Sound(tmp_path_factory.mktemp("sound"))


def attempt(action, *arguments, **options):
    """Its result, or its refusal."""
    try:
        return action(*arguments, **options)
    except CanneryError as error:
        if PANIC in str(error):
            raise
        return error


def lay_out(files, folder):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def read_history(folder):
    core = Folder(folder).core
    for action in core.survey, core.replay, partial(core.verify, None), partial(core.calls, 50):
        attempt(action)
    attempt(core.trace, None, None)


def forge(draw, part, manifest, files):
    """A checkpoint's manifest and files, changed and in agreement again."""
    about, files = formats.unseal(manifest)["about"], dict(files)
    name = draw.choice([it for it in files if it.endswith(part)] or ["manifest"])
    if name in files:
        changed = mutate(draw, formats.open_file(name, files[name]))
        files[name] = bytes(changed) if isinstance(changed, bytes | Packed) else b""
    # The state's hash is checked only by the version of the engine that made it.
    if draw.random() < 0.8:
        about = about | {"engine": 0}
    manifest = {"about": about, "files": formats.listing(files)}
    return formats.seal("checkpoint", manifest if name in files else mutate(draw, manifest)), files


def damaged_folder(draw, sound, folder):
    files = dict(sound.files)
    names = sorted(it for it in files if files[it])
    logs = [it for it in names if it.parent.name == "log"]
    harmed = {draw.choice(draw.choice([names, names, logs])) for _ in range(draw.randint(1, 4))}
    for name in sorted(harmed):
        match draw.randrange(10):
            case 0:
                del files[name]
            case 1:
                files[name] = sound.files[draw.choice(names)]
            case _:
                files[name] = mangle(draw, files[name])
    lay_out(files, folder)
    if draw.random() < 0.2:
        read_history(folder)

    if isinstance(net := attempt(Network, state_dir=folder), CanneryError):
        assert any(str(folder / name.parent) in str(net) for name in harmed), net
        now = contents(folder)
        changed = {it.parts[1] for it in now | files if now.get(it) != files.get(it)}
        assert not any(f"/{subnet}/" in str(net) for subnet in changed), net
        return "refused"
    with net:
        found = sound.look(net)
        if found != sound.last:
            sound.use(net)
    for place, (state_hash, memory) in enumerate(found):
        newest = max(it for it in logs if f"subnet-{place}" in it.parts)
        assert sound.seen[place][state_hash] == memory
        assert found[place] == sound.last[place] or newest in harmed
    return "whole" if found == sound.last else "earlier"


def forged_folder(part, draw, sound, folder):
    files, subnet = dict(sound.files), f"subnet-{draw.choice([0, 0, 1])}"
    own = [it for it in files if subnet in it.parts]
    if part == "log":
        segment = max(it for it in own if it.parent.name == "log" and it.name.isdigit())
        records = [
            Packed(formats.unpack(it), formats.pack) for it in formats.read_log(files[segment])
        ]
        # A change to the last has no later block to give it away.
        del records[draw.randint(1, len(records)) :]
        records[-1] = Packed(mutate(draw, records[-1].value), formats.pack)
        files[segment] = formats.write_log(list(map(bytes, records)))
    else:
        path = max(it for it in own if it.name == "manifest")
        names = [it["name"] for it in formats.unseal(files[path])["files"]]
        files[path], forged = forge(
            draw, part, files[path], {it: files[path.with_name(it)] for it in names}
        )
        files |= {path.with_name(name): data for name, data in forged.items()}
    lay_out(files, folder)
    if draw.random() < 0.2:
        read_history(folder)

    if isinstance(net := attempt(Network, state_dir=folder), CanneryError):
        assert str(folder) in str(net)
        return f"refused: {reason(net)}"
    try:
        sound.use(net)
    finally:
        attempt(net.close)
    return "opened"


def damaged_archive(draw, sound, folder):
    lay_out({"archive": (archive := mangle(draw, sound.archive))}, folder)
    if isinstance(net := attempt(Network, checkpoint=folder / "archive"), CanneryError):
        assert str(folder / "archive") in str(net)
        return f"refused: {reason(net)}"
    assert archive == sound.archive
    assert sound.look(net) == sound.exported
    return "unchanged"


def forged_archive(part, draw, sound, folder):
    cut, subnets = formats.read_archive(sound.archive)
    place = draw.choice([0, 0, 1])
    if part != "cut":
        subnets[place] = forge(draw, part, *subnets[place])
    elif draw.random() < 0.5:
        subnets = draw.choices(subnets, k=draw.randint(1, 3))
    cut = cut | {"roots": [manifest[-32:] for manifest, _ in subnets]}
    cut = mutate(draw, cut) if part == "cut" and draw.random() < 0.7 else cut
    lay_out({"archive": formats.write_archive(cut, subnets)}, folder)
    if draw.random() < 0.1:
        attempt(Folder(folder / "state").core.take_in, folder / "archive", "theirs", b"\4", True)

    if isinstance(net := attempt(Network, checkpoint=folder / "archive"), CanneryError):
        return f"refused: {reason(net)}"
    with net:
        sound.use(net)
    return "opened"


def reason(error):
    return " ".join(gist(str(error).rpartition("is damaged:")[2]).split()[:4])


def test_the_formats_are_as_the_manual_has_them(sound):
    cut, subnets = formats.read_archive(sound.archive)
    assert formats.write_archive(cut, subnets) == sound.archive
    for manifest, files in subnets:
        listed = formats.unseal(manifest) | {"files": formats.listing(files)}
        assert formats.seal("checkpoint", listed) == manifest
        assert {name: bytes(formats.open_file(name, it)) for name, it in files.items()} == files
    for name, data in sound.files.items():
        assert name.parent.name != "log" or formats.write_log(formats.read_log(data)) == data


def with_page_counts(sound, pages, path):
    cut, subnets = formats.read_archive(sound.archive)
    for place, (manifest, true) in enumerate(subnets):
        stacks = [it | {"pages": pages} for it in formats.unpack(true["memories"])]
        files = true | {"memories": formats.pack(stacks)}
        listed = formats.unseal(manifest) | {"files": formats.listing(files)}
        subnets[place] = formats.seal("checkpoint", listed), files
    cut = cut | {"roots": [manifest[-32:] for manifest, _ in subnets]}
    path.write_bytes(formats.write_archive(cut, subnets))
    return path


def test_a_count_of_pages_that_is_forged(sound, tmp_path):
    with pytest.raises(CanneryError, match="counts more pages than its layers hold"):
        Network(checkpoint=with_page_counts(sound, 2**63, tmp_path / "too-many"))

    with Network(checkpoint=with_page_counts(sound, 0, tmp_path / "too-few")) as net:
        assert sound.look(net) == sound.exported
        net.update(sound.probe, "publish", bytes(256 * 50))
        net.checkpoint().export(tmp_path / "again")
        assert Network(checkpoint=tmp_path / "again").state_hash() == net.state_hash()


def test_a_crowd_that_is_forged(sound, tmp_path):
    segment = max(it for it in sound.files if it.parent.parts[-2:] == ("subnet-0", "log"))
    records = [formats.unpack(it) for it in formats.read_log(sound.files[segment])]
    records[-1]["block"]["crowd"] = 2**32 - 1
    lay_out(sound.files | {segment: formats.write_log([*map(formats.pack, records)])}, tmp_path)

    with capped_memory(), pytest.raises(CanneryError, match="a crowd of 4294967295"):
        Network(state_dir=tmp_path)


def test_storage(cases, sound, tmp_path):
    parts = {"state": 6, "overlay": 2, "memories": 2, "manifest": 1, "wasm": 1}
    kinds = {"damaged folder": (damaged_folder, 12), "damaged archive": (damaged_archive, 3)}
    for part, weight in (parts | {"log": 6, "state": 2}).items():
        kinds[f"folder's {part}"] = partial(forged_folder, part), weight
    for part, weight in (parts | {"cut": 1}).items():
        kinds[f"archive's {part}"] = partial(forged_archive, part), weight

    with capped_memory(), warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        for draw in cases(60):
            shutil.rmtree(folder := tmp_path / "files", ignore_errors=True)
            [kind] = draw.choices(list(kinds), [weight for _, weight in kinds.values()])
            try:
                cases.count(f"{kind}: {kinds[kind][0](draw, sound, folder)}")
            except CanneryError as error:
                if PANIC not in str(error) or not kind.endswith(KNOWN):
                    raise
                cases.count(f"{kind}: inconsistent")
