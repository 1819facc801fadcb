import pytest

from cannery import Network, Principal, Reject, RejectCode
from cannery.testing import rejects


@pytest.fixture(scope="module")
def deployed():
    """Bob and Carol follow Alice."""
    net = Network()
    alice, bob, carol = (net.deploy("user.py", name) for name in ("Alice", "Bob", "Carol"))
    bob.follow(alice)
    carol.follow(alice)
    return net, alice, bob, carol


@pytest.fixture
def world(deployed):
    with deployed[0].rollback():
        yield deployed


def timeline(user, limit=10):
    return [(post["author"], post["text"]) for post in user.get_timeline(limit)]


def test_a_post_reaches_its_author_and_their_followers_only(world):
    _, alice, bob, carol = world

    assert alice.create_post("Hello") == 2
    assert bob.create_post("Anyone?") == 0

    assert timeline(alice) == timeline(carol) == [("Alice", "Hello")]
    assert timeline(bob) == [("Bob", "Anyone?"), ("Alice", "Hello")]
    assert timeline(bob, limit=1) == [("Bob", "Anyone?")]


def test_unfollowing_stops_the_posts(world):
    _, alice, bob, _ = world

    bob.unfollow(alice)

    assert alice.create_post("Hello") == 1
    assert timeline(bob) == []


def test_only_a_user_who_answers_can_be_followed(world):
    net, _, bob, carol = world
    net.management.stop_canister({"canister_id": carol})

    for nobody in (carol, Principal.named("no canister"), Principal("aaaaa-aa")):
        with rejects(RejectCode.CANISTER_REJECT, match="Cannot follow"):
            bob.follow(nobody)


def test_a_user_who_does_not_answer_can_be_unfollowed(world):
    net, alice, bob, _ = world
    net.management.stop_canister({"canister_id": alice})

    bob.unfollow(alice)

    net.management.start_canister({"canister_id": alice})
    assert alice.create_post("Back again") == 1
    assert timeline(bob) == []


def test_a_stopped_follower_does_not_hold_up_the_others(world):
    net, alice, bob, carol = world
    net.management.stop_canister({"canister_id": bob})

    assert alice.create_post("Hello") == 1
    assert timeline(carol) == [("Alice", "Hello")]


def test_nobody_posts_in_the_name_of_another(world):
    net, alice, bob, _ = world

    with net.caller(Principal.named("mallory")):
        with pytest.raises(Reject, match="may not call create_post"):
            alice.create_post("I quit")
        with pytest.raises(Reject, match="may not call store_post"):
            bob.store_post(0, "Buy now")

    assert timeline(alice) == timeline(bob) == []


def test_a_long_post_is_refused(world):
    _, alice, bob, _ = world

    with pytest.raises(Reject, match="at most 280"):
        alice.create_post("x" * 281)

    assert timeline(alice) == timeline(bob) == []


def test_posts_and_followers_survive_an_upgrade(world):
    net, alice, _, _ = world
    alice.create_post("Before")

    net.upgrade(alice, "user.py", "Only init reads this")

    assert alice.create_post("After") == 2
    assert timeline(alice) == [("Alice", "After"), ("Alice", "Before")]
