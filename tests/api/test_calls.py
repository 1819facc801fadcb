"""Deploying, handles, calls and their answers."""

import copy
import gzip
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from api.canisters import COUNTER, COUNTER_DID, COUNTER_WAT, COUNTER_WITHOUT_CANDID, ECHO, nat64
from cannery import Identity, Network, Principal, Reject, RejectCode, Subnet, UsageError
from support.wat import REPLY, canister, hook, update

ALICE, BOB = Principal.named("alice"), Principal.named("bob")


def test_a_module_comes_in_any_form(net, write):
    paths = (
        write("counter.wasm", COUNTER),
        str(write("counter.wasm.gz", gzip.compress(COUNTER))),
        write("counter.wat", COUNTER_WAT),
    )
    for module in COUNTER, *paths:
        assert net.deploy(module, 5, subnet=net.subnets[0]).add(1) == 6


def test_a_module_too_large_for_one_message_goes_in_chunks(net):
    padding = b"\0\x82\x80\xc0\x01" + b"\1x" + random.Random(0).randbytes(3 << 20)
    counter = net.deploy(COUNTER + padding, 5)
    assert counter.get() == 5
    assert net.management.stored_chunks({"canister_id": counter}) == []


def test_candid_comes_from_text_or_a_file_with_imports(net, write):
    write("types.did", "type Count = nat64;")
    importing = write(
        "a.did", 'import "types.did"; service : (Count) -> { add : (Count) -> (Count) }'
    )
    for candid in COUNTER_DID, write("b.did", COUNTER_DID), importing:
        assert net.deploy(COUNTER_WITHOUT_CANDID, 5, candid=candid).add(1) == 6


def test_without_candid_the_raw_calls_still_work(net):
    counter = net.deploy(COUNTER_WITHOUT_CANDID, arg=nat64(5))
    assert net.update(counter, "add", nat64(1)) == nat64(6)
    assert net.submit(counter.id, "add", nat64(1)).result() == nat64(7)
    assert net.query(str(counter.id), "get") == nat64(7)
    assert net.update(net.deploy(ECHO), "echo") == b"DIDL\0\0"
    with pytest.raises(UsageError, match="Pass `candid=`"):
        counter.get()
    assert net.canister(counter, candid=COUNTER_DID).get() == 7


def test_a_canister_installed_by_hand_brings_its_candid(net):
    created = net.management.provisional_create_canister_with_cycles({})
    net.management.install_code(
        {**created, "mode": "install", "wasm_module": COUNTER, "arg": nat64(3)}
    )
    assert net.canister(created["canister_id"]).get() == 3


def test_the_creation_fee_comes_out_of_the_cycles(net):
    left = net.balance(net.deploy(COUNTER, 0, cycles=10**12))
    assert 499 * 10**9 < left < 500 * 10**9


def test_a_failed_deploy_leaves_no_canister(net):
    next_id = net.fork().deploy(ECHO).id
    with pytest.raises(Reject, match="IC0502"):
        net.deploy(canister(hook("init", "unreachable")))
    with pytest.raises(UsageError, match="There is no canister"):
        net.balance(next_id)


def test_the_deployer_controls_unless_it_hands_over(net):
    with net.caller(ALICE):
        hers, his = net.deploy(ECHO), net.deploy(ECHO, settings={"controllers": [BOB]})
    for handle, controller in (hers, ALICE), (his, BOB):
        management = net.canister("aaaaa-aa", caller=controller)
        status = management.canister_status({"canister_id": handle})
        assert status["settings"]["controllers"] == [controller]
    with pytest.raises(Reject, match="IC0512"):
        net.upgrade(hers, ECHO)


def test_handles_follow_an_upgrade(net, counter):
    net.upgrade(counter, COUNTER_WITHOUT_CANDID, 9)
    assert counter.get() == 9
    net.upgrade(counter, ECHO, candid="service : { echo : (text) -> (text) }")
    assert counter.echo("a") == "a"
    assert not hasattr(counter, "get")


def test_id_is_a_handles_only_attribute_of_its_own(counter):
    assert isinstance(counter.id, Principal)
    assert counter["id"]() == 0
    assert {"id", "add", "get"} <= set(dir(counter))
    assert copy.deepcopy([counter])[0].add(1) == 1


def test_a_query_runs_no_round_and_is_free(net, counter):
    before = net.state_hash()
    call = counter.get.call()
    assert (call.done, call.result(), call.cycles) == (True, 0, 0)
    assert call.instructions > 0
    assert net.state_hash() == before


def test_a_submitted_query_is_replicated(counter):
    call = counter.get.submit()
    assert (call.done, call.result()) == (False, 0)
    assert [execution.kind for execution in call.trace.executions] == ["replicated query"]


def test_submitted_calls_wait_for_a_round(net, counter):
    calls = [counter.add.submit(1) for _ in range(3)]
    assert (counter.get(), any(call.done for call in calls)) == (0, False)
    net.tick()
    assert all(call.done for call in calls)
    assert [call.result() for call in calls] == [1, 2, 3]


def test_a_call_costs_what_mainnet_charges_for_a_nominal_envelope(net, counter):
    before = net.balance(counter)
    call = counter.add.call(1)
    ingress = 1_200_000 + 2_000 * (300 + len("add") + len(nat64(1)))
    assert call.cycles == before - net.balance(counter) == ingress + 5_000_000 + call.instructions


@pytest.mark.parametrize(("subnet", "factor"), [(Subnet(nodes=26), 2), (Subnet(kind="system"), 0)])
def test_fees_depend_on_the_subnet(counter, subnet, factor):
    elsewhere = Network([subnet]).deploy(COUNTER, 0)
    assert elsewhere.add.call(1).cycles == factor * counter.add.call(1).cycles


