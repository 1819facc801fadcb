"""When checkpoints are made and pruned, what they hold, and that they change nothing."""

import itertools
import random
import shutil
import time
import warnings

import pytest

from cannery import Network
from cannery_emulator import _native, control
from support import wat
from support.console import Console
from support.folders import bytes_on_disk, checkpoints, heights, problems, segments
from support.shorthand import MIB, OWNER, PAGE, SECOND, about, configure, rejected
from support.stamper import MODULE, PAGES_IN_MIB, expected_fold, fold, stamps
from support.tally import eventually, tally


def test_there_is_one_every_500_rounds_on_demand_and_at_a_clean_stop(folder):
    with Network(state_dir=folder) as net:
        net.tick(499)
        net.tick(2)
        eventually(lambda: heights(folder) == [0, 500])
        net.checkpoint()
        net.checkpoint()
        assert heights(folder) == [0, 500, 501]
        net.tick(3)
    Network(state_dir=folder).close()
    assert heights(folder) == [0, 500, 501, 504]


def crowd(folder, count):
    """Leaves that many canisters in the folder, and returns their ids and the height."""
    with Network(state_dir=folder) as net:
        module = tally()
        return [net.deploy(module).id for _ in range(count)], net.height


def test_among_many_canisters_it_waits_for_as_many_rounds(folder):
    _, began = crowd(folder, 700)
    with Network(state_dir=folder) as net:
        net.tick(701)
    assert heights(folder)[-2:] == [began + 700, began + 701]


def test_but_not_if_their_rounds_are_busy(folder):
    canisters, began = crowd(folder, 700)
    with Network(state_dir=folder) as net:
        for call in [net.canister(it).add.submit(1) for it in canisters]:
            call.result()
        net.tick(500)
    assert heights(folder)[-2] == began // 500 * 500 + 500


def test_a_served_network_makes_one_when_it_stops(folder, serve):
    serve().deploy(tally()).add(1)
    control.stop(folder)
    with Network(state_dir=folder) as net:
        assert heights(folder)[-1] == net.height > 0


def test_old_ones_go_with_their_log_and_a_named_one_stays(folder):
    with Network(state_dir=folder) as net:
        named = net.checkpoint("first").state_hash
        for _ in range(15):
            net.tick()
            net.checkpoint()
    assert heights(folder) == list(range(6, 16))
    assert [it.name for it in segments(folder)] == [it.name for it in checkpoints(folder)]
    assert Network(checkpoint=folder / "saved" / "first").state_hash() == named


@pytest.mark.parametrize("pages", [1, 200])
def test_merges_bound_the_overlays_and_the_waste(folder, pages):
    span, choose = 4 * PAGES_IN_MIB, random.Random(pages).randrange
    history = [stamps(1, span=span)]
    history += [stamps(n, span=span, first=choose(span), count=pages, stride=7) for n in range(40)]
    with Network(state_dir=folder) as net:
        stamper = net.deploy(MODULE)
        for arg in history:
            net.update(stamper, "stamp_stable", arg)
            net.checkpoint()
            assert len(list(checkpoints(folder)[-1].glob("*.overlay"))) <= 16
            assert bytes_on_disk(folder) < 2.5 * 4 * MIB
    with Network(state_dir=folder) as net:
        assert fold(net, stamper.id) == expected_fold(*history)


def test_a_checkpoint_shares_the_files_of_the_last(folder):
    with Network(state_dir=folder) as net:
        stamper = net.deploy(MODULE)
        net.update(stamper, "stamp_stable", stamps(1, span=4 * PAGES_IN_MIB))
        net.checkpoint()
        before = bytes_on_disk(folder)
        net.update(stamper, "stamp_stable", stamps(2, span=16, count=1))
        net.checkpoint("named")
        assert 0 < bytes_on_disk(folder) - before < 64 * 1024


def save(net, place):
    net.checkpoint()
    return net


def reopen(net, place):
    net.close()
    return Network(state_dir=place / "state")


def export(net, place):
    net.checkpoint().export(place / "export")
    net.close()
    return Network(checkpoint=place / "export")


def crash(net, place):
    """Dropping a network makes no checkpoint, so the next one replays the log."""
    del net._core
    return Network(state_dir=place / "state")


def run_alike(story, interrupt, place):
    """A story yields what it sees, and is sent the network to go on with."""
    networks = [Network(seed=5), Network(seed=5, state_dir=place / "state")]
    stories = [story(net) for net in networks]
    seen = [next(it) for it in stories]
    for step in itertools.count():
        assert seen[1] == seen[0], step
        networks[1] = interrupt(networks[1], place)
        assert networks[1].state_hash() == networks[0].state_hash(), step
        seen = [it.send(net) for it, net in zip(stories, networks, strict=True)]
        if seen == ["The end"] * 2:
            break
    assert networks[1].state_hash() == networks[0].state_hash()


