def test_every_minute(net, canister):
    """The bell rings once a minute"""
    net.advance(5 * 60 + 30)
    count = canister.rings()
    assert count == 5, (
        f"In five and a half minutes the bell rang {count} times, not 5. "
        "Set a timer that repeats every 60 seconds, in init."
    )


def test_cheap(net, canister):
    """Waiting costs next to nothing"""
    with net.billing(canister) as bill:
        net.advance(50)
    spent = bill.fees["instructions"]
    assert spent < 100_000_000, (
        f"In 50 seconds with no ring due, the canister spent {spent:,} cycles on running code. "
        f"A heartbeat is paid for in every round, even an empty one.\n\n{bill.project()}"
    )


def test_upgrade(net, canister, module):
    """The bell goes on ringing after an upgrade"""
    net.upgrade(canister, module)
    before = canister.rings()
    net.advance(2 * 60 + 30)
    count = canister.rings() - before
    assert count == 2, (
        f"In the two and a half minutes after an upgrade the bell rang {count} times, not 2. "
        "An upgrade cancels all timers and does not run init, so set yours in post_upgrade too."
    )