def test_a_trace_is_the_tree_of_calls_and_the_totals_cover_it(net, counter):
    before = net.balance(counter)
    with net.caller(ALICE):
        call = counter.add_through_self.call(2)
    outer, inner = call.trace.walk()
    assert (outer.caller, outer.method, outer.calls) == (ALICE, "add_through_self", [inner])
    assert (inner.caller, inner.arg, inner.reply) == (counter.id, nat64(2), nat64(2))
    assert [execution.kind for execution in outer.executions] == ["update", "reply callback"]
    assert call.instructions == outer.instructions + inner.instructions
    assert call.cycles == outer.cycles + inner.cycles == before - net.balance(counter)
    assert repr(inner).startswith(f"{counter.id} 'add': replied")


@pytest.mark.parametrize("cycles", [None, 5], ids=["direct", "through the proxy"])
@pytest.mark.parametrize(
    ("method", "code", "error_code", "text"),
    [
        ("refuse", RejectCode.CANISTER_REJECT, "IC0406", "IC0101: no"),
        ("trap", RejectCode.CANISTER_ERROR, "IC0503", "Error from Canister"),
        ("missing", RejectCode.CANISTER_ERROR, "IC0536", "Error from Canister"),
    ],
)
def test_a_reject_carries_its_codes(net, counter, cycles, method, code, error_code, text):
    with pytest.raises(Reject) as caught:
        net.update(net.canister(counter, cycles=cycles), method)
    reject = caught.value
    assert (reject.code, reject.error_code) == (code, error_code)
    assert reject.message.startswith(text)
    assert list(reject.trace.walk())[-1].method == method
    assert str(pickle.loads(pickle.dumps(reject))) == f"{error_code}: {reject.message}"


def test_a_finished_call_raises_its_reject_only_when_asked(counter):
    call = counter.trap.call()
    assert call.done
    assert call.trace.executions[0].failed
    with pytest.raises(Reject, match="'no'"):
        call.result()


def test_an_unknown_canister_is_a_reject(net):
    for call in net.update, net.query:
        with pytest.raises(Reject, match="IC0301") as caught:
            call("ryjl3-tyaaa-aaaaa-aaaba-cai", "get")
        assert caught.value.code == RejectCode.DESTINATION_INVALID


def test_the_innermost_choice_of_caller_wins(net, counter):
    default = counter.whoami()
    with net.caller(ALICE):
        with pytest.raises(Reject), net.caller(BOB):  # noqa: PT012
            assert counter.whoami() == BOB
            counter.trap()
        assert counter.whoami() == ALICE
        assert net.canister(counter, caller=Principal.anonymous()).whoami() == Principal(
            "2vxsx-fae"
        )
        assert Network().deploy(COUNTER, 0).whoami() == default
    assert counter.whoami() == default != ALICE


def test_an_identity_or_a_handle_can_be_the_caller(net, counter):
    identity = Identity()
    assert net.canister(counter, caller=identity).whoami() == identity.principal
    assert net.canister(counter, caller=counter).whoami() == counter.id


def test_cycles_go_through_a_proxy_and_the_rest_is_refunded(net, counter):
    next_id = net.fork().deploy(ECHO).id
    paying, before = net.canister(counter, cycles=10**12), net.balance(counter)
    call = paying.take.submit(4 * 10**11)
    assert call.result() == 4 * 10**11
    (taken,) = call.trace.calls
    assert (taken.attached, taken.refund) == (10**12, 6 * 10**11)
    assert net.balance(counter) == before + 4 * 10**11 - taken.cycles
    assert paying.whoami() == call.trace.canister
    assert paying.get() == 0
    assert net.deploy(ECHO).id == next_id


def test_the_management_canister_takes_cycles_too(net, counter):
    before = net.balance(counter)
    net.canister(net.management, cycles=2**100).deposit_cycles({"canister_id": counter})
    assert net.balance(counter) == before + 2**100


def test_prints_are_passed_on_and_those_of_updates_are_logged():
    heard = []
    net = Network(on_print=lambda canister, text: heard.append((canister, text)))
    counter = net.deploy(COUNTER, 0)
    counter.say()
    said_at = net.time_ns
    counter.whisper()
    net.fork().canister(counter).say()
    assert heard == [(counter.id, b"add"), (counter.id, b"no"), (counter.id, b"add")]
    assert [(it.index, it.time_ns, it.text) for it in net.logs(counter)] == [(0, said_at, "add")]


def test_prints_while_inspecting_a_message_are_passed_on():
    heard = []
    net = Network(on_print=lambda _, text: heard.append(text))
    inspect = hook("inspect_message", "(call $debug_print (i32.const 0) (i32.const 1))")
    with pytest.raises(Reject, match="IC0406"):
        net.update(net.deploy(canister(inspect, update("run", REPLY))), "run")
    assert heard == [b"\0"]


def test_on_print_may_use_the_network():
    counts = []
    net = Network(on_print=lambda canister, _: counts.append(net.canister(canister).get()))
    net.deploy(COUNTER, 4).say()
    assert counts == [4]


def test_threads_share_a_network_but_not_their_callers(net, counter):
    def work(name):
        with net.caller(Principal.named(name)):
            counts = [counter.add_through_self(1) for _ in range(25)]
            assert counter.whoami() == Principal.named(name)
        return counts

    with ThreadPoolExecutor(4) as threads:
        counts = [count for it in threads.map(work, "abcd") for count in it]
    assert sorted(counts) == list(range(1, 101))


def test_forks_run_side_by_side_in_threads(net, counter):
    def work(step):
        mine = net.fork().canister(counter)
        return [mine.add(step) for _ in range(100)][-1]

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(work, [1, 2, 3, 4])) == [100, 200, 300, 400]
    assert counter.get() == 0