def calls_and_timers(net):
    first, second, holder = (net.deploy(tally()).id for _ in range(3))
    configure(net, holder, controllers=[OWNER, holder])
    net.canister(first).say("remember this")
    net.canister(second).arm(60 * SECOND)
    net.canister(holder).hold.submit()
    for _ in range(3):
        net.canister(first).relay.submit(second, "fail")
    for _ in range(3):
        net.tick()
        net = yield [net.balance(it) for it in (first, second, holder)], net.time_ns

    assert "stopping" in net.management.canister_status(about(holder))["status"]
    net.management.start_canister(about(holder))
    net = yield net.canister(net.management, cycles=0).raw_rand()
    net.advance(59)
    net = yield net.subnets[0].id
    assert net.canister(second).total() == 0
    net.advance(1)
    assert net.canister(second).total() == 1000
    assert [it.text for it in net.logs(first)] == ["remember this"]
    assert len(net.logs(second)) == 3
    net.management.stop_canister(about(holder))  # which would wait for a call that was left open
    net = yield net.logs(second), net.deploy(tally()).id
    yield "The end"


def snapshots_and_chunks(net):
    kv, module = net.deploy(tally()).id, tally(version=2)
    net.canister(kv).add(7)
    chunk = net.management.upload_chunk(about(kv, chunk=b"a chunk"))
    ids = [net.management.take_canister_snapshot(about(kv))["id"]]
    net.canister(kv).arm(10**18)
    ids.append(net.management.take_canister_snapshot(about(kv))["id"])
    sizes = {"wasm_module_size": len(module), "wasm_memory_size": 2 * PAGE, "stable_memory_size": 0}
    timers = [None, {"inactive": None}, {"active": 2**62}]
    for timer in timers:
        request = about(kv, **sizes, globals=[], certified_data=b"", global_timer=timer)
        ids.append(net.management.upload_canister_snapshot_metadata(request)["snapshot_id"])
    snapshots = [about(kv, snapshot_id=it) for it in ids]

    for area, offset, piece in [
        ("wasm_module", 0, module[:100]),
        ("wasm_module", 100, module[100:]),
        ("wasm_memory", 0, b"DIDL\0\1\x78"),
    ]:
        request = {**snapshots[-1], "kind": {area: {"offset": offset}}, "chunk": piece}
        net.management.upload_canister_snapshot_data(request)
        net = yield [net.management.read_canister_snapshot_metadata(it) for it in snapshots]

    found = [net.management.read_canister_snapshot_metadata(it)["global_timer"] for it in snapshots]
    assert (found[0], list(found[1]), found[2:]) == ({"inactive": None}, ["active"], timers)
    assert net.management.stored_chunks(about(kv)) == [chunk]
    net.management.load_canister_snapshot(snapshots[-1])
    net = yield net.balance(kv)
    assert (net.canister(kv).version(), net.canister(kv).total()) == (2, 0)
    net.management.load_canister_snapshot(snapshots[0])
    net = yield net.balance(kv)
    assert (net.canister(kv).version(), net.canister(kv).total()) == (1, 7)
    yield "The end"


SLOW = wat.canister(
    "(table 1 funcref)",
    # It counts 5 billion instructions, and then notes what it sees.
    f"""(func $work (local i32)
        (i64.store (i32.const 8) (i64.add (i64.load (i32.const 8)) (i64.const 1)))
        (loop {"(drop (table.size)) " * 100}
            (local.set 0 (i32.add (local.get 0) (i32.const 1)))
            (br_if 0 (i32.ne (local.get 0) (i32.const 500000))))
        (i64.store (i32.const 16) (call $time))
        (i64.store (i32.const 24) (call $performance_counter (i32.const 0)))
        (call $canister_cycle_balance128 (i32.const 32)))""",
    wat.update("work", "(call $work)", wat.REPLY),
    wat.hook("post_upgrade", "(call $work)"),
    wat.query("seen", "(call $reply (i32.const 8) (i32.const 40))"),
)


def sliced(begin, height, rounds):
    """Work that starts after that height. Height 500 aborts it, and it starts over."""

    def story(net):
        slow = net.deploy(SLOW).id
        net.tick(height - net.height)
        begin(net, slow)
        for _ in range(rounds):
            assert wat.numbers(net.query(slow, "seen"))[0] == 0
            net.management.provisional_top_up_canister.submit(about(slow, amount=1))
            net.tick()
            net = yield net.balance(slow)
        assert wat.numbers(net.query(slow, "seen"))[0] == 1
        net.settle()
        net = yield net.query(slow, "seen"), net.balance(slow)
        yield "The end"

    return story


def message(net, slow):
    net.submit(slow, "work")


def upgrade(net, slow):
    net.management.install_code.submit(about(slow, mode="upgrade", wasm_module=SLOW, arg=b""))


STORIES = {
    "calls and timers": calls_and_timers,
    "snapshots and chunks": snapshots_and_chunks,
    "a sliced message": sliced(message, 10, 3),
    "a sliced message that is aborted": sliced(message, 498, 5),
    "a sliced upgrade": sliced(upgrade, 10, 3),
    "a sliced upgrade that is aborted": sliced(upgrade, 498, 5),
}


