"""Seeded histories of calls, faults, moves and waits. `CANNERY_SEEDS` is how many of them."""

import os
import random
from contextlib import suppress

import pytest

from cannery import Halted, Network, Subnet
from cannery.faults import Crash, Crowd, Partition, Silent, Slow, Stall, TwoFaced
from support.penpal import Penpal
from support.shorthand import T, about

SEEDS = int(os.environ.get("CANNERY_SEEDS", "6"))
SUBNETS, NODES = 3, 4


def some_fault(choose):
    subnet, other = choose.sample(range(SUBNETS), 2)
    node = choose.randrange(NODES)
    details = {Stall: other, Crowd: 20, Partition: [node]}
    kind = choose.choice([Crash, Silent, TwoFaced, Slow, Stall, *details])
    return kind(details.get(kind, node), subnet=subnet)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_no_call_or_cycle_is_lost_or_repeated(timing, seed):
    choose = random.Random(seed)
    net = Network([Subnet(NODES, "system")] * SUBNETS, timing=timing, seed=seed)  # with no fees
    pals = [Penpal.deploy(net, number % SUBNETS, cycles=T) for number in range(4)]
    batches, others = {}, []
    for first in range(0, 600, 3):
        sender, reader = choose.choices(pals, k=2)
        with suppress(Halted):
            match choose.randrange(12):
                case 0:
                    net.inject(some_fault(choose))
                case 1:
                    net.heal()
                case 2:
                    net.migrate(reader, choose.randrange(SUBNETS))
                case 3:
                    net.advance(choose.choice([0.05, 0.5, 3]))
                case 4:
                    net.tick()
                case 5:
                    others.append(net.management.canister_status.submit(about(reader)))
                case 6:
                    others.append(sender.write(10**4))
                case _:
                    batches[first] = sender, reader, sender.send(reader, first, 3, cycles=1000)
    net.heal()
    net.settle()

    for call in (*others, *(it[2] for it in batches.values())):
        call.result()
    for pal in pals:
        sent, got = ([key for key, it in batches.items() if it[end] is pal] for end in (0, 1))
        letters = [it for it in pal.letters() if it < 10**4]
        assert pal.answers() == [(first + step, 0) for first in sent for step in range(3)]
        assert sorted(letters) == [first + step for first in got for step in range(3)]
        assert all(letters.index(it) < letters.index(it + 1) for it in letters if it % 3 < 2)
        assert net.balance(pal) == T + 1500 * (len(got) - len(sent))
