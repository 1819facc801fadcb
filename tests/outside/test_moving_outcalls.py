"""An outcall's transform runs in its canister, so the outcall goes where that goes."""

import pytest

from cannery import HttpResponse, Network, Subnet
from support.oracle import ORACLE
from support.shorthand import T

URL = "https://example.test/price"


@pytest.mark.parametrize("rounds", range(1, 4))
def test_an_outcall_moves_with_its_canister(rounds):
    net = Network([Subnet(), Subnet(nodes=34)])
    oracle = net.deploy(ORACLE, cycles=1_000 * T)
    call = oracle.fetch_tidily.submit(URL)
    net.tick(rounds)

    net.migrate(oracle, 1)

    (outcall,) = net.outcalls()
    assert outcall.nodes == 34
    outcall.respond([HttpResponse(body=b"42", headers={"id": str(it)}) for it in range(34)])
    assert call.result() == b"42"
