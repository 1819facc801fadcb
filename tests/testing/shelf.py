"""A store of notes, with the bug that its init argument names."""

from cannery.cdk import (
    Principal,
    StableCell,
    StableDict,
    caller,
    init,
    query,
    time_ns,
    trap,
    update,
)

bug = StableCell[str]("bug", "")
notes = StableDict[str, tuple[Principal, int, int]]("notes")


@init
def start(name: str) -> None:
    bug.set(name)


@update
def put(key: str, value: int) -> None:
    if key in notes and notes[key][0] != caller() and bug.get() != "anyone":
        trap("It is someone else's.")
    notes[key] = caller(), value, time_ns()


@query
def get(key: str) -> int | None:
    if key not in notes:
        return None
    _, value, since = notes[key]
    return None if bug.get() == "expires" and time_ns() - since > 600 * 10**9 else value
