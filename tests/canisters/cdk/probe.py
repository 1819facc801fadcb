"""Uses each part of the CDK. `events` notes what happened, so that a trap's undoing shows."""

import asyncio
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Protocol

from cannery import cdk
from cannery.cdk import CallError, Principal, call, gather, nat, nat8, query, update

events: list[str] = []
locks: set[str] = set()
timers: dict[str, cdk.Timer] = {}


@dataclass
class Point:
    x: int
    y: int


class Peer(cdk.Service, Protocol):
    @query
    async def divide(self, a: int, b: int = 2) -> tuple[int, int]: ...
    @update(name="accept")
    async def pay(self, most: nat) -> nat: ...
    def note(self, event: str) -> None: ...
    async def halves(self, peer: "Peer", a: int, b: int) -> list[int]: ...


@cdk.init
@cdk.post_upgrade
def start(greeting: str) -> None:
    events.append(greeting)


@cdk.pre_upgrade
def leave() -> None:
    print("leaving with", len(events))


@cdk.inspect_message
def inspect(method: str) -> bool:
    return method != "for_canisters"


@cdk.on_low_wasm_memory
def low() -> None:
    events.append("low")


@query
def seen() -> list[str]:
    return events[1:]


@query
def greeting() -> str:
    return events[0]


@query
def held() -> list[str]:
    return sorted(locks)


@update
def note(event: str) -> None:
    events.append(event)


@update
def for_canisters() -> str:
    return "in"


@query
def divide(a: int, b: int) -> tuple[int, int]:
    return divmod(a, b)


@query(name="mirror point")
def mirror(point: Point) -> Point:
    return Point(point.y, point.x)


@update
def byte(value: int) -> nat8:
    events.append("byte")
    return value


@update
def fail(how: str) -> None:
    events.append(how)
    if how == "reject":
        try:
            cdk.reject("no thanks")
        except Exception:  # noqa: BLE001
            events.append("swallowed")
    if how == "trap":
        cdk.trap("enough")
    try:
        parse(how)
    except ValueError as error:
        raise LookupError("not a number") from error


def parse(text: str) -> int:
    return int(text)


@update(guard=cdk.is_controller)
def for_controllers(number: int) -> int:
    return number


@query(guard=lambda: "go away")  # type: ignore[arg-type]
def badly_guarded() -> None:
    pass


@update
async def context() -> tuple[Principal, Principal, Principal, nat, str | None, nat]:
    before, spent = cdk.caller(), cdk.instructions()
    await pause()
    assert cdk.instructions() > spent
    facts = cdk.time_ns(), cdk.env_var("MODE"), cdk.cycles_balance()
    return before, cdk.caller(), cdk.canister_id(), *facts


@update
def certify(data: bytes) -> None:
    cdk.set_certified_data(data)


@query
def certificate() -> bytes | None:
    return cdk.data_certificate()


@update
def accept(most: nat) -> nat:
    return cdk.accept_cycles(most)


@query
def secret() -> bytes:
    return secrets.token_bytes(16)


@update
def seed() -> None:
    cdk.set_timer(0, cdk.seed_randomness)


async def pause(times: int = 1) -> None:
    for _ in range(times):
        await call("aaaaa-aa", "raw_rand")


@update
async def slow(pauses: nat) -> nat:
    await pause(pauses)
    return pauses


@update
async def by_name(peer: Principal) -> str:
    results = await gather(
        call(peer, "divide", 7, 2, returns=tuple[int, int]),
        call(str(peer), "mirror point", Point(1, 2), returns=Point),
        call(peer, "slow", 1, takes=[nat], returns=int),
        call(peer, "for_canisters"),
        cdk.call_raw(peer, "for_canisters", cdk.encode()),
    )
    return repr(results)


@update
async def by_service(peer: Peer) -> str:
    peer.note("one-way")
    cdk.notify(peer.principal, "fail", "trap")
    divided = await peer.divide(9), await peer.divide(b=4, a=9)
    paid = await Peer.at(peer.principal, cycles=1000).pay(300)
    return repr((divided, paid, cdk.cycles_refunded()))


@cdk.composite_query
async def halves(peer: Peer, a: int, b: int) -> list[int]:
    return [half for half, _ in await gather(peer.divide(a), peer.divide(b))]


@update
async def attempt(peer: Principal, method: str, arg: bytes, timeout: nat | None) -> tuple[str, str]:
    try:
        await cdk.call_raw(peer, method, arg, timeout=timeout)
        await call(peer, "greeting", returns=int)
    except CallError as error:
        return error.code.name, error.message
    return "", ""


@update
async def flood(peer: Peer, calls: nat) -> list[str]:
    results = await gather(*(peer.divide(n) for n in range(calls)), return_exceptions=True)
    return [it.code.name if isinstance(it, CallError) else str(it) for it in results]


@update
async def misuse(how: str) -> None:
    if how == "cycles":
        await call("aaaaa-aa", "raw_rand", cycles=-1)
    elif how == "timeout":
        await call("aaaaa-aa", "raw_rand", timeout=-1)
    elif how == "canister":
        await call("nonsense", "raw_rand")
    elif how == "timer":
        cdk.set_interval(-1, print)
    else:
        await gather([pause()])  # type: ignore[call-overload]


@update
async def sleep() -> None:
    await asyncio.sleep(0)


@contextmanager
def lock(name: str) -> Iterator[None]:
    locks.add(name)
    try:
        yield
    finally:
        locks.remove(name)
        events.append(f"released {name}")


async def work(name: str, pauses: int, ending: str) -> str:
    with lock(name):
        try:
            await pause(pauses)
            events.append(f"{name} worked")
            if ending == "call":
                await call(cdk.canister_id(), "missing")
            elif ending == "nested":
                await gather(work("inner", 1, "trap"), work("other", 2, "return"))
            elif ending == "reject":
                cdk.reject("no thanks")
            elif ending == "raise":
                raise ValueError(name)
            elif ending != "return":
                cdk.trap(name)
        finally:
            if ending == "trap and call":
                await pause()
            elif ending == "trap and gather":
                await gather(pause())
            elif ending == "trap and reject":
                cdk.reject("too late")
    return name


@update
async def locked(ending: str) -> str:
    return await work("method", 1, ending)


@update
async def stubborn() -> str:
    with lock("outer"):
        try:
            return await work("method", 1, "trap")
        except BaseException:  # noqa: BLE001
            return "carried on"


@update
async def together(branches: list[tuple[str, nat, str]], lenient: bool) -> list[str]:
    with lock("method"):
        results = await gather(*(work(*it) for it in branches), return_exceptions=lenient)
    return list(map(repr, results))


@update
def schedule(name: str, seconds: int, repeats: bool, pauses: nat, traps: bool) -> None:
    def fire() -> None:
        events.append(name)
        if name.startswith("cancel "):
            cancel(name.removeprefix("cancel "))
        if traps:
            print("firing", name)
            raise RuntimeError

    async def fire_later() -> None:
        await pause(pauses)
        fire()

    plan = cdk.set_interval if repeats else cdk.set_timer
    timers[name] = plan(timedelta(seconds=seconds), fire_later if pauses else fire)


@update
def schedule_many(count: nat) -> None:
    for number in range(count):
        schedule(str(number), 1, repeats=False, pauses=0, traps=False)


@update
def cancel(name: str) -> None:
    timers[name].cancel()
