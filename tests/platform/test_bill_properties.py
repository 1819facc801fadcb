"""Random trees of calls: bills add up, repricing is exact, and looking changes nothing."""

from collections import Counter
from functools import cache
from random import Random

import pytest

from cannery import HttpResponse, Network, Principal, Subnet
from support import puppet as do
from support.puppet import REPLY, Puppet, call
from support.shorthand import ABSENT, B, M, T, about

RENT = "memory", "compute_allocation"
SEEDS = range(25)
MIXED = Subnet(), Subnet(nodes=34), Subnet(kind="system")


@pytest.fixture(scope="module")
def stage(puppet_wasm):
    """Gives a fork of a network with four puppets, spread over its subnets."""

    @cache
    def prepare(subnets, **options):
        net = Network(subnets, **options)
        places = (it % len(subnets) for it in range(4))
        return net, [net.deploy(puppet_wasm, [], cycles=10**17, subnet=it) for it in places]

    def stage(subnets, **options):
        original, handles = prepare(tuple(subnets), **options)
        net = original.fork()
        net.mock_http(lambda _: HttpResponse(200, b"fine"))
        return net, [Puppet(net.canister(it)) for it in handles]

    return stage


class Playwright:
    """Writes random scripts, `without` the errands of those names."""

    def __init__(self, puppets, seed, without):
        self.puppets, self.random, self.without = puppets, Random(seed), without

    def script(self, depth=0):
        steps = [self.step(depth) for _ in range(self.random.randint(1, 3))]
        endings = [[REPLY]] * 5 + [[do.trap("no")], [do.reject("no")], []]
        return [*steps, *self.random.choice(endings)]

    def step(self, depth):
        choice = self.random.choice
        if depth >= 3 or self.random.random() < 0.4:
            return choice([it for name, it in self.errands().items() if name not in self.without])
        return call(
            choice([*self.puppets, *self.puppets, ABSENT]),
            *self.script(depth + 1),
            method=choice(["run"] * 6 + ["read", "missing"]),
            cycles=choice([0, 1, self.random.randrange(T)]),
            timeout=choice([None, 200]),
            then=choice([None, [REPLY], [REPLY], self.script(depth + 2)]),
            cleanup=choice([None, [do.work(M)]]),
        )

    def errands(self):
        below, someone = self.random.randrange, about(self.random.choice(self.puppets))
        key = {"curve": "secp256k1", "name": "test_key_1"}
        signing = {"message_hash": bytes(32), "derivation_path": [], "key_id": key}
        fetching = {"url": "https://example.com", "method": "get", "headers": []}
        return {
            "take some": do.accept(below(T)),
            "take all": do.accept(T),
            "burn": do.burn_cycles(below(B)),
            "work": do.work(below(M)),
            "write": do.scribble(below(1, 300_000)),
            "draw": do.manage("raw_rand"),
            "create": do.manage("create_canister", {}, cycles=5 * T),
            "underpay": do.manage("create_canister", {}, cycles=B),
            "deposit": do.manage("deposit_cycles", someone, cycles=below(T)),
            "status": do.manage("canister_status", someone),
            "fetch": do.manage("http_request", fetching, cycles=T),
            "sign": do.manage("sign_with_ecdsa", signing, cycles=T),
        }


def play(net, puppets, seed, without=()):
    """Several calls at once, of which some are a user's own to the management canister."""
    writer, manager = Playwright(puppets, seed, without), net.management
    choice = writer.random.choice
    calls = [choice(puppets).submit(*writer.script()) for _ in range(5)]
    calls += [
        manager.provisional_top_up_canister.submit(about(choice(puppets), amount=T)),
        manager.upload_chunk.submit(about(choice(puppets), chunk=bytes(999))),
    ]
    net.settle()
    assert all(it.done for it in calls)
    return calls


def balances(net):
    ids = map(Principal.from_bytes, net._core.canister_ids())
    return Counter({it: net.balance(it) for it in ids})


def fees_of(bills):
    fees = Counter()
    for line in (line for bill in bills for line in bill.lines):
        fees.update({(line.canister, kind): cycles for kind, cycles in line.fees.items()})
    return fees


@pytest.mark.parametrize("timing", ["instant", "mainnet"])
def test_bills_add_up_to_the_change_in_every_balance(stage, timing):
    kinds = set()
    for seed in SEEDS:
        net, puppets = stage(MIXED, timing=timing)
        before = balances(net)
        with net.billing() as period:
            calls = play(net, puppets, seed)
            net.advance(100)
        bills = [it.bill for it in calls]
        assert [it.total for it in bills] == [it.cycles for it in calls], seed

        for canister, balance in balances(net).items():
            rent = sum(period[canister].fees[kind] for kind in RENT)
            by_calls = sum(it[canister].change for it in bills if canister in it)
            change = balance - before[canister]
            assert change == by_calls - rent == period[canister].change, (seed, canister)
        # A call's fees come from events, and a period's from each canister's own account.
        not_rent = {key: it for key, it in fees_of([period]).items() if key[1] not in RENT}
        assert fees_of(bills) == Counter(not_rent), seed
        kinds |= period.fees.keys()
    every = "ingress instructions transmission outcall signature creation burned memory"
    assert kinds == set(every.split())


@pytest.mark.parametrize("timing", ["instant", "mainnet"])
def test_observing_changes_no_hash_and_no_answer(stage, timing):
    hashes = set()
    for seed in SEEDS[:6]:
        (watched, puppets), (blind, others) = (stage(MIXED, timing=timing) for _ in range(2))
        blind.tracing = False
        with watched.billing() as period:
            seen = play(watched, puppets, seed)
        for it in seen:
            assert all(map(str, [it.trace, it.bill.reprice(nodes=7).project(1), period]))
        unseen = play(blind, others, seed)
        assert [it.trace for it in unseen] == [None] * len(seen)
        assert [it._exchange.answer() for it in seen] == [it._exchange.answer() for it in unseen]
        assert watched.state_hash() == blind.state_hash(), seed
        hashes.add(watched.state_hash())
    assert len(hashes) == 6


@pytest.mark.parametrize(
    ("start", "nodes", "profile"),
    [
        (Subnet(), 34, "2026-08"),
        (Subnet(), 13, "2025-10"),
        (Subnet(nodes=34), 7, "2025-10"),
        (Subnet(kind="system"), 28, "2026-08"),
    ],
)
def test_repricing_gives_what_running_there_does(stage, start, nodes, profile):
    # These show prices to the canister, which then does other work. And a system subnet's
    # canisters sign for nothing, so there is no usage to price.
    unfair = {"status", "underpay", *(["sign"] if start.kind == "system" else [])}
    for seed in SEEDS:
        here = play(*stage([start]), seed, without=unfair)
        there = play(*stage([Subnet(nodes)], profile=profile), seed, without=unfair)
        for ours, theirs in zip(here, there, strict=True):
            repriced = ours.bill.reprice(nodes=nodes, profile=profile, kind="application")
            assert fees_of([repriced]) == fees_of([theirs.bill]), seed
            assert not repriced.is_estimate
        assert fees_of(it.bill for it in here) != fees_of(it.bill for it in there)
