import pytest

from cannery import Network, RejectCode, UsageError
from cannery.testing import rejects
from testing.canisters import COUNTER


@pytest.fixture(scope="module")
def counter():
    return Network().deploy(COUNTER, 0)


@pytest.mark.parametrize("code", [None, "IC0503", RejectCode.CANISTER_ERROR])
def test_it_catches_the_reject_that_it_expects(counter, code):
    with rejects(code, match="message: .odd") as caught:
        counter.fail()

    assert caught.reject.trace.method == "fail"


@pytest.mark.parametrize(
    ("expectation", "method", "complaint"),
    [
        (rejects(), "get", "raised none"),
        (rejects("IC0503"), "refuse", "Expected IC0503, but got CANISTER_REJECT, IC0406: odd"),
        (rejects(RejectCode.CANISTER_REJECT), "fail", "Expected CANISTER_REJECT, but got"),
        (rejects(match="even"), "refuse", "a match for 'even', but got IC0406: odd"),
    ],
)
def test_it_fails_on_anything_else(counter, expectation, method, complaint):
    with pytest.raises(AssertionError, match=complaint), expectation:
        counter[method]()


def test_a_slip_in_the_test_is_not_taken_for_a_reject(counter):
    with pytest.raises(UsageError, match="not a nat8"), rejects():
        counter.add(-1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"code": "trapped"}, "pass `match=`"), ({"code": 5}, "neither"), ({"match": "("}, "regular")],
)
def test_misuse(options, cause):
    with pytest.raises(UsageError, match=cause):
        rejects(**options)