@pytest.mark.parametrize("interrupt", [save, reopen, export, crash])
@pytest.mark.parametrize("story", STORIES)
def test_a_network_goes_on_as_one_that_was_never_stored(tmp_path, story, interrupt):
    with warnings.catch_warnings(action="error"):
        run_alike(STORIES[story], interrupt, tmp_path)


@pytest.mark.parametrize("interrupt", [reopen, export])
def test_a_submitted_call_is_kept_and_runs_once(tmp_path, interrupt):
    net = Network(state_dir=tmp_path / "state")
    kv = net.deploy(tally())
    net.checkpoint()
    kv.add.submit(5)

    for total in 0, 5:
        net = interrupt(net, tmp_path)
        assert net.canister(kv.id).total() == total
        net.settle()
    assert net.canister(kv.id).total() == 5


def test_a_served_network_takes_up_a_call_submitted_in_process(folder, serve):
    with Network(state_dir=folder) as net:
        net.advance(max(0, time.time_ns() - net.time_ns) // SECOND)  # or it would have expired
        kv = net.deploy(tally())
        kv.add.submit(5)
    eventually(lambda: serve().canister(kv.id).total() == 5)


def test_an_answer_can_be_fetched_after_a_restart_under_the_same_key(folder, serve):
    with control.bind(0) as reserved:  # bound, so that nobody is handed it, but not listening
        control.start(folder, port := reserved.getsockname()[1])
        kv = serve().deploy(tally())
        call = kv.add.submit(5)
        eventually(kv.total)
        control.stop(folder)
        control.start(folder, port)
    assert call.result() == 5


@pytest.mark.parametrize("seed", range(3))
def test_a_heap_that_is_mapped_from_overlays_behaves_as_any_other(tmp_path, seed):
    """Stretches of 1 MiB and more are mapped, and shorter ones are copied."""
    chance, span = random.Random(seed), 4 * PAGES_IN_MIB
    history = [stamps(1, span=span)]
    plain, net = Network(), Network(state_dir=tmp_path / "state")
    for it in plain, net:
        stamper = it.deploy(MODULE).id
        it.update(stamper, "stamp_heap", history[0])
    net = reopen(net, tmp_path)

    for value in range(2, 60):
        count, stride = chance.choice([(3, 101), (300, 1), (600, 1), (300, 3)])
        grown = span + chance.choice([0, 0, 16, 2 * PAGES_IN_MIB])
        where = {"span": grown, "first": chance.randrange(grown), "count": count, "stride": stride}
        arg = stamps(chance.choice([0, value, value]), **where)
        match chance.choice(["update", "update", "trap", "query", "fork", "save", "evict"]):
            case "update":
                calls = [it.submit(stamper, "stamp_heap", arg) for it in (plain, net)]
                assert len({(it.result(), it.instructions, it.cycles) for it in calls}) == 1
                history, span = [*history, arg], grown
            case "trap":
                for it in plain, net:
                    with rejected("IC0502"):
                        it.update(stamper, "trap_heap", arg)
            case "query":
                tried = wat.numbers(net.query(stamper, "try_heap", arg))
                assert tried == [expected_fold(*history, arg)]
            case "fork":
                fork = net.fork()
                net = chance.choice([save, reopen])(net, tmp_path)
                fork.update(stamper, "stamp_heap", arg)
                assert fold(fork, stamper, "heap") == expected_fold(*history, arg)
            case "save":
                net = chance.choice([save, reopen, crash])(net, tmp_path)
            case "evict":
                _native.evict_instances()
        assert fold(net, stamper, "heap") == expected_fold(*history), value
        assert net.state_hash() == plain.state_hash(), value
    net.close()
    assert problems(tmp_path / "state") == []


def test_a_fork_outlives_the_files_that_it_reads(folder):
    with Network(state_dir=folder) as net:
        stamper = net.deploy(MODULE).id
        net.update(stamper, "stamp_stable", arg := stamps(1, span=512))
    with Network(state_dir=folder) as net:
        fork = net.fork()
    shutil.rmtree(folder)
    assert fold(fork, stamper) == expected_fold(arg)


def test_a_python_canister_keeps_its_heap(tmp_path):
    console = Console()
    console("import sys; sys.notes = {n: str(n) * 50 for n in range(1000)}; None")
    net = Network(checkpoint=console.net.checkpoint(), state_dir=tmp_path / "state")

    for number, interrupt in enumerate([reopen, crash, export]):
        net = interrupt(net, tmp_path)
        for it in console.net, net:
            source = f"import sys; sys.notes.pop({number}), len(sys.notes)"
            left = it.canister(console.canister.id).run(source)
            assert left == repr((str(number) * 50, 999 - number))
        assert net.state_hash() == console.net.state_hash()
