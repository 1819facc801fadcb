"""The members are in stable memory, and the timer is set after an upgrade too."""

from cannery.cdk import StableDict, init, post_upgrade, query, set_interval, time_ns, update

members = StableDict[str, int]("members")


@init
@post_upgrade
def start() -> None:
    set_interval(3600, lambda: print(len(members), "members"))


@update
def join(name: str) -> None:
    members[name] = time_ns()


@query
def count() -> int:
    return len(members)
