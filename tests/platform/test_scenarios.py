"""What goes wrong for developers on other local networks, with the stock Rust CDK."""

import pytest

from support.shorthand import ABSENT, SECOND, texts


@pytest.fixture
def sender(net, courier_wasm):
    return net.deploy(courier_wasm)


@pytest.fixture
def receiver(net, courier_wasm):
    return net.deploy(courier_wasm)


def test_an_hour_passes_with_a_call_pending(net, sender, receiver):
    twin = net.fork()
    calls = [it.canister(sender).send.submit(receiver.id) for it in (net, twin)]
    net.advance(3_600)
    twin.advance(3_600)
    assert all(call.done for call in calls)
    assert [call.result() for call in calls] == [{"Ok": 1}] * 2
    assert net.state_hash() == twin.state_hash()


def test_a_timer_awaits_another_canister(net, sender, receiver):
    sender.send_after(60, receiver.id)
    due = net.time_ns + 60 * SECOND
    net.advance(59)
    assert receiver.parcels() == 0
    net.advance(2)
    assert sender.receipts() == [(due, 1)]


def test_a_trap_in_a_timer_is_shown(net, sender):
    sender.send_after(60, ABSENT)
    net.advance(61)
    traps = [text for text in texts(net, sender) if text.startswith("[TRAP]")]
    assert "the parcel was lost" in traps[0]
    assert f"Canister {ABSENT} not found" in traps[0]


def test_one_message_starts_600_calls_to_one_callee(sender, receiver):
    results = sender.send_many(receiver.id, 600)
    assert results[:500] == [{"Ok": number} for number in range(1, 501)]
    assert results[500:] == [{"Err": "call perform failed"}] * 100
    assert receiver.parcels() == 500
