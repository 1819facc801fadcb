"""What canisters say, as traces and the dashboard show it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cannery import candid
from cannery_emulator import _native, legible

SERVICE = """service : {
    put : (record { key : text; body : blob; sizes : vec nat16; limit : opt int8 }) -> (opt nat64)
}"""
METHODS = candid.load(SERVICE).methods


def put(**fields):
    return METHODS["put"].encode(({"key": "", "body": b"", "sizes": [], **fields},))


@pytest.mark.parametrize(
    ("data", "shown"),
    [
        ("naïve\t日本\n".encode(), "naïve\t日本\n"),
        (b"a\xff\xc3", r"a\xff\xc3"),
        ("\x1b[0m\u2028\ud800", r"\x1b[0m\u2028\ud800"),
        ("x" * 2_001, "x" * 2_000 + "…[1 more character]"),
    ],
)
def test_text_is_spelt_out_and_cut(data, shown):
    assert legible.text(data) == shown


@pytest.mark.parametrize("interface", [METHODS, _native.Interface(SERVICE)])
def test_values_are_one_line_of_candid_that_reads_back(interface):
    arg = put(key='a : nat8;\n  }"', body=b"\0", sizes=list(range(1_000, 1_012)), limit=-3)
    shown = legible.arguments(interface, "put", arg)
    assert METHODS["put"].parse(shown) == arg
    assert "limit = opt -3" in shown
    assert "sizes = vec { 1_000; 1_001;" in shown
    assert legible.results(interface, "put", METHODS["put"].encode_results((5,))) == "(opt 5)"


@pytest.mark.parametrize(
    ("data", "shown"),
    [(b"DIDL\0\1\x7b\7", "(7 : nat8)"), (b"DIDL\xff", "(0x4449444cff)"), (b"", "()")],
)
def test_what_does_not_fit_the_interface_is_untyped_or_hex(data, shown):
    assert legible.arguments(METHODS, "put", data) == legible.results(None, "x", data) == shown


def test_a_huge_field_does_not_hide_the_others():
    shown = legible.arguments(METHODS, "put", put(key="k" * 5_000, body=bytes(10**6), limit=7), 400)
    assert "…[4,901 more characters]" in shown
    assert "…[999,967 more bytes]" in shown
    assert "limit = opt 7" in shown


@settings(derandomize=True, database=None, deadline=None)
@given(st.text(max_size=300), st.binary(max_size=300))
def test_a_line_is_always_short_and_inert(text, blob):
    for shown in (
        legible.line(text, 50),
        legible.line(blob, 50),
        legible.arguments(METHODS, "put", put(key=text, body=blob), 50),
        legible.results(METHODS, "put", b"DIDL" + blob, 50),
    ):
        assert len(shown.splitlines()) <= 1
        assert not any(ord(it) < 32 or 127 <= ord(it) < 160 for it in shown)
        assert len(shown) < 6 * 50 + 30
