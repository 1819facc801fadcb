"""Each source fails the build at its marked line, and is told the way out."""

import textwrap

import pytest

from cannery import BuildError, Network

MISTAKES = {
    "such as `key: str`": """
        @update  # here
        def put(key) -> None: ...
    """,
    "or `-> None`": """
        @update  # here
        def put(key: str): ...
    """,
    "`value` of `put`.*complex has no Candid type. Use": """
        @update  # here
        def put(key: str, value: complex) -> None: ...
    """,
    "result of `get`.*list must say what it holds": """
        @query  # here
        def get() -> list: ...
    """,
    "'Missing' is not defined.*import": """
        @query  # here
        def get() -> "Missing": ...
    """,
    "`keys` of `get` is variadic.*a list": """
        @query  # here
        def get(*keys: str) -> None: ...
    """,
    "already a method `get`, at main.py:3. Rename": """
        @query
        def get() -> None: ...
        @update(name="get")  # here
        def other() -> None: ...
    """,
    "already a method `sell`": """
        @canister
        class Shop:
            @update  # here
            def sell(self) -> None: ...
            @update
            def sell(self, count: int) -> None: ...
    """,
    "@query cannot wait. Use @composite_query": """
        @query  # here
        async def get() -> None: ...
    """,
    "@init cannot wait.*set_timer": """
        @init  # here
        async def start() -> None: ...
    """,
    "already a @init function": """
        @canister
        class Shop:
            def __init__(self) -> None: ...
        @init  # here
        def start() -> None: ...
    """,
    "same parameters as @init": """
        @init
        def start(limit: int) -> None: ...
        @post_upgrade  # here
        def restart(limit: str) -> None: ...
    """,
    "Nothing is passed to @heartbeat": """
        @heartbeat  # here
        def beat(count: int) -> None: ...
    """,
    "guard of `put` must be a plain function": """
        async def allowed() -> bool: ...
        @update(guard=allowed)  # here
        def put() -> None: ...
    """,
    "Put @update above every other decorator": """
        def for_admins(function): return lambda: function()
        @for_admins
        @update  # here
        def put() -> None: ...
    """,
    "Put @canister above the class": """
        class Shop:
            @update  # here
            def sell(self) -> None: ...
    """,
    "complex has no Candid type": """
        @canister
        class Shop:
            name: str
            price: complex  # here
    """,
    "Make it `async def`": """
        class Ledger(Service):
            def fee(self) -> nat: ...  # here
    """,
    "its options have names": """
        @update("put")  # here
        def put() -> None: ...
    """,
}


@pytest.mark.parametrize("advice", MISTAKES)
def test_a_mistake_fails_the_build(write, advice):
    source = "from cannery.cdk import *\n" + textwrap.dedent(MISTAKES[advice])
    line = source[: source.index("# here")].count("\n") + 1

    with pytest.raises(BuildError, match=advice) as caught:
        Network().deploy(write("main.py", source))

    assert f"main.py:{line}:" in str(caught.value)
