"""Motoko canisters, in 32 bits and in 64 bits with enhanced orthogonal persistence."""

import pytest

from cannery import Network
from cannery.candid import NO_ARGUMENTS
from support.canisters import build_motoko
from support.shorthand import B, T, about, install, rejected, status, texts


@pytest.fixture(scope="module", params=[32, 64])
def width(request):
    return request.param


@pytest.fixture(scope="module")
def wasm(width):
    return build_motoko("Pantry.mo", width)


@pytest.fixture
def net():
    return Network()


@pytest.fixture
def pantry(net, wasm):
    return net.deploy(wasm)


@pytest.fixture
def jar(pantry):
    return pantry.stock("jam", 2 * T)


def test_an_actor_class_becomes_a_canister_that_its_creator_controls(net, pantry, jar):
    assert net.canister(jar).describe() == ("jam", 0)
    with net.caller(pantry):
        created = status(net, jar)
    assert created["settings"]["controllers"] == [pantry.id]
    assert 0 < 2 * T - 500 * B - created["cycles"] < 10 * B


def test_an_actor_class_needs_the_creation_fee(pantry):
    with rejected(4, "requires a fee of 500_000_000_000"):
        pantry.stock("air", 499 * B)


def test_calls_and_composite_queries(pantry, jar):
    assert [pantry.dip(jar), pantry.dip(jar)] == [1, 2]
    assert pantry.peek(jar) == ("jam", 2)


def test_a_callees_trap_is_caught_as_an_error(net, pantry, jar):
    assert pantry.drop(jar).startswith(f"IC0503: Error from Canister {jar}: ")
    assert texts(net, jar)[0].startswith("[TRAP]: the jar cracked")


def test_finally_runs_after_a_trap_in_a_callback(pantry, jar):
    with rejected("IC0503", "spilt"):
        pantry.spill(jar)
    assert pantry.timesTidied() == 1


def test_a_timer_calls_another_canister(net, pantry, jar):
    pantry.dipAfter(60, jar)
    net.advance(59)
    assert pantry.peek(jar) == ("jam", 0)
    net.advance(2)
    assert pantry.peek(jar) == ("jam", 1)


def test_an_upgrade_keeps_stable_variables_and_loses_the_rest(net, pantry, jar, wasm):
    pantry.visit()
    pantry.dipAfter(60, jar)
    net.upgrade(pantry, wasm)
    pantry.visit()
    net.advance(61)
    assert pantry.counts() == (2, 1)
    assert pantry.peek(jar) == ("jam", 0)


def test_a_canister_upgrades_the_actor_that_it_created(pantry, jar):
    pantry.dip(jar)
    pantry.relabel(jar, "honey")
    assert pantry.peek(jar) == ("honey", 1)


def test_only_a_persistent_heap_needs_the_upgrade_option(net, pantry, wasm, width):
    pantry.visit()
    plain = install(net, pantry, wasm, {"upgrade": None}, NO_ARGUMENTS)
    keep = install(net, pantry, wasm, {"upgrade": {"wasm_memory_persistence": "keep"}})
    accepted, refused = (keep, plain) if width == 64 else (plain, keep)
    accepted.result()
    with rejected("IC0504", "upgrade option"):
        refused.result()
    assert pantry.counts() == (1, 0)


def test_a_snapshot_takes_a_canister_back(net, pantry):
    pantry.visit()
    snapshot = net.management.take_canister_snapshot(about(pantry))
    pantry.visit()
    net.management.load_canister_snapshot(about(pantry, snapshot_id=snapshot["id"]))
    pantry.visit()
    assert pantry.counts() == (2, 2)


def test_an_instruction_costs_twice_as_much_in_64_bits(pantry, width):
    visit = pantry.visit.call()
    ingress = 1_200_000 + 2_000 * (300 + len("visit") + len(NO_ARGUMENTS))
    assert visit.cycles == ingress + 5_000_000 + visit.instructions * width // 32
