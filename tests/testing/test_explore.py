"""`explore` as a user meets it. What it finds in real canisters is in examples/bugs."""

import itertools
from pathlib import Path

import pytest

from cannery import Network, Principal, UsageError
from cannery.testing import Counterexample, explore
from support.tally import tally
from testing.stories import injections

RELAY = Path(__file__).parents[1] / "support" / "relay.wat"


@pytest.fixture
def net():
    return Network()


@pytest.fixture
def counters(net):
    return net.deploy(tally()), net.deploy(tally())


def relayed_twice(net):
    """A scenario, and an invariant that fails if the second reply overtakes the first."""
    caller, callee = net.deploy(RELAY), net.deploy(RELAY)

    def scenario():
        return [net.submit(caller, "run", bytes([it, 0]) + bytes(callee.id)) for it in (1, 2)]

    return scenario, lambda: net.query(caller, "journal") != bytes([1, 2, 66, 65])


def test_a_clean_run_reports_its_schedules_and_leaves_the_network_as_it_was(net, counters):
    a, b = counters
    pending, before = a.add.submit(100), net.state_hash()
    ends = []

    report = explore(
        net,
        lambda: [a.add.submit(1), a.add.submit(2), b.add.submit(4)],
        invariant=lambda calls: ends.append([it.result() for it in calls]),
    )

    assert (report.schedules, report.exhaustive) == (2, True)
    assert sorted(ends) == [[101, 103, 4], [103, 102, 4]]
    assert (net.state_hash(), pending.result()) == (before, 100)


def test_a_counterexample_tells_its_schedule_and_its_token_replays_it(net):
    scenario, invariant = relayed_twice(net)
    with pytest.raises(Counterexample) as found:
        explore(net, scenario, invariant=invariant, faults={"trap", "reject"})
    with pytest.raises(Counterexample) as again:
        explore(net, scenario, invariant=invariant, replay=found.value.token)

    assert str(again.value) == str(found.value)
    assert isinstance(found.value, AssertionError)
    assert injections(found.value) == [False] * 6
    assert explore(net, scenario, replay=found.value.token).schedules == 1


def test_an_invariant_can_be_asked_after_every_message(net, counters):
    a, b = counters

    def check(**options):
        def scenario():
            return [a.add.submit(1), b.add.submit(1)]

        return explore(net, scenario, invariant=lambda: a.total() >= b.total(), **options)

    assert check().exhaustive
    with pytest.raises(Counterexample) as found:
        check(every_message=True)
    assert injections(found.value) == [False]


def test_a_space_over_budget_is_sampled_from_the_seed(net, counters):
    a, _ = counters

    def orders(seed):
        seen = []
        report = explore(
            net,
            lambda: [a.add.submit(2**it) for it in range(7)],
            invariant=lambda calls: seen.append([it.result() for it in calls]),
            budget=30,
            seed=seed,
        )
        assert not report.exhaustive
        assert 50 < report.schedules == len(seen) <= 60
        return seen

    assert orders(1) == orders(1) != orders(2)


def test_a_timer_that_is_due_takes_its_turn_among_the_messages(net, counters):
    a, _ = counters
    seen = set()
    explore(
        net,
        lambda: [a.arm.submit(0), a.add.submit(1)],
        invariant=lambda calls: seen.add((calls[1].result(), a.total())),
    )
    assert seen == {(1, 1001), (1001, 1001)}


def test_a_call_that_is_never_answered_is_found(net):
    own = net.deploy(tally())
    controllers = [own.id, net._default_caller]
    net.management.update_settings({"canister_id": own, "settings": {"controllers": controllers}})
    with pytest.raises(Counterexample, match=r"hold\(\) is never answered"):
        explore(net, own.hold.submit)


def test_what_canisters_say_stays_text(net, counters):
    a, _ = counters
    with pytest.raises(Counterexample) as found:
        explore(net, lambda: a.say.submit("\x1b[2J"), invariant=lambda _: False)
    assert "\x1b" not in str(found.value)


def test_a_story_has_names_and_causes_and_tells_long_arguments_once(net, write):
    source = """
        from cannery.cdk import Principal, call, canister_id, update

        @update
        async def outer(owner: Principal) -> None:
            await call(canister_id(), "inner", [owner] * 2, "long " * 12)

        @update
        def inner(owners: list[Principal], note: str) -> None:
            raise LookupError("the cause")
    """
    app = net.deploy(write("app.py", source))

    with pytest.raises(Counterexample) as found:
        explore(net, lambda: app.outer.submit(Principal.named("bob")), invariant=lambda _: False)

    story = str(found.value)
    assert "default calls app.outer(bob)" in story
    assert 'it calls app.inner(vec { bob; bob }, "long ' in story
    assert story.count("long") == 12
    assert "app.inner(...) runs" in story
    assert "LookupError: the cause" in story


def test_misuse_is_named(net, counters):
    a, _ = counters
    amounts = itertools.count()
    scenario, invariant = relayed_twice(net)
    with pytest.raises(Counterexample) as found:
        explore(net, scenario, invariant=invariant)

    def add():
        return a.add.submit(1)

    async def unawaited():
        return False

    for arguments, options, advice in [
        ([lambda: a.add.submit(next(amounts))], {}, "not deterministic"),
        ([lambda: a.add(1)], {}, "no call in flight"),
        ([add], {"invariant": lambda: a.total() == 1}, "false from the start"),
        ([add], {"invariant": lambda: a.add(0) == 0}, "changes the network"),
        ([add], {"invariant": lambda _: a.add.submit(0) and None}, "changes the network"),
        ([add], {"invariant": lambda it: it.result(), "every_message": True}, "no answer yet"),
        ([add], {"invariant": unawaited}, "nothing in it is checked"),
        ([add], {"invariant": lambda: (it for it in [False])}, "nothing in it is checked"),
        ([add], {"invariant": lambda: a.total}, "without calling it"),
        ([add], {"replay": found.value.token}, "for other code or other calls"),
        ([scenario], {"replay": found.value.token + ".9"}, "in another state"),
        ([add], {"replay": "nonsense"}, "is not one"),
        ([add], {"faults": {"timeouts"}}, "Did you mean 'timeout'"),
        ([add], {"budget": 0}, "`budget`"),
        ([[add]], {}, "The scenario is a function"),
    ]:
        with pytest.raises(UsageError, match=advice):
            explore(net, *arguments, **options)
    assert a.total() == 0


def test_a_scenario_that_never_settles_says_so(net, tmp_path):
    endless = tmp_path / "endless.wat"
    endless.write_text("""(module
      (import "ic0" "canister_self_copy" (func $self (param i32 i32 i32)))
      (import "ic0" "call_new" (func $new (param i32 i32 i32 i32 i32 i32 i32 i32)))
      (import "ic0" "call_perform" (func $perform (result i32)))
      (memory 1) (table funcref (elem $again)) (data (i32.const 0) "no")
      (func $again (param i32)
        (call $self (i32.const 2) (i32.const 0) (i32.const 10))
        (call $new (i32.const 2) (i32.const 10) (i32.const 0) (i32.const 2)
          (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0))
        (drop (call $perform)))
      (func (export "canister_update go") (call $again (i32.const 0))))""")
    canister = net.deploy(endless)
    with pytest.raises(UsageError, match="never settles"):
        explore(net, lambda: net.submit(canister, "go"))
