import pytest

from cannery import Reject


def test_votes_last(canister):
    """Votes are kept"""
    first = canister.vote.call("tea")
    replies = [first.result(), canister.vote("coffee"), canister.vote("tea")]
    counts = [canister.votes(option) for option in ("tea", "coffee", "water")]
    assert counts == [2, 1, 0], (
        f"After two votes for tea and one for coffee, tea, coffee and water have {counts}. "
        f"Only an update keeps its changes. This is what became of the first vote:\n\n{first.trace}"
    )
    assert replies == [1, 1, 2], f"vote should reply with the new count: [1, 1, 2], not {replies}."


def test_counting_is_free(canister):
    """Counting votes costs nothing"""
    call = canister.votes.call("tea")
    call.result()
    assert not call.cycles, (
        f"One call of votes cost the canister {call.cycles:,} cycles, because every node ran it. "
        "A method that only reads can be a query, which is free."
    )


def test_empty_option(canister):
    """A vote for nothing is refused"""
    try:
        reply = canister.vote("")
    except Reject:
        count = canister.votes("")
        assert count == 0, "The empty vote was refused, and still counted. A trap would undo it."
    else:
        pytest.fail(f'vote("") replied {reply!r}. It should trap.')
