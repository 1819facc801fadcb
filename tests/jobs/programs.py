"""Random jobs, each with the value that plain Python gives it."""

from typing import NamedTuple

from hypothesis import strategies as st

from cannery import flow
from cannery.flow import apply, select, shallow, strict
from support.procedures import ADD, CHOOSE, FILL, FIRST, JOIN, SIZE, SPIN

NEVER = select([], 0)


class Term(NamedTuple):
    value: flow.Value
    meaning: bytes | list


def number(value):
    return value.to_bytes(8, "little")


@st.composite
def programs(draw, most=12):
    """Terms that build on those before them, so that they share parts."""
    contents = draw(st.binary(max_size=40)), draw(st.binary(min_size=31, max_size=60))
    terms = [Term(flow.blob(it), it) for it in contents]

    def earlier(kind):
        fitting = [it for it in terms if isinstance(it.meaning, kind) and len(it.meaning) < 10**6]
        return draw(st.sampled_from(fitting))

    def wrapped(value):
        return draw(st.sampled_from([flow.identify, flow.ref, strict, shallow]))(value)

    terms.append(Term(flow.tree([it.value for it in terms]), [it.meaning for it in terms]))
    for step in draw(st.lists(st.integers(0, 8), min_size=3, max_size=most)):
        a, b, whole, any_kind = earlier(bytes), earlier(bytes), earlier(list), earlier(object)
        match step:
            case 0:
                byte, size = draw(st.integers(0, 255)), draw(st.sampled_from([40, 40_000, 150_000]))
                term = Term(apply(FILL, byte, size), bytes([byte]) * size)
            case 1:
                term = Term(apply(JOIN, strict(a.value), strict(b.value)), a.meaning + b.meaning)
            case 2:
                sizes = (strict(apply(SIZE, shallow(it.value))) for it in (a, whole))
                term = Term(apply(ADD, *sizes), number(len(a.meaning) + len(whole.meaning)))
            case 3:
                values = [wrapped(a.value), wrapped(any_kind.value)]
                term = Term(apply(FIRST, values), [a.meaning, any_kind.meaning])
            case 4 if whole.meaning:
                index = draw(st.integers(0, len(whole.meaning) - 1))
                term = Term(select(wrapped(whole.value), index), whole.meaning[index])
            case 5:
                ends = st.integers(0, len(any_kind.meaning))
                start, stop = sorted((draw(ends), draw(ends)))
                term = Term(select(any_kind.value, start, stop), any_kind.meaning[start:stop])
            case 6:
                branches = flow.identify(any_kind.value), NEVER
                term = Term(apply(CHOOSE, 1, *branches), any_kind.meaning)
            case 7:
                turns = draw(st.sampled_from([1, 100_000, 1_000_000]))
                term = Term(apply(SPIN, turns, strict(a.value)), number(turns))
            case _:
                term = Term(flow.tree([a.value, any_kind.value]), [a.meaning, any_kind.meaning])
        terms.append(term)
    return terms


def whole(terms):
    return Term(flow.tree([it.value for it in terms]), [it.meaning for it in terms])


def plain(value):
    return value.read() if value.kind == "blob" else [plain(it) for it in value]
