"""Stable structures and the codec in real canisters."""

import pytest

from cannery import Network, Reject

ENTRIES = 100_000
SOURCE = """
from dataclasses import dataclass, field

from cannery.cdk import StableDict, call, canister_id, instructions, nat64
from cannery.cdk import post_upgrade, query, update

@dataclass
class User:
    posts: list[str] = field(default_factory=list)
    EXTRA

type Tree[T] = T | list[Tree[T]]

squares = StableDict[nat64, nat64]("squares")
users = StableDict[str, User]("users")
upgrade_cost = 0

@post_upgrade
def measure() -> None:
    global upgrade_cost
    upgrade_cost = instructions()

@query
def last_upgrade() -> int:
    return upgrade_cost

@update
def fill(start: int, stop: int) -> None:
    for n in range(start, stop):
        squares[n] = n * n

@query
def total(start: nat64, stop: nat64) -> tuple[int, int]:
    return len(squares), sum(square for _, square in squares.range(start, stop))

@update
def work(start: int) -> int:
    '''Instructions for a hundred each of reads, removals and insertions, spread over the keys.'''
    keys = [(start + n * 7919) % len(squares) for n in range(100)]
    before = instructions()
    for key in keys:
        squares[key] = squares.pop(key)
    return instructions() - before

@update
def post(name: str, text: str) -> None:
    users.setdefault(name, User()).posts.append(text)
    if text == "trap":
        fill(10**6, 10**6 + 500)
        users["long" * 5000] = User(["x" * 100_000])
        raise ValueError(text)

@update
async def post_around_a_call(name: str) -> None:
    posts = users[name].posts
    posts.append("before")
    await call(canister_id(), "post", name, "meanwhile")
    posts.append("after")

@query
def user(name: str) -> User | None:
    return users.get(name)

@query
def echo(tree: Tree[str]) -> Tree[str]:
    return tree
"""


@pytest.fixture(scope="module")
def version(tmp_path_factory):
    def version(extra=""):
        path = tmp_path_factory.mktemp("stable") / "main.py"
        path.write_text(SOURCE.replace("EXTRA", extra))
        return path

    return version


@pytest.fixture(scope="module")
def deployed(version):
    net = Network()
    canister = net.deploy(version(), cycles=10**15)
    canister.fill(0, 1000)
    canister.post("ann", "hello")
    return net, canister


@pytest.fixture
def small(deployed):
    net = deployed[0].fork()
    return net, net.canister(deployed[1])


def test_many_entries_survive_an_upgrade_and_cost_little_more_than_few(small, version):
    net, canister = small
    module = version()

    def costs():
        net.upgrade(canister, module)
        return canister.last_upgrade(), canister.work(1)

    upgrade_of_few, work_on_few = costs()
    for start in range(1000, ENTRIES, 33_000):
        canister.fill(start, start + 33_000)
    upgrade_of_many, work_on_many = costs()

    # A larger number may land in another 64 KiB of the heap, which costs 160,000.
    assert upgrade_of_many == pytest.approx(upgrade_of_few, abs=500_000)
    assert work_on_many < 2 * work_on_few  # A hundred times the entries: one more level of tree.
    assert canister.total(0, ENTRIES) == (ENTRIES, sum(n * n for n in range(ENTRIES)))


def test_a_trap_undoes_what_the_message_stored(small):
    _, canister = small
    with pytest.raises(Reject, match="ValueError: trap"):
        canister.post("ann", "trap")
    canister.fill(1000, 1500)
    assert canister.user("ann") == {"posts": ["hello"]}
    assert canister.total(0, 10**7) == (1500, sum(n * n for n in range(1500)))


def test_a_value_stays_live_across_a_call(small):
    _, canister = small
    canister.post_around_a_call("ann")
    assert canister.user("ann") == {"posts": ["hello", "before", "meanwhile", "after"]}


def test_an_upgrade_may_add_an_optional_field_and_no_other(small, version):
    net, canister = small
    with pytest.raises(Reject, match=r"'users' .* value\.email is new and not optional"):
        net.upgrade(canister, version("email: str = ''"))
    assert canister.user("ann") == {"posts": ["hello"]}
    net.upgrade(canister, version("email: str | None = None"))
    assert canister.user("ann") == {"posts": ["hello"], "email": None}


def test_a_recursive_type_statement_is_a_variant(small):
    tree = {"Vec": [{"Text": "a"}, {"Vec": []}]}
    assert small[1].echo(tree) == tree


@pytest.mark.parametrize(
    ("message", "said"),
    [
        (b"DIDL\x01\x6d\x7f\x02\x71\x00\x00\xff\xff\xff\xff\x0f", "far more data"),
        (b"DIDL\x01\x6c\x01\x00\x00\x02\x71\x00\x00", "nested too deeply"),
        (b"DIDL\x00\x01\x71\xff\xff\xff\xff\xff\xff\x7f", "ends too soon"),
    ],
)
def test_a_hostile_message_is_a_cheap_reject(small, message, said):
    net, canister = small
    sent = net.submit(canister, "user", message)
    with pytest.raises(Reject, match=said):
        sent.result()
    assert sent.instructions < 100_000_000
