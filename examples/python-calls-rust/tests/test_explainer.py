import pytest

from cannery import Network, Reject


@pytest.fixture(scope="module")
def deployed():
    net = Network()
    primes, explainer = net.deploy("primes"), net.deploy("explainer")
    explainer.connect(primes)
    return net, primes, explainer


def test_a_query_calls_rust(deployed):
    _, _, explainer = deployed

    assert explainer.explain(360) == "360 = 2^3 * 3^2 * 5"


def test_an_update_makes_several_calls_and_reads_their_errors(deployed):
    _, _, explainer = deployed

    assert explainer.explain_all([97, 1, 2**32 + 1]) == [
        "97 = 97",
        "1 has no prime factors",
        "4294967297 = 641 * 6700417",
    ]


def test_a_failed_call_is_passed_on(deployed):
    net, primes, explainer = deployed

    with net.rollback():
        net.management.stop_canister({"canister_id": primes})
        with pytest.raises(Reject, match="The primes canister did not answer"):
            explainer.explain_all([6, 10])
