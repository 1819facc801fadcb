"""What mypy makes of canisters on the host."""

import subprocess
import sys
from pathlib import Path

import pytest

from cannery import cdk
from support.cdk import SOURCES

ROOT = Path(__file__).parents[2]

# In strict mode an `ignore` that silences nothing is an error, so each of these must be caught.
SAMPLE = """
    from typing import Protocol, assert_type

    from cannery.cdk import Principal, Service, call, gather, management, nat, query, update

    class Ledger(Service, Protocol):
        async def balance(self, owner: Principal) -> nat: ...

    @query(name="twice")
    def double(number: nat) -> nat:
        return 2 * number

    @update(guard=lambda: "no")  # type: ignore[arg-type]
    async def check(id: Principal) -> None:
        assert_type(double(1), int)
        assert_type(await call(id, "name", returns=str), str)
        assert_type(await call(id, "size", returns=nat), int)
        assert_type(await call(id, "names", returns=list[str]), list[str])
        both = await gather(Ledger.at(id).balance(id), management.raw_rand())
        assert_type(both, tuple[int, bytes])
        assert_type((await management.canister_status(id)).module_hash, bytes | None)
        double("1")  # type: ignore[arg-type]
        await Ledger.at(id).balance("me")  # type: ignore[arg-type]
        await Ledger.at(id).balanse(id)  # type: ignore[attr-defined]
        call(id, "forgotten")  # type: ignore[unused-coroutine]
"""


def test_mypy_accepts_the_examples_and_catches_mistakes(write):
    canisters = [*ROOT.glob("examples/*/*.py"), SOURCES / "probe.py", SOURCES / "manager.py"]
    command = [sys.executable, "-m", "mypy", write("sample.py", SAMPLE), *canisters]

    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)

    assert done.returncode == 0, done.stdout + done.stderr


def test_on_the_host_functions_stay_plain_and_the_system_refuses(monkeypatch):
    monkeypatch.setattr("cannery.cdk._decorators.declarations", [])

    assert cdk.update(name="size")(len)("abc") == 3
    with pytest.raises(RuntimeError, match="needs a running canister"):
        cdk.caller()
