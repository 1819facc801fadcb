import pytest

from cannery import Network, UsageError
from cannery.testing import rehearse_upgrade
from support import wat
from support.shorthand import MIB, rejected
from support.tally import tally


@pytest.fixture
def net():
    return Network()


@pytest.fixture
def kv(net):
    kv = net.deploy(tally())
    kv.add(5)
    return kv


def test_a_harmless_upgrade_has_no_problems_and_changes_nothing(net, kv):
    before = net.state_hash()

    rehearsal = rehearse_upgrade(net, kv, tally(), queries=[("echo", ["a"])])

    assert rehearsal.problems == []
    assert net.state_hash() == before
    (hook,) = rehearsal.instructions.values()
    assert 0 < hook / 300e9 < rehearsal.instruction_share < 0.01


def test_answers_that_change_are_named(net, kv):
    assert rehearse_upgrade(net, kv, tally(2)).changed == [
        ("version()", "(1 : nat64)", "(2 : nat64)")
    ]


def test_candid_that_old_clients_cannot_use_is_named(net):
    old = "service : { add : (nat64) -> (nat64); say : (text) -> (); arm : (nat64) -> () }"
    new = "service : { add : (nat64, opt nat) -> (nat64, text); say : (nat) -> () }"
    kv = net.deploy(tally(), candid=old)

    incompatible = rehearse_upgrade(net, kv, tally(), candid=new).incompatible

    assert incompatible.keys() == {"say", "arm"}
    assert incompatible["arm"] == "it is gone"


def test_a_lost_timer_and_open_calls_are_named(net, kv):
    other = net.deploy(tally())
    kv.arm(10**12)
    with net.hold():
        kv.relay.submit(other.id, "add")
        net.settle()

        rehearsal = rehearse_upgrade(net, kv, tally())

    assert (rehearsal.timer_lost, rehearsal.open_calls) == (True, [other.id])
    assert len(rehearsal.problems) == 2


def test_an_upgrade_that_fails_says_why(net, kv):
    rehearsal = rehearse_upgrade(net, kv, tally(upgrade_traps=True))

    assert rehearsal.failure.error_code == "IC0502"
    assert str(rehearsal).startswith("The upgrade fails.")


def test_it_warns_before_the_state_is_too_large_for_pre_upgrade(net):
    """For each record the hook prints from beyond its memory, which is dear but takes no time."""
    module = wat.canister(
        "(global $records (mut i64) (i64.const 0))",
        wat.update("hold", "(global.set $records (call $arg (i32.const 0)))", wat.REPLY),
        wat.query("records", "(call $reply_i64 (global.get $records))"),
        wat.hook(
            "pre_upgrade",
            f"""(loop $next {wat.ic0("debug_print", 0, MIB)}
              (global.set $records (i64.sub (global.get $records) (i64.const 1)))
              (br_if $next (i64.gt_s (global.get $records) (i64.const 0))))""",
        ),
    )
    store = net.deploy(module, settings={"log_memory_limit": 2 * MIB})
    most = 300 * 10**9 // (52 * MIB)  # the price of a byte, while the log has room

    def rehearsed(share):
        net.update(store, "hold", wat.words(int(most * share)))
        return rehearse_upgrade(net, store, module)

    assert rehearsed(0.01).problems == []
    assert rehearsed(0.6).problems == ["The upgrade takes 60% of the instruction limit."]
    assert rehearsed(2).failure.error_code == "IC0522"
    with rejected("IC0522"):
        net.upgrade(store, module)
    assert net.query(store, "records") == wat.words(2 * most)


@pytest.mark.parametrize(
    ("query", "advice"), [("total", "a pair"), (("add", [1]), "a query"), (("totl", []), "total")]
)
def test_a_query_that_is_none_is_refused(net, kv, query, advice):
    with pytest.raises(UsageError, match=advice):
        rehearse_upgrade(net, kv, tally(), queries=[query])
