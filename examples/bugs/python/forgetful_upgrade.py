"""An upgrade wipes the heap and cancels the timers, and nothing here brings either back."""

from cannery.cdk import init, query, set_interval, time_ns, update

members: dict[str, int] = {}


@init
def start() -> None:
    set_interval(3600, lambda: print(len(members), "members"))


@update
def join(name: str) -> None:
    members[name] = time_ns()


@query
def count() -> int:
    return len(members)
