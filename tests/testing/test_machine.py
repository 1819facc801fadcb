import re
from pathlib import Path

import pytest
from hypothesis import strategies as st

from cannery import Network, UsageError
from cannery.testing import Machine, Refused
from cannery.testing.subject import Subject
from support.wat import canister, hook
from testing.canisters import COUNTER


class Shelf:
    def __init__(self):
        self.notes = {}

    def put(self, key, value, *, caller):
        if self.notes.get(key, (caller,))[0] != caller:
            raise Refused
        self.notes[key] = caller, value

    def get(self, key):
        return self.notes[key][1] if key in self.notes else None


class Count:
    total = 0

    def add(self, amount):
        self.total += amount


@pytest.fixture(scope="module")
def shelves(net):
    source = Path(__file__).with_name("shelf.py")
    return {bug: net.deploy(source, bug) for bug in ("none", "anyone", "expires")}


@pytest.fixture
def counter(net):
    return net.deploy(COUNTER, 0)


def failure(machine):
    """What went wrong, and the steps."""
    with pytest.raises(AssertionError) as raised:
        machine.run(steps=8, seed=0)
    text = str(raised.value)
    return text, re.findall(r"^  \d+\. (.*)", text, re.MULTILINE)


def test_a_sound_canister_passes_and_is_left_as_it_was(net, shelves):
    refusals = []

    class Watched(Shelf):
        def put(self, key, value, *, caller, time_ns):
            refusals.append(key in self.notes and self.notes[key][0] != caller)
            assert time_ns >= start
            super().put(key, value, caller=caller)

    before, start = net.state_hash(), net.time_ns

    Machine(shelves["none"], model=Watched, upgrade=False).run(runs=15, seed=0)

    assert 5 < sum(refusals) < len(refusals)
    assert net.state_hash() == before


def test_it_finds_a_bug_that_needs_two_callers(shelves):
    text, steps = failure(Machine(shelves["anyone"], model=Shelf, upgrade=False))

    assert "put returned None, and the model refused it" in text
    assert sorted(steps) == ['alice: put("", 0 : int)', 'default: put("", 0 : int)']


def test_it_finds_a_bug_that_needs_time(shelves):
    text, steps = failure(Machine(shelves["expires"], model=Shelf, upgrade=False))

    assert "get returned None, and the model 0" in text
    assert steps == ['default: put("", 0 : int)', "advance 3,600 s", 'default: get("")']


def test_it_finds_a_bug_that_needs_an_upgrade(counter):
    machine = Machine(counter, model=Count)

    @machine.invariant
    def nothing_is_lost(model):
        assert counter.get() == model.total

    text, steps = failure(machine)

    assert "The invariant nothing_is_lost does not hold" in text
    assert steps == ["default: add(1 : nat8)", "upgrade"]


def test_a_strategy_can_choose_a_methods_arguments(counter):
    amounts = st.tuples(st.sampled_from([70, 90]))
    machine = Machine(counter, methods=["add"], arguments={"add": amounts}, upgrade=False)
    machine.invariant(lambda: counter.get() < 100)

    _, steps = failure(machine)

    assert steps == ["default: add(70 : nat8)"] * 2


def test_a_large_module_is_upgraded_only_a_few_times_while_shrinking(net, counter, monkeypatch):
    def upgrades_to_shrink():
        upgrades = []

        def upgrade():
            upgrades.append(net.upgrade(counter, COUNTER, 0))

        machine = Machine(counter, model=Count, upgrade=upgrade)
        machine.invariant(lambda model: counter.get() == model.total)
        assert failure(machine)[1][1:] == ["upgrade"]
        return len(upgrades)

    assert Subject(counter).module_bytes() == len(COUNTER)
    when_small = upgrades_to_shrink()
    monkeypatch.setattr(Subject, "module_bytes", lambda _: 10**8)

    assert upgrades_to_shrink() < when_small / 2


def test_any_network_will_do_given_a_way_to_upgrade():
    net = Network()
    counter = net.deploy(COUNTER, 9)
    with pytest.raises(UsageError, match="upgrade=lambda"):
        Machine(counter)
    machine = Machine(counter, methods=["add"], upgrade=lambda: net.upgrade(counter, COUNTER, 0))
    machine.invariant(lambda: counter.get() >= 9)

    assert failure(machine)[1] == ["upgrade"]


def test_a_trap_fails_unless_allowed_and_a_reject_does_not(counter):
    text, steps = failure(Machine(counter))
    assert "fail trapped. IC0503" in text
    assert steps == ["default: fail()"]

    Machine(counter, allow_traps=True).run(runs=10)


def test_an_invariant_cannot_disturb_the_run(counter):
    machine = Machine(counter, methods=["get"], upgrade=False)
    machine.invariant(lambda: counter.add(1) or counter.get() == 1)
    machine.run(runs=5)

    machine.invariant(lambda: counter.get() == 1)
    assert "from the start" in failure(machine)[0]


def test_an_invariant_that_would_never_run_is_refused(counter):
    machine = Machine(counter, methods=["get"])

    @machine.invariant
    async def unawaited():
        return False

    with pytest.raises(UsageError, match="nothing in it is checked"):
        machine.run()


def test_a_busy_canister_cuts_a_long_wait_short(net):
    beating = net.deploy(canister(hook("heartbeat")), candid="service : { f : () -> () }")
    machine, times = Machine(beating, allow_traps=True), []
    machine.invariant(lambda: times.append(net.time_ns))

    machine.run(runs=10, seed=0)

    assert 100 < (max(times) - min(times)) / 10**9 < 3600


class Misspelt:
    def ad(self, amount): ...


@pytest.mark.parametrize(
    ("misuse", "cause"),
    [
        (lambda it: Machine("counter"), "a handle"),
        (lambda it: Machine(it, model=Count()), "is a class"),
        (lambda it: Machine(it, model=Misspelt), "Did you mean 'add'"),
        (lambda it: Machine(it, model=object), "none of the canister's methods"),
        (lambda it: Machine(it, methods=["gett"]), "Did you mean 'get'"),
        (lambda it: Machine(it, callers=[]), "one or more"),
        (lambda it: Machine(it, arguments={"add": (1,)}), "maps methods to strategies"),
        (lambda it: Machine(it, arguments={"ad": st.just((1,))}), "Did you mean 'add'"),
        (lambda it: Machine(it, model=Count, arguments={"add": st.just(1)}).run(), "draw tuples"),
        (lambda it: Machine(it, model=Count, arguments={"add": st.just((-1,))}).run(), "for add"),
        (lambda it: Machine(it, upgrade="v2.wasm"), "or a function"),
        (lambda it: Machine(it).invariant(lambda model: True), "has none"),
        (lambda it: Machine(it).run(runs=0), "`runs`"),
    ],
)
def test_misuse(counter, misuse, cause):
    with pytest.raises(UsageError, match=cause):
        misuse(counter)
