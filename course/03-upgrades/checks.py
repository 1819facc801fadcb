MESSAGES = ["Zoë was here", "Ada too", "Ada too"]


def test_order(canister):
    """Entries come back in the order of signing"""
    for message in MESSAGES:
        canister.sign(message)
    found = canister.entries()
    assert found == MESSAGES, f"The guests wrote {MESSAGES}, and entries replied {found}."


def test_upgrade(net, canister, module):
    """Entries survive an upgrade, and new ones follow them"""
    canister.sign("before")
    net.upgrade(canister, module)
    found = canister.entries()
    assert found == ["before"], (
        f"The book held ['before'], and after an upgrade it holds {found}. An upgrade wipes the "
        "heap, so keep the entries in stable memory."
    )
    canister.sign("after")
    found = canister.entries()
    assert found == ["before", "after"], (
        f"Signing after the upgrade left {found}, not ['before', 'after']. "
        "Is there a counter on the heap, which began again?"
    )


def test_no_hook(net, canister, module):
    """Entries survive an upgrade that skips pre_upgrade"""
    canister.sign("before")
    net.upgrade(canister, module, skip_pre_upgrade=True)
    found = canister.entries()
    assert found == ["before"], (
        f"With pre_upgrade skipped, the book went from ['before'] to {found}. "
        "Each entry should go to stable memory as soon as it is signed."
    )
