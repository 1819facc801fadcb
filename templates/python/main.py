"""A key-value store."""

from cannery.cdk import StableDict, nat64, query, update

# An upgrade wipes the heap, and with it any plain `dict`. A `StableDict` lives in stable memory,
# where the next version finds it by this name.
store = StableDict[str, nat64]("store")


@update
def insert(key: str, value: nat64) -> None:
    store[key] = value


@query
def lookup(key: str) -> nat64 | None:
    return store.get(key)
