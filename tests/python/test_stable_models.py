"""The stable structures against Python's own, on the host."""

from dataclasses import dataclass
from random import Random
from typing import Literal, NamedTuple

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cannery import Principal
from cannery.cdk import _stable, int16, nat, nat64
from cannery.cdk._stable import StableDict, StableList, StableSet
from support.stable import Audit, Host


@pytest.fixture
def host(monkeypatch):
    yield (host := Host(monkeypatch))
    host.forget()


def random_key(rng, style):
    number = rng.randrange(3000)
    if style == "short":
        return b"%d" % number
    if style == "wide":  # Few fit in a node, so that the tree is deep.
        return b"\0" * 40 + b"%d" % number
    return b"k" * (number % 5 * 50 if number % 97 else 9000) + b"%d" % number


@pytest.mark.parametrize("style", ["short", "wide", "long"])
def test_a_dict_follows_its_model_as_it_grows_and_shrinks(host, style):
    rng, model = Random(style), {}
    for chance_to_put in (0.9, 0.6, 0.1, 0.9, 0.3):
        host.upgrade()
        stored = StableDict[bytes, bytes]("d")
        for _ in range(2500):
            key = random_key(rng, style)
            if rng.random() < chance_to_put:
                size = rng.choice([0, 9, 100, 140, 160, 250, 700, rng.choice([4085, 9000])])
                stored[key] = model[key] = rng.randbytes(size)
            else:
                assert stored.pop(key, None) == model.pop(key, None)
        ordered = sorted(model.items())
        assert (len(stored), list(stored.items())) == (len(model), ordered)
        for _ in range(5):
            start, stop = random_key(rng, style), random_key(rng, style)
            within = [item for item in ordered if start <= item[0] < stop]
            assert list(stored.range(start, stop)) == within
            assert list(stored.range(start, stop, reverse=True)) == within[::-1]
        assert len(Audit(host.memory).trees["d"]) == len(model)
    for key in stored:
        del stored[key]
    assert host.end() - Audit(host.memory).free == 2 * 4096 + 64  # Header, directory, anchor.


def test_a_list_follows_its_model_and_items_stay_live_as_they_move(host):
    rng, model = Random(1), []
    for _ in range(7):
        host.upgrade()
        stored = StableList[list[int]]("l")
        for step in range(60):
            at, to = rng.randint(-len(model) - 2, len(model) + 2), rng.randint(-9, len(model))
            cut = slice(at, at + to % 9, rng.choice([1, 1, 2, -1]))
            operation = rng.choice([
                "it.append([step])",
                "it.extend([n] * (n % 90) for n in range(12))",
                "it.insert(at, [step])",
                "it.pop(at)",
                "it.pop(0)",
                "it.pop()",
                "it[cut]",
                "it.__delitem__(cut)",
                "it.__setitem__(at, [to])",
                "it.__setitem__(slice(at, at + 1), [[1], [2]])",
                "it[at].append(step)",
                "(held := it[at], it.insert(to, []), it.pop(0), held.append(step))",
                "it.sort(key=len) if step == 1 else it.reverse() if step == 2 else 0",
            ])  # fmt: skip
            outcomes = []
            for it in (stored, model):
                try:
                    names = {"it": it, "at": at, "to": to, "cut": cut, "step": step}
                    outcomes.append(eval(operation, names))
                except IndexError:
                    outcomes.append(IndexError)
            assert outcomes[0] == outcomes[1], operation
            _stable.save()
        assert stored == model
        assert list(reversed(stored)) == model[::-1]
    assert len(Audit(host.memory).trees["l"]) == len(model) > 50


def test_a_set_has_the_operators_of_a_set(host):
    stored = StableSet[int]("s")
    stored |= {3, -1, 2}
    stored -= {2, 7}
    assert (list(stored), stored & {3, 4}, stored == {-1, 3}) == ([-1, 3], {3}, True)
    assert list(stored.range(0)) == [3]
    assert "3" not in stored


class Version(NamedTuple):
    major: nat
    label: str


@dataclass(frozen=True, order=True)
class Account:
    owner: Principal
    open: bool


TEXTS = st.text("\0\1a\xff\U0001f600", max_size=4)
PRINCIPALS = st.binary(max_size=3).map(Principal.from_bytes)
KEYS = [
    (int, st.integers() | st.integers(-(2**1100), 2**1100)),
    (int16, st.integers(-(2**15), 2**15 - 1)),
    (str, TEXTS),
    (tuple[bytes, nat64], st.tuples(TEXTS.map(str.encode), st.integers(0, 2**64 - 1))),
    (tuple[str, ...], st.lists(TEXTS).map(tuple)),
    (Version, st.builds(Version, st.integers(0, 300), TEXTS)),
    (Account, st.builds(Account, PRINCIPALS, st.booleans())),
    (Literal["b", "a", "ab"], st.sampled_from(["a", "ab", "b"])),
]


@pytest.mark.parametrize(("hint", "keys"), KEYS, ids=[str(hint) for hint, _ in KEYS])
@settings(
    max_examples=25,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
@given(data=st.data())
def test_keys_come_back_in_pythons_order(host, hint, keys, data):
    host.upgrade()
    stored, drawn = StableSet[hint]("s"), data.draw(st.sets(keys, max_size=12))
    stored.clear()
    stored.update(drawn)
    assert list(stored) == sorted(drawn)


def test_a_prefix_selects_texts_and_first_fields(host):
    words, posts = StableSet[str]("words"), StableDict[tuple[nat, int | None], str]("posts")
    words.update(["a", "ab", "ab\0", "abc", "b"])
    assert list(words.range(prefix="ab")) == ["ab", "ab\0", "abc"]
    assert list(words.range("ab\0", prefix="ab", reverse=True)) == ["abc", "ab\0"]
    posts.update({(254, 1): "a", (255, -1): "c", (255, None): "b", (256, 0): "d"})
    assert list(posts.range(prefix=(255,))) == [((255, None), "b"), ((255, -1), "c")]
    assert posts.popitem() == ((256, 0), "d")


def test_iteration_sees_changes_that_are_ahead_of_it(host):
    stored = StableDict[int, int]("d")
    stored.update((n, n) for n in range(0, 3000, 3))
    seen = []
    for key in stored:
        seen.append(key)
        if key % 3 == 0:
            stored[key + 1] = stored[key - 1] = 0
            stored.pop(key + 3, None)
    assert seen == [n for base in range(0, 3000, 6) for n in (base, base + 1)]


@pytest.mark.parametrize("empty", [StableDict.clear, lambda d: [d.pop(key) for key in d]])
def test_space_freed_by_values_of_one_size_serves_another(host, empty):
    stored, peaks = StableDict[int, bytes]("d"), []
    for size in (300, 20_000, 1000, 100_000, 300):
        stored.update((n, bytes(size)) for n in range(600_000 // size))
        peaks.append(host.end())
        empty(stored)
        Audit(host.memory)
    assert max(peaks) < 1.1 * peaks[0]


def test_clearing_does_not_visit_the_entries(host):
    stored = StableList[int]("l")
    stored.extend(range(5000))
    before = host.accesses
    stored.clear()
    assert (host.accesses - before, len(stored), list(stored)) == (3, 0, [])
    stored.append(1)
    assert len(Audit(host.memory).trees["l"]) == 1
