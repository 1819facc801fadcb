def test_greeting(canister):
    """greet uses the name that it is given"""
    for name in ("Ada", "Zoë"):
        reply, wanted = canister.greet(name), f"Hello, {name}!"
        assert reply == wanted, f"greet({name!r}) replied {reply!r}. It should reply {wanted!r}."


def test_whoami(net, canister, alice, bob):
    """whoami tells each caller their own principal"""
    assert "whoami" in dir(canister), "There is no public method whoami yet. Add it as a query."
    for user in (alice, bob):
        reply = net.canister(canister, caller=user).whoami()
        assert reply == user, (
            f"{user!r} called whoami, and was told {reply!r}. Reply with the caller, "
            "as a principal and not as text."
        )
